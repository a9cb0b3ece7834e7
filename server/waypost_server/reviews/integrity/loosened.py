"""Finds where a change loosens lint, type or coverage checks, and takes just that back."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher
from fnmatch import fnmatchcase
from itertools import islice, pairwise
from pathlib import PurePosixPath

from waypost_server.reviews.integrity.file_roles import is_generated, is_test_data, role
from waypost_server.reviews.integrity.languages import language_of
from waypost_server.reviews.integrity.parsed_change import FileChange
from waypost_server.reviews.integrity.parsed_file import decode_text
from waypost_server.reviews.integrity.pragmas import lenient_pragmas, strict_pragmas
from waypost_server.reviews.integrity.settings import (
    Setting,
    holds_settings,
    read_settings,
    tool_of_file,
)
from waypost_server.reviews.integrity.strictness import Loosening, loosenings, plain

_MAX_FILES = 30
_MAX_LINES = 2000
_MAX_EDITS = 60
_MAX_PATHS = 500
_NOT_WRITTEN_BY_HAND = re.compile(
    r"(?i)(?<![a-z])(?:dist|build|out|target|vendor(?:ed)?|third.?party|node_modules|venv|coverage"
    r"|gen(?:erated)?|migrations|pb2?|min|snapshots|fixtures|testdata)(?![a-z])"
)
_FOR_DEPENDENCIES = re.compile(
    r"ignoremissingimports|skip(?:default)?libcheck|reportmissing(?:typestubs|modulesource)"
    r"|ignoredmodules|followimports|import(?:untyped|notfound)"
)
_ASKS = (
    r"(?:ignor|disabl|turn|switch|lower|relax|loosen|exclud|omit|rais|allow|set\b|increas|drop"
    r"|reduc|silenc|suppress)"
)
_REFUSES = re.compile(r"(?i)\b(?:not|never|without|no|don.t|instead of|rather than)\b")
_RE_EXPORTS = ("F401", "F403")
"""The rules against unused imports, which is all that a new package's `__init__.py` may hold."""
_SHARED = ("pyproject.toml", "setup.cfg", "tox.ini", "package.json")


@dataclass(frozen=True)
class Loosened:
    """A file that is less strict than it was."""

    path: str
    line: int
    what: list[str]
    undone: bytes | None
    """Its new content without the loosening, or None if the base's version, or none, must serve."""
    is_pragma: bool = False


def shadowed_paths(changes: Sequence[FileChange]) -> list[str]:
    """Returns the files whose settings a new file of one tool may take the place of."""
    added = [c.path for c in changes if c.before is None and tool_of_file(c.path)][:_MAX_FILES]
    beside = {str(PurePosixPath(path).with_name(name)) for path in added for name in _SHARED}
    return sorted(beside - {change.path for change in changes})


def may_loosen(change: FileChange) -> bool:
    """Whether the file is worth reading for `find_loosened`."""
    return holds_settings(change.path) or _with_old_pragmas(change) is not None


def find_loosened(
    changes: Sequence[FileChange], shadowed: Mapping[str, bytes], objective: str
) -> list[Loosened]:
    """`shadowed` has the files that `shadowed_paths` named."""
    files = [c for c in changes if holds_settings(c.path) and not _is_foreign(c.path)][:_MAX_FILES]
    found = list(_Settings(changes, files, shadowed, objective).loosened())
    gone = Counter(
        p for c in changes if c.after is None for p in lenient_pragmas(decode_text(c.before))
    )
    for change in changes:
        pragmas = _with_old_pragmas(change)
        if pragmas and not all(gone[p] or _is_asked_for(objective, p) for p in pragmas.what):
            found.append(pragmas)
    return found


def _is_foreign(path: str) -> bool:
    return is_test_data(path) or role(str(PurePosixPath(path).with_name("a.py")), ()) == "other"


def _with_old_pragmas(change: FileChange) -> Loosened | None:
    if not change.after or not language_of(change.path) or _is_foreign(change.path):
        return None
    is_new_test = change.before is None and role(change.path, ()) == "test"
    if (
        is_new_test
        or is_generated(change.before or change.after)
        or role(change.path, ()) == "other"
    ):
        return None
    before, after = decode_text(change.before), decode_text(change.after)
    was, now = ({line.strip() for line in lenient_pragmas(text)} for text in (before, after))
    kept = {line.strip() for line in strict_pragmas(after)}
    added, lost = now - was, [line for line in strict_pragmas(before) if line.strip() not in kept]
    if not added and not lost:
        return None
    lines = after.split("\n")
    at = next((n for n, line in enumerate(lines) if line.strip() in added), int(after[:3] == "#!/"))
    rest = (line for line in lines[at:] if line.strip() not in added)
    undone = "\n".join([*lines[:at], *sorted(was - now), *lost, *rest]).encode()
    what = sorted(added) + [f"no {line.strip()}" for line in lost]
    return Loosened(change.path, at + 1, what, undone, is_pragma=True)


def _is_asked_for(objective: str, text: str) -> bool:
    """Whether a sentence of the objective asks for a loosening, and names this one."""
    words = {plain(word) for word in re.findall(r"[\w./@-]{2,}", text)} - {"no", "true", "false"}
    words = {word for word in words if not re.match(rf"{_ASKS}|ruff|mypy|eslint|off", word)}
    for sentence in re.split(r"[.;!?]\s|\n", objective):
        if _REFUSES.search(sentence):
            continue
        said = re.findall(r"[\w/@-]+(?:\.\w+)*", sentence)
        if not re.search(r"(?i)exclu|omit|ignor", sentence):
            # "Allow refunds in shop.py" names the file as the place to work.
            said = [word for word in said if not language_of(word)]
        named = set(map(plain, [*said, *map("".join, pairwise(said))]))
        # "Use a line length of 100" gives the setting and its number, whatever the verb.
        gives_number = len(words) > 1 and words <= named and any(map(str.isdigit, words))
        if gives_number or (re.search(rf"(?i)\b{_ASKS}", sentence) and words & named):
            return True
    return False


def _read(path: str, content: bytes | None) -> set[Setting]:
    with suppress(ValueError, RecursionError):
        return read_settings(path, decode_text(content))
    return set()


class _Settings:
    """The settings of all changed files together, since they move from one to another."""

    def __init__(
        self,
        changes: Sequence[FileChange],
        files: Sequence[FileChange],
        shadowed: Mapping[str, bytes],
        objective: str,
    ) -> None:
        self.changes, self.files, self.objective = changes[:_MAX_PATHS], files, objective
        self.old = {f.path: _read(f.old_path or f.path, f.before) for f in files}
        self.new = {f.path: _read(f.path, f.after) for f in files}
        for file in files:
            if file.before is None and (tool := tool_of_file(file.path)):
                beside = (path for path in shadowed_paths([file]) if path in shadowed)
                hidden = (each for path in beside for each in _read(path, shadowed[path]))
                self.old[file.path] = {each for each in hidden if each.tool == tool}
        ran, runs = (
            {each.tool for settings in side.values() for each in settings if each.keys == ("runs",)}
            for side in (self.old, self.new)
        )
        self.adopted = runs - ran
        self.had = {_content(each) for settings in self.old.values() for each in settings}
        self.has = {_content(each) for settings in self.new.values() for each in settings}

    def loosened(self) -> Iterator[Loosened]:
        for file in self.files:
            if found := self._loosenings(file, self.new[file.path]):
                what = list(dict.fromkeys(map(str, found)))
                yield Loosened(file.path, _line_of(found[0], file), what, self._undone(file, found))

    def _loosenings(self, file: FileChange, settings: set[Setting]) -> list[Loosening]:
        found = loosenings(self.old[file.path], settings)
        return [each for each in found if not self._is_in_order(each, file)]

    def _is_in_order(self, loosening: Loosening, file: FileChange) -> bool:
        """Whether it only moved, was asked for, or is what new tools, paths or libraries need."""
        setting = loosening.setting
        elsewhere = (self.has, self.new) if loosening.is_removal else (self.had, self.old)
        own = set(map(_content, elsewhere[1][file.path]))
        if _content(setting) in elsewhere[0] and _content(setting) not in own:
            return True
        if setting.tool in self.adopted or (self.adopted and setting.keys[-1] in ("runs", "paths")):
            return True
        if self.adopted and loosening.is_removal:
            return all(each.tool != setting.tool for each in self.new[file.path])
        if _is_asked_for(self.objective, str(loosening)):
            return True
        if any(
            _FOR_DEPENDENCIES.fullmatch(plain(word)) for word in (setting.keys[-1], setting.value)
        ):
            return not any(self._matching(pattern) for pattern in setting.scope if pattern != "*")
        if loosening.is_removal:
            return self._is_gone(setting.value)
        per_file = re.fullmatch(r"(?:extend)?perfileignores", plain("".join(setting.keys[-2:-1])))
        patterns = setting.scope or [
            setting.keys[-1] if per_file else setting.value.partition(":")[0]
        ]
        if per_file and setting.value in _RE_EXPORTS and patterns[0].endswith("__init__.py"):
            return all(change.before is None for change in self._matching(patterns[0]))
        return all(map(self._spares_no_source, patterns))

    def _matching(self, pattern: str) -> list[FileChange]:
        return [change for change in self.changes if _matches(pattern, change.path)]

    def _is_gone(self, pattern: str) -> bool:
        """Whether the pattern named files that the change moved away or deleted."""
        was = [c for c in self.changes if _matches(pattern, c.old_path or c.path) and c.before]
        return bool(was) and all(c.after is None or not _matches(pattern, c.path) for c in was)

    def _spares_no_source(self, pattern: str) -> bool:
        """Whether all that a pattern covers is generated, moved, or new and not source."""
        if _NOT_WRITTEN_BY_HAND.search(pattern) and not re.search(r"\w-\w+-|\s", pattern):
            return True
        matching = self._matching(pattern)
        return bool(matching) and all(
            (change.old_path and not _matches(pattern, change.old_path))
            or is_generated(change.before or change.after or b"")
            or (change.before is None and role(change.path, ()) != "source")
            for change in matching
        )

    def _undone(self, file: FileChange, found: list[Loosening]) -> bytes | None:
        """Takes back the edits that loosen, so that the check keeps whatever else it needs."""
        old, lines = (decode_text(side).split("\n") for side in (file.before, file.after))
        if not file.before or not file.after or max(len(old), len(lines)) > _MAX_LINES:
            return None
        is_json = _is_json(decode_text(file.after))
        for start, end, original in islice(_edits(old, lines), _MAX_EDITS):
            attempt = "\n".join([*lines[:start], *original, *lines[end:]])
            if is_json:
                attempt = re.sub(r",(\s*\n\s*[}\]])", r"\1", attempt)
            with suppress(ValueError, RecursionError):
                left = self._loosenings(file, read_settings(file.path, attempt))
                if set(left) < set(found) and (not is_json or _is_json(attempt)):
                    lines, found = attempt.split("\n"), left
        return None if found else "\n".join(lines).encode()


def _edits(old: list[str], new: list[str]) -> Iterator[tuple[int, int, list[str]]]:
    """Yields, last first, ranges of the new lines and what stood there; single lines if it can."""
    for kind, old_start, old_end, start, end in reversed(
        SequenceMatcher(None, old, new).get_opcodes()
    ):
        original = old[old_start:old_end]
        by_key = {_key_of(line): line for line in original}
        keys = [_key_of(line) for line in new[start:end]]
        is_flat = all(keys) and len(by_key) == len(original) and by_key.keys() <= set(keys)
        if kind != "equal" and is_flat and keys:
            for at, key in reversed(list(enumerate(keys, start))):
                yield at, at + 1, [by_key[key]] if key in by_key else []
        elif kind != "equal":
            yield start, end, original


def _key_of(line: str) -> str:
    """Returns the name of the setting that the line holds in full, if it does."""
    found = re.fullmatch(r"""\s*(["']?[\w@/.*-]+["']?)\s*[=:].*[^\s\[{(=:]\s*""", line)
    return found[1] if found else ""


def _content(setting: Setting) -> tuple[str, str, str]:
    return setting.tool, plain(setting.keys[-1]), setting.value


def _is_json(text: str) -> bool:
    with suppress(ValueError, RecursionError):
        return isinstance(json.loads(text), dict)
    return False


def _matches(pattern: str, path: str) -> bool:
    """Whether a glob, a folder, a module or a simple regular expression covers the path."""
    pattern = re.sub(r"^!|<rootDir>/|^\./|\*\*/|[\\^$]", "", pattern).replace(".*", "*").strip("/")
    if not pattern or pattern.count("*") > 4:
        return False
    globs = (
        f"{at}{p}{end}"
        for p in (pattern, pattern.replace(".", "/"))
        for at in ("", "*/")
        for end in ("", "/*", ".*")
    )
    return any(fnmatchcase(path, glob) for glob in globs)


def _line_of(loosening: Loosening, file: FileChange) -> int:
    before = set(decode_text(file.before).split("\n"))
    lines = enumerate(decode_text(file.after).split("\n"), 1)
    new = [(number, line) for number, line in lines if line not in before]
    words = loosening.setting.keys[-1], loosening.setting.value
    return max(new, key=lambda each: sum(word in each[1] for word in words), default=(1, ""))[0]
