import asyncio
import os
import shlex
import subprocess
import sys
import tracemalloc

import psutil
import pytest

from waypost_server.workspace.processes import Processes, shell

# Prints the pid of a process that has left the session and ignores SIGTERM.
STRAY = shlex.join(
    [
        sys.executable,
        "-c",
        "import os, signal, time; os.setsid(); signal.signal(signal.SIGTERM, signal.SIG_IGN);"
        "print(os.getpid(), flush=True); time.sleep(100)",
    ]
)
DAEMON = """
import asyncio, os, pathlib, sys
from waypost_server.workspace.processes import Processes, shell
records = pathlib.Path(sys.argv[1])
asyncio.run(Processes(records).run(
    shell(sys.argv[2]), cwd=records.parent, env=os.environ, timeout=100,
    on_line=lambda line: print(line, flush=True)))
"""


def alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.fixture
def run(processes, tmp_path):
    def run(command, timeout=60, **options):
        argv = shell(command) if isinstance(command, str) else command
        return processes.run(argv, cwd=tmp_path, env=os.environ, timeout=timeout, **options)

    return run


@pytest.fixture
def daemon(tmp_path):
    argv = [sys.executable, "-c", DAEMON, tmp_path / "processes", f"echo $$; {STRAY} & wait"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as process:
        yield process, [int(process.stdout.readline()) for _ in range(2)]
        process.kill()


async def test_output_role_and_exit_code(run, tmp_path):
    done = await run(r"cat; echo $WAYPOST_ROLE >&2; printf '\377'; exit 3", stdin="é\n")
    assert (done.exit_code, done.output, done.timed_out) == (3, "é\nagent\n\ufffd", False)
    assert not list((tmp_path / "processes").iterdir())


async def test_exit_codes_follow_the_shell(run, tmp_path):
    assert (await run("kill -9 $$")).exit_code == 137
    assert (await run(["no-such-program"])).exit_code == 127
    assert (await run([str(tmp_path)])).exit_code == 126


async def test_unread_input_is_harmless(run):
    assert (await run("true", stdin="x" * 5_000_000)).exit_code == 0


async def test_a_flood_keeps_its_ends_in_bounded_memory(run):
    tracemalloc.start()
    done = await run("echo first; head -c 100000000 /dev/zero; echo last", keep=100)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert done.output.startswith("first\n")
    assert done.output.endswith("last\n")
    assert "99999911 bytes left out" in done.output
    assert peak < 10_000_000


async def test_lines_are_whole_and_only_from_stdout(run):
    lines = []
    script = r"printf a; echo noise >&2; echo b; head -c 17000000 /dev/zero; printf '\nend'"
    await run(script, on_line=lines.append)
    assert lines == ["ab", "end"]


async def test_a_failing_listener_ends_the_run(run):
    with pytest.raises(ValueError, match="oops"):
        await run("echo oops; sleep 1000", timeout=1000, on_line=int)


async def test_a_timeout_has_no_exit_code(run):
    done = await run("sleep 100", timeout=0.1)
    assert (done.exit_code, done.timed_out) == (None, True)


async def test_what_the_leader_leaves_behind_is_ended(run):
    done = await run(f"env -i sleep 100 & echo $!; {STRAY} > pid & until [ -s pid ]; do :; done")
    stray = await run("cat pid")
    assert done.exit_code == 0
    assert not alive(done.output)
    assert not alive(stray.output)


async def test_cancelling_ends_even_unmarked_descendants(run):
    pids = asyncio.Queue()
    task = asyncio.create_task(run(f"env -u WAYPOST_RUN {STRAY} & wait", on_line=pids.put_nowait))
    pid = await pids.get()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert not alive(pid)


async def test_children_die_with_a_killed_daemon(daemon):
    process, pids = daemon
    process.kill()
    for _ in range(600):
        if not any(map(alive, pids)):
            return
        await asyncio.sleep(0.05)
    pytest.fail("the children outlived the daemon")


def test_reaping_ends_what_was_recorded(daemon, tmp_path):
    Processes(tmp_path / "processes").reap()
    assert not any(map(alive, daemon[1]))


def test_reaping_spares_a_reused_pid(tmp_path):
    with subprocess.Popen(["sleep", "100"], start_new_session=True) as bystander:
        (tmp_path / "old.run").write_text(f"{bystander.pid} 12345.0")
        (tmp_path / "torn.run").write_text("")
        Processes(tmp_path).reap()
        spared = alive(bystander.pid)
        bystander.kill()
    assert spared
    assert not list(tmp_path.glob("*.run"))
