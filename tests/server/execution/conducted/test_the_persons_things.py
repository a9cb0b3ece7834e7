"""A run leaves the person's stash, checkout and commits alone, or says what changed."""

import os
import signal
from pathlib import Path

import pytest

from tests.server.execution.conducted.stage import WORK, by_step, steps
from tests.support.shop import attempts
from tests.support.world import Repo, eventually

REAL_GIT = "PATH=/usr/bin:/bin git"


@pytest.fixture
def stashed(stage):
    prices = (stage.repo.path / "prices.py").read_text()
    stage.repo.write({"prices.py": f"{prices}theirs = 1\n", "draft.md": "theirs\n"})
    stage.repo.git("stash", "--include-untracked")
    stage.stash = stage.repo.git("stash", "list", "--format=%H %gs")
    return stage


def worktree_of(task):
    """The task's worktree, as a repository that the person runs git in."""
    worktree = object.__new__(Repo)
    worktree.path = Path(task["run"]["worktree"])
    return worktree


@pytest.mark.parametrize(
    "use",
    [
        "git stash; git stash pop",
        "git -C . stash apply",
        "git stash drop 0; git stash clear; git stash branch theirs",
        "echo 1 >> test_prices.py; git stash; git stash pop; git checkout -q test_prices.py",
    ],
)
def test_an_agent_cannot_take_the_persons_stash(stashed, use):
    task = stashed.run(f"{use}; {WORK}", steps("a"))
    assert (stashed.changed(task["branch"]), task["warnings"]) == (["a.txt"], [])
    assert stashed.repo.git("stash", "list", "--format=%H %gs") == stashed.stash


@pytest.mark.parametrize(("more", "attempt"), [("true", 1), ("echo more >> prices.py", 2)])
def test_a_stash_that_was_popped_all_the_same_is_put_back(stashed, more, attempt):
    task = stashed.run(attempts(f"{REAL_GIT} stash pop; {more}; {WORK}", WORK), steps("a"))
    assert (stashed.changed(task["branch"]), task["nodes"][0]["attempt"]) == (["a.txt"], attempt)
    assert stashed.repo.git("stash", "list", "--format=%H %gs") == stashed.stash
    assert task["warnings"] == [
        "The agent popped your stash entry. It is back, and out of the work."
    ]


def test_a_stash_that_was_dropped_is_kept_and_named(stashed):
    task = stashed.run(f"{REAL_GIT} stash clear; {WORK}")
    (ref,) = stashed.refs("stash")
    assert stashed.stash.startswith(stashed.repo.git("rev-parse", ref))
    assert f"the stash (had {stashed.stash[:7]})" in task["warnings"][0]


def test_what_the_agent_leaves_in_the_stash_is_moved_to_a_ref(stashed):
    task = stashed.run(f"echo left > prices.py; git stash; {WORK}")
    (ref,) = stashed.refs("stash")
    assert (stashed.repo.git("show", f"{ref}:prices.py"), ref in task["warnings"][0]) == (
        "left",
        True,
    )
    assert stashed.repo.git("stash", "list", "--format=%H %gs") == stashed.stash


def test_changes_in_the_checkout_get_one_line_and_uncommitted_work_a_ref(stage):
    stage.repo.commit({".gitignore": ".env\n"})
    stage.repo.git("branch", "old")
    stage.repo.write({"draft.md": "theirs", ".env": "1"})
    meddle = "echo x > draft.md; echo 22 > .env; git add draft.md; git branch -D old"
    task = stage.run(f"{WORK}; cd '{stage.repo.path}'; {meddle}")
    (line,) = [text for text in task["warnings"] if text.startswith("Changed in your checkout")]
    (ref,), was = stage.refs("checkout"), stage.repo.git("rev-parse", "main")[:7]
    assert line.endswith(
        f"draft.md, .env, the index, old (was {was}). Your files as they were: {ref}"
    )
    assert (task["state"], stage.repo.git("show", f"{ref}:draft.md")) == ("complete", "theirs")
    assert (stage.repo.path / "draft.md").read_text() == "x\n"


def test_a_change_in_the_checkout_is_still_reported_after_a_kill(own_stage):
    stage = own_stage
    meddle = f"touch '{stage.repo.path}/stray'; {stage.sign('in')}; {stage.gate('never')}"
    stage.start(attempts(meddle, WORK))
    stage.signed("in")
    stage.world.kill()
    stage.reconnect()
    assert stage.resume()["warnings"] == ["Changed in your checkout during this run: stray."]


@pytest.mark.parametrize(
    "how", [["commit", "-qam", "Mine"], ["commit", "-qa", "--amend", "-m", "Mine"]]
)
def test_a_commit_during_a_pause_is_built_on(stage, how):
    worktree = worktree_of(stage.run(plan=steps("a", "b", b={"scope": ["b.txt"]}), maxSteps=1))
    worktree.write({"a.txt": "mine", "test_prices.py": None})
    worktree.git(*how)
    task = stage.resume(maxSteps=5)
    assert (task["state"], stage.commits()[-2:]) == ("complete", ["Mine", "Do b"])
    assert stage.changed(task["branch"]) == ["b.txt"]


def test_a_commit_that_was_made_elsewhere_reaches_the_files(stage):
    task = stage.run(plan=steps("a", "b"), maxSteps=1)
    stage.repo.git("checkout", "-q", "--ignore-other-worktrees", task["branch"])
    stage.repo.commit({"a.txt": "mine"}, "Mine")
    stage.repo.git("checkout", "-q", "main")
    stage.resume(maxSteps=5)
    assert (stage.commits(), stage.changed(task["branch"])) == (["Do a", "Mine", "Do b"], ["b.txt"])


def test_a_commit_that_finishes_the_work_is_enough(stage):
    stage.start(
        attempts(f"{stage.sign('in')}; {stage.gate('never')}", "true"),
        create={"checks": ["test -e done"]},
    )
    stage.signed("in")
    worktree_of(stage.call("pause", interrupt=True)).commit({"done": ""}, "Mine")
    assert (stage.resume()["state"], stage.commits()[0]) == ("complete", "Mine")


def test_a_commit_beside_a_working_agent_stays(stage):
    task = stage.start(
        f"{stage.sign('in')}; {stage.gate('out')}; {WORK}", steps("a", a={"scope": ["a.txt"]})
    )
    stage.signed("in")
    worktree_of(task).commit({"mine.md": ""}, "Mine")
    stage.open("out")
    assert (stage.wait()["state"], stage.commits()) == ("complete", ["Mine", "Do a"])


def test_the_commit_of_an_agent_that_was_cut_off_is_not_taken_for_the_persons(stage):
    commit = f"{WORK}; git add -A; git commit -qm Agent; {stage.sign('in')}; {stage.gate('never')}"
    stage.start(attempts(commit, "true"), steps("a"))
    stage.signed("in")
    stage.call("pause", interrupt=True)
    assert (stage.resume()["state"], stage.commits()) == ("complete", ["Do a"])


def test_accepted_work_is_reviewed_again_if_a_commit_comes_before_its_own(stage):
    hook = stage.hook("pre-commit", "exit 1")
    worktree = worktree_of(stage.run(attempts(WORK, "true"), steps("a")))
    hook.unlink()
    worktree.write({"mine.md": ""})
    worktree.git("add", "mine.md")
    worktree.git("commit", "-qm", "Mine")
    task = stage.resume()
    assert (stage.commits(), stage.changed(task["branch"])) == (["Mine", "Do a"], ["a.txt"])


def test_accepting_after_a_commit_keeps_that_commit(stage):
    worktree = worktree_of(stage.run(f"{WORK}; git init -q web", steps("a")))
    worktree.write({"mine.md": ""})
    worktree.git("add", "mine.md")
    worktree.git("commit", "-qm", "Mine")
    stage.call("accept")
    assert stage.changed(stage.wait()["branch"]) == ["a.txt"]
    assert stage.commits() == ["Mine", "Do a"]


def test_a_task_outlives_the_worktree_that_it_was_started_from(stage):
    stage.repo.git("worktree", "add", "-q", "-b", "feature", str(stage.folder / "feature"))
    stage.run(plan=steps("a", "b"), maxSteps=1, create={"cwd": stage.folder / "feature"})
    stage.repo.git("worktree", "remove", str(stage.folder / "feature"))
    assert stage.resume(maxSteps=5)["state"] == "complete"
    assert len(stage.repo.git("worktree", "list").splitlines()) == 1


@pytest.mark.parametrize("named", [False, True])
def test_a_task_follows_its_repository(stage, named):
    task = stage.run(by_step(), steps("a", "b"), maxSteps=1)
    stage.repo.path = stage.repo.path.rename(stage.folder / "moved")
    ran = stage.cli(
        "resume", *[task["id"]][:named], "--max-steps", "5", env={"PWD": str(stage.repo.path)}
    )
    assert (ran.code, stage.commits()) == (0, ["Do a", "Do b"]), ran
    assert len(stage.repo.git("worktree", "list").splitlines()) == 1


def test_the_worktree_of_a_task_that_ended_as_the_daemon_died_is_removed(own_stage):
    stage = own_stage
    # This filter holds git at its first look at the files after the commit.
    wait = f"{stage.sign('in')}; {stage.gate('out')}"
    stall = f"[ ! -e '{stage.folder}/committed' ] || {{ {wait}; }}; cat"
    stage.repo.git("config", "filter.stall.clean", stall)
    stage.repo.commit({".gitattributes": "theirs filter=stall\n"})
    stage.hook("post-commit", f"touch '{stage.folder}/committed' '{stage.repo.path}/theirs'")
    daemon, worktree = stage.world.pid(), Path(stage.start()["run"]["worktree"])
    stage.signed("in")
    assert (stage.call("get")["state"], worktree.exists()) == ("complete", True)
    os.kill(daemon, signal.SIGKILL)
    stage.open("out")
    eventually(lambda: stage.cli("status").code == 0 and not worktree.exists())


@pytest.mark.parametrize(("git", "is_taken"), [("git", False), (REAL_GIT, True)])
def test_in_place_the_stash_is_guarded_or_its_loss_reported(stashed, git, is_taken):
    task = stashed.run(f"{git} stash; {git} stash pop; {WORK}", inPlace=True)
    assert (stashed.repo.git("stash", "list") == "") == is_taken
    assert [ref in task["warnings"][0] for ref in stashed.refs("stash")] == [True] * is_taken


def test_a_stash_that_the_person_pops_during_a_pause_stays_in_the_work(stashed):
    stashed.start(attempts(f"{stashed.sign('in')}; {stashed.gate('never')}", "true"))
    stashed.signed("in")
    worktree_of(stashed.call("pause", interrupt=True)).git("stash", "pop")
    assert stashed.changed(stashed.resume()["branch"]) == ["draft.md", "prices.py"]


def test_the_checkouts_credentials_and_untouched_files_go_into_no_ref(stage):
    stage.repo.write({".env": "KEY=1", "draft.md": "theirs", "other.md": ""})
    task = stage.run(f"{WORK}; cd '{stage.repo.path}'; rm .env draft.md")
    assert stage.changed(*stage.refs("checkout")) == ["draft.md"]
    assert (stage.world.home / "kept" / task["id"] / ".env").read_text() == "KEY=1"


def test_an_entry_that_came_and_went_during_the_run_is_named(stage):
    once = stage.folder / "once"
    save = (
        f"[ -e {once} ] || {{ touch {once}; cd '{stage.repo.path}'; date > prices.py; git stash; }}"
    )
    task = stage.run(f"{REAL_GIT} stash drop; {WORK}", create={"checks": [save]})
    assert [ref in task["warnings"][0] for ref in stage.refs("stash")] == [True]


def test_gc_keeps_the_checkout_as_a_killed_run_found_it(own_stage):
    stage = own_stage
    stage.repo.write({"draft.md": "theirs"})
    meddle = f"echo x > '{stage.repo.path}/draft.md'; {stage.sign('in')}; {stage.gate('never')}"
    stage.start(attempts(meddle, WORK))
    stage.signed("in")
    stage.world.kill()
    stage.cli("verify", "--check", "true")
    stage.cli("gc", "--days", "0")
    stage.reconnect()
    stage.resume()
    assert stage.repo.git("show", f"{stage.refs('checkout')[0]}:draft.md") == "theirs"
