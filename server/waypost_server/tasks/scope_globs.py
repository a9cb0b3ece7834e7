"""Matches paths against a step's globs, and tells whether two scopes may overlap."""

import itertools
import re
from collections.abc import Iterable, Sequence

import pathspec


def matching(globs: Sequence[str], paths: Iterable[str]) -> list[str]:
    """Returns the paths that the globs cover. Globs are read as in `.gitignore`."""
    spec = pathspec.GitIgnoreSpec.from_lines(glob.removeprefix("./") for glob in globs)
    return [path for path in paths if spec.match_file(path)]


def may_overlap(first: Sequence[str] | None, second: Sequence[str] | None) -> bool:
    """Whether some path might be in both scopes."""
    if first is None or second is None:
        return True
    return any(_globs_may_overlap(a, b) for a, b in itertools.product(first, second))


def _globs_may_overlap(first: str, second: str) -> bool:
    a, b = (glob.removeprefix("./").rstrip("/").split("/") for glob in (first, second))
    if len(a) == 1 or len(b) == 1:
        # A glob with no slash matches at any depth, so also inside any folder the other covers.
        return not (_is_file_name(a[-1]) and _is_file_name(b[-1])) or _may_equal(a[-1], b[-1])
    for left, right in zip(a, b, strict=False):
        if "**" in (left, right):
            return True
        if not _may_equal(left, right):
            return False
    return True


def _is_file_name(part: str) -> bool:
    return re.search(r"\.\w+$", part) is not None


def _may_equal(first: str, second: str) -> bool:
    a, b = (re.split(r"[*?]|\[.*\]", part) for part in (first, second))
    if len(a) == len(b) == 1:
        return first == second
    starts = a[0].startswith(b[0]) or b[0].startswith(a[0])
    return starts and (a[-1].endswith(b[-1]) or b[-1].endswith(a[-1]))
