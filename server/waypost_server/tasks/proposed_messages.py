"""Reads the commit message that an agent proposes in its report. Pure."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

from waypost_server.tasks.marked_lines import Mark, Reply, is_fence, mark_in, says_none

# Wherever a prompt quotes the marker, these words follow it. That tells an echo from an answer.
_AFTER_MARKER = "and gives the subject"
HOW_TO_PROPOSE = f"a line that starts with `COMMIT:` {_AFTER_MARKER}"

_WRAPPED = re.compile(r"(\*\*|__|\*|`{1,3}|\"|'|“)(.+?)(?:\1|”)\.?")
_NO_SUBJECT = re.compile(
    r"<[^>]*>|\W*(?:(?:the |your )?(?:subject|message))?\W*|(?=[a-f]*\d)[0-9a-f]{7,64}\b.*"
    r"|\W*(?:none|n/a|not made|unchanged|(?:same )?as before)(?:[.,;]|\s+[-–—(]|$).*"
    rf"|git commit .*|(?:NO TEST|QUESTION|WARNING)\W*:.*|{_AFTER_MARKER}.*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class _Found:
    message: str
    lines: range
    is_exact: bool


def proposal_in(report: str | None, given: str = "") -> str | None:
    """Returns the last message that the report proposes, unless the agent was `given` it.

    A marker in capitals goes before any other.
    """
    found = sorted(_find(Reply(report, given)), key=lambda each: each.is_exact)
    return found[-1].message if found else None


def without_proposal(report: str) -> str:
    """Returns the report without the lines that propose a commit message."""
    reply = Reply(report)
    taken = {at for found in _find(reply) for at in found.lines}
    kept = "\n".join(line for at, line in enumerate(reply.lines) if at not in taken)
    return re.sub(r"\n{3,}", "\n\n", kept).strip() if taken else report


def _find(reply: Reply) -> Iterator[_Found]:
    for at, mark in reply.marked("commit"):
        setting = reply.setting(at)
        if setting == "code" or (setting == "opensFence" and mark.separator != ":"):
            continue
        if setting == "opensFence":
            block, end = _fenced(reply, at - 1)
            message, lines = "\n".join([_unwrapped(mark.rest), *block[1:]]), range(at - 1, end)
        else:
            message, end = _after_marker(reply, at, mark)
            lines = range(at, end)
        subject = (message := message.strip()).partition("\n")[0]
        if not _NO_SUBJECT.fullmatch(subject) and not says_none(subject):
            yield _Found(message, lines, mark.is_exact)


def _after_marker(reply: Reply, at: int, mark: Mark) -> tuple[str, int]:
    """Returns the message on the marker's line or below it, and the line after that."""
    subject, below, lines = _unwrapped(mark.rest), reply.below(at), reply.lines
    is_heading = not mark.separator and mark.word != "COMMIT"
    if below and below in reply.fences and (mark.separator == ":" or is_heading):
        block, end = _fenced(reply, below)
        if (message := "\n".join(block)).startswith(subject) and not _is_marker(message):
            return message, end
    if mark.separator != ":":
        return "", at + 1
    if subject or not below or is_fence(lines[below]) or _is_marker(lines[below]):
        return subject, at + 1
    if quoted := list(takewhile(lambda line: line.startswith(">"), lines[below:])):
        return "\n".join(line[1:].removeprefix(" ") for line in quoted), below + len(quoted)
    return _unwrapped(lines[below]), below + 1


def _is_marker(text: str) -> bool:
    mark = mark_in(text.partition("\n")[0])
    return mark is not None and mark.kind == "commit"


def _fenced(reply: Reply, start: int) -> tuple[list[str], int]:
    """Returns the lines within the fence that opens at `start`, and the line after its end."""
    end = reply.fences[start]
    return textwrap.dedent("\n".join(reply.lines[start + 1 : end])).strip().splitlines(), end + 1


def _unwrapped(text: str) -> str:
    text = text.strip()
    while (wrapped := _WRAPPED.fullmatch(text)) and wrapped[1] not in wrapped[2]:
        text = wrapped[2].strip()
    return text
