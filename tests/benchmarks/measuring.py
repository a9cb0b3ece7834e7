"""What the speed benchmarks share. Sides take turns, so that other load falls on all alike."""

import statistics
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from tests.support.world import World

PEERS = Path(__file__).parents[2] / ".tools/peers/node_modules/.bin"


@contextmanager
def fresh_world():
    """A home, and a folder beside it."""
    with tempfile.TemporaryDirectory() as folder:
        world = World(Path(folder))
        try:
            yield world, Path(folder)
        finally:
            world.stop()


def seconds(work, *arguments, **options):
    started = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - started


def program(command, cwd, env):
    """Its output."""
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
    return subprocess.run(command, cwd=cwd, env=env, check=True, **options).stdout


def medians(rounds, *sides):
    """Each side gives one figure when it is called."""
    figures = [[side() for side in sides] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*figures, strict=True)]


def shell_call(session, number):
    """Each differs, so that no parse is reused."""
    command = f"python -m pytest -q tests/test_{number}.py 2>&1 | tail -20"
    tool = {"name": "Bash", "kind": "shell", "command": command}
    return {"sessionId": session, "callId": f"c{number}", "tool": tool}


def show(name, detail, figure, *, at_most=None, at_least=None):
    target = ""
    if at_most is not None:
        target = f"target: at most {at_most}{'' if figure <= at_most else ', MISSED'}"
    if at_least is not None:
        target = f"target: at least {at_least}{'' if figure >= at_least else ', MISSED'}"
    print(f"{name:<44}{figure:>8.2f}  {detail:<36}{target}".rstrip(), flush=True)


def versus(ours, theirs):
    return f"{1000 * ours:,.2f} ms / {1000 * theirs:,.2f} ms"
