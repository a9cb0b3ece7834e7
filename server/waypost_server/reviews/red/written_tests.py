"""Finds the tests that a red step wrote, and what has become of them since. Pure."""

import glob
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Literal

from waypost_server.reviews.integrity import role
from waypost_server.reviews.integrity.parsed_file import Test, decode_text, parse_file
from waypost_server.reviews.name_matching import Name
from waypost_server.reviews.passing_tests import Declared
from waypost_server.reviews.proof.failures import covers, is_load_failure

Files = Mapping[str, bytes]
Fate = Literal["kept", "edited", "skipped", "gone"]

_PLACEHOLDER = re.compile(r"%[a-z#]|\$\{[^}]*\}|\$[\w.#]+")
_LAYOUT = re.compile(r"""[\s'",;()]""")


@dataclass(frozen=True)
class Written:
    """What a red step added to the tests, or changed in them."""

    tests: list[Declared] = field(default_factory=list)
    lines: dict[str, list[str]] = field(default_factory=dict)
    """Without their layout, of each file that declares no test: data, a helper, a plain script."""
    unparsed: list[str] = field(default_factory=list)
    """The files that it left with a syntax error."""

    @property
    def paths(self) -> list[str]:
        return sorted({*(test.path for test in self.tests), *self.lines, *self.unparsed})

    def __add__(self, later: "Written") -> "Written":
        tests = {(test.path, test.name): test for test in (*self.tests, *later.tests)}
        lines = {p: [*self.lines.get(p, ()), *added] for p, added in later.lines.items()}
        return Written([*tests.values()], self.lines | lines, [*self.unparsed, *later.unparsed])

    def named_by(self, failure: str) -> list[Declared]:
        """Returns the tests that a runner may mean by this name."""
        return [test for test in self.tests if is_meant(test, failure)]

    def hidden_by(self, load_failure: str) -> list[Declared]:
        """Returns the tests in a file or a package that did not load."""
        return [test for test in self.tests if is_in(test, load_failure)]

    def without(self, files: Files) -> "Written":
        """Returns all but the tests that these files have too."""
        theirs = _by_place(files)
        return replace(self, tests=[t for t in self.tests if not theirs[t.path, t.name]])


def is_in(test: Declared, failure: str) -> bool:
    """Whether the failure is that of the test's whole file or package."""
    runner = "go test" if test.path.endswith(".go") else ""
    is_whole = (
        "::" not in failure if test.path.endswith(".rs") else is_load_failure(failure, runner)
    )
    return is_whole and holds(failure, test.path)


def holds(load_failure: str, path: str) -> bool:
    """Whether what did not load may hold that file. A crate or a Java module may hold any."""
    return path.endswith((".rs", ".java")) or covers(load_failure, path)


def is_meant(test: Declared, printed: str) -> bool:
    """Whether a runner's name is this test's, and not a namesake's in another class or file."""
    words = set(re.findall(r"\w+", printed))
    if not test.is_named(printed) and not _fills_in(test.parts.own, Name.of(printed).own):
        return False
    if test.path.endswith(".py") or re.search(r"\.[cm]?[jt]sx? [>›] ", printed):
        stem = test.path.rpartition("/")[2].partition(".")[0]
        classes = Name.of(test.name).groups if test.path.endswith(".py") else ()
        return words.issuperset(re.findall(r"\w+", " ".join((stem, *classes))))
    return True


def _fills_in(title: str, printed: str) -> bool:
    """Whether it is that title, with values in the place of `%s`, `$name` or `${name}`."""
    fixed = _PLACEHOLDER.split(title)
    if len(fixed) == 1 or not "".join(fixed).strip():
        return False
    return fnmatchcase(printed, "*".join(map(glob.escape, fixed)))


def written(before: Files, after: Files) -> Written:
    """Compares two versions of the files that may hold tests."""
    found = Written()
    for path, content in after.items():
        old, new = parse_file(path, before.get(path, b"")), parse_file(path, content)
        if new and new.has_syntax_error and not (old and old.has_syntax_error):
            found.unparsed.append(path)
        if new and new.tests:
            known = {(test.name, test.fingerprint) for test in old.tests} if old else set()
            fresh = (test for test in new.tests if (test.name, test.fingerprint) not in known)
            found.tests.extend(_declared(test) for test in fresh if test.runs)
        elif not (path.endswith(".rs") and role(path, ()) == "source"):
            added = Counter(_lines(content)) - Counter(_lines(before.get(path, b"")))
            found.lines.update({path: list(added)} if added else {})
    return found


def _declared(test: Test) -> Declared:
    """Returns it as one that may skip if its title is computed, since no run will show that."""
    declared, file = Declared.of(test), test.file
    title = test.name.rpartition(" > ")[2]
    is_quoted = any(f"{quote}{title}{quote}" in file.text for quote in "'\"`")
    is_plain = is_quoted and not _PLACEHOLDER.search(title)
    is_script = re.search(r"\.[cm]?[jt]sx?$", file.path)
    return replace(declared, may_skip=True) if is_script and not is_plain else declared


@dataclass(frozen=True)
class Followed:
    path: str
    fate: Fate
    test: Declared | None = None
    """Absent for a file that declares none."""


def follow(
    wrote: Written, accepted: Sequence[Files], now: Files, conflicts: Collection[str] = ()
) -> list[Followed]:
    """Holds the tests against the versions of their files that were accepted.

    A test that is gone or skipped in one of those is left out: a person has allowed that. In a
    file with `conflicts`, the code around a test may be someone else's.
    """
    versions = [_by_place(files) for files in accepted]
    present, followed = _by_place(now), []
    for test in wrote.tests:
        allowed = [version[test.path, test.name] for version in versions]
        if all(any(each.runs for each in namesakes) for namesakes in allowed):
            found = present[test.path, test.name]
            fate = _fate(allowed, found, with_helpers=test.path not in conflicts)
            followed.append(Followed(test.path, fate, _declared(found[0]) if found else test))
    for path, lines in wrote.lines.items():
        texts = ["".join(_lines(files.get(path, b""))) for files in (now, *accepted)]
        if any(line not in texts[0] and all(line in t for t in texts[1:]) for line in lines):
            followed.append(Followed(path, "edited" if path in now else "gone"))
    return followed


def _fate(allowed: Iterable[list[Test]], found: list[Test], *, with_helpers: bool) -> Fate:
    if not found:
        return "gone"

    def is_kept(old: Test) -> bool:
        # Of two Python functions with one name, only the later exists.
        live = found[-1:] if old.file.path.endswith(".py") else found
        return any(_is_same(old, new, with_helpers=with_helpers) for new in live)

    versions = list(allowed)
    if any(all(map(is_kept, namesakes)) for namesakes in versions):
        return "kept"
    skips = max(len(old.skips) for namesakes in versions for old in namesakes)
    return "skipped" if any(len(new.skips) > skips for new in found) else "edited"


def _is_same(old: Test, new: Test, *, with_helpers: bool) -> bool:
    if old.declared.function.digest != new.declared.function.digest or old.digest != new.digest:
        return False
    if len(new.skips) > len(old.skips):
        return False
    # Beside Rust's inline tests, a constant is more likely the code's than theirs.
    is_inline = role(old.file.path, ()) == "source"
    helpers = [code for code in old.used_code[1:] if code.kind == "function" or not is_inline]
    return not with_helpers or {c.digest for c in helpers} <= {c.digest for c in new.used_code}


def _by_place(files: Files) -> defaultdict[tuple[str, str], list[Test]]:
    found = defaultdict(list)
    for path, content in files.items():
        file = parse_file(path, content)
        for test in file.tests if file else ():
            found[path, test.name].append(test)
    return found


def _lines(content: bytes) -> list[str]:
    lines = (_LAYOUT.sub("", line) for line in decode_text(content).splitlines())
    return list(filter(None, lines))
