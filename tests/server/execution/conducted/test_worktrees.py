"""What a worktree loses or lacks, and what becomes of it when its task is cancelled."""

import shutil
from pathlib import Path

import pytest

from tests.server.execution.conducted.stage import WORK, apart, by_step, steps
from tests.support.shop import attempts

REWINDS = ["git checkout -qB mine main", "git reset -q --hard HEAD~1"]
SETUP = "git -c protocol.file.allow=always submodule update --init"


@pytest.mark.parametrize("rewind", REWINDS)
@pytest.mark.parametrize("then", ["true", "git add -A; git commit -qm Mine"])
def test_an_agent_that_goes_back_does_not_undo_accepted_steps(stage, rewind, then):
    task = stage.run(by_step(b=f"{rewind}; {WORK}; {then}"), steps("a", "b"))
    assert (task["state"], stage.commits()) == ("complete", ["Do a", "Do b"])
    assert stage.repo.git("diff", "--name-only", "main", task["branch"]) == "a.txt\nb.txt"


@pytest.mark.parametrize(
    ("first", "attempt"), [(REWINDS[0], 2), (REWINDS[1], 2), ("git reset -q --soft main", 1)]
)
def test_an_edit_on_top_of_an_older_commit_is_made_again(stage, first, attempt):
    add = "echo $WAYPOST_NODE >> notes.txt"
    task = stage.run(by_step(add, b=attempts(f"{first}; {add}", add)), steps("a", "b"))
    assert (task["state"], task["nodes"][1]["attempt"]) == ("complete", attempt)
    assert stage.repo.git("show", f"{task['branch']}:notes.txt") == "a\nb"


@pytest.mark.parametrize("place", ["agent", "check"])
def test_cancelling_saves_the_work_and_frees_the_branch(stage, place):
    stall = f"test ! -e b.txt || {{ {stage.sign('stalled')}; sleep 100; }}"
    agent, check = (f"{WORK}; {stall}", "true") if place == "agent" else (WORK, stall)
    stage.start(agent, steps("a", "b"), create={"checks": [check]})
    stage.signed("stalled")
    said, task = stage.cli("cancel").out, stage.call("get")
    assert task["run"]["savedRef"] in said
    assert (stage.commits(), stage.changed(task["run"]["savedRef"])) == (["Do a"], ["b.txt"])
    assert not Path(task["run"]["worktree"]).parent.exists()
    stage.repo.git("checkout", "-q", task["branch"])


def test_cancelling_saves_the_work_of_each_lane(stage):
    stalls = {id: f"{WORK}; {stage.sign(id)}; sleep 100" for id in "ab"}
    stage.start(by_step(**stalls), apart("a", "b"), parallel=2)
    stage.signed("a")
    stage.signed("b")
    stage.call("cancel")
    refs = stage.repo.git("for-each-ref", "--format=%(refname)", "refs/waypost").split()
    assert sorted(stage.changed(ref) for ref in refs) == [["a.txt"], ["b.txt"]]
    assert len(stage.repo.git("worktree", "list").splitlines()) == 1


def test_cancelling_frees_the_branch_of_a_deleted_worktree(stage):
    task = stage.run(WORK, steps("a", "b"), maxSteps=1)
    shutil.rmtree(Path(task["run"]["worktree"]).parent)
    stage.call("cancel")
    assert len(stage.repo.git("worktree", "list").splitlines()) == 1


@pytest.fixture
def with_submodule(stage):
    stage.add_submodule("vendored")
    return stage


@pytest.mark.parametrize("setup", ["", f"setup = '{SETUP}'"])
def test_a_worktree_has_the_checkouts_submodules(with_submodule, setup):
    stage = with_submodule
    shutil.rmtree(stage.folder / "origin")
    stage.configure(setup)
    task = stage.run(create={"checks": ["cat vendored/prices.py"]})
    assert (task["state"], task["warnings"]) == ("complete", [])
    assert not Path(task["run"]["worktree"]).exists()


@pytest.mark.parametrize("first", ["true", SETUP])
def test_work_inside_a_submodule_is_not_removed_with_the_worktree(with_submodule, first):
    task = with_submodule.run(f"{first}; {WORK}; touch vendored/mine.py")
    assert "inside a submodule: vendored/mine.py" in task["warnings"][-1]
    assert Path(task["run"]["worktree"], "vendored/mine.py").exists()
