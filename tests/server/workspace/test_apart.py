import asyncio
import os
import time
from functools import partial

import psutil
import pytest

from waypost_server.workspace.apart import apart


async def test_the_answer_comes_from_another_process():
    assert await apart(os.getppid) == os.getpid()


async def test_a_fault_keeps_its_traceback():
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        await apart(partial(divmod, 1, 0))


async def test_cancelling_ends_the_process():
    others = set(psutil.Process().children())
    waiting = asyncio.create_task(apart(partial(time.sleep, 600)))
    while not (started := set(psutil.Process().children()) - others):
        await asyncio.wait([waiting], timeout=0.01)
    waiting.cancel()
    await asyncio.wait([waiting])
    assert not any(child.is_running() for child in started)
