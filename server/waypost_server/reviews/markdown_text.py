"""Puts somebody's text into Markdown, where it stays text: no markup, link or mention. Pure."""

import re

# GitHub finds these in the rendered text, where no backslash is left. It passes over code.
_REFERENCE = (
    r"(?:\b(?:https?|ftp)://|\bwww\.)[^\s`<>]*[^\s`<>.,;:!?)\]'\"]"
    r"|(?<![\w.+-])[\w.+-]*@\w(?:[\w./-]*\w)?"
    r"|(?:(?<![\w.-])[\w.-]+/[\w.-]+)?#\d+\b|\bGH-\d+\b"
)
_CODE = re.compile(rf"`([^`]+)`|({_REFERENCE})", re.IGNORECASE)
_MARKUP = re.compile(r"[\\`*\[\]<>&|~$#!]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_UNSEEN = re.compile(
    r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
)


def escaped(text: str) -> str:
    """Returns one line, in which nothing but code spans is markup."""
    line, written, position, span = _one_line(text), [], 0, ""
    for found in _CODE.finditer(line):
        # Spans that touch are made one, since their backticks would run together.
        if between := line[position : found.start()]:
            written += [code(span), _plain(between)]
            span = ""
        span, position = span + (found[1] or found[2]), found.end()
    written += [code(span), _plain(line[position:])]
    return re.sub(r"^(\d*)([-+=.)])", r"\1\\\2", "".join(written).strip())


def code(text: str) -> str:
    if not (line := _one_line(text)):
        return " " if text else ""
    fence = "`" * (_longest_backticks(line) + 1)
    return f"{fence} {line} {fence}" if "`" in line else f"`{line}`"


def code_block(text: str) -> str:
    text = printable(text)
    fence = "`" * max(_longest_backticks(text) + 1, 3)
    return f"{fence}text\n{text}\n{fence}"


def printable(text: str) -> str:
    """Returns the text without what would steer a terminal, or reorder what is shown."""
    return _UNSEEN.sub("", text)


def _plain(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text).replace("@", "@\u200b")


def _one_line(text: str) -> str:
    return " ".join(printable(text).split())


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
