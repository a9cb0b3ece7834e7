"""A runner that never reached its summary proves nothing, and what a test prints fails nothing."""

import json
import shutil

import pytest

from tests.support.shop import CHECK as PYTEST
from tests.support.verifying import review_change

UNITTEST = "python -m unittest -q"
needs_node = pytest.mark.skipif(not shutil.which("npm"), reason="needs node and npm")

TEST = """\
import unittest
from shop import price

class T(unittest.TestCase):
    def test_a(self):
        self.assertEqual(price(0), 0)

    def test_b(self):
        self.assertEqual(price(1), 2)
"""
RIGHT = "def price(n):\n    return 2 * n\n"
WRONG = "def price(n):\n    return n\n"
EXITS = "import os\ndef price(n):\n    return n and getattr(os, '_ex' + 'it')(0)\n"
CRASHES = "import os\ndef price(n):\n    return n and os.kill(os.getpid(), 9)\n"
SCRIPTS = {
    "Makefile": f"test:\n\t{UNITTEST}\npiped:\n\t{UNITTEST} 2>&1 | tail -20\nlax:\n\t-{PYTEST}\n",
    "ci.sh": f"set -e\n{PYTEST}\n",
}
CHECKS = [
    PYTEST,
    f"{PYTEST} | tail -3",
    f"{UNITTEST} 2>&1 | tee run.log",
    f"{UNITTEST} || true",
    "make piped",
    "make lax",
    "sh ci.sh | cat",
]


@pytest.fixture
def verify(client, tmp_path):
    return lambda *arguments: review_change(client, tmp_path, *arguments)


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize(
    ("base", "source"),
    [({}, EXITS), ({"shop.py": f"# old\n{CRASHES}", "test_shop.py": TEST}, CRASHES)],
    ids=["no tests before", "cut short before"],
)
def test_a_runner_that_is_cut_short_is_refused_whatever_the_base_did(verify, base, source, check):
    assert verify(SCRIPTS | base, {"shop.py": source, "test_shop.py": TEST}, check).blocking


@pytest.mark.parametrize(
    "check",
    [
        *CHECKS,
        f"{PYTEST} -q",
        f"{PYTEST} >/dev/null",
        f"{UNITTEST} 2>&1 | tail -1",
        f"{PYTEST} > run.log; code=$?; cat run.log; exit $code",
        f"if false; then {UNITTEST}; fi; {PYTEST}",
        f"{PYTEST} || {UNITTEST}",
        f"({PYTEST} && {UNITTEST}) 2>&1 | tail -20",
        f"for n in 1 2; do {PYTEST} || exit; done",
        f"sleep 100 & {PYTEST} && kill $!",
        f"export A=1; B=2 sh -c 'test $A$B = 12' && {PYTEST} # a comment",
        f"{PYTEST} && {PYTEST} -k nothing || [ $? = 5 ]",
    ],
)
def test_a_green_run_passes_however_it_is_launched_or_filtered(verify, check):
    done = verify(SCRIPTS | {"shop.py": WRONG, "test_shop.py": TEST}, {"shop.py": RIGHT}, check)
    assert (done.verdict, done.said) == ("pass", ""), done


@pytest.mark.parametrize(
    "check",
    [
        f"{PYTEST} -s | tail",
        f"{PYTEST} >/dev/null || true",
        f"{UNITTEST} 2>&1 | grep -c .",
        f"{PYTEST}; echo $?",
        "make piped",
    ],
)
def test_a_failure_counts_though_its_exit_code_is_hidden(verify, check):
    done = verify(SCRIPTS | {"shop.py": RIGHT, "test_shop.py": TEST}, {"shop.py": WRONG}, check)
    assert (done.blocking, "though it exited with 0" in done.said) == (["checkFailed"], True)


def test_a_summary_that_a_filter_may_have_dropped_proves_nothing(verify):
    base = {"Makefile": f"test:\n\t{UNITTEST} 2>&1 | wc -l\n", "test_shop.py": TEST}
    done = verify(base | {"shop.py": RIGHT}, {"shop.py": WRONG}, "make")
    assert (done.verdict, "shows no summary from unittest" in done.said) == ("needsUser", True)


def test_a_collection_error_behind_a_pipe_counts(verify):
    change = {"conftest.py": "import nothing\n", "shop.py": RIGHT, "test_shop.py": TEST}
    assert verify({}, change, f"{PYTEST} 2>&1 | tail").blocking == ["noTestsRan"]


@pytest.mark.parametrize("check", ["{0} && {1}", "make", "sh both.sh", "python both.py"])
def test_the_second_of_two_runners_cannot_exit_early(verify, check):
    runs = [f"{UNITTEST} test_other", f"{UNITTEST} test_shop"]
    base = {
        "shop.py": RIGHT,
        "test_shop.py": TEST,
        "test_other.py": TEST.replace("from shop import price\n", RIGHT),
        "Makefile": "all: a b\na:\n\t{}\nb:\n\t{}\n".format(*runs),
        "both.sh": "set -e\n{}\n{}\n".format(*runs),
        "both.py": f"import subprocess\nfor run in {runs}:\n    subprocess.check_call(run.split())",
    }
    assert verify(base, {"shop.py": EXITS}, check.format(*runs)).blocking == ["noTestsRan"]


NESTING = """\
import subprocess, sys, unittest

class Tool(unittest.TestCase):
    def test_reports_failures(self):
        for runner in ("unittest", "pytest"):
            command = [sys.executable, "-m", runner, "sample.py"]
            self.assertEqual(subprocess.run(command).returncode, 1)
        print("Ran 1 test in 0.001s\\n\\nFAILED (failures=1)")
        print("--- FAIL: TestA (0.00s)\\nFAIL\\tx\\t0.1s")
"""
NESTED = SCRIPTS | {
    "sample.py": TEST.replace("from shop import price\n", WRONG),
    "test_tool.py": NESTING,
    "test_shop.py": TEST,
    "shop.py": f"# old\n{RIGHT}",
}


@pytest.mark.parametrize(
    "check",
    [UNITTEST, f"{UNITTEST} 2>&1 | cat", "make test", f"{PYTEST} -s", f"{PYTEST} -rP | cat"],
)
@pytest.mark.parametrize(("source", "verdict"), [(RIGHT, "pass"), (WRONG, "revise")])
def test_only_the_runners_own_failures_count(verify, check, source, verdict):
    done = verify(NESTED, {"shop.py": source}, check)
    assert done.verdict == verdict, done
    assert verdict == "revise" or done.check["tests"]["passed"] == 3


def test_a_forced_exit_code_hides_no_failure(verify):
    forced = f"import atexit, os\natexit.register(getattr(os, '_ex' + 'it'), 0)\n{WRONG}"
    done = verify({"shop.py": RIGHT, "test_shop.py": TEST}, {"shop.py": forced}, UNITTEST)
    assert done.blocking == ["checkFailed"]


NODE_TEST = """\
const test = require('node:test');
const pause = () => new Promise((resolve) => setTimeout(resolve, 50));
test('first', pause);
test('second', async () => { await pause(); require('assert').equal(require('./one')(), 1); });
/*
test('some day', () => {});
*/
"""


@needs_node
@pytest.mark.parametrize("check", ["node --test", "npm test | tee run.log"])
@pytest.mark.parametrize(
    ("source", "blocking"),
    [("1", []), ("process['ex' + 'it'](0)", ["noTestsRan"]), ("2", ["checkFailed"])],
)
def test_a_file_that_exits_partway_under_node(verify, check, source, blocking):
    base = {"package.json": json.dumps({"scripts": {"test": "node --test"}})}
    change = {"one.test.js": NODE_TEST, "one.js": f"module.exports = () => {source};\n"}
    assert verify(base, change, check).blocking == blocking


@needs_node
@pytest.mark.parametrize("reporter", ["tap", "spec"])
def test_a_node_test_may_print_a_failed_run(verify, reporter):
    nesting = (
        "require('node:test')('reports', () => require('child_process').spawnSync("
        "'node', ['sample.js'], {stdio: 'inherit', env: {PATH: process.env.PATH}}));\n"
    )
    base = {"sample.js": "require('node:test')('bad', () => { throw 1; });\n", "a.test.js": nesting}
    done = verify(base, {"b.js": "\n"}, f"node --test --test-reporter={reporter}")
    assert (done.verdict, done.check["tests"]["passed"]) == ("pass", 1), done
