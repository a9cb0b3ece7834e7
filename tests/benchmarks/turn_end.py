"""The end of a turn that changed nothing, against a hook and two runs of `git status`.

    python -m tests.benchmarks.turn_end

Each turn has a prompt and a shell command, and the project has a trusted check. The hook that it
is held against is the one before that command.
"""

import statistics
import time

from tests.benchmarks.hooks import large_repository, run_hook
from tests.benchmarks.measuring import fresh_world, program, seconds, show, versus
from tests.support.hooks import Window
from tests.support.shop import FILES
from tests.support.world import BIN, Repo, World

ROUNDS, WARM_UP = 60, 3
HOOK = [BIN / "waypost-hook", "claude"]


def turn(window: Window, number: int) -> list[float]:
    """How long its prompt, its tool's hook, its end and a `git status` took."""
    call = window.call(f"./count --lines {number}")
    events = [
        window.payload("UserPromptSubmit", prompt=f"How many lines has file {number}?"),
        window.payload("PreToolUse", **call),
        window.payload("PostToolUse", **call, tool_response={"stdout": str(number)}),
        window.payload("Stop", last_assistant_message=f"It has {number}."),
    ]
    times, replies = zip(*(run_hook(HOOK, window, event) for event in events), strict=True)
    assert set(replies) == {b"{}\n"}, replies
    status = seconds(program, ["git", "status"], window.cwd, window.env)
    return [times[0], times[1], times[3], status]


def measure(world: World, repo: Repo, name: str) -> None:
    repo.commit({".waypost.toml": 'checks = ["true"]\n'})
    assert world.cli("trust", cwd=repo).code == 0
    time.sleep(1)  # files as young as the index would be reread by every `git status`
    window = Window(world, "claude", repo)
    window.start()
    turns = [turn(window, number) for number in range(WARM_UP + ROUNDS)][WARM_UP:]
    prompt, hook, end, status = map(statistics.median, zip(*turns, strict=True))
    allowed = hook + 2 * status
    show(
        f"turn's end / hook + 2 git status, {name}", versus(end, allowed), end / allowed, at_most=1
    )
    show(f"its prompt / the same, {name}", versus(prompt, allowed), prompt / allowed)


def main() -> None:
    with fresh_world() as (world, folder):
        measure(world, Repo(folder / "shop", FILES), "small")
        measure(world, large_repository(folder / "large"), "large")


if __name__ == "__main__":
    main()
