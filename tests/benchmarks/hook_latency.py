"""The whole hook process for a pre-tool event, against bare Python and a peer.

    tests/benchmarks/install.sh && python -m tests.benchmarks.hook_latency

All are started in turn and given the same payload, each time with a new call id, so that the
daemon judges the call and writes it to disk. The session has a task and 500 calls behind it.
"""

import json
import shutil
import statistics
import subprocess
import sys
import time

from tests.benchmarks.measuring import PEERS, fresh_world, show, versus
from tests.support.hooks import Window
from tests.support.shop import FILES, OBJECTIVE
from tests.support.world import BIN, Repo, World
from waypost_server.harnesses.adapters import ADAPTERS

ROUNDS, EARLIER_CALLS = 200, 500
HOOK, INSTALLED = "hook", "hook with its shell"
BARE, SAFETY_NET = "python -c pass", "cc-safety-net"
PROGRAMS = {
    BARE: [sys.executable, "-c", "pass"],
    SAFETY_NET: [shutil.which("node"), PEERS / SAFETY_NET, "hook", "--claude-code"],
    HOOK: [BIN / "waypost-hook", "claude"],
    INSTALLED: ["sh", "-c", ADAPTERS["claude"].command],
}


def seconds(command, window: Window, shell_text: str) -> tuple[float, bytes]:
    payload = json.dumps(window.payload("PreToolUse", **window.call(shell_text))).encode()
    began = time.perf_counter()
    done = subprocess.run(
        command, input=payload, env=window.env, cwd=window.cwd, capture_output=True, check=True
    )
    return time.perf_counter() - began, done.stdout


def measure(world: World, shop: Repo) -> dict[str, float]:
    world.cli("install", "claude", cwd=shop)
    window = Window(world, "claude", shop)
    window.prompt(f"/task {OBJECTIVE}")
    with world.connect("harness") as client:
        for n in range(EARLIER_CALLS):
            call = {"sessionId": window.id, "callId": str(n)}
            tool = {"name": "Bash", "kind": "shell", "command": f"cat file{n}"}
            client.call("session/beforeTool", call, tool=tool)
            client.call("session/afterTool", call, status="ok", output=str(n))
    for name in PROGRAMS.keys() - {BARE}:
        forbidden = "git reset --hard && waypost approve"
        assert b'"deny"' in seconds(PROGRAMS[name], window, forbidden)[1], f"{name} does nothing"
    times = {name: [] for name in PROGRAMS}
    for n in range(ROUNDS):
        for name, command in PROGRAMS.items():
            times[name].append(seconds(command, window, f"pytest -q -k case{n} | tail -5")[0])
    return {name: statistics.median(each) for name, each in times.items()}


def main() -> None:
    with fresh_world() as (world, folder):
        medians = measure(world, Repo(folder / "shop", FILES))
    for name in (HOOK, INSTALLED):
        for other, target in ((BARE, 1.5), (SAFETY_NET, 0.4)):
            ours, theirs = medians[name], medians[other]
            show(f"{name} / {other}", versus(ours, theirs), ours / theirs, at_most=target)


if __name__ == "__main__":
    main()
