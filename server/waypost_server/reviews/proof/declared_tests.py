"""A test's own code, as far as it decides what its failure on the base can prove."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from waypost_server.reviews.integrity import FileChange
from waypost_server.reviews.integrity.parsed_file import Test, parse_file
from waypost_server.reviews.locate_tests import bare_name

_READS_CODE = re.compile(
    r"getsource|\bsignature\(|__(?:doc|code|annotations)__|\bast\.parse|getfullargspec"
    r"|\b(?:hasattr|dir|vars)\(|Function\.prototype|include_str!|getDeclared\w+\(|MethodByName\("
)
_READS_MODULE = re.compile(r"\w\.__file__|require\.resolve\(")
_LOOKS_AT_KEYS = re.compile(
    r"\bin\b|In\(|[kK]eys?\b|[pP]roperty|[cC]ontain|includes|hasOwn|, ok :?="
    r"|\b(?:set|sorted|list)\("
)
_QUOTED_WORD = re.compile(r"""["']([\w.-]++)["']""")
_KEY_WITH_VALUE = re.compile(r"""(?:[\w)\]]\[|\.get\()["'][\w.-]++["']|["'][\w.-]++["']:""")
_ONLY_LOOKS_UP = re.compile(r"_, ok :?= .*")
_ASSERTS = re.compile(r"(?m)^.*(?:\bassert|\bexpect\b|\.should\b|\braises\b).*")
_SUCCESS = re.compile(
    r"(?i)(?:exit_?code|returncode|status(?:_?code)?)\W+(?:to[\w.]+\()?(?:0|20[0-4])\W*(?:, .*)?$"
    r"|\(20[0-4], [\w.]*status\w*\)|\.expect\(20[0-4]\)\W*$|\.ok\W*$"
)
_PRESENCE = re.compile(
    r"is not None\W*$|IsNotNone|[iI]s_?[iI]nstance|toBeDefined|not\.toBe(?:Null|Undefined)"
    r"|InstanceOf|to\.exist|assertNotNull"
)
_IMPORT_OR_COMMENT = re.compile(r"(?m)^\s*(?:from|import|#|//).*|.*\brequire\(.*\);?$")
_STRING_OR_NAME = re.compile(
    r"""("[^"\n]*"|'[^'\n]*'|\b(?:[Tt]rue|[Ff]alse|None|null|nil)\b)|\b[A-Za-z_][\w.]*|\s"""
)
_MAX_TESTS = 500
_MAX_LINE_CHARS = 400


@dataclass(frozen=True)
class TestCode:
    path: str
    name: str
    """Without its file, class or group."""
    line: int
    body_line: int
    end_line: int
    text: str
    """With the helpers and tables of its file that it uses."""
    is_skipped: bool
    only_renames: bool = False
    """Whether it is an old test with other names in it, which asks for the same values."""

    def inspects_code(self, new_names: Collection[str], changed_paths: Collection[str]) -> bool:
        """Whether it may look at the change, and not at what the change does.

        Such a test asks whether a name exists, or reads the source.
        """
        if _READS_CODE.search(self.text) or _READS_MODULE.search(self.text):
            return True
        code = _IMPORT_OR_COMMENT.sub("", self.body)
        uncalled = set(re.findall(r"\b(\w++)(?![(.]|\s*[:=][^=])", code))
        to_string = set(re.findall(r"(\w+)\.toString\(\)|String\((?:\w+\.)?(\w+)\)", code))
        called = set(re.findall(r"(\w+)\(", code))
        if uncalled.intersection(new_names) or called & {n for pair in to_string for n in pair}:
            return True
        return any(PurePosixPath(path).name in code for path in changed_paths)

    def asks_for_any(self, keys: Collection[str]) -> bool:
        """Whether it asks if a result has one of these keys, whatever its value."""
        body = self.body
        without_values = [_KEY_WITH_VALUE.sub("", body), *_ONLY_LOOKS_UP.findall(body)]
        asked = _QUOTED_WORD.findall("\n".join(without_values))
        return bool(_LOOKS_AT_KEYS.search(body)) and any(key in keys for key in asked)

    @property
    def only_asks_for_success(self) -> bool:
        """Whether all that it asserts is an exit code of 0 or a status such as 200."""
        assertions = self._assertions
        return bool(assertions) and all(map(_SUCCESS.search, assertions))

    @property
    def compares_a_value(self) -> bool:
        return any(not _PRESENCE.search(a) and not _SUCCESS.search(a) for a in self._assertions)

    @property
    def _assertions(self) -> list[str]:
        code = _IMPORT_OR_COMMENT.sub("", self.body)
        return [line[:_MAX_LINE_CHARS] for line in _ASSERTS.findall(code)]

    @property
    def body(self) -> str:
        """Its text without its title, which often names what it is about."""
        return self.text.replace(self.name, "", 1)


def tests_of(path: str, content: bytes | None) -> list[TestCode]:
    file = parse_file(path, content)
    return _described(file.tests) if file else []


def changed_tests(files: Iterable[FileChange]) -> list[TestCode]:
    """Returns the tests that are new, or whose code, cases or helpers were edited."""
    changed: list[TestCode] = []
    replaced: set[str] = set()
    for file in files:
        old = parse_file(file.old_path or file.path, file.before)
        new = parse_file(file.path, file.after)
        before, after = old.tests if old else [], new.tests if new else []
        replaced.update(map(_without_names, _described(_lacking_in(after, before))))
        changed += _described(_lacking_in(before, after))
    return [replace(test, only_renames=_without_names(test) in replaced) for test in changed]


def _lacking_in(others: list[Test], tests: list[Test]) -> list[Test]:
    known = {(test.name, test.fingerprint) for test in others}
    return [test for test in tests if (test.name, test.fingerprint) not in known]


def _without_names(test: TestCode) -> str:
    code = _IMPORT_OR_COMMENT.sub("", test.body)
    return _STRING_OR_NAME.sub(lambda found: found[1] or "", code)


def _described(tests: list[Test]) -> list[TestCode]:
    lines = tests[0].file.text.split("\n") if tests else []
    return [
        TestCode(
            test.file.path,
            bare_name(test.name),
            test.line,
            test.body.line,
            test.declared.function.end,
            "\n".join(line for code in test.used_code for line in lines[code.line - 1 : code.end]),
            is_skipped=not test.runs,
        )
        for test in tests[:_MAX_TESTS]
    ]
