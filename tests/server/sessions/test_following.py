"""A task follows its work to another checkout, branch or session."""

import subprocess

import pytest

from tests.support.harness import Harness
from tests.support.shop import OBJECTIVE, RIGHT, WRONG

FIXED = "grep -q 100 prices.py"
IDENTITY = dict.fromkeys(("GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME", "EMAIL"), "a@example.invalid")
COLLEAGUE = "export GIT_AUTHOR_NAME=Kim GIT_AUTHOR_EMAIL=kim@example.invalid"
PLAN = "Implement the following plan:\n\nDivide by 100."


@pytest.fixture
def run(world, shop):
    def run(script, cwd=shop.path):
        subprocess.run(["sh", "-ec", script], cwd=cwd, env=world.env | IDENTITY, check=True)

    return run


def commit(name):
    return f"echo {name} >> {name}; git add {name}; git commit -qm {name}"


def accepted_files(worker, **ending):
    answer = worker.stop(**ending)
    assert worker.task["state"] == "complete", answer
    review = worker.person.call("review/get", reviewId=answer["reviewId"])
    return sorted(change["path"] for change in review["changes"])


@pytest.mark.parametrize("sign", ["folder", "edits"])
def test_into_a_worktree_without_the_person_s_uncommitted_work(worker, shop, run, tmp_path, sign):
    shop.write({"draft.txt": "The person's"})
    worker.start(checks=[FIXED])
    run(f"git worktree add -qb fix {(tree := tmp_path / 'fix')}")
    run(commit("own.txt"), tree)
    if sign == "edits":
        worker.write(tree / "prices.py", RIGHT)
    else:
        (tree / "prices.py").write_text(RIGHT)
    cwd = tree if sign == "folder" else shop.path
    assert accepted_files(worker, cwd=cwd) == ["own.txt", "prices.py"]
    assert worker.task["cwd"] == str(tree)


def test_a_look_into_another_worktree_moves_nothing(worker, shop, run, tmp_path):
    run(f"git worktree add -qb other {(tree := tmp_path / 'other')}; echo x > {tree}/draft.txt")
    worker.start(checks=[FIXED])
    shop.write({"prices.py": RIGHT})
    assert accepted_files(worker, cwd=tree) == ["prices.py"]


def test_back_from_a_worktree_that_was_merged_and_removed(worker, shop, run, tmp_path):
    shop.write({"draft.txt": "The person's"})
    worker.start(checks=[FIXED])
    run(f"git worktree add -qb fix {(tree := tmp_path / 'fix')}")
    worker.write(tree / "prices.py", WRONG)
    assert "followed the work into" in worker.stop()["message"]
    worker.write(tree / "prices.py", RIGHT)
    run("git commit -qam Fix", tree)
    run(f"git merge -q fix; git worktree remove {tree}; git branch -qd fix")
    assert accepted_files(worker) == ["prices.py"]


def test_a_commit_in_any_checkout_may_be_its_work(worker, run, tmp_path):
    run(f"git worktree add -qb side {(tree := tmp_path / 'side')}")
    worker.start(checks=[FIXED])
    run(commit("unseen.txt"), tree)
    run("git merge -q side")
    worker.write("prices.py", RIGHT)
    assert accepted_files(worker) == ["prices.py", "unseen.txt"]


@pytest.fixture
def clone(run, tmp_path):
    run(f"git clone -q --bare . {tmp_path}/hub; git clone -q {tmp_path}/hub {tmp_path}/theirs")
    run(f"git remote add origin {tmp_path}/hub; git push -qu origin HEAD")
    return tmp_path / "theirs"


def test_its_work_stays_its_own_when_a_forge_squashes_it(worker, run, clone):
    worker.start(checks=[FIXED])
    run("git checkout -qb fix")
    worker.write("prices.py", RIGHT)
    run("git commit -qam Fix; git push -q origin fix; git checkout -q -; git branch -qD fix")
    squash = "git fetch -q; git merge -q --squash origin/fix; echo '# Tidied' >> prices.py"
    run(f"{COLLEAGUE}; {commit('theirs.txt')}; {squash}; git commit -qam Fix; git push -q", clone)
    run("git pull -q")
    assert accepted_files(worker) == ["prices.py"]


def test_what_is_pushed_from_another_clone_in_the_user_s_name_may_be_its_work(worker, run, clone):
    run("git config user.email a@example.invalid")
    worker.start(checks=[FIXED])
    run(f"{commit('unseen.txt')}; git push -q", clone)
    run("git pull -q")
    worker.write("prices.py", RIGHT)
    assert accepted_files(worker) == ["prices.py", "unseen.txt"]


def test_the_agent_s_commit_in_the_checkout_that_it_left_is_still_its_work(worker, run, tmp_path):
    worker.start(checks=[FIXED])
    run(f"git branch -m trunk; git worktree add -qb fix {(tree := tmp_path / 'fix')}")
    run(commit("own.txt"))
    worker.run(commit("own.txt"))
    worker.write(tree / "prices.py", RIGHT)
    run("git merge -q trunk", tree)
    assert accepted_files(worker, cwd=tree) == ["own.txt", "prices.py"]


def test_onto_a_branch_with_other_commits_and_the_person_s_draft(worker, shop, run):
    run(f"git checkout -qb feature; {commit('theirs.txt')}; git checkout -q -; {commit('a.txt')}")
    shop.write({"draft.txt": "The person's"})
    worker.start(checks=[FIXED])
    run(f"git checkout -q feature; {commit('own.txt')}")
    worker.write("prices.py", RIGHT)
    assert accepted_files(worker) == ["own.txt", "prices.py"]


@pytest.mark.parametrize("how", ["--rebase", "--no-rebase"])
def test_past_a_pull_whether_or_not_its_own_commits_are_pushed(worker, run, clone, how):
    worker.start(checks=[FIXED])
    run(f"{COLLEAGUE}; {commit('theirs.txt')}; git push -q", clone)
    run(f"{commit('own.txt')}; git pull -q --no-edit {how}; git push -q")
    worker.write("prices.py", RIGHT)
    assert accepted_files(worker) == ["own.txt", "prices.py"]


def test_an_amended_commit_counts_only_for_what_was_added(worker, run):
    run(commit("theirs.txt"))
    worker.start(checks=[FIXED])
    worker.write("prices.py", RIGHT)
    run("git commit -qa --amend --no-edit")
    assert accepted_files(worker) == ["prices.py"]


def test_a_rebase_after_the_agent_s_own_submission_keeps_its_commits(worker, run):
    run(f"git checkout -qb feature; git checkout -q -; {commit('a.txt')}")
    worker.start(checks=[FIXED])
    run("git checkout -q feature")
    worker.write("prices.py", RIGHT)
    run("git commit -qam Fix")
    worker.as_agent("submitNode")
    assert "`/task rebase`" in worker.stop()["message"]
    worker.say("/task rebase")
    assert accepted_files(worker) == ["prices.py"]


def test_a_step_s_scope_holds_in_a_worktree(worker, run):
    worker.start(plan={"steps": [{"id": "code", "title": "Fix it", "scope": ["src/**"]}]})
    run("git worktree add -qb fix trees/fix")
    worker.write("trees/fix/src/prices.py", RIGHT)
    assert worker.rule("echo x > trees/fix/test_prices.py") == "scope"


def test_work_in_another_repository_is_named_as_unchecked(worker, run, tmp_path):
    run(f"git init -q {(other := tmp_path / 'library')}")
    worker.start(checks=[FIXED])
    worker.write(other / "a.py", "x = 1\n")
    answer = worker.stop()
    assert (answer["decision"], worker.task["state"]) == ("stop", "active")
    assert f"{other} are unchecked" in answer["message"]


def test_a_new_session_hears_once_of_a_task_that_was_left_and_can_take_it(world, worker):
    worker.start(checks=[FIXED])
    worker.send("close")
    fresh = Harness(world, worker.cwd)
    assert "`/task resume`" in fresh.opened["message"]
    assert fresh.say("Hello") == {"decision": "admit"}
    assert fresh.stop() == {"decision": "stop"}
    assert OBJECTIVE in fresh.say("/task resume")["context"]
    assert fresh.stop()["decision"] == "continue"
    assert worker.stop() == {"decision": "stop"}


def test_a_plan_carries_the_task_only_from_the_session_that_just_closed(world, worker):
    worker.start(checks=[FIXED])
    worker.send("close")
    heir = Harness(world, worker.cwd, cleared=True)
    assert OBJECTIVE in heir.say(PLAN)["context"]
    heir.send("close")
    Harness(world, worker.cwd).send("close")
    assert "context" not in Harness(world, worker.cwd).say(PLAN)
    assert worker.task["sessionId"] == heir.id


def test_a_plan_carries_the_task_where_the_harness_announces_no_prompt(world, worker):
    worker.start(checks=[FIXED])
    worker.ask({"name": "ExitPlanMode", "kind": "other"})
    worker.send("close")
    heir = Harness(world, worker.cwd, cleared=True)
    assert "goes on in this session" in heir.opened["message"]
    assert OBJECTIVE in heir.run("ls")[0]["text"]
    assert heir.stop()["decision"] == "continue"


@pytest.mark.parametrize("planned", [True, False])
def test_a_cleared_session_need_not_have_closed(world, worker, planned):
    worker.start(checks=[FIXED])
    worker.stop("Up or down?", planMode=planned)
    heir = Harness(world, worker.cwd, cleared=True)
    assert ("`/task resume`" in heir.opened.get("message", "")) != planned
    heir.say("Read the approved plan at /tmp/plan.md and implement it.")
    assert (worker.task["sessionId"] == heir.id) == planned
    heir.say("/task resume")
    assert worker.task["sessionId"] == heir.id


def test_a_second_window_takes_a_task_only_by_its_id(world, worker):
    worker.start(checks=[FIXED])
    second = Harness(world, worker.cwd)
    assert (second.opened, second.say(PLAN)) == ({}, {"decision": "admit"})
    assert f"`/task resume {worker.task_id}`" in second.say("/task resume")["message"]
    assert worker.task["sessionId"] == worker.id
    second.say(f"/task resume {worker.task_id}")
    assert worker.task["sessionId"] == second.id


@pytest.mark.parametrize(("words", "cleared"), [("Forget it, stop", True), ("Go on", False)])
def test_a_plan_revives_no_task_that_was_stopped_or_walked_away_from(world, worker, words, cleared):
    worker.start(checks=[FIXED])
    worker.say(words)
    worker.send("close")
    later = Harness(world, worker.cwd, cleared=cleared)
    assert "is still open" in later.opened["message"]
    later.say(PLAN)
    assert (later.stop(), worker.task["sessionId"]) == ({"decision": "stop"}, worker.id)


def test_nor_one_that_was_dropped_before_the_plan_was_asked_for(world, worker):
    worker.start(checks=[FIXED])
    worker.say("Never mind, drop this task.")
    worker.stop("Dropped.")
    worker.say("Plan a dark theme for the website")
    worker.stop("1. Add the styles.", planMode=True)
    worker.send("close")
    heir = Harness(world, worker.cwd, cleared=True)

    heir.say(PLAN)

    assert heir.stop()["decision"] == "stop"
    assert "taskId" not in heir.session


def test_but_one_that_was_stopped_in_order_to_plan_goes_along(world, worker):
    worker.start(checks=[FIXED])
    worker.say("Hold on, let's plan this first")
    worker.stop("1. Divide by 100.", planMode=True)
    worker.send("close")
    heir = Harness(world, worker.cwd, cleared=True)

    heir.say(PLAN)

    assert heir.stop()["decision"] == "continue"


def test_a_note_for_a_task_that_was_left_follows_its_id(world, worker, configure):
    configure(f'checks = ["{FIXED}"]')
    worker.start(checks=[FIXED])
    worker.send("close")
    heir = Harness(world, worker.cwd, cleared=True)
    assert "started" in heir.say("/task resume interrupted downloads")["message"]
    assert worker.task["sessionId"] == worker.id
    heir.say("/task cancel")
    assert "- Use Decimal" in heir.say(f"/task resume {worker.task_id} Use Decimal")["context"]
