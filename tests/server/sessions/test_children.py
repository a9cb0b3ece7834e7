from concurrent.futures import ThreadPoolExecutor

import pytest

from waypost import WaypostError


def wait(parent, verb, **params):
    answer = parent.person.call(f"runtime/{verb}", sessionId=parent.id, **params)
    return answer["reason"], [child.get("outcome", child["state"]) for child in answer["children"]]


def test_only_a_close_ends_a_child_and_the_first_one_wins(agent):
    first, second = agent.child(), agent.child()
    first.stop()
    second.run("ls")
    assert wait(agent, "wait", waitMs=20) == ("timeout", ["idle", "working"])
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(wait, agent, "wait")
        first.send("close", outcome="failed")
    first.send("close", outcome="done")
    assert waiting.result() == ("ended", ["failed", "working"])
    assert wait(agent, "waitAll", waitMs=0) == ("timeout", ["failed", "working"])
    assert wait(agent, "waitAll", childIds=[first.id]) == ("ended", ["failed"])
    second.send("close")
    assert wait(agent, "waitAll") == ("ended", ["failed", "done"])


def test_an_idle_child_with_a_live_child_is_waiting(agent):
    child = agent.child()
    grandchild = child.child()
    child.stop()
    assert wait(agent, "waitAll", waitMs=0) == ("timeout", ["waiting"])
    grandchild.send("close")
    assert wait(agent, "waitAll", waitMs=0) == ("timeout", ["idle"])


def test_closing_the_parent_disposes_of_the_wait(agent):
    agent.child()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(wait, agent, "waitAll")
        agent.send("close")
    assert waiting.result()[0] == "disposed"
    with pytest.raises(WaypostError, match="has no child"):
        wait(agent, "wait", childIds=["nobody"])
