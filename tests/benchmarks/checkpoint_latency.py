"""The pre-tool hook that takes a checkpoint, against one that takes none and a `git status`.

    python -m tests.benchmarks.checkpoint_latency

Each round edits a tracked file and adds an untracked one, so that there is something new to save.
"""

import statistics
import time

from tests.benchmarks.hooks import large_repository, run_hook
from tests.benchmarks.measuring import fresh_world, program, seconds, show, versus
from tests.support.hooks import Window
from tests.support.shop import FILES
from tests.support.world import BIN, Repo, World

ROUNDS, WARM_UP = 30, 2
DISCARDS = "git reset -q --hard && git clean -qfd"


def call(window: Window, command: str) -> tuple[float, dict]:
    """Runs a command between its two hooks. Returns the first's time and the second's reply."""
    tool = window.call(command)
    hook = [BIN / "waypost-hook", "claude"]
    taken, _ = run_hook(hook, window, window.payload("PreToolUse", **tool))
    program(["sh", "-c", command], window.cwd, window.env)
    return taken, window.after(tool, tool_response={"stdout": ""})


def one_round(window: Window, repo: Repo, number: int) -> list[float]:
    repo.write({"notes.md": f"Note {number}\n", "draft.md": f"Draft {number}\n"})
    window.prompt(f"Start again from a clean tree, for try {number}")
    plain, _ = call(window, f"echo {number}")
    status = seconds(program, ["git", "status"], repo, window.env)
    saving, reply = call(window, DISCARDS)
    assert "waypost restore" in f"{reply}{window.stop()}", "No checkpoint was taken."
    return [saving, plain, status]


def measure(world: World, repo: Repo, name: str) -> None:
    repo.commit({"notes.md": ""})
    time.sleep(1)  # files as young as the index would be reread by every `git status`
    window = Window(world, "claude", repo)
    rounds = [one_round(window, repo, number) for number in range(WARM_UP + ROUNDS)][WARM_UP:]
    saving, plain, status = map(statistics.median, zip(*rounds, strict=True))
    floor = plain + status
    show(f"checkpoint / hook + git status, {name}", versus(saving, floor), saving / floor)


def main() -> None:
    with fresh_world() as (world, folder):
        measure(world, Repo(folder / "shop", FILES), "small")
        measure(world, large_repository(folder / "large"), "large")


if __name__ == "__main__":
    main()
