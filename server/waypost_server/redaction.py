"""Masks secrets in text that leaves for a model, an export or a log.

Two invariants. Every line stays on its line, so findings can still be cited by number. And time
is linear in the text: a pattern either consumes what it scanned, or can start only once in each
run of the characters that it scans.
"""

import re
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

MASK = "[redacted]"

_SECRET_VARIABLE = re.compile(
    r"(?:^|_)(?:KEY|PASS|PAT|AUTH|CREDENTIALS?|COOKIE)(?:_?\d+)?$|._PWD$"
    r"|(?:API_?KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE)(?![A-Z])",
    re.IGNORECASE,
)
_POINTS_TO_SECRET = re.compile(r"_(?:FILE|PATH|DIR|URL|NAME|ENV|TYPE)$", re.IGNORECASE)
_SHORTEST_VALUE = 8  # anything shorter would also match ordinary words

_KEY_SHAPE = re.compile(
    r"""(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))(?:
        sk-[\w-]{20,} | [sr]k_(?:live|test)_\w{16,} | whsec_\w{24,}
      | gh[pousr]_\w{30,} | github_pat_\w{30,} | glpat-[\w-]{20,}
      | (?:AKIA|ASIA)[A-Z0-9]{16}\b | AIza[\w-]{30,} | ya29\.[\w-]{20,}
      | xox[abeprs]-[\w-]{10,} | xai-[A-Za-z0-9]{30,} | pypi-AgE[\w-]{30,}
      | (?:hf|npm|gsk)_[A-Za-z0-9]{30,}
      | (?<![_-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+
    )""",
    re.VERBOSE | re.ASCII,
)
_PRIVATE_KEY = re.compile(
    r"(-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----)(.*?)(?=(-{5,6}END )|-----|\Z)",
    re.DOTALL,
)
# The lookarounds spare a diff's leading plus and the n of an escaped newline.
_KEY_LINE = re.compile(r"(?<!\\)(?!^\+)[A-Za-z0-9+/]{32,}=*", re.MULTILINE)
_LAST_KEY_LINE = re.compile(
    r"(?<!\\)(?!^\+)[A-Za-z0-9+/]{2,31}=*(?=(?:\\[rn]|[^\w\]]){0,40}\Z)", re.MULTILINE
)
_AUTHORIZATION = re.compile(
    r"(authorization\W{1,8}(?:bearer|basic|token) +|bearer +(?=[a-z_.-]{0,40}\d))([\w.~+/=-]{8,})",
    re.IGNORECASE,
)
_URL_PASSWORD = re.compile(r"""(://[^\s/:@"']*+:)([^\s/"']+)(?=@)""")
_ASSIGNMENT = re.compile(
    r"""(?P<name>(?P<password>passw(?:or)?d|passphrase|[_.]pwd|_pass)|secret|token|credentials?
            |authorization|(?:api|access|secret|private|signing|encryption|account)[_-]?key)
        (?:\\?["']\]?)? (?::[ ]?(?:str|string|&str))?
        (?P<sign>[ \t]{0,40}+(?::=|=>|=|:)[ \t]{0,40}+)
        (?: (?:[br]|\\)?(?P<quoted>"[^"\r\n]*+(?=")|'[^'\r\n]*+(?='))
          | (?P<bare>[^\s"'`,;&()\[\]{}<>\\]++)(?P<call>[(\[{<])? )""",
    re.VERBOSE | re.IGNORECASE,
)
_PLACEHOLDER = re.compile(r"\$[{(]|\$[A-Za-z_]+$|[{<]|%[s(]|\*+$|\[redacted")
_REFERENCE = re.compile(r"[A-Za-z_]++\d{0,3}(?:[._][A-Za-z_]++\d{0,3})+$")
_DIGIT_BESIDE_LETTER = re.compile(r"[A-Za-z](?=\d)|\d(?=[A-Za-z])")
_CASE_CHANGE = re.compile(r"[a-z][A-Z]")


class Redactor:
    def __init__(self, env: Mapping[str, str] = MappingProxyType({})) -> None:
        values = {
            value.strip()
            for name, value in env.items()
            if _SECRET_VARIABLE.search(name) and not _POINTS_TO_SECRET.search(name)
        }
        # Longest first, or a secret that contains another would be left half visible.
        self._values = sorted(
            (value for value in values if len(value) >= _SHORTEST_VALUE), key=len, reverse=True
        )

    def __call__(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, MASK + "\n" * value.count("\n"))
        text = _PRIVATE_KEY.sub(_mask_private_key, text)
        text = _KEY_SHAPE.sub(_mask_key, text)
        text = _AUTHORIZATION.sub(_mask_credential, text)
        text = _URL_PASSWORD.sub(_mask_credential, text)
        return _ASSIGNMENT.sub(_mask_assignment, text)

    def within(self, value: Any) -> Any:
        """A JSON value with each of its strings redacted."""
        if isinstance(value, dict):
            return {key: self.within(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.within(item) for item in value]
        return self(value) if isinstance(value, str) else value


def _mask_private_key(match: re.Match[str]) -> str:
    """Masks only key material, so that code between two such markers cannot hide from a review."""
    header, body, footer = match.groups()
    body, lines = _KEY_LINE.subn(MASK, body)
    if lines and footer:
        body = body[:-80] + _LAST_KEY_LINE.sub(MASK, body[-80:])
    return f"{header}{body}"


def _mask_key(match: re.Match[str]) -> str:
    is_words = re.fullmatch(r"sk(?:-[a-z]{1,15})+", match[0])  # a CSS class, a branch
    return match[0] if is_words else MASK


def _mask_credential(match: re.Match[str]) -> str:
    return match[0] if _PLACEHOLDER.match(match[2]) else match[1] + MASK


def _mask_assignment(match: re.Match[str]) -> str:
    value = match["quoted"][1:].removesuffix("\\") if match["quoted"] else match["bare"]
    if match["call"] or not _is_literal_secret(value, match):
        return match[0]
    before, _, after = match[0].rpartition(value)
    return before + MASK + after


def _is_literal_secret(value: str, assignment: re.Match[str]) -> bool:
    if len(value) < 4 or _PLACEHOLDER.match(value):
        return False
    if _looks_random(value):
        return True
    # `password=new_password` and `"password": "Enter a password"` are about a secret, not one.
    if assignment["name"].lower().strip("_.") in value.lower():
        return False
    if assignment["quoted"]:
        return bool(assignment["password"])
    if _REFERENCE.match(value):
        return False
    in_env_file = assignment["name"].isupper() and assignment["sign"] == "="
    if assignment["password"]:
        return in_env_file or any(character.isdigit() for character in value)
    return in_env_file and len(value) >= _SHORTEST_VALUE


def _looks_random(value: str) -> bool:
    if len(value) < _SHORTEST_VALUE or " " in value or _REFERENCE.match(value):
        return False
    mixed_case = len(value) >= 20 and len(_CASE_CHANGE.findall(value)) * 5 > len(value)
    return mixed_case or len(_DIGIT_BESIDE_LETTER.findall(value)) >= 3
