"""A hook that finds no daemon starts one, and no event is lost on the way."""

import fcntl
import json

import pytest

from tests.support.hooks import Window, pipe
from tests.support.shop import OBJECTIVE
from tests.support.world import eventually


def test_a_new_session_does_not_wait_and_its_start_still_arrives(own_world, shop):
    window = Window(own_world, "claude", shop)
    own_world.home.mkdir(exist_ok=True)
    # No daemon can start while this is held, so a hook that waited would report an outage.
    with (own_world.home / "daemon.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert window.start(source="startup") == {}

    eventually(lambda: window.id in own_world.cli("sessions", "--json", cwd=shop).out)


def test_the_first_prompt_comes_after_the_start_and_can_begin_a_task(own_world, shop):
    window = Window(own_world, "claude", shop)

    window.start(source="startup")
    reply = window.prompt(f"/task {OBJECTIVE}")

    assert OBJECTIVE in reply["hookSpecificOutput"]["additionalContext"]
    log = own_world.cli("session", "log", window.id, cwd=shop).out
    assert ("Opened in" in log, "Resumed" in log) == (True, False)


def test_what_the_start_had_to_say_comes_once_with_the_first_prompt(own_world, shop):
    shop.write({".waypost.toml": "checks = ["})
    window = Window(own_world, "gemini", shop)

    replies = [window.start(source="startup"), window.prompt("Hello"), window.prompt("Go on")]

    assert [".waypost.toml" in json.dumps(reply) for reply in replies] == [False, True, False]


@pytest.mark.parametrize("first", ["Hello", "/task cancel", "/task resume"])
def test_a_task_is_said_to_be_left_open_only_if_it_still_is(own_world, shop, first):
    earlier, window = Window(own_world, "claude", shop), Window(own_world, "claude", shop)
    earlier.prompt(f"/task {OBJECTIVE}")
    earlier.send("SessionEnd")
    own_world.stop()

    replies = [window.start(source="startup"), window.prompt(first), window.prompt("Go on")]

    assert json.dumps(replies).count("is still open") == (first == "Hello")


def test_a_resumed_session_waits_for_its_answer(own_world, shop):
    shop.write({".waypost.toml": "checks = ["})

    reply = Window(own_world, "claude", shop).start(source="resume")

    assert ".waypost.toml" in reply["systemMessage"]


def test_a_start_that_fails_unseen_is_reported_with_the_first_prompt(own_world, shop, tmp_path):
    (home := tmp_path / "broken").mkdir()
    (home / "daemon.lock").mkdir()
    window = Window(own_world, "claude", shop, {"WAYPOST_HOME": str(home), "TMPDIR": str(tmp_path)})

    window.start(source="startup")
    ran = pipe(window.env, "claude", window.payload("UserPromptSubmit", prompt="Hello"))

    assert "Waypost is not supervising" in ran.json["systemMessage"]
