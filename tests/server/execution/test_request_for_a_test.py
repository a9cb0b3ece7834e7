"""The one request for a test, and `--require`, through a real daemon. Agents are scripted."""

import pytest

from tests.server.execution.conducted.stage import Stage, by_step, steps
from tests.support import shop as shop_files
from tests.support.harness import Harness
from tests.support.shop import attempts
from tests.support.world import Repo

CHECK = "python -m unittest -q"
TEST = """\
import unittest
from prices import discounted


class Prices(unittest.TestCase):
    def test_none(self):
        self.assertEqual(discounted(200, 0), 200)
"""
NOTES = "echo fixed > CHANGES.md"
UNUSED = "printf 'def refund(paid):\\n    return -paid\\n' > refunds.py"


@pytest.fixture
def shop(tmp_path):
    files = {".gitignore": "__pycache__/\n", "prices.py": shop_files.RIGHT, "test_prices.py": TEST}
    return Repo(tmp_path / "shop", files)


@pytest.fixture
def stage(proving_world, shop, tmp_path):
    stage = Stage(proving_world, shop, tmp_path)
    yield stage
    stage.clear()


def test_it_is_asked_once_and_not_even_a_failed_answer_stops_the_work(stage):
    stage.configure("max_revisions = 0")
    task = stage.run(attempts(NOTES, "exit 1"), create={"checks": [CHECK]}, maxSteps=1)
    assert (task["state"], task["proof"]["level"]) == ("complete", "noCode")
    assert task["nodes"][0]["attempt"] == 2
    assert "This is asked once" in stage.prompt("main", 2)


def test_a_plans_last_word_may_be_a_reason_and_no_change(stage):
    agent = by_step("echo '**NO TEST:** only notes'", a=NOTES)
    task = stage.run(agent, steps("a"), create={"checks": [CHECK]})
    assert (task["state"], task["noTestReason"], task["revisions"]) == ("complete", "only notes", 0)
    assert len(stage.commits()) == 1


def test_a_session_is_asked_once_over_a_restart_and_does_not_stall(own_world, shop):
    own_world.configure("proof = true\nmax_continuations = 1")
    session = Harness(own_world, shop.path)
    session.start(checks=[CHECK])
    shop.write({"CHANGES.md": "fixed"})
    assert "This is asked once" in session.stop()["prompt"]
    session.restart()
    assert session.stop("I have nothing to add. Anything else?")["decision"] == "stop"
    assert (session.task["state"], session.task["proof"]["level"]) == ("complete", "noCode")


def test_a_required_level_sends_work_back_and_a_reason_takes_it_to_the_person(
    world, shop, tmp_path
):
    stage = Stage(world, shop, tmp_path)
    agent = attempts(UNUSED, "echo 'NO TEST: it needs a bank'")
    task = stage.run(agent, create={"checks": [CHECK], "require": "exercised"})
    assert "Nothing ran refunds.py:2" in stage.prompt("main", 2)
    assert task["pause"]["reason"] == "decision"
    assert "it needs a bank" in task["pause"]["message"]
    stage.call("accept")
    task = stage.wait()
    assert (task["state"], task["proof"]["level"]) == ("complete", "unexercised")


def test_in_a_session_a_reason_takes_it_to_the_person_even_beside_a_question(world, shop):
    session = Harness(world, shop.path)
    session.start(checks=[CHECK], require="exercised")
    shop.write({"refunds.py": "def refund(paid):\n    return -paid\n"})
    assert session.stop()["decision"] == "continue"
    session.stop("NO TEST: it needs a bank\n\nShall I leave it at that?")
    assert session.task["pause"]["reason"] == "decision"
    session.steer("cancel")
