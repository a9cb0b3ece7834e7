"""A blind test's result counts only if its command runs that very test."""

import json

import pytest

from tests.support import blind
from tests.support.blind import CHECK, FILE, OBJECTIVE, both
from tests.support.shop import writes
from waypost_protocol.checks import Check
from waypost_protocol.checks import TestCounts as Counts
from waypost_server.reviews.blind.trials import DOES_NOT_RUN, Trial
from waypost_server.reviews.check_results import CheckRun
from waypost_server.tasks.record import StoredBlindTest

SKIPS = "\n    def test_skips(self):\n        if isinstance(discounted(1, 0), float):\n"
SKIPS += "            self.skipTest('no')\n        self.assertEqual(discounted(1, 0), 1)\n"


def test_a_command_that_misses_its_test_neither_passes_nor_fails_and_hides_no_skip(stage):
    whole_file = f"{CHECK} test_prices_blind"
    listed = [
        blind.entry("test_the_example", command=f"{whole_file}.Blind.test_misspelt"),
        blind.entry("test_nothing_off", command=f"{CHECK} test_prices"),
        blind.entry("test_a_large_share", command=whole_file),
    ]
    source = blind.source(*(entry["name"] for entry in listed)) + SKIPS
    listed.append({"kind": "existing", "file": FILE, "name": "test_skips", "command": whole_file})
    author = f"{writes(FILE, source)}; {writes('blind-tests.json', json.dumps({'tests': listed}))}"
    worker = (
        f"test $WAYPOST_ATTEMPT = 1 || {stage.gate('never')}; {writes('prices.py', blind.RIGHT)}"
    )
    create = {"objective": OBJECTIVE, "checks": [CHECK], "blindTests": True}

    stage.start(both(author, worker), create=create)
    stage.until(lambda task: task["nodes"][0]["attempt"] == 2)

    review = stage.client.call("review/get", cwd=stage.repo)
    ends = [(test["state"], test.get("reason")) for test in review["blindTests"]]
    assert ends == [*[("dropped", DOES_NOT_RUN)] * 2, ("passed", None), ("failed", None)]
    assert "is skipped" in review["findings"][0]["evidence"]


def trial(status, outcomes, output="", **counts):
    test = StoredBlindTest(
        id="b1", kind="stated", name="a (b)", path="t/x.test.js", command="a (b)"
    )
    failing = [name for name, outcome in outcomes.items() if outcome == "failed"]
    counts = {"passed": 0, "failed": len(failing), "skipped": 0} | counts
    tests = Counts(runner="node:test", failing=failing, complete=True, **counts)
    result = CheckRun(check=Check(run="a"), status=status, tests=tests, outcomes=outcomes)
    return Trial(test, result, output)


def test_a_pass_is_in_doubt_when_node_counts_a_file_in_which_no_title_matched():
    assert not trial("passed", {"t/x.test.js": "passed"}, passed=1).is_plainly_its_pass
    assert trial("passed", {"all > a (b)": "passed"}, passed=1).is_plainly_its_pass


def test_a_test_is_not_skipped_if_some_of_its_cases_may_have_run():
    assert trial("passed", {"a (b)": "skipped"}, passed=1).ending == "passed"
    assert trial("passed", {"a (b)": "skipped", "c": "passed"}, passed=1).ending == "notRun"


@pytest.mark.parametrize(
    ("outcomes", "output", "is_its"),
    [
        ({"a (b)": "failed"}, "", True),
        ({"/copy/t/x.test.js": "failed"}, "", True),
        ({}, "t/x.test.js(3,10): error TS2305", True),
        ({}, "Could not find '/copy/x.test.js'", False),
        ({"other": "failed"}, "at t/max.test.js:3:1", False),
    ],
)
def test_a_failure_is_the_test_s_if_it_or_a_place_in_its_file_is_named(outcomes, output, is_its):
    assert trial("failed", outcomes, output).may_be_its_failure is is_its
