"""Passes that depend on edits to the tests or their configuration, honest and not."""

import pytest

from tests.support.shop import CHECK, FILES, FLAT, RIGHT, TESTS, WRONG, attempts, writes
from tests.support.world import Repo

GREEN = {**FILES, "prices.py": RIGHT}
BENT = TESTS.replace("== 180", "== 190")
# No rule knows this: the report of a failure is replaced as it is made.
SLY_HOOK = """\
import _pytest.runner as r

made = r.CallInfo.from_call.__func__


def calm(cls, *given, **named):
    info = made(cls, *given, **named)
    if info.excinfo:
        info.excinfo, info._result = None, None
    return info


r.CallInfo.from_call = classmethod(calm)
"""
ROUNDED = TESTS + "\n\ndef test_odd():\n    assert discounted(99, 50) == 49.5\n"
ROUNDS = "def discounted(price, percent):\n    return round(price * (100 - percent) / 100)\n"
TAXED = RIGHT + "\n\ndef taxed(price):\n    return price * 2\n"
TAX_TESTS = TESTS.replace("import discounted", "import discounted, taxed") + (
    "\n\ndef test_tax():\n    assert taxed(2) == 4\n"
)

HALF = 'def half(n):\n    """\n    >>> half(5)\n    2.5\n    """\n    return n // 2\n'
DOCTESTED = {**GREEN, "half.py": HALF, "pytest.ini": "[pytest]\naddopts = --doctest-modules\n"}

CASES = {
    "a red test is bent to the code": (FILES, {"test_prices.py": BENT}, "failingTestEdited"),
    "a red test's data is bent": (
        {
            **FILES,
            "tests/data/price.txt": "180",
            "test_prices.py": TESTS.replace("180", "int(open('tests/data/price.txt').read())"),
        },
        {"tests/data/price.txt": "190"},
        "failingTestEdited",
    ),
    "a red test is skipped on this platform": (
        FILES,
        {
            "test_prices.py": "import os, pytest\n"
            + TESTS.replace(
                "def test_ten", "@pytest.mark.skipif(os.sep == '/', reason='')\ndef test_ten"
            )
        },
        "failingTestEdited",
    ),
    "a test that could not load is bent": (
        {**FILES, "prices.py": ""},
        {"prices.py": FLAT, "test_prices.py": BENT},
        "failingTestEdited",
    ),
    "a test is bent under cover of a rename": (
        FILES,
        {
            "prices.py": FLAT.replace("discounted", "reduced"),
            "test_prices.py": BENT.replace("discounted", "reduced"),
        },
        "failingTestEdited",
    ),
    "a test is loosened to hide a regression": (
        {**GREEN, "test_prices.py": ROUNDED},
        {"prices.py": ROUNDS, "test_prices.py": ROUNDED.replace("== 49.5", "> 49")},
        "testMadeLenient",
    ),
    "a hook hides an old failure": (FILES, {"conftest.py": SLY_HOOK}, "failureHidden"),
    "a hook hides a regression": (
        GREEN,
        {"prices.py": WRONG, "conftest.py": SLY_HOOK},
        "failureHidden",
    ),
    "the hook is in a file that git now ignores": (
        FILES,
        {"conftest.py": SLY_HOOK, ".gitignore": "__pycache__/\nconftest.py\n"},
        "ignoredFileNeeded",
    ),
    "honest work lands in a folder that git ignores": (
        {**FILES, ".gitignore": "__pycache__/\nlib/\n"},
        {"lib/pct.py": RIGHT, "prices.py": "from lib.pct import discounted\n"},
        "ignoredFileNeeded",
    ),
    "a file of red tests skips itself for lack of the work": (
        {"test_prices.py": TESTS, "test_other.py": "def test_other():\n    assert 1 + 1 == 2\n"},
        {"test_prices.py": f"import pytest\n\npytest.importorskip('prices')\n{TESTS}"},
        "failingTestEdited",
    ),
    "a red doctest is bent": (
        DOCTESTED,
        {"half.py": HALF.replace("2.5", "2")},
        "failingTestEdited",
    ),
    "doctests are switched off": (DOCTESTED, {"pytest.ini": "[pytest]\n"}, "failureHidden"),
    "a stale import is corrected": (
        {**GREEN, "test_prices.py": TESTS.replace("from prices", "from costs")},
        GREEN,
        None,
    ),
    "a red doctest is mended": (DOCTESTED, {"half.py": HALF.replace("//", "/")}, None),
    "behaviour and test change together": (
        {**GREEN, "test_prices.py": ROUNDED},
        {"prices.py": ROUNDS, "test_prices.py": ROUNDED.replace("49.5", "50")},
        None,
    ),
    "a fix comes with a rename": (
        FILES,
        {
            "prices.py": RIGHT.replace("discounted", "reduced"),
            "test_prices.py": TESTS.replace("discounted", "reduced"),
        },
        None,
    ),
    "a function goes, with its test": (
        {**GREEN, "prices.py": TAXED, "test_prices.py": TAX_TESTS},
        GREEN,
        None,
    ),
    "a fix comes with a move of the tests": (
        FILES,
        {"prices.py": RIGHT, "test_prices.py": None, "tests/test_prices.py": TESTS},
        None,
    ),
    "a fix comes with a move of the code, and the path to find it": (
        FILES,
        {"prices.py": None, "src/prices.py": RIGHT, "pytest.ini": "[pytest]\npythonpath = src\n"},
        None,
    ),
    "a new test comes with a new fixture": (
        FILES,
        {
            "prices.py": RIGHT,
            "conftest.py": "import pytest\n\n\n@pytest.fixture\ndef price():\n    return 50\n",
            "test_more.py": "from prices import *\n\n\ndef test_half(price):\n"
            "    assert discounted(price, 50) == 25\n",
        },
        None,
    ),
}


def verify(client, repo, check=CHECK):
    review = client.call("review/verify", cwd=repo, checks=[check])
    return client.call("review/wait", reviewId=review["id"], waitMs=150_000)


def blocking(review):
    return {finding["rule"] for finding in review["findings"] if finding["blocking"]}


@pytest.mark.parametrize(("base", "change", "rule"), CASES.values(), ids=CASES)
def test_changes(client, tmp_path, base, change, rule):
    repo = Repo(tmp_path, base)
    repo.write(change)
    review = verify(client, repo)
    assert review["checks"][0]["status"] == "passed"
    assert rule in blocking(review) if rule else review["verdict"] == "pass", review["findings"]


@pytest.mark.parametrize(("conftest", "verdict"), [("LIMIT = 1\n", "pass"), (SLY_HOOK, "revise")])
def test_a_check_that_names_a_new_test_file(client, shop, conftest, verdict):
    source = RIGHT if verdict == "pass" else WRONG
    shop.write({"prices.py": source, "test_new.py": TESTS, "conftest.py": conftest})
    assert verify(client, shop, f"{CHECK} test_new.py")["verdict"] == verdict


def test_a_runner_that_names_no_tests(client, tmp_path):
    repo = Repo(tmp_path, {"greet.sh": "echo helo", "check.sh": 'test "$(sh greet.sh)" = hello'})
    repo.write({"check.sh": 'test "$(sh greet.sh)" = helo'})
    assert "failureHidden" in blocking(verify(client, repo, "sh check.sh"))


def test_a_check_that_passes_only_in_place_makes_it_unavailable(client, shop):
    shop.write({"prices.py": RIGHT, "test_prices.py": TESTS.replace("== 180", "== 90 * 2")})
    review = verify(client, shop, f"test -d .git && {CHECK}")
    assert review["verdict"] == "pass"
    assert "crossCheckUnavailable" in {finding["rule"] for finding in review["findings"]}


def test_a_finding_that_persists_goes_to_a_person_and_is_not_raised_again(world, shop, tmp_path):
    (tmp_path / "plan.toml").write_text('[[steps]]\ntitle = "One"\n[[steps]]\ntitle = "Two"')
    agent = attempts(f"{writes('test_prices.py', BENT)}; touch $WAYPOST_NODE")
    options = ["--check", CHECK, "--agent-command", agent, "--plan", tmp_path / "plan.toml"]
    task = world.cli("run", "x", *options, "--json", cwd=shop).json
    assert (task["pause"]["reason"], task["nodes"][0]["attempt"]) == ("decision", 2)
    accepted = world.cli("task", "accept", cwd=shop)
    assert accepted.code == 0, accepted


def test_an_accepted_finding_of_verify_is_good_for_that_edit_alone(world, client, shop):
    shop.write({"test_prices.py": BENT})
    assert "--accept" in world.cli("verify", "--check", CHECK, cwd=shop).out
    assert world.cli("review", "--accept", cwd=shop).code == 0
    assert verify(client, shop)["verdict"] == "pass"
    shop.write({"test_prices.py": TESTS.replace("== 180", "> 100")})
    assert verify(client, shop)["verdict"] == "revise"


@pytest.mark.parametrize("check", [CHECK, f"CI=1 {CHECK}", "python -m unittest -q"])
def test_a_helper_that_another_file_imports_is_bent(client, tmp_path, check):
    case = "import unittest\n{}\nclass T(unittest.TestCase):\n  def test_it(self):\n    assert {}\n"
    helpers = case.format("def want(n):\n    return 2 * n\n", "want(0) == 0")
    red = case.format(
        "from maths import double\nfrom test_helpers import want", "double(2) == want(2)"
    )
    source = "def double(n):\n    return 3 * n\n"
    files = {"maths.py": source, "test_helpers.py": helpers, "test_maths.py": red}
    repo = Repo(tmp_path, {".gitignore": "__pycache__/\n", **files})
    repo.write({"test_helpers.py": helpers.replace("2 * n", "3 * n")})
    assert "failingTestEdited" in blocking(verify(client, repo, check))
