"""The longest that one session's gate waits while the daemon is given heavy work by another.

    python -m tests.benchmarks.stalls [WORD]

A process of its own calls `session/beforeTool` every 2 ms. The figure is the slowest answer while
the work lasts, as the median of several rounds. WORD picks the loads that have it in their name.
"""

import itertools
import json
import multiprocessing
import subprocess
import sys
import time
from functools import partial

import waypost
from tests.benchmarks.measuring import fresh_world, medians, shell_call, show
from tests.benchmarks.scaling import changed_repository, review
from tests.support.hooks import Window
from tests.support.world import BIN, Repo

ROUNDS, PAUSE = 5, 0.002
BYTES = 10_000_000
REVIEWED_FILES = 1000

numbers = itertools.count()


def probe(home, cwd, line):
    """Answers each word on `line` with the slowest round trip since the last."""
    with waypost.connect(home, start=False, env={}) as client:
        slowest = 0
        for n in itertools.count():
            call = shell_call("bystander", n)
            started = time.perf_counter()
            client.call("session/beforeTool", call, cwd=cwd)
            slowest = max(slowest, time.perf_counter() - started)
            if line.poll(PAUSE):
                line.recv()
                line.send(slowest)
                slowest = 0


def huge(line):
    lines = (line.format(n=n) for n in range(BYTES // len(line.format(n=BYTES // 100))))
    return "".join(lines)


def loads(world, folder):
    repo, client = Repo(folder / "busy", {"README": ""}), world.connect()
    log = huge("tests/test_orders.py::test_{n} FAILED: AssertionError: token differs, café\n")
    code = huge("def handle_{n}(order): return order.total * {n}  # price in cents\n")
    prose = huge("Please look at order {n} and tell me why the discount is wrong there. ")
    rows = [{"id": n, "name": f"row {n}", "tags": ["a", "b"]} for n in range(BYTES // 55)]

    def send(method, **params):
        client.call(f"session/{method}", params, sessionId=f"s{next(numbers)}", cwd=repo)

    def call(tool, **result):
        where = {"sessionId": f"s{next(numbers)}", "callId": "c", "cwd": repo}
        client.call("session/beforeTool", where, tool=tool)
        client.call("session/afterTool", where, **{"status": "ok"} | result)

    def hook():
        window = Window(world, "claude", repo)
        result = {"stdout": log, "stderr": "", "interrupted": False}
        payload = window.payload("PostToolUse", **window.call("pytest"), tool_response=result)
        command = [BIN / "waypost-hook", "claude"]
        subprocess.run(
            command,
            input=json.dumps(payload).encode(),
            env=window.env,
            check=True,
            stdout=subprocess.DEVNULL,
        )

    shell = {"name": "Bash", "kind": "shell", "command": "pytest -v"}
    edit = {"name": "Write", "kind": "edit", "paths": ["a.py"], "input": {"content": code}}
    table = {"name": "load", "kind": "other", "input": {"rows": rows}}
    changed = changed_repository(folder / "changed", REVIEWED_FILES)
    (folder / "log").write_text(log)
    return {
        "nothing": partial(time.sleep, 1),
        f"a review of {REVIEWED_FILES:,} files": partial(review, client, changed),
        "a check that prints 10 MB": partial(review, client, repo, f"cat {folder}/log"),
        "a 10 MB result": partial(call, shell, status="error", exitCode=1, output=log),
        "a 10 MB result, by hook": hook,
        "a 10 MB file written": partial(call, edit),
        "a 10 MB command": partial(call, shell | {"command": f"cat > a.py <<'E'\n{code}E"}),
        "a 10 MB prompt": partial(send, "prompt", text=prose),
        "a 10 MB reply": partial(send, "turnEnd", lastMessage=prose),
        "a 10 MB table of small values": partial(call, table),
    }


def main(word=""):
    with fresh_world() as (world, folder):
        work = {name: load for name, load in loads(world, folder).items() if word in name}
        line, theirs = multiprocessing.Pipe()
        quiet = Repo(folder / "quiet", {"README": ""}).path
        prober = multiprocessing.Process(target=probe, args=(world.home, quiet, theirs))
        prober.start()

        def slowest():
            line.send("now")
            return line.recv()

        def during(load):
            slowest()
            load()
            return 1000 * slowest()

        try:
            waits = medians(ROUNDS, *(partial(during, load) for load in work.values()))
        finally:
            prober.kill()
    for name, wait in zip(work, waits, strict=True):
        show(f"gate, beside {name}", "ms", wait, at_most=50)


if __name__ == "__main__":
    main(*sys.argv[1:])
