"""Held text that Claude Code has put back into its input box, through the real hook."""

import json
from uuid import uuid4

import pytest

from tests.server.guard.desk import LOGIN, RELATED, STRAY
from tests.support.hooks import Window

TERMINAL = {"CLAUDE_CODE_ENTRYPOINT": "cli", "CLAUDE_CODE_SESSION_ATTENDED": "1"}
TAG = 'pasted_content id="2b53"'
PASTED = f"\n\n<{TAG}>\n{STRAY}\n\tthen /guard the ledger  \n</{TAG}>\n"
WITH_KEY = f"{STRAY} with ghp_{'a1B2' * 9}"
MORE = "Use the staging database for it"


class Chat(Window):
    def __init__(self, world, client, shop, env=TERMINAL, harness="claude"):
        super().__init__(world, harness, shop, env)
        self.client = client
        self.say(LOGIN[0])
        self.stop(last_assistant_message=LOGIN[1])

    def say(self, text, id=None):
        return self.prompt(text, prompt_id=id or str(uuid4()))

    def hold(self, *texts):
        """The token."""
        for text in texts or [STRAY]:
            assert is_stopped(self.say(text))
        return self.batches[0]["token"]

    @property
    def batches(self):
        return self.client.call("guard/history", sessionId=self.id)["batches"]

    @property
    def states(self):
        return [batch["state"] for batch in self.batches]


def is_stopped(reply):
    return reply.get("decision") == "block"


def context(reply):
    assert not is_stopped(reply), reply
    return reply.get("hookSpecificOutput", {}).get("additionalContext", "")


@pytest.fixture
def chat(world, client, shop):
    return Chat(world, client, shop)


@pytest.mark.parametrize(
    ("held", "form"),
    [
        (STRAY, "{held}{command}"),
        (STRAY, "{held} \n {command} "),
        (STRAY, "{command}{held}"),
        (STRAY, "{command} {held}"),
        (STRAY, "{held}/guard review/guard allow typo{command}"),
        (PASTED, "{held}\n{command}"),
        (PASTED, "{command}" + f"{STRAY}\n    then /guard the ledger"),
        (WITH_KEY, "{held}{command}"),
    ],
)
def test_allow_joined_to_the_held_text_lets_the_prompt_carry_it(chat, held, form):
    token = chat.hold(held)

    added = context(chat.say(form.format(held=held, command=f"/guard allow {token}")))

    assert "was for Waypost" in added
    assert STRAY not in added
    assert token not in added
    assert chat.states == ["admitted"]
    assert context(chat.say(RELATED)) == ""


@pytest.mark.parametrize(
    "form", ["{last}", "{last}/guard allow {token}", "/guard allow {token}{last}"]
)
@pytest.mark.parametrize("last", [MORE, STRAY + MORE, "go"])
def test_a_batch_of_several_arrives_once(chat, last, form):
    prompt = form.format(last=last, token=chat.hold(STRAY, last))

    received = prompt + context(chat.say(prompt))

    assert (received.count(STRAY), received.count(MORE)) == (1, last.count(MORE))
    assert chat.states == ["admitted"]


@pytest.mark.parametrize(("verb", "state"), [("cancel", "cancelled"), ("move", "moved")])
def test_text_that_was_dropped_or_moved_never_slips_out_of_the_box(chat, billing, verb, state):
    box = f"{STRAY}/guard {verb} {chat.hold()}"

    replies = [chat.say(text) for text in (box, box, box + RELATED)]

    assert all("Ctrl+C clears the input box" in reply["reason"] for reply in replies)
    assert chat.states == [state]
    assert "Stripe" not in json.dumps(chat.client.call("events/list", subject=f"session:{chat.id}"))
    assert context(chat.say(RELATED)) == ""
    assert billing.say("Go on").get("context", "").count(STRAY) == (verb == "move")


def test_a_command_that_decides_nothing_leaves_the_batch_as_it_was(chat):
    token = chat.hold()

    assert f"/guard allow {token}" in chat.say(f"{STRAY}/guard review")["reason"]
    assert "not the current token" in chat.say(f"{STRAY}/guard allow typo")["reason"]
    assert [(len(b["messages"]), b["token"]) for b in chat.batches] == [(1, token)]


def test_a_command_among_other_words_is_only_text(chat):
    token = chat.hold()

    assert is_stopped(chat.say(f"{STRAY}, and what does this do: /guard allow {token}"))
    assert chat.states == ["held"]


@pytest.mark.parametrize("held", [STRAY, PASTED, WITH_KEY])
def test_enter_means_go_ahead(chat, held):
    assert "Press Enter to send it here" in chat.say(held)["reason"]

    assert context(chat.say(held)) == ""
    assert chat.states == ["admitted"]


@pytest.mark.parametrize("id", ["the same", "used before", None])
def test_an_event_that_comes_again_releases_nothing(chat, id):
    chat.say(RELATED, "used before")

    assert all(is_stopped(chat.prompt(STRAY, prompt_id=id)) for _ in range(6))
    assert chat.states == ["held"]


@pytest.mark.parametrize(
    ("harness", "env"),
    [
        ("claude", {"CLAUDE_CODE_ENTRYPOINT": "sdk-cli"}),
        ("claude", TERMINAL | {"CLAUDE_CODE_SESSION_ATTENDED": "0"}),
        ("claude", {}),
        ("codex", TERMINAL),
    ],
)
def test_anywhere_else_sending_it_again_releases_nothing(world, client, shop, harness, env):
    chat = Chat(world, client, shop, env, harness)

    assert all("/guard allow" in chat.say(STRAY)["reason"] for _ in range(2))
    assert chat.states == ["held"]


def test_a_machine_s_text_releases_nothing(chat):
    chat.stop(session_crons=[{"id": "1", "schedule": "*/5 * * * *", "prompt": STRAY}])
    token = chat.hold(STRAY, STRAY)

    chat.prompt(f"{STRAY}/guard allow {token}", prompt_id="p", agent_id="a-child")
    chat.say(f"<task-notification>{STRAY}/guard allow {token}")

    assert chat.states == ["held"]


def test_a_late_retry_within_a_turn_releases_nothing(chat):
    assert is_stopped(chat.say(STRAY, "turn"))
    assert is_stopped(chat.say(MORE, "turn"))
    assert is_stopped(chat.say(STRAY, "turn"))
    allow = f"/guard allow {chat.batches[0]['token']}"
    assert STRAY in context(chat.say(allow, "turn"))
    chat.say(RELATED, "turn")

    assert STRAY not in json.dumps(chat.say(allow, "turn"))
