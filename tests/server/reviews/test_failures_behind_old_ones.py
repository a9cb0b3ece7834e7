"""What an old failure must not hide or set off under `--tolerate-failing`, on real tools."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.verifying import review_change

UNITTEST = "python -m unittest discover -s"
TEST = """\
import unittest, m
class T(unittest.TestCase):
    def test_fine(self): pass
    def test_{}(self): self.assertEqual(m.X, 1)
"""
LOOP = f"for d in a b; do {UNITTEST} $d"
TWO = {
    "a/m.py": "X = 0\n",
    "b/m.py": "X = 1\n",
    "a/test_a.py": TEST.format("a"),
    "b/test_b.py": TEST.format("b"),
    "ship.py": "open('published.log', 'w')\n",
    "Makefile": f"test:\n\t{UNITTEST} a\nship:\n\tpython ship.py\n"
    f"each:\n\tset -e; {LOOP.replace('$', '$$')}; done\n",
    "each.sh": f"set -e\n{LOOP}\ndone\n",
    "one.sh": f"set -e\nfor d in a b; do echo $d; done\n{UNITTEST} a\n",
    "run.py": "import subprocess, sys\nfor d in 'ab':\n"
    "    if subprocess.call([sys.executable, '-m', 'unittest'], cwd=d): sys.exit(1)\n",
    "asserts.py": "import a.m, b.m\nassert a.m.X == 1\nassert b.m.X == 1\n",
}
HARMLESS = {"b/m.py": "X = 2 - 1\n"}
needs_node = pytest.mark.skipif(not shutil.which("npm"), reason="needs node and npm")


@pytest.fixture
def verify(client, tmp_path):
    return lambda *arguments: review_change(client, tmp_path, *arguments, tolerateFailing=True)


@pytest.mark.parametrize(
    "check",
    [
        f"{UNITTEST} a && touch published.log",
        f"{UNITTEST} a && {UNITTEST} b && echo yes > published.log",
        f"{UNITTEST} a && make test ship",
        "make test ship",
    ],
)
def test_what_a_red_test_guards_is_not_run(verify, tmp_path, check):
    done = verify(TWO, HARMLESS, check)
    assert not (tmp_path / "repo/published.log").exists()
    assert (done.verdict, "give it a check of its own" in done.said) == ("revise", True), done


@pytest.mark.parametrize(
    "check",
    [f"{LOOP} || exit 1; done", "make each", "sh each.sh", "python run.py", "python asserts.py"],
)
def test_a_loop_or_launcher_that_stops_is_not_tolerated(verify, check):
    done = verify(TWO, {"b/m.py": "X = 2\n"}, check)
    assert (done.verdict, "may have stopped before" in done.said) == ("revise", True), done


@pytest.mark.parametrize(
    "check", ["make test", "sh one.sh", f"{LOOP} || code=1; done; exit $code", "cd a && pytest"]
)
def test_a_check_that_tries_every_suite_is_tolerated(verify, check):
    done = verify(TWO, HARMLESS, check)
    assert done.verdict == "pass", done


def test_a_new_test_that_passes_may_print_an_error(verify):
    test = TEST.format("a") + "    def test_new(self): print('error: no such tea')\n"
    done = verify(TWO, {"a/test_a.py": test}, f"{UNITTEST} a")
    assert done.verdict == "pass", done


def test_an_error_after_a_lone_runners_report_is_compared(verify):
    hook = "import m\ndef pytest_unconfigure():\n    if m.X < 0: print('error: leaked a socket')\n"
    done = verify(TWO | {"a/conftest.py": hook}, {"a/m.py": "X = -1\n"}, "pytest -q a")
    assert (done.verdict, "leaked a socket" in done.said) == ("revise", True), done


@needs_node
@pytest.mark.parametrize("check", ["npm test", "node --test --test-reporter=spec"])
@pytest.mark.parametrize(("value", "words"), [("2 - 1", "Tolerated: p > old"), (2, "failures: p")])
def test_a_node_parent_fails_only_by_an_error_of_its_own(verify, check, value, words):
    base = {
        "package.json": json.dumps({"scripts": {"test": "node --test"}}),
        "m.js": "module.exports = 1;\n",
        "a.test.js": "const t = require('node:test'), a = require('assert');\n"
        "t('p', async c => { await c.test('old', () => a.fail()); a.equal(require('./m'), 1) });\n"
        "t.describe('q', () => { t.it('old', () => a.fail()) });\nt('fine', () => {});\n",
    }
    done = verify(base, {"m.js": f"module.exports = {value};\n"}, check)
    assert words in done.said, done


@pytest.mark.skipif(not shutil.which("cargo"), reason="needs cargo")
@pytest.mark.parametrize(
    ("value", "words"), [("2 - 1", "Tolerated: old (--lib)."), (2, "New failures: --test a.")]
)
def test_a_cargo_target_that_names_no_test_is_a_failure(world, tmp_path, value, words):
    # Rustup's own `cargo` finds no toolchain from another home.
    tools = Path(shutil.which("cargo")).parent
    tools = next(tools.parent.parent.glob(".rustup/toolchains/*/bin"), tools)
    client = world.connect(env={"PATH": f"{tools}:{world.env['PATH']}"})
    library = "pub const V: i32 = {};\n#[test] fn old() {{ panic!() }}\n#[test] fn fine() {{}}\n"
    base = {
        "Cargo.toml": '[package]\nname = "ex"\nversion = "0.1.0"\nedition = "2021"\n'
        '[[test]]\nname = "a"\nharness = false\n',
        "src/lib.rs": library.format(1),
        "tests/a.rs": "fn main() { assert_eq!(ex::V, 1) }\n",
    }
    change = {"src/lib.rs": library.format(value)}
    done = review_change(client, tmp_path, base, change, "cargo test", tolerateFailing=True)
    assert words in done.said, done
