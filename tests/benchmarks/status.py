"""`waypost status` against `backlog task list --plain`, each with 20 open tasks.

    tests/benchmarks/install.sh && python -m tests.benchmarks.status

Both are whole processes. Waypost's daemon is running, as it is while anyone works.
"""

import os
import shutil
from functools import partial
from pathlib import Path

from tests.benchmarks.measuring import PEERS, fresh_world, medians, program, seconds, show, versus
from tests.support.world import BIN, Repo

TASKS, ROUNDS = 20, 40


def main():
    with fresh_world() as (world, folder):
        ours, theirs = (Repo(folder / name, {"README": ""}) for name in ("ours", "theirs"))
        node = Path(shutil.which("node")).parent
        env = world.env | {"PATH": f"{world.env['PATH']}{os.pathsep}{node}"}
        backlog, client = PEERS / "backlog", world.connect()
        program([backlog, "init", "Peer", "--defaults", "--integration-mode", "none"], theirs, env)
        for n in range(TASKS):
            client.call("task/create", cwd=ours, objective=f"Move table {n}", checks=["true"])
            program([backlog, "task", "create", f"Move table {n}"], theirs, env)
        sides = [
            partial(program, [BIN / "waypost", "status"], ours, env),
            partial(program, [backlog, "task", "list", "--plain"], theirs, env),
        ]
        assert [side().count("Move table") for side in sides] == [TASKS, TASKS]
        waypost, peer = medians(ROUNDS, *(partial(seconds, side) for side in sides))
    show("status / backlog task list", versus(waypost, peer), waypost / peer, at_most=0.75)


if __name__ == "__main__":
    main()
