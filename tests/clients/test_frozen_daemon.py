"""No client waits for a daemon that is frozen, and none gives up on one that is not."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

import pytest

import waypost
from tests.support.wire import Wire, framed, request
from tests.support.world import eventually, is_gone
from waypost import WaypostError
from waypost.mcp_tools import TOOLS

# The command as it is, with less patience.
IMPATIENT = """
from waypost import cli, client, errors, relay
errors.FROZEN_SECONDS, client.PING_SECONDS, client.STOP_SECONDS = 2, 0.1, 2
relay.QUIET_SECONDS = 0.1
cli.main()
"""
HOLDS_THE_LOCK = """
import fcntl, os, sys
os.chdir(sys.argv[1])
fcntl.flock(lock := open("daemon.lock", "w"), fcntl.LOCK_EX)
with open("daemon.holder", "w") as holder:
    holder.write(f"a daemon, process {sys.argv[2] or os.getpid()}. Stop it")
print(flush=True)
sys.stdin.read()
"""


def start(world, *arguments, cwd="/", env=None):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [sys.executable, "-c", IMPATIENT, *arguments]
    return subprocess.Popen(command, cwd=cwd, env=world.env | (env or {}), **pipes)


def ending(process):
    """The exit code and the output. Input stays open, as an editor's does."""
    with process:
        return process.wait(60), (process.stdout.read() + process.stderr.read()).decode()


@contextmanager
def suspended(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)


@contextmanager
def holding_the_lock(world, claimed_pid=""):
    """A daemon that has got no further than its lock."""
    world.home.mkdir(mode=0o700, exist_ok=True)
    command = [sys.executable, "-c", HOLDS_THE_LOCK, world.home, str(claimed_pid)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        yield holder


def test_commands_say_so_and_what_to_do(own_world, shop):
    commands = {"status": 3, "daemon status": 3, "serve": 2, "doctor": 1, "doctor --json": 1}
    with suspended(own_world.pid()):
        running = [start(own_world, *command.split(), cwd=shop) for command in commands]
        codes, outputs = zip(*map(ending, running), strict=True)
    assert codes == tuple(commands.values())
    assert all("frozen" in output and "`waypost daemon stop`" in output for output in outputs)
    assert json.loads(outputs[-1])["healthy"] is False


def test_a_freeze_ends_what_was_waiting_and_stop_loses_nothing(own_world, shop, tmp_path):
    # An impatient command would take a slow start of the daemon for a freeze.
    daemon, pid = own_world.pid(), tmp_path / "pid"
    agent = ("--agent-command", f"echo $$ > {pid}; sleep 100")
    relay = start(own_world, "serve")
    Wire(relay.stdout, relay.stdin).initialize()
    run = start(own_world, "run", "x", "--check", "true", *agent, cwd=shop)
    child = int(eventually(lambda: pid.exists() and pid.read_text()))
    with suspended(daemon):
        by_agent = start(own_world, "daemon", "stop", env={"WAYPOST_ROLE": "agent"})
        endings = [ending(process) for process in (run, relay, by_agent)]
        assert [(code, "frozen" in text) for code, text in endings] == [
            (3, True),
            (2, True),
            (2, True),
        ]
        assert not is_gone(daemon)
        assert ending(start(own_world, "daemon", "stop"))[0] == 0
        assert eventually(lambda: is_gone(daemon) and is_gone(child))
    (task,) = own_world.connect().call("task/list")["tasks"]
    assert task["pause"]["reason"] == "restart"


def test_an_mcp_tool_says_so(own_world, shop):
    tool = next(name for name, each in TOOLS.items() if not each.required)
    hello = {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "test", "version": "1"},
    }
    messages = [
        request("initialize", hello),
        {"jsonrpc": "2.0", "method": "notifications/initialized"},
        request("tools/call", {"name": tool, "arguments": {}}, id=2),
    ]
    with suspended(own_world.pid()), start(own_world, "mcp", cwd=shop) as server:
        server.stdin.write("".join(f"{json.dumps(each)}\n" for each in messages).encode())
        server.stdin.flush()
        result = [json.loads(server.stdout.readline()) for _ in range(2)][1]["result"]
    assert result["isError"]
    assert "frozen" in result["content"][0]["text"]


@pytest.mark.parametrize(
    "wait",
    [
        lambda client: client.call("task/list", padding="x" * 2**22),
        lambda client: eventually(lambda: client.next_event(0.05)),
    ],
    ids=["sending", "polling"],
)
def test_the_python_client_says_so(world, client, wait, monkeypatch):
    daemon = world.pid()
    monkeypatch.setattr(waypost.errors, "FROZEN_SECONDS", 1)
    monkeypatch.setattr(waypost.client, "PING_SECONDS", 0.1)
    with suspended(daemon), pytest.raises(WaypostError) as raised:
        wait(client)
    assert raised.value.reason == "frozen"


def test_a_long_call_is_no_freeze_nor_is_a_sleep_of_both_sides(own_world, shop, tmp_path):
    daemon, started, go = own_world.pid(), tmp_path / "started", tmp_path / "go"
    check = f"touch {started}; until [ -e {go} ]; do sleep 0.1; done"
    relay = start(own_world, "serve")
    wire = Wire(relay.stdout, relay.stdin).initialize()
    verify = start(own_world, "verify", "--check", check, cwd=shop)
    eventually(started.exists)
    with suspended(verify.pid), suspended(relay.pid), suspended(daemon):
        # This one is awake, and so gives up once the others have slept for longer than they wait.
        assert ending(start(own_world, "status"))[0] == 3
    with pytest.raises(subprocess.TimeoutExpired):
        verify.wait(2.5)
    go.touch()
    assert ending(verify)[0] == 0
    assert "result" in wire.exchange(request("task/list"))
    wire.write(framed({"jsonrpc": "2.0", "method": "exit"}))
    assert ending(relay) == (0, "")


def test_one_that_froze_before_it_listened_is_reported_and_ended(own_world):
    with holding_the_lock(own_world) as holder, suspended(holder.pid):
        running = [start(own_world, "status"), start(own_world, "daemon", "status")]
        assert [(code, "frozen" in text) for code, text in map(ending, running)] == [(3, True)] * 2
        assert ending(start(own_world, "daemon", "stop"))[0] == 0
        assert holder.wait() == -signal.SIGKILL


def test_stop_spares_a_process_that_only_has_the_daemons_pid(own_world):
    with (
        subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander,
        holding_the_lock(own_world, bystander.pid),
    ):
        code, text = ending(start(own_world, "daemon", "stop"))
        assert (code, "cannot be ended from here" in text) == (3, True)
        assert bystander.poll() is None
