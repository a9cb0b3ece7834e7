"""Steps side by side. The agents wait for each other, so that none of this depends on timing."""

from tests.server.execution.conducted.stage import WORK, apart, by_step, reviewer, steps
from tests.support.provider import Answer
from tests.support.rulings import in_turn, ruling
from tests.support.shop import attempts
from tests.support.world import eventually, is_gone


def after_commit(name):
    """A command that waits until the step's file is on the task's branch."""
    log = f'git log --format=%s --branches="waypost/$WAYPOST_TASK-*" | grep -qx "Do {name}"'
    return f"until {log}; do sleep 0.05; done"


def test_disjoint_steps_overlap_in_worktrees_of_their_own_and_leave_none(stage):
    meet = f"pwd > {stage.folder}/$WAYPOST_NODE; {stage.gate('a')}; {stage.gate('b')}; {WORK}"
    last = steps("z", z={"dependsOn": ["a", "b", "c"], "check": "cat a.txt b.txt c.txt"})
    task = stage.run(meet, [*apart("a", "b", "c"), *last], parallel=2)
    assert (task["state"], sorted(stage.commits())) == ("complete", [f"Do {x}" for x in "abcz"])
    assert (stage.folder / "a").read_text() != (stage.folder / "b").read_text()
    assert [stage.changed(n["commit"]) for n in task["nodes"]] == [[f"{x}.txt"] for x in "abcz"]
    assert len(stage.repo.git("worktree", "list").splitlines()) == 1
    assert stage.repo.git("for-each-ref", "--format=%(refname:short)").split() == [
        "main",
        task["branch"],
    ]


def test_steps_with_no_scope_or_overlapping_ones_take_turns(stage):
    alone = f"mkdir {stage.folder}/turn && sleep 0.2 && rmdir {stage.folder}/turn && {WORK}"
    plan = apart("a", "b", "c", b={"scope": ["*.txt"]}, c={"scope": None})
    task = stage.run(alone, plan, parallel=3)
    assert (task["state"], stage.said("task/combined")) == ("complete", [])


def test_a_step_that_breaks_its_neighbours_check_is_sent_back_once_combined(stage):
    plan = apart("a", "b", a={"check": "! grep -q clash b.txt"})
    b = attempts(f"{after_commit('a')}; echo clash > b.txt", "cat a.txt > b.txt")
    task = stage.run(by_step(b=b), plan, parallel=2)
    assert (task["state"], stage.commits()) == ("complete", ["Do a", "Do b"])
    assert "grep -q clash b.txt` failed" in stage.prompt("b", 2)


def test_a_conflict_is_a_revision_and_loses_neither_side(stage):
    b = attempts(f"{after_commit('a')}; echo theirs > a.txt; {WORK}", "true")
    task = stage.run(by_step(b=b), apart("a", "b"), parallel=2)
    assert (task["state"], stage.commits()) == ("complete", ["Do a", "Do b"])
    assert "conflicts with what was committed meanwhile, in a.txt" in stage.prompt("b", 2)
    show = [
        f"{task['branch']}:a.txt",
        f"{task['branch']}:b.txt",
        f"{task['run']['savedRef']}:a.txt",
    ]
    assert stage.repo.git("show", *show).splitlines() == ["a, try 1", "b, try 1", "theirs"]


def test_a_pause_keeps_what_the_lanes_finished_and_the_step_limit_counts_them(stage):
    agent = f"echo x > {stage.folder}/$WAYPOST_NODE; {stage.gate('go')}; {WORK}"
    stage.start(agent, apart("a", "b", "c"), parallel=3, maxSteps=2)
    stage.until(lambda task: [n["state"] for n in task["nodes"]].count("running") == 2)
    stage.call("pause")
    stage.open("go")
    assert (stage.wait()["state"], stage.commits()) == ("paused", [])
    task = stage.resume()
    assert (task["pause"]["reason"], sorted(stage.commits())) == ("budget", ["Do a", "Do b"])
    assert [node["attempt"] for node in task["nodes"]] == [1, 1, 1]


def test_a_lane_that_gives_up_is_saved_and_resumes_on_top_of_the_others(stage):
    b = f"test -e {stage.folder}/go || {{ {after_commit('a')}; {WORK}; false; }}"
    task = stage.run(by_step(b=b), apart("a", "b"), parallel=2)
    assert (task["pause"]["reason"], stage.commits()) == ("stepFailed", ["Do a"])
    stage.open("go")
    task = stage.resume(fromSaved=True)
    assert (task["state"], stage.changed(task["branch"])) == ("complete", ["b.txt"])


def test_a_finished_lane_waits_out_a_budget_and_a_wider_scope_of_its_neighbour(stage, model):
    def revise(request):
        stage.open("go")
        with stage.world.connect() as other:
            eventually(lambda: other.call("task/get", cwd=stage.repo)["nodes"][1].get("report"))
        return Answer(ruling(request, "revise", "failed"))

    model.script = in_turn(revise, reviewer())
    agent = by_step(b=f"{stage.gate('go')}; {WORK}; echo Done")
    task = stage.run(
        agent, apart("a", "b"), parallel=2, maxTokens=1, create={"reviewer": "scripted"}
    )
    assert task["pause"]["reason"] == "budget"
    stage.call("editStep", nodeId="a", step={"scope": None})
    task = stage.resume(maxTokens=10**6)
    assert (stage.commits(), [n["attempt"] for n in task["nodes"]]) == (["Do a", "Do b"], [2, 1])


def test_what_checks_leave_in_a_lane_is_not_committed(stage):
    check = "touch litter.log"
    task = stage.run(f"{check}; {WORK}", apart("a", "b"), parallel=2, create={"checks": [check]})
    assert [stage.changed(node["commit"]) for node in task["nodes"]] == [["a.txt"], ["b.txt"]]


def test_a_killed_daemon_ends_every_lane_and_none_loses_its_files(own_stage):
    stage = own_stage
    agent = attempts(f"{WORK}; echo $$ > {stage.folder}/$WAYPOST_NODE; sleep 100", "true")
    stage.start(agent, apart("a", "b"), parallel=2)
    children = [stage.signed(name) for name in "ab"]
    stage.world.kill()
    assert eventually(lambda: all(map(is_gone, children)))
    stage.reconnect()
    assert (stage.resume()["state"], sorted(stage.commits())) == ("complete", ["Do a", "Do b"])
