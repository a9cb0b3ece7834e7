"""An ordinary session, with no task, in each agent's real terminal. The model is scripted."""

# ruff: noqa: F401, F811  (fixtures are imported by name)

import json

import pytest

from tests.e2e.agent_clis import agent_env, scripted_model
from tests.e2e.attached import CHECK, agent, bare
from tests.e2e.scripted_model import Say, Shell
from tests.e2e.terminal import POLL_SECONDS, Terminal
from tests.e2e.test_terminals import INTERFACES
from tests.server.watching.conftest import watch_record
from tests.support.shop import FLAT, RIGHT, writes
from tests.support.world import eventually
from waypost_server.watching.watcher import REPORT_SECONDS

BROKE = "test_ten_percent now fails"


def has_untold_news(agent):
    sessions = agent.ask_daemon("session/list")["sessions"]
    idle = (session["id"] for session in sessions if session["state"] == "idle")
    return any(watch_record(agent.world, id).get("problems") for id in idle)


def terminal_of(agent, keys=""):
    agent.project.commit({"prices.py": RIGHT})
    agent.world.configure(f'reviewer = "none"\n{keys}')
    return Terminal(INTERFACES[agent.harness][0], agent.env, agent.project)


@pytest.mark.parametrize("harness", INTERFACES)
def test_the_person_is_told_of_a_broken_test_and_the_model_of_nothing(agent, harness):
    agent.will(Shell(writes("prices.py", FLAT)), Say("Tidied."), Say("You are welcome."))

    with terminal_of(agent) as terminal:
        terminal.shows(INTERFACES[harness][1])
        terminal.type("Tidy the formula")
        # On a busy machine the line comes late, with the next message.
        eventually(
            lambda: BROKE in terminal.screen or has_untold_news(agent), interval=POLL_SECONDS
        )
        was_told = BROKE in terminal.screen
        terminal.type("Thanks for the formula")
        eventually(lambda: was_told or BROKE in terminal.screen)
        terminal.shows("You are welcome.")

    assert "test_ten_percent" not in agent.context


@pytest.mark.parametrize("harness", INTERFACES)
def test_a_late_result_is_shown_with_the_next_message(agent, harness, tmp_path):
    slow_once = f"mkdir {tmp_path}/began 2>/dev/null && sleep {REPORT_SECONDS + 1}; {CHECK}"
    agent.project.commit({".waypost.toml": f"checks = [{json.dumps(slow_once)}]\n"})
    assert agent.waypost("trust").code == 0
    agent.will(Shell(writes("prices.py", FLAT)), Say("Tidied."), Say("You are welcome."))

    with terminal_of(agent) as terminal:
        terminal.shows(INTERFACES[harness][1])
        terminal.type("Tidy the formula")
        eventually(lambda: has_untold_news(agent), interval=POLL_SECONDS)
        terminal.type("Thanks for the formula")
        terminal.shows(f"Waypost, on the last change: {BROKE}")
        terminal.shows("You are welcome.")

    assert "test_ten_percent" not in agent.context


@pytest.mark.parametrize("harness", ["claude", "gemini"])
def test_enforce_has_the_agent_mend_it(agent, harness):
    broken, mended = (Shell(writes("prices.py", text)) for text in (FLAT, RIGHT))
    agent.will(broken, Say("Tidied."), mended, Say("Mended."))

    with terminal_of(agent, 'watch = "enforce"') as terminal:
        terminal.shows(INTERFACES[harness][1])
        terminal.type("Tidy the formula")
        terminal.shows("Mended.")
        terminal.shows("Waypost sent the agent back: test_ten_percent now fails")

    assert BROKE in agent.requests[2].text


@pytest.mark.parametrize("harness", ["claude", "codex"])
def test_a_false_claim_is_held_against_the_log(agent, harness):
    agent.will(Shell(f"{CHECK} 2>&1 | tail -3"), Say("All tests pass."))
    agent.world.configure('reviewer = "none"')

    with Terminal(INTERFACES[harness][0], agent.env, agent.project) as terminal:
        terminal.shows(INTERFACES[harness][1])
        terminal.type("Run the tests")
        terminal.shows("the agent says the tests pass, but")
        terminal.shows("1 failed, 1 passed")
