"""What is still running when the daemon stops does not keep it from leaving."""

import subprocess
import sys

import pytest

STOP_WHILE_GIT_STARTS = """
import asyncio, pathlib, sys
from waypost_server.background_jobs import cancel_other_tasks
from waypost_server.workspace.git import Git

async def serve():
    request = asyncio.create_task(Git(pathlib.Path()).run("version"))
    for _ in range(int(sys.argv[1])):
        await asyncio.sleep(0)
    await cancel_other_tasks()
    print(request.done())

asyncio.run(serve())
"""


@pytest.mark.parametrize("turns_of_the_loop", range(1, 5))
def test_a_request_that_is_starting_a_child_ends(tmp_path, turns_of_the_loop):
    command = [sys.executable, "-c", STOP_WHILE_GIT_STARTS, str(turns_of_the_loop)]

    assert subprocess.check_output(command, cwd=tmp_path, text=True, timeout=60) == "True\n"
