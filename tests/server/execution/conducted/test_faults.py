"""Each fault ends in a retry or a pause with its reason, and no commit is lost or made twice."""

import shutil
from pathlib import Path

import pytest

from tests.server.execution.conducted.stage import WORK, by_step, steps
from tests.support.provider import Status
from tests.support.rulings import in_turn, passes
from tests.support.shop import attempts
from tests.support.world import eventually, is_gone

BOTH = ["Do a", "Do b"]


def test_an_agent_that_hangs_is_ended_with_all_that_it_started(stage):
    hang = f"setsid sh -c '{stage.sign('child')}; sleep 100' & {stage.gate('child')}; sleep 100"
    task = stage.run(attempts(f"{WORK}; {hang}", WORK), agentTimeout=2)
    assert (task["state"], is_gone(stage.signed("child"))) == ("complete", True)
    assert "did not finish within 2 s" in stage.prompt("main", 2)


def test_an_agent_that_hangs_idle_pauses(stage):
    task = stage.run("sleep 100", agentTimeout=0.2)
    assert task["pause"]["reason"] == "stepFailed"
    assert "did not finish" in task["pause"]["message"]


def test_a_crash_costs_a_revision_and_its_work_is_not_accepted(stage):
    task = stage.run(f"{WORK}; kill -SEGV $$")
    assert (task["pause"]["reason"], task["nodes"][0]["attempt"]) == ("stepFailed", 4)
    assert "code 139" in task["pause"]["message"]
    assert (stage.commits(), stage.changed(task["run"]["savedRef"])) == ([], ["main.txt"])


def test_a_usage_limit_is_waited_out_and_costs_no_revision(stage, world):
    world.configure("max_revisions = 0")
    try:
        limited = "touch half; echo 'Usage limit reached. Try again in 1 second.'; exit 1"
        task = stage.run(attempts(limited, WORK))
    finally:
        world.configure("")
    assert (task["state"], stage.changed(task["branch"])) == ("complete", ["half", "main.txt"])
    assert len(stage.said("task/waiting")) == 1


@pytest.mark.parametrize(
    ("words", "bounds", "cause"),
    [
        ("You have hit your usage limit.", {}, "hit your usage limit"),
        ("Usage limit.\nTry again in 3 hours.\nBye.", {"maxMinutes": 60}, "beyond the time budget"),
        ("Usage limit: try again in 3 hours", {"maxMinutes": 60}, "beyond the time budget"),
    ],
)
def test_a_usage_limit_that_cannot_be_waited_out_pauses(stage, words, bounds, cause):
    task = stage.run(attempts(f"echo '{words}'; exit 1", WORK), **bounds)
    assert (task["pause"]["reason"], task["nodes"][0]["revisions"]) == ("budget", 0)
    assert cause in task["pause"]["message"]
    assert stage.resume()["state"] == "complete"


@pytest.mark.parametrize(("work", "waits"), [("true", 1), (WORK, 0)])
def test_an_agent_that_only_reports_its_limit_may_exit_with_0(stage, work, waits):
    task = stage.run(attempts(f"{work}; echo 'Usage limit reached. Try again in 1 second.'", WORK))
    assert (task["state"], len(stage.said("task/waiting"))) == ("complete", waits)
    assert stage.said("task/sentBack") == []


def test_a_pause_ends_the_wait_for_a_usage_limit(stage):
    stage.start("echo 'Usage limit: try again in 3 hours'; exit 1")
    stage.until(lambda task: "waitingUntil" in task["run"])
    stage.call("pause")
    task = stage.wait()
    assert (task["pause"]["reason"], task["run"]["active"]) == ("user", False)


def test_a_reviewers_usage_limit_is_waited_out_too(stage, model):
    model.configure(review_retries=0)
    model.script = in_turn(Status(429, "Usage limit reached. Try again in 1 second."), passes)
    task = stage.run(create={"reviewer": "scripted"})
    assert (task["state"], task["nodes"][0]["attempt"]) == ("complete", 1)


def test_a_flood_of_output_is_bounded_and_keeps_its_end(stage):
    assert stage.run(f"seq 400000; echo The end >&2; {WORK}")["state"] == "complete"
    text = "\n".join(part["text"] for part in stage.cli("output", "--json").json["output"])
    assert (text[:4], text[-14:], len(text) < 270_000) == ("1\n2\n", "400000\nThe end", True)
    assert "lines left out" in text
    assert len(stage.said("agent/activity")) == 1000


@pytest.mark.parametrize(
    "mischief",
    [
        "git add -A; git commit -qm Mine",
        "git checkout -qb mine; git add -A; git commit -qm Mine",
        "git checkout -q --detach; git add -A; git commit -q --amend -m Mine",
        "git reset -q --soft main",
        "git update-ref -d $(git symbolic-ref HEAD)",
        'git pack-refs --all; touch "$(git rev-parse --git-dir)/index.lock"',
    ],
)
def test_whatever_an_agent_does_with_git_there_is_one_commit_for_each_step(stage, mischief):
    task = stage.run(by_step(b=f"{WORK}; {mischief}"), steps("a", "b"))
    assert (task.get("pause"), stage.commits()) == (None, BOTH)
    assert stage.changed(task["branch"]) == ["b.txt"]


def test_a_step_that_changes_nothing_leaves_the_earlier_commits(stage):
    task = stage.run(by_step(b="true"), steps("a", "b"))
    assert (task["pause"]["reason"], stage.commits()) == ("stepFailed", ["Do a"])


@pytest.mark.parametrize("hook", ["echo Not so >&2; exit 1", "echo x >> a.txt; git add a.txt"])
def test_a_hook_that_is_never_satisfied_pauses_in_the_end_and_loses_nothing(stage, hook):
    path = stage.hook("pre-commit", hook)
    task = stage.run(f"test -e $WAYPOST_NODE.txt || {WORK}", steps("a", "b"))
    assert (task["pause"]["reason"], stage.commits()) == ("stepFailed", [])
    assert stage.cli("resume").code == 1
    path.unlink()
    task = stage.resume()
    assert (task["state"], stage.commits()) == ("complete", BOTH)
    assert stage.repo.git("show", f"{task['branch']}:a.txt") == "a, try 1"


def test_what_a_hook_leaves_behind_is_not_the_next_steps_work(stage):
    stage.hook("post-commit", "test -e b.txt || echo stamped >> prices.py")
    task = stage.run(WORK, steps("a", "b"))
    assert (task["state"], stage.changed(task["branch"])) == ("complete", ["b.txt"])


def test_an_accepted_step_keeps_its_commit_when_the_plan_changes_first(stage):
    path = stage.hook("pre-commit", "exit 1")
    stage.run(WORK, steps("a", "b"))
    stage.call("addStep", step={"id": "c", "title": "Do c"})
    path.unlink()
    assert (stage.resume()["state"], stage.commits()) == ("complete", [*BOTH, "Do c"])


def test_git_with_no_identity_commits_as_waypost(stage):
    stage.repo.git("config", "--remove-section", "user")
    task = stage.run()
    assert stage.repo.git("log", "-1", "--format=%an", task["branch"]) == "Waypost"


def test_a_worktree_that_its_agent_deletes_is_made_again(stage):
    task = stage.run(by_step(b=attempts('rm -rf "$PWD"', WORK)), steps("a", "b"))
    assert (task["state"], stage.commits()) == ("complete", BOTH)


def test_a_worktree_that_is_deleted_under_a_check_is_made_again(stage):
    check = f'test -e {stage.folder}/once || {{ {stage.sign("once")}; rm -rf "$PWD"; }}'
    task = stage.run(WORK, steps("a", "b", b={"check": check}))
    assert "pause" in task
    assert (stage.resume()["state"], stage.commits()) == ("complete", BOTH)


def test_a_worktree_that_is_deleted_in_a_pause_is_made_again(stage):
    task = stage.run(WORK, steps("a", "b"), maxSteps=1)
    shutil.rmtree(Path(task["run"]["worktree"]).parent)
    assert (stage.resume(maxSteps=2)["state"], stage.commits()) == ("complete", BOTH)


@pytest.mark.parametrize(
    "place", ["setup", "baseline", "agent", "check", "pre-commit", "post-commit", "completion"]
)
def test_a_daemon_killed_at_any_stage_resumes_to_one_commit_for_each_step(own_stage, place):
    stage = own_stage
    stall = f"test -e {stage.folder}/stalled || {{ {stage.sign('stalled')}; sleep 100; }}"
    in_b = f"test ! -e b.txt || {{ {stall}; }}"
    checks = {
        "baseline": stall,
        "check": in_b,
        "completion": {"run": stall, "stage": "completion"},
    }
    if place.endswith("commit"):
        stage.hook(place, in_b)
    if place == "setup":
        stage.repo.commit({".waypost.toml": f"setup = '{stall}'"})
        stage.client.call("project/trust", cwd=stage.repo)
    agent = f"{WORK}; {in_b}" if place == "agent" else WORK
    stage.start(agent, steps("a", "b"), create={"checks": [checks.get(place, "true")]})
    child = stage.signed("stalled")
    stage.world.kill()
    assert eventually(lambda: is_gone(child))
    stage.reconnect()
    assert stage.call("get")["pause"]["reason"] == "restart"
    task = stage.resume()
    assert (task["state"], stage.commits()) == ("complete", BOTH)
    assert [node["attempt"] for node in task["nodes"]] == [1, 1 + (place == "agent")]


def test_cancelling_ends_the_agent_and_the_run_exits_with_1(stage):
    command = ["run", "x", "--check", "true", "--agent-command", f"{stage.sign('pid')}; sleep 100"]
    with stage.world.spawn(*command, cwd=stage.repo) as running:
        child = stage.signed("pid")
        assert stage.cli("cancel").code == 0
        running.communicate()
    assert (running.returncode, is_gone(child)) == (1, True)


def test_a_task_has_one_run_at_a_time_and_a_pause_waits_for_the_attempt(stage):
    stage.start(f"{stage.sign('pid')}; {stage.gate('go')}; {WORK}", steps("a", "b"))
    child = stage.signed("pid")
    assert stage.cli("run", "--task", stage.id, "--agent-command", "true").code == 2
    stage.call("resume")
    stage.call("pause")
    assert not is_gone(child)
    stage.open("go")
    assert [node["state"] for node in stage.wait()["nodes"]] == ["reviewing", "pending"]
    assert [node["attempt"] for node in stage.resume()["nodes"]] == [1, 1]


def test_an_internal_fault_exits_with_3(own_world, shop, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\n"
        "if 'waypost_server' in sys.orig_argv:\n"
        "    from waypost_server.execution.conducted import attempt\n"
        "    attempt.step_prompt = None\n"
    )
    command = ["run", "x", "--check", "true", "--agent-command", "true", "--json"]
    ran = own_world.cli(*command, cwd=shop, env={"PYTHONPATH": str(tmp_path)})
    assert (ran.code, ran.json["pause"]["reason"]) == (3, "fault")


def test_code_that_the_baseline_writes_does_not_hide_the_agents_file_of_that_name(stage):
    check = "test -e made.py || echo 'x = 0' > made.py; touch litter.log"
    task = stage.run("echo 'x = 1' > made.py", create={"checks": [check]})
    assert (task["state"], stage.changed(task["branch"])) == ("complete", ["made.py"])


@pytest.mark.parametrize(
    ("link", "setup", "code"),
    [
        ("node_modules", "npm ci", 2),
        ("web/node_modules/", "cd web && pnpm install", 2),
        (".venv", "python -m venv ./.venv", 2),
        ("data", "cp seed data/db", 2),
        ("data", "npm ci && make database", 0),
        ("node_modules", "uv sync", 0),
    ],
)
def test_one_folder_cannot_be_both_linked_and_set_up(stage, link, setup, code):
    stage.repo.write({".waypost.toml": f"link = ['{link}']\nsetup = '{setup}'"})
    ran = stage.cli("trust")
    assert (ran.code, "both provide" in ran.err) == (code, bool(code))
