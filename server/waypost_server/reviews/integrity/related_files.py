"""Chooses the unchanged files that the rules need to read."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import PurePosixPath

from waypost_server.reviews.integrity.file_roles import is_test_data, role, subject_stem
from waypost_server.reviews.integrity.languages import language_of
from waypost_server.reviews.integrity.parsed_change import FileChange

_MAX_TESTS = 30
_MAX_SOURCES = 10
_MAX_FIXTURE_FILES = 3
_MAX_CHANGED_SOURCES = 200


def context_wanted(changes: Sequence[FileChange], paths: Sequence[str]) -> list[str]:
    """Returns the nearest tests with their fixtures, and the source that changed tests name."""
    changed = {change.path for change in changes}
    touched = [path for path in sorted(changed) if _language_name(path)]
    sources = [path for path in touched if role(path, ()) == "source"][:_MAX_CHANGED_SOURCES]
    tested = {subject_stem(path) for path in touched if role(path, ()) == "test"}
    languages = set(map(_language_name, touched))
    known = {p: _describe_path(p) for p in paths if p not in changed} if languages else {}
    roles = {p: kind for p, (language, kind, _) in known.items() if language in languages}
    stems = set(map(subject_stem, sources))
    folders = {PurePosixPath(path).parent for path in sources}
    words = {part for folder in folders for part in folder.parts}

    def distance(path: str) -> tuple[bool, bool, bool, int, str]:
        stem, folder = subject_stem(path), PurePosixPath(path).parent
        related = not stems.isdisjoint(stem.replace("-", "_").split("_"))
        shared = len(words.intersection((*folder.parts, stem)))
        return stem not in stems, not related, folder not in folders, -shared, path

    tests = [path for path, kind in roles.items() if kind == "test"] if sources else []
    subjects = [p for p, kind in roles.items() if kind == "source" and known[p][2] in tested]
    nearest = sorted(tests, key=distance)[:_MAX_TESTS]
    beside = (str(folder / "conftest.py") for t in nearest for folder in PurePosixPath(t).parents)
    fixtures = [path for path in dict.fromkeys(beside) if path in roles][:_MAX_FIXTURE_FILES]
    return nearest + sorted(subjects)[:_MAX_SOURCES] + fixtures


@lru_cache(maxsize=2**17)
def _describe_path(path: str) -> tuple[str, str, str]:
    """Returns a path's language, role and stem. Cached, as every review asks about every path."""
    language = _language_name(path)
    return (language, role(path, ()), subject_stem(path)) if language else ("", "", "")


def _language_name(path: str) -> str:
    language = language_of(path)
    return language.name if language and not is_test_data(path) else ""
