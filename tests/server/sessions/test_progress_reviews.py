"""Advisory reviews beside an attached agent. The reviewer is a scripted model."""

import pytest
import tomlkit

from tests.support.harness import Harness
from tests.support.provider import Answer, Provider, Status
from tests.support.world import World, eventually


@pytest.fixture(scope="module")
def advised(tmp_path_factory):
    world = World(tmp_path_factory.mktemp("advised"))
    with Provider() as provider:
        yield world, provider
        world.stop()
    assert "Traceback" not in world.log()


@pytest.fixture
def begin(advised, shop):
    def start(*verdicts, setting="trouble", pace=None, **task):
        world, provider = advised
        keys = {"advisory_reviews": setting, "max_continuations": 10}
        world.configure(tomlkit.dumps(keys | {"models": {"m": provider.endpoint()}}))
        provider.requests.clear()
        provider.script = [
            Answer({"verdict": v, "finding": f"It is {v}."}) if isinstance(v, str) else v
            for v in verdicts
        ]
        agent = Harness(world, shop.path, pace)
        agent.start(**{"reviewer": "m"} | task)
        return agent, provider

    return start


def stumble(agent):
    for _ in range(3):
        agent.fail(f"./try {agent.calls}")


def settled(agent, reviews):
    """Each review is logged when it is asked for, and when it has ended."""
    eventually(lambda: len(agent.events("advice")) == 2 * reviews)
    return agent.events("advice")


def test_two_reviews_in_a_row_that_find_no_progress_pause_the_task(begin):
    agent, provider = begin("revise", "pass", "revise", "revise")
    told = []
    for round in (1, 2, 3, 4):
        assert agent.task["state"] == "active"
        stumble(agent)
        settled(agent, round)
        told.append([notice["text"] for notice in agent.run(f"ls {round}")])
    paused = "It is revise. The task is paused for the user."
    assert told == [["It is revise."], [], ["It is revise."], [paused]]
    assert agent.task["pause"]["reason"] == "stalled"
    assert "./try 2" in provider.requests[0].text


def test_a_review_that_needs_the_person_escalates(begin):
    agent, _ = begin("needsUser", planned=True)
    stumble(agent)
    review = agent.person.call("review/get", reviewId=settled(agent, 1)[1]["data"]["reviewId"])
    assert (review["kind"], agent.task["pause"]["reason"]) == ("planning", "escalated")
    assert "It is needsUser." in agent.stop()["message"]


def test_a_broken_review_stops_nothing_and_the_skip_is_visible(begin):
    agent, _ = begin(Status(400))
    stumble(agent)
    assert "passed over" in settled(agent, 1)[1]["summary"]
    assert (agent.run("ls"), agent.task["state"]) == ([], "active")


def test_continuations_with_no_submission_trigger_one(begin):
    agent, _ = begin("pass", planned=True)
    for _ in range(3):
        agent.stop("Thinking.")
    assert "3 continuations" in settled(agent, 1)[0]["summary"]


@pytest.mark.parametrize(
    ("pace", "calls", "why"), [(1, 24, "24 tool results"), (60, 6, "5 minutes")]
)
def test_mere_activity_triggers_one_if_that_is_asked_for(begin, pace, calls, why):
    agent, _ = begin("pass", setting="activity", pace=pace)
    for n in range(calls):
        assert agent.events("advice") == []
        agent.run(f"ls {n}")
    assert why in settled(agent, 1)[0]["summary"]


def test_nothing_else_costs_the_user_money(begin):
    agent, _ = begin(pace=60)
    for n in range(30):
        agent.fail(f"./try {n}") if n % 3 else agent.run(f"ls {n}")
    idle, _ = begin(setting="activity", pace=7200)
    for n in range(3):
        idle.run(f"ls {n}")
    unreviewed, _ = begin(reviewer="none")
    stumble(unreviewed)
    off, provider = begin(setting="off")
    stumble(off)
    assert [each.events("advice") for each in (agent, idle, unreviewed, off)] == [[]] * 4
    assert provider.requests == []
