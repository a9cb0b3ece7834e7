"""New tests are tried on the base, under any check that runs tests."""

import shutil

import pytest

from tests.support.shop import CHECK
from tests.support.world import Repo

UNITTEST = "python -m unittest"
DOUBLE = "def double(n):\n    return 2 * n\n"
TRIPLE = "\n\ndef triple(n):\n    return 3 * n\n"
IDLE, TELLING = "maths.double(3) == 6", "maths.triple(3) == 9"


def case(name, claim):
    return f"\n    def test_{name}(self):\n        assert {claim}\n"


def module(name, claim):
    return f"import unittest\n\nimport maths\n\n\nclass T(unittest.TestCase):{case(name, claim)}"


OLD = module("old", "maths.double(2) == 4")
BASE = {".gitignore": "__pycache__/\n", "maths.py": DOUBLE, "test_old.py": OLD}
NEW_IDLE = {"test_new.py": module("new", IDLE)}
SKIPPED = module("off", IDLE).replace("class", "@unittest.skipIf(maths, 'elsewhere')\nclass")
NEEDS_A_PACKAGE = "__import__('pytest').importorskip('absent')"
RED = {"test_a_red.py": module("red", "False")}

CASES = {
    "narrowed": (CHECK, {}, NEW_IDLE, True),
    "unittest": (UNITTEST, {}, NEW_IDLE, True),
    "added to an old file": (UNITTEST, {}, {"test_old.py": OLD + case("new", IDLE)}, True),
    "behind make": ("make -s all", {"Makefile": f"all:\n\t{UNITTEST}\n"}, NEW_IDLE, True),
    "with no output": (f"{UNITTEST} 2>/dev/null", {}, NEW_IDLE, True),
    "beside a tolerated failure": (f"true && {UNITTEST}", RED, NEW_IDLE, True),
    "on one line": (
        CHECK,
        {},
        {"test_new.py": f"import maths\ndef test_x(): assert {IDLE}\n"},
        True,
    ),
    "beside a skipped test": (CHECK, {}, NEW_IDLE | {"test_z.py": SKIPPED}, True),
    "it skips itself": (CHECK, {}, {"test_new.py": module("new", NEEDS_A_PACKAGE)}, False),
    "it needs the change": (UNITTEST, {}, {"test_new.py": module("new", TELLING)}, False),
    "the check names another file": (f"{UNITTEST} test_old", {}, NEW_IDLE, False),
    "the check deselects the file": (f"{CHECK} -k old", {}, NEW_IDLE, False),
    "the check deselects the test": (
        f"{CHECK} -k 'not new'",
        {},
        {"test_old.py": OLD + case("new", IDLE)},
        False,
    ),
    "the check runs only the idle one": (
        f"{UNITTEST} test_old",
        {},
        {"test_old.py": OLD + case("new", IDLE), "test_new.py": module("more", TELLING)},
        True,
    ),
    "a red base stops before it": (
        f"true && {CHECK} -x",
        {"test_a_red.py": module("red", TELLING)},
        {"test_new.py": module("new", TELLING)},
        False,
    ),
    "the check runs no tests": ("python -m compileall -q .", {}, NEW_IDLE, False),
}


def is_noted(proving_client, repo, check):
    review = proving_client.call("review/verify", cwd=repo, checks=[check], tolerateFailing=True)
    review = proving_client.call("review/wait", reviewId=review["id"], waitMs=150_000)
    assert not any(finding["blocking"] for finding in review["findings"]), review["findings"]
    return "newTestsPassOnBase" in [finding["rule"] for finding in review["findings"]]


@pytest.mark.parametrize(("check", "base", "tests", "noted"), CASES.values(), ids=CASES)
def test_only_tests_that_ran_and_passed_there_are_noted(
    proving_client, tmp_path, check, base, tests, noted
):
    repo = Repo(tmp_path, BASE | base)
    repo.write({"maths.py": DOUBLE + TRIPLE, **tests})
    assert is_noted(proving_client, repo, check) == noted


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
def test_a_javascript_test_is_noted_too(proving_client, tmp_path):
    repo = Repo(tmp_path / "repo", {"one.js": "exports.one = 1;\n"})
    claim = "require('assert').equal(require('./one').one, 1)"
    test = f"const test = require('node:test');\ntest('one', () => {claim});\n"
    repo.write({"one.js": "exports.one = 1;\nexports.two = 2;\n", "one.test.js": test})
    assert is_noted(proving_client, repo, "node --test")
