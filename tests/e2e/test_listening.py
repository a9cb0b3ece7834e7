"""What a person sees of a task in an agent's real terminal. The model is scripted."""

# ruff: noqa: F401, F811  (fixtures are imported by name)

import pytest

from tests.e2e.agent_clis import agent_env, scripted_model
from tests.e2e.attached import agent, bare
from tests.e2e.scripted_model import Say, Shell
from tests.e2e.test_terminals import INTERFACES, terminal_of
from tests.support.shop import OBJECTIVE, RIGHT, writes


@pytest.mark.parametrize("harness", ["claude", "codex"])
def test_a_send_back_a_question_and_a_request_to_stop(agent, harness):
    slash = " /" if harness == "codex" else "/"
    agent.will(Say("Done."), Shell(writes("prices.py", RIGHT)), Say("Up or down?"), Say("Waiting."))

    with terminal_of(agent) as terminal:
        terminal.shows(INTERFACES[harness][1])
        terminal.type(f"{slash}task {OBJECTIVE}")
        terminal.shows("The review waits for your answer")
        assert terminal.screen.count("Waypost checked the work, and sends it back") == 1
        terminal.type("Hold on")
        terminal.shows("You asked to stop")

    assert agent.task["state"] == "active"


@pytest.mark.parametrize("harness", ["claude"])
def test_a_task_goes_on_after_the_context_is_cleared(agent, harness):
    agent.will(Say("Up or down?"), Say("Up, then?"))

    with terminal_of(agent) as terminal:
        terminal.shows(INTERFACES[harness][1])
        terminal.type(f"/task {OBJECTIVE}")
        terminal.shows("The review waits for your answer")
        terminal.type("/clear")
        terminal.shows("goes on with it here")
        terminal.type("/task resume")
        terminal.shows("Up, then?")

    assert OBJECTIVE in agent.requests[1].text
