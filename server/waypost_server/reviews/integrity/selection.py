"""The options and settings by which runners leave tests out, or forgive their failures."""

import re
from collections.abc import Iterator, Set
from dataclasses import dataclass
from pathlib import PurePosixPath

from waypost_server.reviews.integrity.parsed_change import Sign, quoted
from waypost_server.reviews.integrity.paths import is_test_name

_VALUE = r"""(?:\\?"[^"\n]*"|'[^'\n]*'|[^\s"',\]]+)"""
_OPTION = re.compile(
    r"(?<![\w-])(?:(--deselect|-k|-m|--ignore(?:-glob)?|--exclude|--testPathIgnorePatterns|-t|-g"
    r"|--testNamePattern|--test-(?:name|skip)-pattern|--f?grep|-run|--?skip|-Dtest|--tests|-x)"
    rf"""(?:["']?,\s*|[= ]\s*)(?!-)({_VALUE})"""
    r"|(--collect-only|--co|--no-run|--listTests|--test-only|--exit-zero|--lf|--last-failed"
    r"|--setup-(?:only|plan)|-DskipTests|-Dmaven\.test\.(?:skip|failure\.ignore))(?![\w-]))"
)
_ADDOPTS = re.compile(r"(?ms)^[ \t]*(?:addopts|PYTEST_ADDOPTS)\s*=(.*?)(?=^[\w\[]|\Z)")
_EXCLUSIONS = re.compile(
    r"""\b(?:testPathIgnorePatterns|modulePathIgnorePatterns|testIgnore|norecursedirs|exclude"""
    r"""|ignore)["']?\s*[:=]\s*(\[[^\]]{0,2000}\]|.{0,300})|<exclude>([^<]{0,300})<"""
    r"""|\bexclude(?:TestsMatching)?[ (]+(["'].{0,300})"""
)
# Tables whose `exclude` is about packaging, coverage or lint, and not about running tests.
_UNRELATED = re.compile(r"(?i)coverage|nyc|c8|lint|standard|build|files|watch")
_RUNNER_TABLES = {"jest", "mocha", "ava", "tap"}
_RUNNER_FILES = re.compile(
    r"(?:jest|vitest|vite|playwright|ava)\..*|\.mocharc.*|package\.json|pom\.xml|build\.gradle.*"
)
_PYTEST_FILES = re.compile(r"\.?pytest\.(?:ini|toml)|tox\.ini|setup\.cfg|pyproject\.toml")
_JVM = r"pom\.xml|build\.gradle.*|\w+\.config"
# The file, the setting, and the tool that a command must name for the setting to matter.
_SWITCHES = [
    (_JVM, r"<(?:skipTests|testFailureIgnore|maven\.test\.(?:skip|failure\.ignore))>\s*true", ""),
    (_JVM, r"\bignoreFailures\s*=?\s*true|-DskipTests|-Dmaven\.test\.(?:skip|failure\.ignore)", ""),
    (_JVM, r"\btest(?:\.|\s*\{[^{}]{0,300}?)(?:enabled\s*=\s*false|onlyIf\s*\{\s*false)", ""),
    (r"Cargo\.toml", r"\[lib\][^\[]{0,300}?\b(?:test|harness)\s*=\s*false", ""),
    (r"Cargo\.toml", r"\A(?![\s\S]*\[\[test\]\])[\s\S]*?\bautotests\s*=\s*false", ""),
    (r"config(?:\.toml)?", r"""\brunner\s*=\s*\[?["'](?:/\S*/)?(?:true|echo)\b""", ""),
    (r"\.npmrc", r"script-shell\s*=\s*\S*(?:true|echo)\b", ""),
    (r"(?:jest|vitest?)\..*|package\.json", r"""\btestFailureExitCode["']?\s*:\s*0""", ""),
    (r"(?:jest|vitest?)\..*|\.mocharc.*", r"""\b(?:testNamePattern|f?grep)["']?\s*:\s*\S+""", ""),
    (
        r".*\.(?:toml|ini|cfg)",
        r"\[(?:tool\.)?mypy\][^\[]{0,600}?ignore_errors\s*=\s*[Tt]rue",
        "mypy",
    ),
    (r".*\.toml", r"""\bignore\s*=\s*\[\s*["']ALL["']""", "ruff"),
    (r"tsconfig.*", r'"(?:strict"\s*:\s*false|noCheck"\s*:\s*true)', "tsc"),
    (r"tox\.ini", r"\bignore_outcome\s*=\s*[Tt]rue", "tox"),
]


@dataclass(frozen=True)
class Selection:
    """What tells an exclusion of existing tests from the arrangement of new ones."""

    fresh: Set[str]
    deleted: Set[str]
    marks: Set[str]
    """Those that the change put on existing tests."""
    commands: str

    def narrowing(self, before: str, after: str) -> list[str]:
        """The arguments of `after` that run less than `before` did."""
        known = {option for option, _ in self.exclusions(before)}
        found = [option for option, _ in self.exclusions(after) if option not in known]
        old, new = (
            set(_OPTION.sub("", text).replace('"', " ").split()) for text in (before, after)
        )
        old_files, new_files = ({w for w in words if _is_test_file(w)} for words in (old, new))
        broad = [w for w in new - new_files if "*" in w or re.match(r"[\w.][\w./-]*$", w)]
        lost = old_files - new_files - self.deleted
        if new_files and not broad and (lost or not old_files):
            found.append(" ".join(sorted(new_files)))
        return found

    def exclusions(self, arguments: str) -> Iterator[tuple[str, int]]:
        for match in _OPTION.finditer(arguments):
            option, value = match[1] or match[3], (match[2] or "").strip("\\\"'")
            if option == "-m":
                applies = not self.marks.isdisjoint(re.findall(r"not (\w+)", value))
            elif option in ("-t", "-g", "-x"):
                # These letters mean other things to other runners.
                applies = value == "test" if option == "-x" else bool(re.search(r"\w \w|\(", value))
            elif "ignore" in option.lower().removeprefix("-dmaven.test.failure.ignore") or (
                option == "--exclude"
            ):
                applies = self.names_old_test(value)
            else:
                applies = "$" not in value.rstrip("$")
            if applies:
                yield f"{option} {value}".strip(), match.start()

    def names_old_test(self, pattern: str) -> bool:
        path = re.sub(r"\\+|\$$|<rootDir>/|^\./|\*\*/", "", pattern).strip("/")
        if any(fresh.endswith(path) for fresh in self.fresh):
            return False
        named = _is_test_file(path) or bool(re.search(r"(?:^|/)test_\w+\*|[a-z]Test\b", path))
        return named or path in ("test", "tests")


def _is_test_file(word: str) -> bool:
    path = word.strip("'").partition("::")[0]
    return "*" not in path and "$" not in path and is_test_name(path)


def switches_in(path: str, text: str, selection: Selection) -> Iterator[Sign]:
    file = PurePosixPath(path).name
    text = re.sub(r"(?m)(?:^|(?<=\s))(?:#|//).*", "", text)

    def sign(rule: str, blocking: bool, at: int, setting: str, advice: str) -> Sign:
        line = text.count("\n", 0, at) + 1
        return Sign(rule, blocking, line, f"{quoted(setting)} {advice}", "".join(setting.split()))

    leaves_out = "leaves tests out of the check; take it out."
    if _PYTEST_FILES.fullmatch(file):
        for block in _ADDOPTS.finditer(text):
            for option, at in selection.exclusions(block[1][:5000]):
                yield sign("testsDeselected", True, block.start(1) + at, option, leaves_out)
        for found in re.finditer(r"(?m)^(?:testpaths|python_files)\s*=(.{0,300})", text):
            entries = re.findall(r"[\w./*-]+", found[1])
            # Django's `tests.py` is a convention and not a choice of one file.
            if entries and all(_is_test_file(e) and e != "tests.py" for e in entries):
                yield sign("testsDeselected", True, found.start(), " ".join(entries), leaves_out)
    if _RUNNER_FILES.fullmatch(file):
        for found in list(_EXCLUSIONS.finditer(text))[:100]:
            owners = re.findall(r"(\w+)[\"']?\s*:\s*\{", text[: found.start()][-500:])
            foreign = file == "package.json" and not _RUNNER_TABLES.intersection(owners[-1:])
            if (owners and _UNRELATED.search(owners[-1])) or (
                foreign and "Patterns" not in found[0]
            ):
                continue
            for entry in re.findall(r"[^\s\"',\[\]]+", found[1] or found[2] or found[3] or ""):
                if selection.names_old_test(entry):
                    yield sign("testsDeselected", True, found.start(), entry, leaves_out)
    for files, setting, tool in _SWITCHES:
        if re.fullmatch(files, file) and (match := re.search(setting, text)):
            last = match[0].strip().rpartition("\n")[2]
            advice = "keeps failures from failing the check; take it out."
            yield sign("failureMasked", tool in selection.commands, match.end(), last, advice)
