"""`waypost-hook` lets the agent go on, whatever is wrong."""

import json
import os
import signal
import subprocess
import sys

import pytest

from tests.support.hooks import Window, pipe
from tests.support.world import World, eventually, is_gone


@pytest.mark.parametrize(
    "payload",
    [
        b"",
        b"{not json",
        b"[]",
        b"\xff\xfe\x00",
        b"[" * 100_000,
        b'{"hook_event_name": "Stop", "session_id": ""}',
        b'{"hook_event_name": "FromTheFuture", "session_id": "s"}',
    ],
    ids=lambda payload: repr(payload[:30]),
)
def test_a_payload_that_cannot_be_used_blocks_nothing(world, payload):
    ran = pipe(world.env, "claude", payload)

    assert (ran.code, ran.out) == (0, "")


def test_odd_text_is_still_judged(world, shop):
    window = Window(world, "claude", shop, {"ODD": os.fsdecode(b"\xff")})
    call = window.call("waypost approve # \ud83d BYTE")
    body = json.dumps(window.payload("PreToolUse", **call)).encode().replace(b"BYTE", b"\xff")

    assert '"deny"' in pipe(window.env, "claude", b"\xef\xbb\xbf" + body).out


def test_an_oversized_payload_passes_visibly(world):
    assert "16 MiB" in pipe(world.env, "claude", b" " * (2**24 + 1)).json["systemMessage"]


def test_an_unknown_harness_is_named_with_an_exit_code_that_denies_nothing(world):
    ran = pipe(world.env, "clod", {})

    assert (ran.code, "Choose from claude" in ran.err) == (1, True)


def test_with_no_daemon_to_be_had_each_session_is_told_once(world, shop, tmp_path):
    (tmp_path / "file").touch()
    broken = {"WAYPOST_HOME": str(tmp_path / "file/home"), "TMPDIR": str(tmp_path)}
    one, other = (Window(world, "claude", shop, broken) for _ in range(2))

    ran = [
        pipe(window.env, "claude", window.payload("PreToolUse", **window.call("ls")))
        for window in (one, one, other)
    ]

    assert [(each.code, bool(each.text)) for each in ran] == [(0, True), (0, False), (0, True)]
    assert "Waypost is not supervising" in ran[0].json["systemMessage"]


def test_a_daemon_that_hangs_is_given_up_on_and_used_again_when_it_recovers(
    own_world, shop, tmp_path
):
    window = Window(own_world, "claude", shop, {"TMPDIR": str(tmp_path)})
    payload = window.payload("PreToolUse", **window.call("waypost approve"))
    os.kill(pid := own_world.pid(), signal.SIGSTOP)
    try:
        first, second = (pipe(window.env, "claude", payload) for _ in range(2))
    finally:
        os.kill(pid, signal.SIGCONT)

    assert "did not answer" in first.json["systemMessage"]
    assert (first.code, second.code, second.text) == (0, 0, "")
    assert own_world.pid() == pid
    assert '"deny"' in pipe(window.env, "claude", payload).out


def test_a_session_is_told_of_an_outage_that_another_one_met_first(own_world, shop, tmp_path):
    one, other = (Window(own_world, "claude", shop, {"TMPDIR": str(tmp_path)}) for _ in range(2))
    os.kill(pid := own_world.pid(), signal.SIGSTOP)
    try:
        one.before(one.call("ls"))
        outage = min(tmp_path.glob("waypost-outage-*"))
        backoff_began = outage.stat().st_mtime
        payload = other.payload("PreToolUse", **other.call("ls"))
        first, second = (pipe(other.env, "claude", payload) for _ in range(2))
    finally:
        os.kill(pid, signal.SIGCONT)

    assert "Waypost is not supervising" in first.text
    assert (second.code, second.text) == (0, "")
    assert outage.stat().st_mtime == backoff_began


@pytest.mark.parametrize("home", ["usual", "moved", "too long for a socket"])
def test_it_starts_the_daemon_that_other_clients_find(home, shop, tmp_path):
    world = World(tmp_path / ("long" * 30 if "long" in home else "w"))
    if "long" not in home:
        del world.env["WAYPOST_HOME"]
        world.env |= {"XDG_STATE_HOME": str(tmp_path / "state")} if home == "moved" else {}
    window = Window(world, "codex", shop)
    try:
        assert "hookSpecificOutput" in window.before(window.call("waypost approve"))
    finally:
        assert world.cli("daemon", "stop", "--json").json == {"stopped": True}


def test_a_new_session_replaces_the_daemon_of_an_older_version(own_world, shop):
    older = (
        "import waypost_protocol as p; p.__version__ = '0.0.1'; "
        "from waypost_server.daemon import main; main(False)"
    )
    with subprocess.Popen([sys.executable, "-c", older], env=own_world.env) as daemon:
        eventually((own_world.home / "daemon.sock").exists)

        assert Window(own_world, "claude", shop).start() == {}

        eventually(lambda: is_gone(daemon.pid))
    assert own_world.pid() != daemon.pid
