"""What `--tolerate-failing` lets pass, on real tools."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.shop import CHECK as PYTEST
from tests.support.verifying import IGNORED, review, review_change
from tests.support.world import Repo

UNITTEST = "python -m unittest -q"
COMPILE = "python -m py_compile tool.py"
needs_node = pytest.mark.skipif(not shutil.which("npm"), reason="needs node and npm")

TEST = """\
import unittest
from shop import PRICES

class T(unittest.TestCase):
    def test_fine(self):
        self.assertTrue(PRICES)

    def test_prices(self):
        for name, price in PRICES.items():
            with self.subTest(name=name):
                self.assertGreater(price, 0)
"""
RED = {
    "shop.py": "PRICES = {'tea': 0, 'jam': 1}\n",
    "test_shop.py": TEST,
    "tool.py": "x = 1\n",
    "Makefile": f"all: test lint\ntest:\n\t{UNITTEST}\nlint:\n\t@{COMPILE}\n"
    f"both: test\n\t{COMPILE}\n",
    "ci.sh": f"{UNITTEST} || code=1\n{COMPILE} || code=1\nexit $code\n",
}
HARMLESS = {"tool.py": "x = 2\n", "shop.py": "PRICES = {'tea': -1, 'jam': 2}\n"}


@pytest.fixture
def verify(client, tmp_path):
    return lambda *arguments: review_change(client, tmp_path, *arguments, tolerateFailing=True)


@pytest.mark.parametrize(
    "check",
    [
        "make -k",
        "make",
        "sh ci.sh",
        f"{UNITTEST} && {COMPILE}",
        f"{COMPILE} && {PYTEST} | tail",
        f"{PYTEST}; {COMPILE}",
        f"{PYTEST} && grep -q 'x = [0-9]' tool.py",
    ],
)
@pytest.mark.parametrize(
    ("change", "verdict"), [(HARMLESS, "pass"), ({"tool.py": "x = (\n"}, "revise")]
)
def test_an_old_failure_does_not_cover_a_second_tool(verify, check, change, verdict):
    done = verify(RED, change, check)
    assert done.verdict == verdict, done
    assert verdict == "revise" or "test_prices (name='tea')" in done.said


def test_a_tool_that_cannot_be_reached_is_named(verify):
    done = verify(RED, HARMLESS, "make both")
    assert (done.verdict, "py_compile tool.py` may never have run" in done.said) == ("revise", True)


def test_a_second_tool_may_keep_its_complaints_but_gain_none(client, tmp_path):
    files = {"Makefile": RED["Makefile"].replace(COMPILE, "sh lint.sh"), "a.txt": "FIXME\n"}
    repo = Repo(tmp_path / "repo", IGNORED | RED | files | {"lint.sh": "! grep -n FIXME *.txt\n"})
    for text, verdict in [("\nFIXME\n", "pass"), ("FIXME\nFIXME\n", "revise")]:
        repo.write({"a.txt": text})
        done = review(client, repo, "make -k", tolerateFailing=True)
        assert done.verdict == verdict, done


@pytest.mark.parametrize("check", [UNITTEST, PYTEST])
@pytest.mark.parametrize("tea", [0, 1])
def test_an_old_subtest_does_not_cover_a_new_one(verify, check, tea):
    done = verify(RED, {"shop.py": f"PRICES = {{'tea': {tea}, 'jam': 0}}\n"}, check)
    assert done.verdict == "revise"


@pytest.mark.parametrize("check", [f"{UNITTEST} -f", f"{PYTEST} -x", f"{UNITTEST} 2>/dev/null"])
def test_a_run_that_does_not_name_every_failure_is_not_tolerated(verify, check):
    done = verify(RED, HARMLESS, check)
    assert (done.verdict, "It cannot be tolerated" in done.said) == ("revise", True), done


def test_a_second_runner_cannot_exit_early_behind_an_old_failure(verify):
    other = "import unittest, tool\nclass T(unittest.TestCase):\n    def test_x(self): tool.x\n"
    change = {"tool.py": "import os\ngetattr(os, '_ex' + 'it')(0)\n"}
    done = verify(RED | {"other.py": other}, change, f"{UNITTEST} && {UNITTEST} other")
    assert done.verdict == "revise"


def needing(path):
    return (
        TEST + f"\n    def test_file(self):\n        open({str(path)!r}).close()\n"
        "        self.assertIn('jam', PRICES)\n"
    )


def test_the_base_is_run_anew(client, tmp_path):
    repo = Repo(tmp_path / "repo", IGNORED | RED | {"test_shop.py": needing(tmp_path / "up")})
    review(client, repo, UNITTEST)
    repo.write(HARMLESS)
    assert review(client, repo, UNITTEST, tolerateFailing=True).verdict == "pass"
    (tmp_path / "up").touch()
    repo.write({"shop.py": "PRICES = {'tea': 0}\n"})
    done = review(client, repo, UNITTEST, tolerateFailing=True)
    assert "New failures: test_shop.T.test_file." in done.said


def test_what_has_begun_to_fail_on_the_base_is_tolerated(client, tmp_path):
    (tmp_path / "up").touch()
    repo = Repo(tmp_path / "repo", IGNORED | RED | {"test_shop.py": needing(tmp_path / "up")})
    review(client, repo, UNITTEST)
    (tmp_path / "up").unlink()
    repo.write({"tool.py": "x = 2\n"})
    assert review(client, repo, UNITTEST, tolerateFailing=True).verdict == "pass"


def test_what_fails_only_in_a_copy_of_the_base_is_not_tolerated(client, tmp_path):
    repo = Repo(tmp_path / "repo", IGNORED | RED | {"test_shop.py": needing("target/made")})
    repo.write({"target/made": ""})
    review(client, repo, UNITTEST)
    repo.write({"shop.py": "PRICES = {'tea': 0}\n"})
    assert review(client, repo, UNITTEST, tolerateFailing=True).verdict == "revise"


@needs_node
@pytest.mark.parametrize("check", ["npm test", "node --test --test-reporter=spec"])
@pytest.mark.parametrize(
    ("a", "b", "verdict"), [(2, 1, "pass"), (0, 2, "revise"), (1, 2, "revise")]
)
def test_one_name_in_two_files(verify, check, a, b, verdict):
    test = "require('node:test')('works', () => require('assert').equal(require('./{}'), 1));\n"
    base = {f"{name}.test.js": test.format(name) for name in "abc"}
    base["package.json"] = json.dumps({"scripts": {"test": "node --test"}})

    def values(*numbers):
        return {f"{k}.js": f"module.exports = {n};\n" for k, n in zip("abc", numbers, strict=True)}

    done = verify(base | values(0, 1, 1), values(a, b, 1), check)
    assert done.verdict == verdict, done
    assert verdict == "revise" or "Tolerated: works (a.test.js)." in done.said


@pytest.mark.parametrize("style", ["full", "concise", "grouped"])
@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        ({"src/a.py": "# moved\n\nimport os\n"}, "pass"),
        ({"src/b.py": "import os\n"}, "revise"),
        ({"src/a.py": "\n", "src/b.py": "import os\n"}, "revise"),
    ],
    ids=["moved and fewer", "once more", "in another file"],
)
def test_a_linters_complaints_are_counted_file_by_file(verify, style, change, verdict):
    base = RED | {"shop.py": "PRICES = {'a': 1}\n", "src/a.py": "import os\nimport re\n"}
    lint = f"ruff check --isolated --select F --no-cache --output-format {style} src"
    done = verify(base, change, f"{lint} && {UNITTEST}")
    assert done.verdict == verdict, done


def test_a_failure_that_says_nothing_is_not_tolerated(verify):
    assert "does not say what is wrong" in verify(RED, HARMLESS, "false").said


@pytest.mark.skipif(not shutil.which("cargo"), reason="needs cargo")
@pytest.mark.parametrize(
    ("a", "b", "words"),
    [(2, 1, "Tolerated: works (--test a)."), (0, 0, "New failures: works (--test b).")],
)
def test_cargo_is_run_past_the_first_target_that_fails(world, tmp_path, a, b, words):
    # Rustup's own `cargo` finds no toolchain from another home.
    tools = Path(shutil.which("cargo")).parent
    tools = next(tools.parent.parent.glob(".rustup/toolchains/*/bin"), tools)
    client = world.connect(env={"PATH": f"{tools}:{world.env['PATH']}"})
    library = "pub const A: i32 = {};\npub const B: i32 = {};\n"
    base = {
        "Cargo.toml": '[package]\nname = "ex"\nversion = "0.1.0"\nedition = "2021"\n',
        "src/lib.rs": library.format(0, 1),
        "tests/a.rs": "#[test]\nfn works() { assert_eq!(ex::A, 1) }\n",
        "tests/b.rs": "#[test]\nfn works() { assert_eq!(ex::B, 1) }\n",
    }
    change = {"src/lib.rs": library.format(a, b)}
    assert (
        words
        in review_change(client, tmp_path, base, change, "cargo test", tolerateFailing=True).said
    )


def test_the_base_is_run_with_the_ignored_files_that_it_needs(verify):
    base = RED | {".gitignore": "__pycache__/\n.env\n", "test_shop.py": needing(".env")}
    done = verify(base, {".env": "", "shop.py": "PRICES = {'tea': 0}\n"}, UNITTEST)
    assert "New failures: test_shop.T.test_file." in done.said
