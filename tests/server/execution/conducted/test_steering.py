"""Direction checks, replans, drafts and edits by hand. The model is scripted."""

import json
import shlex

import pytest

from tests.server.execution.conducted.stage import WORK, advice, by_step, outline, reviewer, steps
from tests.support.provider import Say
from waypost import WaypostError

REVIEWED = {"reviewer": "scripted"}
ONCE = [advice("revise"), advice("pass")]


def test_an_invariant_reaches_every_later_packet_once(stage, model):
    model.script = reviewer([advice("pass", invariants=["Use snake_case.", "use  snake_case"])])
    task = stage.run(WORK, steps("a", "b", "c"), create=REVIEWED)
    assert (task["state"], task["invariants"]) == ("complete", ["Use snake_case."])
    assert [stage.prompt(id).count("snake_case") for id in "abc"] == [0, 1, 1]
    assert len(stage.said("task/steered")) == 2
    assert task["spent"]["tokens"] == 120 * len(model.requests)


def test_a_direction_check_that_fails_says_so_and_the_task_proceeds(stage, model):
    model.script = reviewer([Say("Perhaps.")])
    assert stage.run(WORK, steps("a", "b"), create=REVIEWED)["state"] == "complete"
    assert "without a direction check" in stage.said("task/steered")[0]


def test_direction_checks_can_be_turned_off(stage, model):
    model.configure(advisory_reviews="off")
    model.script = reviewer([advice("needsUser")])
    assert stage.run(WORK, steps("a", "b"), create=REVIEWED)["state"] == "complete"


def test_an_escalation_keeps_the_commits_and_is_not_raised_again(stage, model):
    model.script = reviewer([advice("needsUser")])
    task = stage.run(WORK, steps("a", "b"), create=REVIEWED)
    assert (task["pause"]["reason"], stage.commits()) == ("escalated", ["Do a"])
    assert stage.resume(note="Keep the old table")["state"] == "complete"
    assert "Keep the old table" in stage.prompt("b")


def test_a_replan_sharpens_and_reorders_by_itself(stage, model):
    model.script = reviewer(ONCE, [outline({"id": "c", "advice": "Reuse the reader."}, "b")])
    task = stage.run(WORK, steps("a", "b", "c"), create=REVIEWED)
    assert (task["state"], stage.commits()) == ("complete", ["Do a", "Do c", "Do b"])
    assert "Do c\n\nReuse the reader." in stage.prompt("c")


@pytest.mark.parametrize(
    ("proposed", "cause", "commits"),
    [
        (outline("c"), "drops your step 'b'", ["Do c"]),
        (outline({"id": "b", "title": "Less"}, "c"), "rewords your step 'b'", ["Less", "Do c"]),
        (outline("b", {"id": "n", "title": "New"}, "c"), "adds step 'n'", ["Do b", "New", "Do c"]),
    ],
)
def test_a_replan_beyond_its_authority_waits_for_a_person(stage, model, proposed, cause, commits):
    model.script = reviewer(ONCE, [proposed])
    task = stage.run(WORK, steps("a", "b", "c"), create=REVIEWED)
    assert (task["pause"]["reason"], cause in task["pause"]["message"]) == ("escalated", True)
    assert [node["title"] for node in task["nodes"]] == ["Do a", "Do b", "Do c"]
    assert stage.cli("task", "confirm").code == 0
    assert stage.commits() == ["Do a", *commits]


def test_a_replan_that_touches_a_finished_step_changes_nothing(stage, model):
    model.script = reviewer(ONCE, [outline("a", "c", "b")])
    stage.run(WORK, steps("a", "b", "c"), create=REVIEWED)
    assert stage.commits() == ["Do a", "Do b", "Do c"]
    assert "'a' is done" in stage.said("task/replanFailed")[0]


def test_replans_are_bounded(stage, model):
    model.configure(max_replans=1)
    model.script = reviewer([advice("revise")], [outline("b", "c")])
    task = stage.run(WORK, steps("a", "b", "c"), create=REVIEWED)
    assert (task["pause"]["reason"], len(stage.commits())) == ("stalled", 2)


def test_a_preview_shows_a_diff_changes_nothing_and_goes_stale(stage, model):
    model.script = reviewer(plans=[outline({"id": "b", "advice": "Mind the index."}, "c")])
    before = stage.run(WORK, steps("a", "b", "c"), create=REVIEWED, maxSteps=1)
    ran = stage.cli("replan", "--preview", "--note", "The index moved")
    assert (ran.code, '+objective = "Do b\\n\\nMind the index."' in ran.out) == (0, True), ran
    assert "The index moved" in model.requests[-1].text
    assert stage.call("get")["nodes"] == before["nodes"]
    stage.call("editStep", nodeId="c", step={"title": "Other"})
    assert "moved on" in stage.cli("task", "confirm").err
    assert stage.cli("replan", "--json").json["nodes"][1]["objective"].endswith("the index.")
    assert stage.call("get")["pause"]["reason"] == "budget"


def test_pending_steps_are_changed_by_hand_while_another_is_reviewed(stage):
    check = f"{stage.sign('checking')}; {stage.gate('go')}"
    stage.start(WORK, steps("a", "b", "c", "d", a={"check": check}))
    stage.signed("checking")
    for command in (
        ["step", "add", "Do n", "--id", "n", "--before", "c", "--check", "test -e n.txt"],
        ["step", "move", "d", "--after", "a"],
        ["step", "edit", "b", "--title", "Do better", "--file", "prices.py"],
        ["step", "remove", "c"],
        ["task", "invariant", "Keep the old names"],
    ):
        assert (ran := stage.cli(*command)).code == 0, ran
    assert "it is in review" in stage.cli("step", "remove", "a").err
    stage.open("go")
    assert stage.wait()["state"] == "complete"
    assert stage.commits() == ["Do a", "Do d", "Do better", "Do n"]
    assert "Keep the old names" in stage.prompt("b")
    assert "return price - amount" in stage.prompt("b")


def test_the_work_of_a_step_that_is_removed_is_saved_and_not_committed(stage):
    stage.start(by_step(a=f"{WORK}; {stage.sign('pid')}; sleep 100"), steps("a", "b"))
    stage.signed("pid")
    stage.call("pause", interrupt=True)
    stage.call("removeStep", nodeId="a")
    task = stage.resume()
    assert stage.changed(task["branch"]) == ["b.txt"]
    assert stage.changed(task["run"]["savedRef"]) == ["a.txt"]


def test_a_resume_starts_clean_or_from_the_saved_attempt(stage):
    plan = steps("a", a={"check": "test $(wc -l < a.txt) -eq 5"})
    assert stage.run(WORK, plan)["pause"]["reason"] == "stepFailed"
    assert stage.resume()["pause"]["reason"] == "stepFailed"
    assert "you start clean" in stage.prompt("a", 5)
    assert stage.cli("resume", "--from-saved").code == 0
    assert "still here" in stage.prompt("a", 9)


def test_rework_during_a_run_ends_what_built_on_it_and_adds_commits(stage):
    b = f"{WORK}; test $WAYPOST_ATTEMPT != 1 || {{ {stage.sign('pid')}; sleep 100; }}"
    stage.start(by_step(b=b), steps("a", "b"))
    stage.signed("pid")
    first = stage.call("get")["nodes"][0]["commit"]
    stage.call("reworkNode", nodeId="a", reason="Wrong name")
    task = stage.wait()
    assert (task["state"], stage.commits()) == ("complete", ["Do a", "Do a", "Do b"])
    assert stage.repo.git("rev-parse", f"{task['branch']}~2") == first
    assert [stage.changed(node["commit"]) for node in task["nodes"]] == [["a.txt"], ["b.txt"]]


def test_a_repair_of_a_plan_adds_a_commit_only_where_something_changes(stage):
    stage.run(by_step(b="echo b > b.txt"), steps("a", "b"))
    stage.call("proposeRepair", reason="Wrong name", nodeIds=["a"])
    stage.call("confirmRepair")
    assert (stage.wait()["state"], stage.commits()) == ("complete", ["Do a", "Do b", "Do a"])


def test_an_attempt_cannot_be_accepted_once_that_would_undo_a_later_commit(stage):
    plan = steps("a", "b", a={"check": "false"}, b={"dependsOn": []})
    stage.run(WORK, plan, maxSteps=1)
    stage.call("editStep", nodeId="b", before="a")
    assert (stage.resume()["pause"]["reason"], stage.commits()) == ("budget", ["Do b"])
    with pytest.raises(WaypostError, match="none is at that point"):
        stage.call("accept")


def test_a_person_may_accept_the_attempt_that_was_set_aside(stage):
    ref = stage.run(WORK, steps("a", "b", a={"check": "false"}))["run"]["savedRef"]
    stage.call("accept")
    task = stage.until(lambda task: "commit" in task["nodes"][1])
    assert [stage.changed(node["commit"]) for node in task["nodes"]] == [["a.txt"], ["b.txt"]]
    assert stage.repo.git("diff", ref, task["nodes"][0]["commit"]) == ""


def planning(*listed):
    """An agent command that scribbles while it plans."""
    answer = shlex.quote(json.dumps({"finding": "So.", "steps": listed}))
    return (
        f"if [ $WAYPOST_NODE = waypost.plan ]; then touch scribble; echo {answer}; else {WORK}; fi"
    )


def test_with_planned_the_agent_plans_and_nothing_runs_until_a_person_approves(stage):
    agent = planning(*steps("a", "b", b={"check": f"touch {stage.folder}/ran"}))
    ran = stage.cli("run", "Migrate", "--planned", "--check", "true", "--agent-command", agent)
    assert (ran.code, "waypost approve" in ran.out, "/ran" in ran.out) == (1, True, True), ran
    assert not (stage.folder / "ran").exists()
    approved = stage.cli("approve", "--json")
    stage.id = approved.json["id"]
    assert (approved.code, stage.commits()) == (0, ["Do a", "Do b"])
    assert stage.changed(approved.json["nodes"][0]["commit"]) == ["a.txt"]


def test_an_agent_that_gives_no_plan_pauses(stage):
    task = stage.run("echo Hello", create={"planned": True})
    assert "There is no plan" in task["pause"]["message"]


def test_an_agents_own_step_may_be_dropped_by_a_replan(stage, model):
    model.script = reviewer(ONCE, [outline("c")])
    agent = planning(*steps("a", "b", "c"))
    task = stage.run(agent, create={"planned": True, **REVIEWED})
    assert task["state"] == "awaitingApproval"
    stage.call("approve")
    assert (stage.wait()["state"], stage.commits()) == ("complete", ["Do a", "Do c"])


def test_a_draft_is_a_plan_file_that_runs_and_it_changes_nothing(stage, model):
    odd = {"objective": 'Say "é"\n[[steps]]', "check": "test -e b.txt", "depends_on": []}
    model.script = reviewer(plans=[outline("nameless"), outline(*steps("a", "b", b=odd))])
    file = stage.folder / "plan.toml"
    assert stage.cli("draft", "Migrate", "--agent", "scripted", "-o", file).code == 0
    assert "needs a title" in model.requests[-1].text
    assert stage.cli("status", "--json").json == {"tasks": []}
    assert stage.cli("draft", "Migrate", "--agent", "scripted", "-o", file).code == 2
    ran = stage.cli(
        "run", "x", "--plan", file, "--check", "true", "--agent-command", WORK, "--json"
    )
    b = ran.json["nodes"][1]
    assert (ran.code, b["objective"], b["dependsOn"]) == (0, odd["objective"], [])


def test_a_draft_by_a_command_cannot_touch_the_checkout(stage):
    ran = stage.cli("draft", "Migrate", "--agent-command", planning(*steps("a")))
    assert ran.out == '[[steps]]\nid = "a"\ntitle = "Do a"\nacceptance = "a is moved"\n'
    assert stage.repo.git("status", "--short") == ""
