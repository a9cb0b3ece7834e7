"""Finds comments that stand in for code, such as `# ... the rest is unchanged ...`."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Set
from functools import cache
from itertools import islice

from waypost_protocol.findings import Finding
from waypost_server.reviews.integrity.parsed_change import ParsedChange, finding
from waypost_server.reviews.integrity.parsed_file import ParsedFile
from waypost_server.reviews.integrity.syntax import Node

_MAX_WORDS = 25
_MAX_PER_FILE = 20
_ELLIPSIS = re.compile(r"^[\W_]*(?:\.\.\.|…)|(?:\.\.\.|…)[\W_]*$")
_OLD = r"(?:rest|remainder|existing|previous|original)"
_REST = rf"(?:{_OLD}|remaining|others?|everything|more|etc|so on)"
_CODE = (
    r"(?:code|file|module|class(?:es)?|func(?:tion)?s?|fns?|methods?|implementations?|impls?|logic"
    r"|body|helpers?|handlers?|definitions?|imports?|exports?|routes?|cases|branches|checks|lines"
    r"|validations?|constants|members|contents?|steps|tests|endpoints|utilities|getters|setters)"
)
_LEFT_OUT = (
    r"(?:un(?:changed|modified|touched|altered)|omitted|elided|snip(?:ped)?|brevity|no changes"
    r"|not (?:shown|changed|modified|repeated)"
    r"|as (?:before|it was|they were|(?:in )?(?:the )?original))"
)
_SAME = (
    rf"(?:{_LEFT_OUT}|intact|identical|truncated|the same|same as|left out|go(?:es)? here|^keep"
    r"|as (?:above|is|it is|they are|previously)"
    r"|(?:remains?|stays?|continues?|follows?|kept|preserved|retained|in place|here|below)$)"
)
_STANDS_IN = re.compile(
    rf"(?=.*\b{_SAME}\b).*"
    rf"\b(?:{_CODE}|the rest|^rest|remainder|(?:every|any)thing|all else|others)\b"
    rf"|(?:the |your )?{_OLD}\b(?: \w+){{0,4}} {_CODE}$|(?:\w+ ){{0,3}}{_LEFT_OUT}(?: \w+){{0,2}}$"
)
_SAYS_IT_OUTRIGHT = re.compile(
    rf"(?:the )?(?:rest|remainder) of (?:the |this )?{_CODE} (?:\w+ )?(?:{_LEFT_OUT}|the same)\b"
)
_NAMES_CODE = re.compile(rf"\b(?:{_OLD}|{_CODE}|before)\b")
_OPENS_A_BRANCH = re.compile(r"\}?(?:else|default|case|except|catch|_=>).*[{:]")
_STUB = re.compile(r"""return(?:0|null|nil|None|undefined|""|\[\]|\{\});?""")
_FILLER = re.compile(rf"\b(?:{_REST}|{_CODE}|{_SAME})\b")
_EXPLAINS = re.compile(
    r"\b(?:(?:re)?moved|deleted|dropped|deprecated|inherit\w*|delegat\w+|lives?|now|because|since"
    r"|so that|if|when|unless|must|should not|return\w*|handled|generated|derived|provided)\b"
)


def find_elisions(change_set: ParsedChange) -> Iterator[Finding]:
    edits = [(e.old, e.new) for e in change_set.with_role("source", "test") if e.old and e.new]
    known = {_words(comment) for old, _ in edits for comment in old.comments}

    @cache
    def lost_lines() -> set[str]:
        before, after = (
            Counter(text for file in files for text in _code_lines(file).values())
            for files in (change_set.old_files, change_set.new_files)
        )
        return set(before - after)

    message = "This comment stands where code was, and the code is gone; write it out."
    for old, new in edits:
        fresh = (comment for comment in _short_comments(new) if _words(comment) not in known)
        if suspects := list(islice(filter(_may_stand_in, fresh), _MAX_PER_FILE)):
            gaps = _Gaps(old, new, lost_lines())
            for comment in filter(gaps.is_in_place_of_code, suspects):
                yield finding("codeElided", True, new.path, comment.line, message)


def _short_comments(file: ParsedFile) -> Iterator[Node]:
    """Yields the comments, except the lines of a paragraph."""
    lines = {comment.line for comment in file.comments}
    for comment in file.comments:
        at = comment.line
        if not any(
            {first, first + 1, first + 2, first + 3} <= lines for first in range(at - 3, at + 1)
        ):
            yield comment


def _words(comment: Node) -> str:
    return " ".join(re.findall(r"[^\W_]+", comment.text.lower())) or comment.text


def _may_stand_in(comment: Node) -> bool:
    words = _words(comment)
    if _SAYS_IT_OUTRIGHT.match(words):
        return True
    if words.count(" ") >= _MAX_WORDS or _EXPLAINS.search(words):
        return False
    ellipses = len(_ELLIPSIS.findall(comment.text))
    is_filler = words == comment.text or (words.count(" ") < 8 and _FILLER.search(words))
    return ellipses > 1 or bool((ellipses and is_filler) or _STANDS_IN.match(words))


def _code_lines(file: ParsedFile) -> dict[int, str]:
    """Returns the lines that do something, by number, without comments or spaces."""
    lines = dict(enumerate(file.text.split("\n"), 1))
    for comment in file.comments:
        first, *rest = comment.text.rstrip("\n").split("\n")
        lines[comment.line] = lines.get(comment.line, "").replace(first, "")
        lines.update((comment.line + 1 + at, "") for at in range(len(rest)))
    bare = {number: "".join(text.split()) for number, text in lines.items()}
    return {n: text for n, text in bare.items() if re.search(r"\w", text) and text != "pass"}


class _Gaps:
    """Compares what lies between the lines that occur once in each version of a file."""

    def __init__(self, old: ParsedFile, new: ParsedFile, lost: Set[str]) -> None:
        self._old, self._new, self._lost = _code_lines(old), _code_lines(new), lost
        self._functions = [{f.node.line for f in file.functions} for file in (old, new)]
        before, after = Counter(self._old.values()), Counter(self._new.values())
        was_at = {text: number for number, text in self._old.items()}
        once = [(n, was_at[t]) for n, t in self._new.items() if before[t] == after[t] == 1]
        self._anchors = [(0, 0), *once, (new.text.count("\n") + 2, old.text.count("\n") + 2)]

    def is_in_place_of_code(self, comment: Node) -> bool:
        """Whether code went from the comment's place to no other, and nothing makes up for it."""
        has_ellipsis, names_code = (
            _ELLIPSIS.search(comment.text),
            _NAMES_CODE.search(_words(comment)),
        )
        if comment.line in self._new and not has_ellipsis:
            return False
        # In a branch that is empty on purpose, "unchanged" speaks of the data.
        in_branch = _OPENS_A_BRANCH.fullmatch(self._new.get(comment.line - 1, ""))
        if in_branch and not (has_ellipsis or names_code):
            return False
        at = bisect_left(self._anchors, (comment.line + 1, 0))
        (start, old_start), (end, old_end) = self._anchors[at - 1 : at + 1]
        old, new = range(old_start + 1, old_end), range(start + 1, end)
        before = Counter(filter(None, map(self._old.get, old)))
        after = Counter(filter(None, map(self._new.get, new)))
        lost = sum(count for text, count in (before - after).items() if text in self._lost)
        added = (after - before).total()
        # Prose that only resembles such a comment stands above the code that it is about.
        below = self._new.get(comment.end + 1)
        if below and not has_ellipsis and not (names_code and _STUB.fullmatch(below)):
            return lost > added * 4
        had, has = self._functions[0].intersection(old), self._functions[1].intersection(new)
        return lost > added or (lost > 0 and len(had) > len(has))
