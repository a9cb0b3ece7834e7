"""`/task` and `/guard` typed into each agent's real terminal interface. The model is scripted."""

# ruff: noqa: F401, F811  (fixtures are imported by name)

import pytest

from tests.e2e.agent_clis import agent_env, scripted_model
from tests.e2e.attached import agent, bare
from tests.e2e.scripted_model import Say, Shell, Use
from tests.e2e.terminal import Terminal
from tests.support.shop import OBJECTIVE, RIGHT, writes
from tests.support.world import BIN, eventually

# How each is started, and what it shows once it takes input.
INTERFACES = {
    "claude": (["claude", "--permission-mode=default", "--allowedTools=Bash"], "? for shortcuts"),
    "codex": (["codex", "--model=scripted", "--sandbox=danger-full-access"], "? for shortcuts"),
    "gemini": (["gemini", "--approval-mode=yolo"], "Type your message"),
    "opencode": (["opencode"], "Ask anything"),
}


def terminal_of(agent):
    agent.world.configure('reviewer = "none"')
    return Terminal(INTERFACES[agent.harness][0], agent.env, agent.project)


@pytest.mark.parametrize("harness", INTERFACES)
def test_the_chat_commands_reach_waypost_and_its_answers_the_person(agent, harness):
    slash = " /" if harness == "codex" else "/"
    agent.will(Say("Done already."), Shell(writes("prices.py", RIGHT)), Say("Fixed."))

    with terminal_of(agent) as terminal:
        terminal.shows(INTERFACES[harness][1])
        terminal.type(f"{slash}guard review")
        terminal.shows("Nothing is held")
        assert agent.requests == []

        terminal.type(f"{slash}task {OBJECTIVE}")
        terminal.shows("is complete")

    assert "test_ten_percent" in agent.requests[1].text


@pytest.mark.parametrize("harness", ["claude"])
def test_a_late_verdict_wakes_an_idle_claude_code(agent, harness):
    agent.env["WAYPOST_REVIEW_WAIT"] = "0"
    agent.will(Say("Done already."), Shell(writes("prices.py", RIGHT)), Say("Fixed."))

    with terminal_of(agent) as terminal:
        terminal.shows(INTERFACES[harness][1])
        terminal.type(f"/task {OBJECTIVE}")
        terminal.shows("review is still running")
        eventually(lambda: agent.task["state"] == "complete")

    assert agent.requests[1].text.count("is not done]") == 1


@pytest.mark.parametrize("harness", ["opencode"])
def test_opencode_s_plugin_gates_tools_gives_notices_and_ties_mcp_calls(agent, harness):
    agent.will(
        *[Shell("cat missing.txt")] * 3,
        Shell(f"{BIN}/waypost approve"),
        Use("create_task", {"objective": OBJECTIVE}),
        Shell(writes("prices.py", RIGHT)),
        Say("Fixed."),
    )

    with terminal_of(agent) as terminal:
        terminal.shows(INTERFACES[harness][1])
        terminal.type("Have Waypost supervise the discount")
        terminal.shows("is complete")

    assert [request.text.count("[Waypost]") for request in agent.requests[:4]] == [0, 0, 0, 1]
    assert "Waypost: `waypost approve`" in agent.context
    assert agent.task["sessionId"].startswith("ses_")
