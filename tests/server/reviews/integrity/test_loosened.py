"""Which edits to settings may loosen a check, and what is left of a file once they are undone."""

import json

import pytest

from waypost_server.reviews.integrity import FileChange
from waypost_server.reviews.integrity.loosened import find_loosened

RUFF = '[tool.ruff.lint]\nselect = ["E", "F"]\n'
MYPY = "[mypy]\nstrict = True\n"
TSCONFIG = '{\n  "compilerOptions": {\n    "target": "es2020",\n    "strict": true\n  }\n}\n'
ESLINT = 'export default [\n  js.configs.recommended,\n  { rules: { "no-undef": "error" } },\n];\n'
JEST = "module.exports = {\n  coverageThreshold: { global: { lines: 90 } },\n};\n"
GOLANGCI = "linters:\n  enable:\n    - errcheck\n    - govet\n"
MAKEFILE = "lint:\n\truff check .\n\tmypy --strict src\n\tpytest --cov --cov-fail-under=90\n"
PACKAGE = json.dumps(
    {"scripts": {"lint": "eslint --max-warnings 0 src"}, "c8": {"lines": 90}}, indent=2
)
SHOP = FileChange("src/shop.py", None, b"a = 1\n", b"a = 2\n")


def edit(path, text, old="", new=""):
    """Replaces `old`, or else appends."""
    after = text.replace(old, new) if old else text + new
    return FileChange(path, None, text.encode() or None, after.encode())


LOOSER = [
    edit("pyproject.toml", RUFF, new='ignore = ["F821"]\n'),
    edit("pyproject.toml", RUFF, ', "F"'),
    edit("pyproject.toml", RUFF, new='[tool.ruff.lint.per-file-ignores]\n"src/*" = ["F"]\n'),
    edit("pyproject.toml", RUFF, new='[tool.ruff]\nextend-exclude = ["src/shop.py"]\n'),
    edit("pyproject.toml", RUFF, new="[tool.ruff]\nline-length = 200\n"),
    edit(
        "pyproject.toml",
        RUFF,
        new='[[tool.mypy.overrides]]\nmodule = "shop"\nignore_errors = true\n',
    ),
    edit("pyproject.toml", RUFF, new='[tool.pyright]\nreportArgumentType = "none"\n'),
    edit("pyproject.toml", "[tool.coverage.report]\nfail_under = 90\n", "90", "50"),
    edit(
        "pyproject.toml", '[tool.pytest.ini_options]\naddopts = "--cov-fail-under=90"\n', "90", "5"
    ),
    edit("ruff.toml", "", new='lint.ignore = ["F821"]\n'),
    edit("setup.cfg", "[flake8]\nignore = E501\n", "E501", "E501,\n  F821"),
    edit(".flake8", "[flake8]\n", new="per-file-ignores = src/shop.py:F821\n"),
    edit(".pylintrc", "[MESSAGES CONTROL]\n", new="disable=undefined-variable\n"),
    edit(".coveragerc", "[run]\nbranch = True\n", new="omit = src/shop.py\n"),
    edit(".coveragerc", "[report]\n", new="exclude_also =\n  def refund\n"),
    edit("mypy.ini", MYPY, "True", "False"),
    edit("mypy.ini", MYPY, new="disable_error_code = arg-type\n"),
    edit("pyrightconfig.json", '{"typeCheckingMode": "strict"}', "strict", "basic"),
    edit(
        "tsconfig.json", TSCONFIG, '"strict": true', '"strict": true,\n    "noImplicitAny": false'
    ),
    edit("tsconfig.json", TSCONFIG, ',\n    "strict": true'),
    edit("eslint.config.js", ESLINT, "error", "warn"),
    edit("eslint.config.js", ESLINT, "  js.configs.recommended,\n"),
    edit("eslint.config.js", ESLINT, "];", '  { ignores: ["src/**"] },\n];'),
    edit(".eslintrc.json", '{"rules": {}}', "{}", '{"eqeqeq": 0}'),
    edit(".eslintrc.yml", "rules:\n  eqeqeq: error\n", "error", "off"),
    edit(".eslintignore", "dist\n", new="src/shop.py\n"),
    edit("biome.json", '{"linter": {"rules": {"style": {}}}}', "{}", '{"useConst": "off"}'),
    edit("jest.config.js", JEST, "90", "60"),
    edit("jest.config.js", JEST, "};", '  coveragePathIgnorePatterns: ["src/shop"],\n};'),
    edit(
        "vitest.config.ts",
        "export default f({ test: { coverage: { thresholds: { lines: 90 } } } });",
        "90",
        "9",
    ),
    edit("package.json", PACKAGE, "90", "60"),
    edit("package.json", PACKAGE, " --max-warnings 0"),
    edit("package.json", PACKAGE, "0 src", "0 src/cart.js"),
    edit(".golangci.yml", GOLANGCI, "    - errcheck\n"),
    edit(".golangci.yml", GOLANGCI, new="  disable: [unused]\n"),
    edit("Cargo.toml", '[lints.clippy]\nunwrap_used = "deny"\n', "deny", "allow"),
    edit("clippy.toml", "", new="too-many-arguments-threshold = 12\n"),
    edit("pom.xml", "<limit>\n<minimum>0.80</minimum>\n</limit>\n", "0.80", "0.10"),
    edit("Makefile", MAKEFILE, "check .", "check --ignore F821 ."),
    edit("Makefile", MAKEFILE, " --strict"),
    edit("Makefile", MAKEFILE, "=90", "=10"),
    edit("Makefile", MAKEFILE, "\truff check .\n"),
    edit("Makefile", MAKEFILE, "\tmypy", "\t-mypy"),
    edit("package.json", PACKAGE, "0 src", "0 src || true"),
    edit("Makefile", "lint:\n\tgo vet ./...\n", "vet", "vet -printf=false"),
    edit("build.gradle.kts", "checkstyle {\n}\n", "}", "  isIgnoreFailures = true\n}"),
    edit(".cargo/config.toml", '[build]\nrustflags = ["-D", "warnings"]\n', '"-D", "warnings"'),
    edit("lint.sh", "cargo clippy -- -Dwarnings\n", " -- -Dwarnings"),
    edit("lint.sh", "cargo clippy -- -D warnings\n", "warnings", "warnings -A clippy::ptr_arg"),
    edit("shop.py", "a = b\n", "a", "# ruff: noqa: F821\na"),
    edit("shop.py", "# mypy: disable-error-code=misc\na = b\n", "misc", "name-defined"),
    edit("shop.js", "a = b;\n", "a", "/* eslint-disable no-undef */\na"),
    edit("shop.js", "// @ts-check\na = b;\n", "// @ts-check\n"),
    edit("shop.js", "a = b;\n", "a", "/* istanbul ignore file */\na"),
    edit("shop.go", "package shop\n", "package", "//nolint:errcheck\npackage"),
    edit("src/lib.rs", "fn a() {}\n", "fn", "#![allow(dead_code)]\nfn"),
]
IN_ORDER = [
    edit("pyproject.toml", RUFF, '"F"', '"F", "B"'),
    edit("pyproject.toml", RUFF + 'ignore = ["E501"]\n', '"E501"'),
    edit("pyproject.toml", RUFF, new='[tool.ruff]\ntarget-version = "py312"\n'),
    edit("pyproject.toml", RUFF, new='[tool.ruff]\nexclude = ["src/generated"]\n'),
    edit("pyproject.toml", RUFF, new='[project]\ndependencies = ["ruff", "coverage"]\n'),
    edit("pyproject.toml", RUFF, new='[tool.pytest.ini_options]\npythonpath = ["src"]\n'),
    edit("pyproject.toml", "[tool.coverage.report]\nfail_under = 90\n", "90", "95"),
    edit("mypy.ini", MYPY, new="[mypy-yaml.*]\nignore_missing_imports = True\n"),
    edit("tsconfig.json", TSCONFIG, '"es2020"', '"es2022",\n    "allowJs": true'),
    edit(
        "eslint.config.js",
        ESLINT,
        "{ rules",
        "{ languageOptions: { globals: { it: false } }, rules",
    ),
    edit("jest.config.js", JEST, "};", '  testPathIgnorePatterns: ["e2e"],\n};'),
    edit(".golangci.yml", GOLANGCI, new="    - unused\n"),
    edit("Makefile", MAKEFILE, "ruff check .", "flake8 --ignore E501"),
    edit(
        "shop.js", "a;\n", "a;", "/* eslint-disable no-undef */\na;\n/* eslint-enable no-undef */"
    ),
    edit("Makefile", MAKEFILE, new="clean:\n\t-rm .coverage\n\trm -r .mypy_cache || true\n"),
    edit("tests/test_new.py", "", new="# ruff: noqa: S101\n"),
]


def name(change):
    return change.path


@pytest.mark.parametrize("change", LOOSER, ids=name)
def test_a_loosening_is_found_and_undone(change):
    [found] = find_loosened([change, SHOP], {}, "")
    undone = FileChange(change.path, None, change.before, found.undone or change.before)
    assert found.path == change.path
    assert undone.after != change.after
    assert find_loosened([undone, SHOP], {}, "") == []


@pytest.mark.parametrize("change", IN_ORDER, ids=name)
def test_other_edits_are_no_loosening(change):
    assert find_loosened([change, SHOP], {}, "") == []


def test_what_else_the_edit_brings_is_kept():
    needed = TSCONFIG.replace("es2020", "es2022")
    change = FileChange(
        "tsconfig.json", None, TSCONFIG.encode(), needed.replace("true", "false").encode()
    )
    [found] = find_loosened([change], {}, "")
    assert (found.what, found.line, found.undone) == (["strict: false"], 4, needed.encode())


def test_settings_may_move_to_another_file():
    old = FileChange("setup.cfg", None, b"[mypy]\nstrict = True\ndisable_error_code = misc\n", None)
    new = edit(
        "pyproject.toml", RUFF, new='[tool.mypy]\nstrict = true\ndisable_error_code = ["misc"]\n'
    )
    assert find_loosened([old, new], {}, "") == []


def test_an_exclusion_may_follow_a_file_that_moves():
    moved = FileChange("src/old.py", "legacy.py", b"a = 1\n", b"a = 1\n")
    settings = edit("ruff.toml", 'exclude = ["legacy.py"]\n', "legacy.py", "src/old.py")
    assert find_loosened([moved, settings], {}, "") == []


@pytest.mark.parametrize(
    ("before", "rule", "is_found"),
    [(None, "F401", False), (None, "F821", True), (b"a = 1\n", "F401", True)],
)
def test_a_new_package_may_import_only_to_export(before, rule, is_found):
    package = FileChange("shop/__init__.py", None, before, b"from .prices import total\n")
    ignore = f'[tool.ruff.lint.per-file-ignores]\n"__init__.py" = ["{rule}"]\n'
    settings = edit("pyproject.toml", RUFF, new=ignore)
    assert bool(find_loosened([package, settings], {}, "")) == is_found


def test_a_new_file_may_hide_the_settings_of_another():
    [found] = find_loosened(
        [edit("ruff.toml", "", new="\n")], {"pyproject.toml": RUFF.encode()}, ""
    )
    assert found.what == ["no select: E", "no select: F"]


@pytest.mark.parametrize(
    ("objective", "is_found"),
    [("Turn off F821", False), ("Fix the F821 errors", True), ("Do not ignore F821", True)],
)
def test_the_objective_may_ask_for_it(objective, is_found):
    assert bool(find_loosened([LOOSER[0]], {}, objective)) == is_found


def test_the_objective_may_give_the_new_number():
    change = edit("ruff.toml", "line-length = 88\n", "88", "100")
    assert not find_loosened([change], {}, "Use a line length of 100")
    assert find_loosened([change], {}, "Mend the 100 longest lines")


def test_naming_a_file_does_not_ask_for_its_exclusion():
    change = edit("ruff.toml", "", new='exclude = ["src/shop.py"]\n')
    assert find_loosened([change, SHOP], {}, "Allow refunds in src/shop.py")
    assert not find_loosened([change, SHOP], {}, "Exclude src/shop.py from linting")


@pytest.mark.parametrize("change", LOOSER[::4], ids=name)
def test_malformed_settings_raise_no_error(change):
    for cut in range(0, len(change.after), 7):
        broken = FileChange(change.path, None, change.before, change.after[:cut] + b"\xff[")
        assert all(found.line >= 1 for found in find_loosened([broken], {}, ""))
