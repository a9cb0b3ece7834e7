"""Events in any order, with ids that collide, never fault and never disturb another session."""

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.harness import Harness, editing, sh

ids = st.sampled_from("abc")
tools = st.sampled_from([sh("git push"), sh("git fetch"), sh("make"), sh("("), editing("a.py")])
statuses = st.sampled_from(["ok", "error", "timeout", "interrupted", "unknown"])
texts = st.sampled_from(["", "approve", "/task", "/task pause", "/task resume", "Why?", "Go on"])


def event(verb, required, **optional):
    return st.tuples(st.just(verb), st.fixed_dictionaries(required, optional=optional))


events = st.one_of(
    event("open", {}, compacted=st.booleans()),
    event("prompt", {"text": texts}, messageId=ids, source=st.just("machine")),
    event("beforeTool", {"callId": ids, "tool": tools}),
    event("afterTool", {"callId": ids, "status": statuses}, refused=st.booleans()),
    event("turnEnd", {}, turnId=ids, background=st.just(["j"]), waitMs=st.just(0)),
    event("close", {}),
)


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(events, min_size=10, max_size=25), st.booleans())
def test_any_order(world, worker, sequence, has_task):
    agent = Harness(world, worker.cwd)
    agent.runtime("setMode", preset="safe")
    if has_task:
        agent.start(checks=["false"])
    for verb, params in sequence:
        agent.send(verb, **params)
    agent.runtime("getProgress")
    if has_task:
        assert agent.task["state"] != "complete"
        agent.steer("cancel")
    assert worker.rule("git push") is None
    agent.client.close()
    agent.person.close()
