"""Questions, `waypost tell` and `waypost task edit`, from the terminal to the agent."""

import os
import subprocess

from tests.server.execution.conducted.stage import WORK, apart


def test_a_question_outlasts_a_kill_and_so_does_the_work(own_stage):
    stage, ask = (
        own_stage,
        "touch begun; printf '**QUESTION:** Which?\\n- Net\\n- Gross\\n'; exit 3",
    )
    task = stage.run(f"if [ -e begun ]; then {WORK}; else {ask}; fi")
    assert task["pause"]["message"] == "The agent asks: Which?\n- Net\n- Gross"
    stage.world.kill()
    assert stage.cli("tell", "Net").code == 0
    stage.reconnect()
    assert "The user answers: Net" in stage.prompt("main", 2)
    assert stage.changed(task["branch"]) == ["begun", "main.txt"]


def test_two_lanes_ask_at_once(stage):
    ask = 'echo "QUESTION: Is it $WAYPOST_NODE?"'
    first = f"{stage.sign('a')}; {stage.gate('b')}", f"{stage.sign('b')}; {stage.gate('a')}"
    meet = f"if [ $WAYPOST_NODE = a ]; then {first[0]}; else {first[1]}; fi"
    agent = f"if [ $WAYPOST_ATTEMPT = 1 ]; then {WORK}; {meet}; {ask}; fi"
    message = stage.run(agent, apart("a", "b"), parallel=2)["pause"]["message"]
    assert ("Is it a?" in message, "Is it b?" in message) == (True, True)
    stage.call("tell", text="Both")
    assert stage.wait()["state"] == "complete"
    assert len(stage.commits()) == 2


def test_a_running_task_takes_a_note_and_another_agent(stage):
    stage.start(f"{WORK}; {stage.sign('began')}; {stage.gate('told')}")
    stage.signed("began")
    assert "not on PATH" in stage.cli("task", "edit", "--agent-command", "no-such-agent").err
    assert "not on PATH" in stage.cli("task", "edit", "--check", "no-such-check").err
    stage.call("edit", agentCommand="grep cents > heard.txt")
    stage.call("tell", text="Whole cents")
    stage.open("told")
    task = stage.wait()
    assert (task["state"], task["nodes"][0]["revisions"]) == ("complete", 0)
    assert stage.changed(task["branch"]) == ["heard.txt", "main.txt"]


def test_a_completed_task_is_reopened_only_on_a_yes(stage):
    stage.run()
    left = stage.cli("tell", "Round it")
    assert (left.code, stage.call("get")["state"]) == (1, "complete")
    assert "It reopens the task: Round it" in left.out
    assert f"waypost task confirm {stage.id}" in left.out
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"y\n")
    asked = stage.world.spawn("tell", "Round it", cwd=stage.repo, stdin=terminal)
    try:
        asked.communicate(timeout=120)
    except subprocess.TimeoutExpired:
        asked.kill()
    os.close(keyboard), os.close(terminal)
    assert (asked.returncode, len(stage.commits())) == (0, 2)
    assert "Round it" in stage.prompt("main", 2)


def test_a_run_that_could_not_start_is_corrected(stage):
    failed = stage.cli(
        "run", "Migrate", "--check", "true && pytset", "--agent-command", "touch new"
    )
    assert (failed.code, "waypost task edit" in failed.err) == (2, True)
    assert stage.cli("task", "edit", "--check", "true").code == 0
    assert stage.cli("resume").code == 0


def test_an_offer_after_finished_work_does_not_pause_and_a_repeated_subject_is_explained(stage):
    task = stage.run(f"{WORK}; echo 'COMMIT: Move it'; echo '**Question:** the README too?'")
    assert task["state"] == "complete"
    stage.call("tell", text="Round it", confirm=True)
    message = stage.repo.git("log", "-1", "--format=%B", stage.wait()["branch"])
    assert message.startswith("Move it\n\nRound it\n\nWaypost-Task")


def test_work_that_a_wrong_check_set_aside_comes_back_with_the_right_one(stage):
    stage.configure("max_revisions = 0")
    stage.run(f"[ $WAYPOST_ATTEMPT != 1 ] || {WORK}", create={"checks": ["test ! -e main.txt"]})
    stage.call("edit", checks=["true"])
    task = stage.resume()
    assert (task["state"], stage.changed(task["branch"])) == ("complete", ["main.txt"])
