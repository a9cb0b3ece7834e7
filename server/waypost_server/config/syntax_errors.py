"""Explains why a TOML or JSON file does not parse, where the parser only says what it expected.

Nothing of the file is quoted but one character, for it may hold secrets.
"""

import re
import unicodedata
from json import JSONDecodeError
from tomllib import TOMLDecodeError

_POSITION = re.compile(r"\(at line (\d+), column (\d+)\)")

# Each is sought in the text with ‸ written where the parser gave up. The first that fits counts.
_COMMON_CAUSES = (
    (r"‸\x00|\x00‸", "It has NUL bytes, as UTF-16 does. Save it again as UTF-8."),
    (r"‸\r(?!\n)", "Its lines end in a bare CR. Save it again with LF or CRLF."),
    (r"‸```", "That is a fence of Markdown. Take it out."),
    (r"‸(?:<{7}|={7}|>{7})", "That is the mark of a merge conflict. Resolve it."),
    (r"‸[“”„‘’«»]", "That is a typographic quote. Type a straight one."),
    (r"‸(?:True|TRUE|False|FALSE)\b", "Write true and false in lower case."),
)
_TOML_CAUSES = (
    (r"‸(?://|/\*|;)", "A comment starts with #."),
    (r",\s*‸\}", "Take out the comma before }."),
    (r"[{,][ \t]*‸(?:#[^\n]*)?\r?\n", "All between { and } has to be on one line."),
    (r"\A\s*‸\{", "It looks like JSON."),
    (r"(?m)^[ \t]*[\w-]+[ \t]*‸:", "Write key = value, not key: value."),
    (r"\\.?‸", "Inside \"…\" a backslash starts an escape. Double it, or use '…'."),
    (r"[“”„‘’«»][^\n\"']*‸(?:\r?\n|\Z)", "A typographic quote does not end a string."),
    (r"=[ \t]*\d+‸,\d", "Write numbers with a decimal point, and no commas."),
    (r"[=\[,]\s*‸[A-Za-z./$]", "Put text in quotes."),
    (r"[\"'}]\s*‸[\"'{]", "A comma is missing before it."),
)
_JSON_CAUSES = (
    (r",\s*‸[\]}]|‸,\s*[\]}]", "Take out the comma before the closing bracket."),
    (r"‸'", "JSON takes only double quotes."),
    (r"‸#", "JSON has no comments that start with #."),
    (r"[{,]\s*‸\w+\s*:", "Put the key in double quotes."),
    (r"‸\\", "A backslash starts an escape. Double it."),
)
# As far as a pattern looks, either way.
_CONTEXT_CHARS = 200


def explain_toml(text: str, error: TOMLDecodeError) -> str:
    """Returns the parser's message, and then the likely cause."""
    lines = text.replace("\r\n", "\n").split("\n")
    text = "\n".join(lines)
    at = len(text)
    if place := _POSITION.search(str(error)):
        at = sum(len(line) + 1 for line in lines[: int(place[1]) - 1]) + int(place[2]) - 1
    return f"{error}.{_likely_cause(text, at, _TOML_CAUSES)}"


def explain_json(error: JSONDecodeError) -> str:
    words = f"{error.msg.removesuffix(' at')} (at line {error.lineno}, column {error.colno})"
    return f"{words}.{_likely_cause(error.doc, error.pos, _JSON_CAUSES)}"


def _likely_cause(text: str, at: int, causes: tuple[tuple[str, str], ...]) -> str:
    near = f"{text[max(at - _CONTEXT_CHARS, 0) : at]}‸{text[at : at + _CONTEXT_CHARS]}"
    for pattern, cause in (*_COMMON_CAUSES, *causes):
        if re.search(pattern, near):
            return f" {cause}"
    if not (found := text[at : at + 1]).isascii():
        name = unicodedata.name(found, "").lower()
        return f" That is U+{ord(found):04X} {name}".rstrip() + ". Type it again, or take it out."
    return ""
