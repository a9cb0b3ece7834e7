import asyncio
import os
import signal
import subprocess
import sys
import time
from functools import partial

import psutil
import pytest

from tests.support.world import eventually, is_gone
from waypost_protocol.errors import Refusal
from waypost_server.workspace.cpu_offload import run_in_subprocess


async def test_the_answer_comes_from_another_process():
    assert await run_in_subprocess(os.getppid) == os.getpid()


async def test_a_fault_keeps_its_traceback():
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        await run_in_subprocess(partial(divmod, 1, 0))


async def test_cancelling_ends_the_process():
    others = set(psutil.Process().children())
    waiting = asyncio.create_task(run_in_subprocess(partial(time.sleep, 600)))
    while not (started := set(psutil.Process().children()) - others):
        await asyncio.wait([waiting], timeout=0.01)
    waiting.cancel()
    await asyncio.wait([waiting])
    assert not any(child.is_running() for child in started)


async def test_a_process_that_is_killed_is_no_internal_fault():
    with pytest.raises(Refusal, match="signal 9"):
        await run_in_subprocess(partial(signal.raise_signal, signal.SIGKILL))


def test_it_ends_when_the_daemon_is_killed(tmp_path):
    work = "import os, time; open('pid', 'w').write(str(os.getpid())); time.sleep(600)"
    script = (
        "import asyncio, functools, sys;"
        f"from {run_in_subprocess.__module__} import run_in_subprocess;"
        "asyncio.run(run_in_subprocess(functools.partial(exec, sys.argv[1])))"
    )
    with subprocess.Popen([sys.executable, "-c", script, work], cwd=tmp_path) as daemon:
        pid = int(
            eventually(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text())
        )
        daemon.kill()
    assert eventually(lambda: is_gone(pid))
