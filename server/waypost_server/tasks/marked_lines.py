"""Finds the lines of an agent's reply that start with a marker, such as `QUESTION:`. Pure.

The rules for decoration, code and echoes are here alone. What a marker means is for its reader.
"""

import re
from dataclasses import dataclass
from typing import Literal

Kind = Literal["question", "answer", "commit", "noTest", "dispute", "warning", "gap"]
Setting = Literal["prose", "indented", "opensFence", "code"]

_WORDS: dict[Kind, str] = {
    "question": r"questions?(?: \d)?",
    "answer": r"answer(?: \d)?",
    # Without its capitals, the bare word is far more often prose, `git log` or a key of some YAML.
    "commit": r"(?:(?:proposed|suggested) )?commit[ _-](?:message|subject|msg)|(?-i:COMMIT)",
    "noTest": r"no[ _-]tests?",
    "dispute": r"disputed?(?: (?:blind )?(?:test )?b\d+)?",
    "warning": r"(?:(?:one|a|two|some|important|remaining|known) )?"
    r"(?:warnings?|caveats?|cautions?|risks?|limitations?|heads[- ]up|concerns?|known issues?)",
    # A warning that says nothing without its label.
    "gap": r"breaking changes?|not (?:yet )?(?:tested|verified|done)|untested|unverified",
}
_DECORATION = r"(?:[ \t>#*_`•❓❗⚠🚨\ufe0f]|[-+][ \t]|\d{1,2}[.)][ \t]){0,16}"
_MARKER = re.compile(
    rf"(?P<before>{_DECORATION})(?:{'|'.join(f'(?P<{k}>{w})' for k, w in _WORDS.items())})"
    r"(?P<closed>[*_`]{0,4})(?P<separator>[ \t]?[:：]|[ \t][-–—][ \t]|\s*$)(?P<rest>.*)",
    re.IGNORECASE,
)
_EMPHASIZED = re.compile(r"(\*\*|__|\*)((?:(?!\1).)+)\1")
_FENCE = re.compile(rf"{_DECORATION}?(`{{3,}}(?=[^`]*$)|~{{3,}}).*")
_HUNK = re.compile(r"@@ -[\d,]+ \+[\d,]+ @@")
_INDENTED = re.compile(r"(?: {4}|\t)\s*\w")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_NONE = re.compile(
    r"\W*(?:I (?:have|see) |there (?:is|are) )?"
    r"(?:none|nothing|n/a|no(?: \w+)? (?:question|warning|risk|concern|caveat|issue)s?)"
    r"(?:,? (?:(?:that|as far as) )?I(?:['’]m| am| can| could)? (?:know|aware|see|find|found|think)"
    r"(?: of)?| (?:known|identified|found|noted|expected|significant|notable|major|of note|really"
    r"|so far|for now|here|at (?:all|present|this time)|to (?:report|flag|note)))*[^\w?？]*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Mark:
    kind: Kind
    word: str
    """As it was written."""
    separator: Literal[":", "-", ""]
    rest: str
    """Of its line, without the emphasis that belongs to the marker."""
    is_spoken_of: bool
    """It stands alone in backticks, as a prompt has it."""

    @property
    def is_exact(self) -> bool:
        """Whether it is in capitals, as the prompt asks."""
        return self.word.isupper()


class Reply:
    """An agent's reply, by line number. It was `given` the text that it may have echoed."""

    def __init__(self, text: str | None, given: str = "") -> None:
        self.lines = _COLOUR.sub("", text or "").removeprefix("\ufeff").splitlines()
        self.marks = {at: mark for at, line in enumerate(self.lines) if (mark := mark_in(line))}
        self.fences = _fences(self.lines)
        """The line that closes each, by the line that opens it."""
        self._code = _hunks(self.lines).union(*(range(*each) for each in self.fences.items()))
        self._given = "".join(f"\n{line}" for line in map(_bare, given.splitlines()) if line) + "\n"

    def marked(self, kind: Kind) -> list[tuple[int, Mark]]:
        """Returns the marks of one kind that are the agent's own, in order."""
        found = ((at, mark) for at, mark in self.marks.items() if mark.kind == kind)
        return [(at, mark) for at, mark in found if not self._is_echo(at, mark)]

    def setting(self, at: int) -> Setting:
        if at in self._code:
            return "opensFence" if at - 1 in self.fences else "code"
        return "indented" if _INDENTED.match(self.lines[at]) else "prose"

    def below(self, at: int) -> int | None:
        """Returns the next line that is not blank."""
        return next((n for n in range(at + 1, len(self.lines)) if self.lines[n].strip()), None)

    def _is_echo(self, at: int, mark: Mark) -> bool:
        said = _bare(self.lines[at])
        if not mark.rest and (below := self.below(at)):
            said += f"\n{_bare(self.lines[below])}"
        # A sentence of the prompt may have been wrapped so that the marker begins a line.
        return (said if mark.is_spoken_of else f"\n{said}\n") in self._given


def mark_in(line: str) -> Mark | None:
    if not (found := _MARKER.match(line)):
        return None
    kind = next(kind for kind in _WORDS if found[kind])
    closing = found["before"][len(found["before"].rstrip("*_`")) :][::-1]
    rest, separator = found["rest"].rstrip(), found["separator"].strip()
    is_spoken_of = rest.startswith("`") and closing.startswith("`")
    if closing and not found["closed"]:
        rest = rest[len(closing) :] if rest.startswith(closing) else rest.removesuffix(closing)
    rest = re.sub(r"^[*_`]{1,3}(?=\s|$)", "", rest).strip()
    if emphasized := _EMPHASIZED.fullmatch(rest):
        rest = emphasized[2].strip()
    if separator in (":", "："):
        return Mark(kind, found[kind], ":", rest, is_spoken_of)
    return Mark(kind, found[kind], "-" if separator else "", rest, is_spoken_of)


def is_fence(line: str) -> bool:
    return _FENCE.fullmatch(line) is not None


def says_none(text: str) -> bool:
    """Whether the text says that there is nothing to say, and no more than that."""
    return _NONE.fullmatch(text) is not None


def _bare(line: str) -> str:
    return " ".join(line.lstrip(" \t>").split())


def _fences(lines: list[str]) -> dict[int, int]:
    """A fence that never closes is none, so that it hides nothing."""
    fences, opening, start = {}, "", 0
    for at, line in enumerate(lines):
        if not (fence := _FENCE.fullmatch(line)):
            continue
        if not opening:
            opening, start = fence[1], at
        elif line.strip(" \t>").startswith(opening):
            fences[start], opening = at, ""
    return fences


def _hunks(lines: list[str]) -> set[int]:
    """Returns the lines of any diff that is printed with no fence."""
    found = set[int]()
    for at, line in enumerate(lines):
        if _HUNK.match(line) or (at - 1 in found and line.startswith((" ", "+", "-", "\\"))):
            found.add(at)
    return found
