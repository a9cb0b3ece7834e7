"""A landing that is killed at any stage is finished by asking again, and loses nothing."""

import shlex

import pytest

from tests.server.execution.conducted.test_landing import EDIT, LIST, land, log, read
from tests.support.world import eventually, is_gone

# Each is killed once git has done that, and before the daemon hears of it.
STAGES = {
    "merging": "*cherry-pick*",
    "saving the combination": "*update-ref*/combined-*",
    "making the worktree": "*worktree add*",
    "laying it out": "*read-tree --reset -u [0-9a-f]*",
    "the agent": "agent",
    "the review": "check",
    "rebasing": "*--reuse-message*",
    "moving the branch": "*update-ref*refs/heads/waypost/*",
    "committing the mend": "*commit --quiet*--file=-*",
    "moving main": "*merge --quiet --ff-only*",
}


@pytest.mark.parametrize("pattern", STAGES.values(), ids=STAGES)
def test_a_kill(own_stage, pattern):
    stage, tools = own_stage, own_stage.folder / "tools"
    armed, tools_path = shlex.quote(str(tools / "armed")), f"{tools}:/usr/bin:/bin"
    tools.mkdir()
    kill = f"pid=$(cat {armed}) && rm {armed} && kill -9 $pid"
    strike = f'case "$*" in {pattern.replace(" ", "?")}) {kill};; esac'
    scripts = {"strike": strike, "git": '/usr/bin/git "$@"; code=$?; strike "$@" 2>&-; exit $code'}
    for name, text in scripts.items():
        (tools / name).write_text(f"#!/bin/sh\n{text}\n")
        (tools / name).chmod(0o755)
    stage.reconnect({"PATH": tools_path})
    stage.repo.commit({"list.txt": LIST}, "Add a list")
    agent = f"{EDIT}; [ ! -e new ] || touch adapted; strike agent; true"
    stage.run(agent, create={"checks": ["strike check; test ! -e new -o -e adapted"]})
    stage.repo.commit({"list.txt": LIST.replace("two", "2"), "new": ""}, "Use a digit")
    stage.repo.write({"notes.txt": "mine\n"})

    (tools / "armed").write_text(str(daemon := stage.world.pid()))
    stage.call("land")
    eventually(lambda: is_gone(daemon))
    stage.reconnect({"PATH": tools_path})

    assert stage.call("get")["standing"]["needsPerson"]
    assert land(stage)["standing"]["code"] == "landed"
    assert log(stage, "-3") == ["Migrate", "Use a digit", "Add a list"]
    assert stage.changed("main") == ["adapted", "list.txt"]
    assert read(stage, "list.txt") == "one\n2\nTWO\nthree\n"
    assert stage.repo.git("status", "--porcelain") == "?? notes.txt"
    assert len(stage.repo.git("worktree", "list").splitlines()) == 1
