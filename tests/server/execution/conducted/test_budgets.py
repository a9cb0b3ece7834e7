"""Budgets on a real daemon. The reviewer is scripted: each reply is 120 tokens and $0.0002."""

import json
import shlex

import pytest
import tomlkit

from tests.server.execution.conducted.stage import WORK, advice, reviewer, steps
from tests.support.provider import Provider
from tests.support.shop import attempts
from tests.support.world import is_gone

REVIEWED = {"reviewer": "scripted"}


@pytest.mark.parametrize(("flag", "low"), [("--max-tokens", 100), ("--max-cost", 0.0001)])
def test_a_limit_binds_on_what_is_known_and_holds_across_resumes(stage, model, flag, low):
    model.script = reviewer()
    key = "maxTokens" if flag == "--max-tokens" else "maxCost"
    task = stage.run(WORK, steps("a", "b"), create=REVIEWED, **{key: low})
    assert (task["pause"]["reason"], stage.commits()) == ("budget", ["Do a"])
    assert ("costUsd" in task["usage"], task["spent"]["costUnknown"]) == (False, True)
    assert sum("this agent reports none" in text for text in task["warnings"]) == 1
    ran = stage.cli("resume")
    assert (ran.code, flag in ran.out, "at least" in ran.out) == (1, True, True), ran
    assert len(model.requests) == 1
    assert stage.cli("resume", flag, "100000").code == 0


def test_the_time_budget_ends_the_agent_at_no_cost_in_revisions(stage):
    task = stage.run(attempts(f"{WORK}; {stage.sign('pid')}; sleep 100", "true"), maxMinutes=0.05)
    assert (task["pause"]["reason"], task["nodes"][0]["revisions"]) == ("budget", 0)
    assert is_gone(stage.signed("pid"))
    assert stage.resume(maxMinutes=10)["state"] == "complete"


def test_an_unbounded_run_is_warned_of_once_and_only_of_limits_that_can_bind_it(stage):
    def told(*options):
        command = ["run", "x", "--check", "true", "--agent-command", WORK, *options]
        return stage.cli(*command).out.partition("Attempt 1")[0]

    assert "no sandbox confines" not in told("--max-minutes", "5")
    assert told().count("no sandbox confines its agent. --max-minutes sets one.") == 1
    assert "no sandbox confines" not in told()
    assert "no sandbox confines" in told("--max-cost", "5")


def test_that_warning_is_not_repeated_and_goes_when_the_task_is_finished(stage):
    task = stage.run("exit 1")
    assert (task["state"], len(task["warnings"])) == ("paused", 1)
    for command in (["status"], ["resume"], ["tell", "Try again"]):
        assert "no sandbox confines" not in stage.cli(*command).out
    assert "spend limit counts only" in stage.cli("resume", "--max-cost", "5").out
    assert not any("no sandbox" in warning for warning in stage.call("cancel")["warnings"])


@pytest.mark.parametrize("value", ["0", "-1", "nan", "inf"])
def test_a_limit_that_is_no_amount_is_refused(stage, value):
    assert stage.cli("run", "x", "--agent-command", WORK, "--max-cost", value).code == 2


def test_an_attached_task_is_reviewed_and_then_paused_by_its_budget(stage, model):
    model.script = reviewer()
    terms = {"objective": "x", "plan": {"steps": steps("a", "b")}, "sessionId": str(stage.folder)}
    task = stage.client.call("task/create", terms | REVIEWED, cwd=stage.repo, maxTokens=100)
    stage.id = task["id"]
    assert "only what Waypost starts" in task["warnings"][0]
    stage.repo.write({"a.txt": "some work"})
    stage.call("submitNode")
    task = stage.wait()
    assert (task["nodes"][0]["state"], task["pause"]["reason"]) == ("passed", "budget")
    assert stage.cli("resume").code == 1
    assert stage.call("resume", maxTokens=1000)["state"] == "active"


def test_the_days_limit_spans_tasks_and_restarts_and_holds_the_queue(own_stage):
    stage = own_stage
    with Provider(reviewer()) as model:
        keys = {"max_daily_tokens": 100, "models": {"scripted": model.endpoint()}}
        stage.world.configure(tomlkit.dumps(keys))
        assert stage.run(create=REVIEWED)["state"] == "complete"
        stage.world.kill()
        stage.reconnect()
        stage.start(method="queue/add")
        assert stage.client.call("queue/list")["entries"][0]["waitsFor"] == "tomorrow's budget"
        assert "Today's limit of 100 tokens" in stage.run()["pause"]["message"]
        stage.world.configure(tomlkit.dumps(keys | {"max_daily_tokens": 1000}))
        assert stage.resume()["state"] == "complete"


def test_a_plan_that_used_up_the_budget_is_kept(stage, tmp_path):
    """A script stands in for Claude Code."""
    plan = json.dumps({"steps": [{"id": "a", "title": "Do a"}]})
    reply = {
        "type": "result",
        "subtype": "success",
        "is_error": False,
        "result": plan,
        "total_cost_usd": 2,
    }
    (tmp_path / "claude").write_text(
        f"#!/bin/sh\ncat > /dev/null; echo {shlex.quote(json.dumps(reply))}\n"
    )
    (tmp_path / "claude").chmod(0o755)
    stage.reconnect(env={"PATH": f"{tmp_path}:{stage.world.env['PATH']}"})
    create = {"cwd": stage.repo, "objective": "Migrate", "planned": True, "reviewer": "none"}
    stage.id = stage.client.call("task/run", create=create, agent="claude", maxCost=1)["id"]
    task = stage.wait()
    assert (task["state"], task["spent"]["costUsd"]) == ("awaitingApproval", 2)


def test_a_limit_does_not_stop_the_final_review_when_no_step_is_left(stage):
    assert stage.run(plan=steps("a", "b"), maxSteps=1)["pause"]["reason"] == "budget"
    stage.call("removeStep", nodeId="b")
    assert stage.resume(note="b is not needed")["state"] == "complete"


def test_a_direction_check_that_the_task_outran_is_made_again(stage, model):
    def edits_meanwhile(request):
        with stage.world.connect() as person:
            person.call("task/editStep", taskId=stage.id, nodeId="b", step={"title": "Better"})
        return advice("pass")

    model.script = reviewer([edits_meanwhile, advice("needsUser", invariants=["Ids are text"])])
    task = stage.run(plan=steps("a", "b"), create={"reviewer": "scripted"})
    assert (task["pause"]["reason"], task["invariants"]) == ("escalated", ["Ids are text"])
