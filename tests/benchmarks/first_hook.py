"""The first hook of the day, which finds no daemon, against a client that starts one.

    python -m tests.benchmarks.first_hook [--against OTHER/bin/waypost-hook]

The hook is timed alone, and with the first prompt and tool call straight after it, so that a wait
which was only put off would show. The home has been used before.
"""

import statistics
from functools import partial
from pathlib import Path

from tests.benchmarks.hooks import other_hook, run_hook
from tests.benchmarks.measuring import fresh_world, program, seconds, show, versus
from tests.support.hooks import Window
from tests.support.shop import FILES
from tests.support.world import BIN, Repo, World, eventually
from waypost.daemon_process import DaemonProcess
from waypost_protocol.home import Home

ROUNDS = 15


def stop_daemon(world: World, hook: Path) -> None:
    program([hook.with_name("waypost"), "daemon", "stop"], "/", world.env)
    eventually(lambda: not DaemonProcess.find(Home(world.home)))


def first_events(world: World, shop: Repo, hook: Path) -> list[float]:
    """How long the session's start took, and how long that and the next two events did."""
    window = Window(world, "claude", shop)
    events = [
        window.payload("SessionStart", source="startup"),
        window.payload("UserPromptSubmit", prompt="Tidy the discount formula"),
        window.payload("PreToolUse", **window.call("waypost approve")),
    ]
    times, replies = zip(*(run_hook([hook, "claude"], window, e) for e in events), strict=True)
    stop_daemon(world, hook)
    assert b'"deny"' in replies[-1], replies
    return [times[0], sum(times)]


def first_command(world: World, shop: Repo) -> list[float]:
    taken = seconds(program, [BIN / "waypost", "status"], shop, world.env)
    stop_daemon(world, BIN / "waypost-hook")
    return [taken, taken]


def main() -> None:
    other = other_hook(__doc__)
    with fresh_world() as (world, folder), fresh_world() as (other_world, _):
        shop = Repo(folder / "shop", FILES)
        sides = [
            partial(first_events, world, shop, BIN / "waypost-hook"),
            partial(first_events, other_world, shop, other)
            if other
            else partial(first_command, world, shop),
        ]
        # The first round makes the homes.
        rounds = [[side() for side in sides] for _ in range(ROUNDS + 1)][1:]
    against = "the other's" if other else "first command"
    for i, (name, target) in enumerate((("first hook", 0.5), ("first three hooks", None))):
        ours, theirs = (statistics.median(each[side][i] for each in rounds) for side in (0, 1))
        show(f"{name} / {against}", versus(ours, theirs), ours / theirs, at_most=target)


if __name__ == "__main__":
    main()
