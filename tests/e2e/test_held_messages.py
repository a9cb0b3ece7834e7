"""A held message and each way on, typed as a person would into each agent's real terminal."""

# ruff: noqa: F401, F811  (fixtures are imported by name)

import re

import pytest

from tests.e2e.agent_clis import agent_env, scripted_model
from tests.e2e.attached import agent, bare
from tests.e2e.scripted_model import Say
from tests.e2e.test_terminals import INTERFACES, terminal_of
from tests.server.guard.desk import BILLING, LOGIN, STRAY, Pane
from tests.support.world import eventually

DROPPED = "Refund the duplicate Stripe subscriptions in the legacy billing ledger for December"
MOVED = "Drop the legacy ledger schema from Postgres once the Stripe invoices are backfilled"


@pytest.fixture
def billing(agent, tmp_path):
    with agent.world.connect() as client:
        yield Pane(client, tmp_path / "payments", BILLING)


def begin(agent, terminal):
    agent.will(Say(LOGIN[1]), Say("Migrated."))
    terminal.shows(INTERFACES[agent.harness][1])
    terminal.type(LOGIN[0])
    terminal.shows("I added LoginForm.tsx")
    with agent.world.connect() as client:
        eventually(lambda: "Agent: I added" in str(client.call("events/list")))


def shown_command(agent, terminal, verb):
    """The command as the screen gives it for what is held now."""
    [batch] = eventually(lambda: agent.ask_daemon("guard/pending")["batches"])
    terminal.shows(command := f"/guard {verb} {batch['token']}")
    return " " * (agent.harness == "codex") + command


@pytest.mark.parametrize("harness", ["codex", "gemini", "opencode"])
def test_a_held_message_is_dropped_moved_or_allowed_as_told(agent, billing, harness):
    with terminal_of(agent) as terminal:
        begin(agent, terminal)
        for text, verb, answer in [
            (DROPPED, "cancel", "Dropped."),
            (MOVED, "move", "Sent to"),
            (STRAY, "allow", "Migrated."),
        ]:
            terminal.type(text)
            terminal.type(shown_command(agent, terminal, verb))
            terminal.shows(answer)

    assert [agent.context.count(text) for text in (DROPPED, MOVED, STRAY)] == [0, 0, 1]
    assert billing.say("Go on")["context"].count(MOVED) == 1


@pytest.mark.parametrize("harness", ["claude"])
def test_claude_code_s_input_box_is_dropped_moved_or_sent_with_enter(agent, billing, harness):
    with terminal_of(agent) as terminal:
        begin(agent, terminal)

        terminal.type(DROPPED)
        terminal.type(shown_command(agent, terminal, "cancel"))
        terminal.shows("Dropped.")
        terminal.type("Now the button")
        terminal.shows("Not sent")
        terminal.press("C-c")

        terminal.type(MOVED)
        move = shown_command(agent, terminal, "move")
        terminal.press("C-c")
        terminal.type(move)
        terminal.shows("Sent to")

        terminal.type(STRAY)
        terminal.shows("Press Enter", times=3)
        terminal.type(", on staging")
        terminal.shows("Press Enter", times=4)
        terminal.press("Enter")
        terminal.shows("Migrated.")

    assert [agent.context.count(text) for text in (DROPPED, MOVED, STRAY)] == [0, 0, 1]
    assert not re.search("/guard (allow|cancel|move)", agent.context)
    assert billing.say("Go on")["context"].count(MOVED) == 1


@pytest.mark.parametrize("harness", ["claude"])
def test_allow_typed_after_a_paste_that_claude_code_put_back(agent, billing, harness):
    with terminal_of(agent) as terminal:
        begin(agent, terminal)
        terminal.paste(f"{STRAY}\n" + "\tand the legacy ledger subscriptions\n" * 12)
        terminal.press("Enter")
        terminal.type(shown_command(agent, terminal, "cancel").replace("cancel", "allow"))
        terminal.shows("Migrated.")

    assert agent.context.count(STRAY) == 1


@pytest.mark.parametrize("harness", ["claude"])
def test_a_headless_run_that_is_repeated_releases_nothing(agent, billing, harness):
    agent.say(LOGIN[0], Say(LOGIN[1]))

    assert all("/guard allow" in agent.say(STRAY).out for _ in range(2))
    assert len(agent.requests) == 1
