"""What conducting costs, what the packet weighs, and what parallel steps save.

    python -m tests.benchmarks.conductor [overhead] [packet] [parallel]

All on a real daemon and real git. The agents are shell commands, and the only check is `true`.
"""

import itertools
import re
import statistics
import subprocess
import sys
import time
from datetime import datetime

from tests.benchmarks.hooks import large_repository
from tests.benchmarks.measuring import fresh_world, show, versus
from tests.support.world import Repo

ROUNDS, STEPS = 5, 8
STEP_SECONDS = (5, 15)


def conduct(client, repo, steps, agent, **params):
    create = {"cwd": repo, "objective": "Migrate", "checks": ["true"], "plan": {"steps": steps}}
    task = client.call("task/run", params, create=create, agentCommand=agent)
    return client.call("task/wait", taskId=task["id"], waitMs=3_600_000)


def carry_on(client, task, max_steps):
    client.call("task/resume", taskId=task["id"], maxSteps=max_steps)
    task = client.call("task/wait", taskId=task["id"], waitMs=3_600_000)
    assert task["run"]["steps"] == max_steps, task.get("pause")
    return task


def times_of(client, task, kind):
    events = client.pages("events/list", "events", subject=f"task:{task['id']}", limit=1000)
    return [datetime.fromisoformat(e["at"]).timestamp() for e in events if e["kind"] == kind]


def overhead(world, folder):
    """From one commit to the next. Batches of steps and of `git status` take turns."""
    repo = large_repository(folder / "large")
    time.sleep(1)  # files as young as the index would be reread by every `git status`
    repo.git("status")
    client = world.connect()
    steps = [{"title": f"Step {n}"} for n in range(1 + ROUNDS * STEPS)]
    agent = "echo $WAYPOST_NODE = 1 >> src/p0/q0/m0.py"
    task = conduct(client, repo, steps, agent, maxSteps=1)
    ours, gits = [], []
    for round in range(1, ROUNDS + 1):
        task = carry_on(client, task, 1 + round * STEPS)
        commits = times_of(client, task, "task/committed")[-STEPS:]
        ours += [b - a for a, b in itertools.pairwise(commits)]
        for _ in range(STEPS):
            start = time.perf_counter()
            subprocess.run(["git", "status"], cwd=repo, env=world.env, capture_output=True)
            gits.append(time.perf_counter() - start)
    step, status = statistics.median(ours), statistics.median(gits)
    show("conducted step / git status", versus(step, status), step / status, at_most=10)


def packet(world, folder):
    repo, client = Repo(folder / "long", {"README": "A long task\n"}), world.connect()
    steps = [{"title": f"Move table {n} to the new schema", "files": ["src/*"]} for n in range(50)]
    agent = (
        f"cat > {folder}/$WAYPOST_NODE; mkdir -p src; "
        "seq -f 'column_%g = None' 400 > src/$WAYPOST_NODE.py; echo Moved it, with its indexes."
    )
    task = conduct(client, repo, steps, agent, maxSteps=2)
    client.call("task/addInvariant", taskId=task["id"], text="Responses use snake_case")
    carry_on(client, task, 50)
    for step in ("step5", "step50"):
        text = (folder / step).read_text()
        parts = re.split(r"(?m)^# (.*)\n", text)[1:]
        sizes = {
            name: len(body.strip()) for name, body in zip(parts[::2], parts[1::2], strict=True)
        }
        print(
            f"prompt of {step}: {len(text):,} characters; done {sizes['Steps already done']:,} "
            f"of 1,400, diff {sizes['The change so far']:,} of 12,000, files "
            f"{sizes['Files to read first']:,} of 18,000; invariant kept: {'snake_case' in text}"
        )


def parallel(world, folder):
    """The whole run, with making and removing its worktrees."""
    repo, client = Repo(folder / "wide", {"README": "A wide task\n"}), world.connect()
    steps = [{"id": id, "title": id, "scope": [f"{id}.txt"], "dependsOn": []} for id in "abcd"]
    for length in STEP_SECONDS:
        agent, seconds = f"sleep {length}; echo done > $WAYPOST_NODE.txt", {1: [], 2: []}
        for width in (1, 2) * 3:
            start = time.perf_counter()
            assert conduct(client, repo, steps, agent, parallel=width)["state"] == "complete"
            seconds[width].append(time.perf_counter() - start)
        one, two = map(statistics.median, seconds.values())
        show(
            f"four steps of {length} s, in twos / in turn", versus(two, one), two / one, at_most=0.6
        )


def main():
    parts = {part.__name__: part for part in (overhead, packet, parallel)}
    with fresh_world() as (world, folder):
        for name in sys.argv[1:] or parts:
            parts[name](world, folder)


if __name__ == "__main__":
    main()
