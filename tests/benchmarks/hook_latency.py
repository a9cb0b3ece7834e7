"""The whole hook process for a pre-tool event, against bare Python and a peer.

    tests/benchmarks/install.sh && python -m tests.benchmarks.hook_latency [--against HOOK]

All are started in turn and given the same payload, each time with a new call id, so that the
daemon judges the call and writes it to disk. The session has a task and 500 calls behind it.
"""

import random
import shutil
import statistics
import sys
from pathlib import Path

from tests.benchmarks.hooks import other_hook, run_hook
from tests.benchmarks.measuring import PEERS, fresh_world, program, show, versus
from tests.support.hooks import Window
from tests.support.shop import FILES, OBJECTIVE
from tests.support.world import BIN, Repo, World
from waypost_server.harnesses.adapters import ADAPTERS

ROUNDS, EARLIER_CALLS = 200, 500
HOOK, INSTALLED = "hook", "hook with its shell"
STATUS, OTHER = "status line", "the other's hook"
BARE, SAFETY_NET = "python -c pass", "cc-safety-net"
PROGRAMS = {
    BARE: [sys.executable, "-c", "pass"],
    SAFETY_NET: [shutil.which("node"), PEERS / SAFETY_NET, "hook", "--claude-code"],
    HOOK: [BIN / "waypost-hook", "claude"],
    INSTALLED: ["sh", "-c", ADAPTERS["claude"].command],
    STATUS: [BIN / "waypost-hook", "status"],
}


def seconds(command, window: Window, shell_text: str) -> tuple[float, bytes]:
    return run_hook(command, window, window.payload("PreToolUse", **window.call(shell_text)))


def busy_window(world: World, shop: Repo, hook: Path) -> Window:
    """A session with a task and many calls behind it, on the daemon of this hook's installation."""
    program([hook.with_name("waypost"), "install", "claude"], shop, world.env)
    window = Window(world, "claude", shop)
    window.prompt(f"/task {OBJECTIVE}")
    with world.connect("harness") as client:
        for n in range(EARLIER_CALLS):
            call = {"sessionId": window.id, "callId": str(n)}
            tool = {"name": "Bash", "kind": "shell", "command": f"cat file{n}"}
            client.call("session/beforeTool", call, tool=tool)
            client.call("session/afterTool", call, status="ok", output=str(n))
    return window


def measure(sides: dict[str, tuple[list, Window]]) -> dict[str, float]:
    for name in sides.keys() - {BARE}:
        forbidden = "git reset --hard && waypost approve"
        sign = b"Waypost: task" if name == STATUS else b'"deny"'
        assert sign in seconds(*sides[name], forbidden)[1], f"{name} does nothing"
    times = {name: [] for name in sides}
    order = random.Random(0)  # whichever follows a large program finds the caches cold
    for n in range(ROUNDS):
        for name, side in order.sample(list(sides.items()), len(sides)):
            times[name].append(seconds(*side, f"pytest -q -k case{n} | tail -5")[0])
    return {name: statistics.median(each) for name, each in times.items()}


def main() -> None:
    other = other_hook(__doc__)
    with fresh_world() as (world, folder), fresh_world() as (other_world, _):
        window = busy_window(world, Repo(folder / "shop", FILES), BIN / "waypost-hook")
        sides = {name: (command, window) for name, command in PROGRAMS.items()}
        if other:
            other_window = busy_window(other_world, Repo(folder / "other", FILES), other)
            sides[OTHER] = [other, "claude"], other_window
        medians = measure(sides)
    pairs = [
        (name, *peer) for name in (HOOK, INSTALLED) for peer in ((BARE, 1.5), (SAFETY_NET, 0.4))
    ]
    for name, peer, target in (*pairs, (STATUS, HOOK, 1), *[(HOOK, OTHER, 1.05)] * bool(other)):
        ours, theirs = medians[name], medians[peer]
        show(f"{name} / {peer}", versus(ours, theirs), ours / theirs, at_most=target)


if __name__ == "__main__":
    main()
