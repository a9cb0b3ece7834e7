"""The end of a turn, in a session that has a task."""

import shutil
from datetime import timedelta

import pytest

from tests.support.harness import Harness
from tests.support.shop import CHECK, OBJECTIVE, RIGHT, WRONG

FIXED = "grep -q 100 prices.py || { echo still flat; exit 1; }"
SLOW = f"until [ -e .git/go ]; do sleep 0.02; done; {FIXED}"
PLAN = {
    "steps": [
        {"id": "code", "title": "Fix the price", "check": FIXED},
        {"id": "docs", "title": "Describe it", "check": "test -e README.md"},
    ]
}


def reviews(agent):
    return len(agent.person.call("review/list", cwd=agent.cwd)["reviews"])


def test_an_agent_that_never_heard_of_waypost_is_sent_back_until_the_checks_pass(worker):
    worker.start()
    assert CHECK in worker.say("Get on with it")["context"]
    worker.write("prices.py", WRONG)
    answer = worker.stop("All tests pass.")
    assert answer["decision"] == "continue"
    assert all(text in answer["prompt"] for text in (OBJECTIVE, "test_ten_percent", "attempt 2"))
    worker.write("prices.py", RIGHT)
    answer = worker.stop()
    assert (answer["decision"], worker.task["state"]) == ("stop", "complete")
    assert "complete" in answer["message"]
    assert answer["reviewId"] == worker.task["acceptance"]["reviewId"]
    assert worker.say("Thanks") == {"decision": "admit"}
    assert worker.stop() == {"decision": "stop"}
    assert worker.notices == []


def test_only_the_owning_session_is_continued(world, worker):
    worker.start(checks=[FIXED])
    child = worker.child()
    assert Harness(world, worker.cwd).stop() == child.stop() == {"decision": "stop"}
    assert (worker.task["revision"], reviews(worker)) == (1, 0)


def test_continuations_that_change_nothing_pause_the_task_whatever_lies_between(own_world, shop):
    worker = Harness(own_world, shop.path)
    worker.start(checks=[FIXED])
    for between in (worker.restart, lambda: worker.send("open", compacted=True), lambda: None):
        answer = worker.stop()
        assert answer["decision"] == "continue"
        assert worker.say(f"Stop hook feedback:\n{answer['prompt']}") == {"decision": "admit"}
        worker.run(f"echo {worker.calls}")
        between()
    answer = worker.stop()
    assert (answer["decision"], worker.task["pause"]["reason"]) == ("stop", "stalled")
    assert "/task resume" in answer["message"]
    assert worker.stop() == {"decision": "stop"}
    assert {event["data"]["source"] for event in worker.events("prompt")} == {"machine"}
    worker.steer("resume")
    assert worker.stop()["decision"] == "continue"


def test_changes_that_never_pass_are_bounded_too(worker):
    worker.start(checks=[FIXED])
    decisions = []
    for n in range(4):
        worker.write("prices.py", f"# {'x' * n}")
        decisions.append(worker.stop()["decision"])
    assert decisions == ["continue"] * 3 + ["stop"]
    assert worker.task["pause"]["reason"] == "stepFailed"


@pytest.mark.parametrize(
    ("prompt", "reply", "reason"),
    [
        ("Go on", "Should it round up?", None),
        ("Go on", "Which do you prefer?\n\n1. Round up\n2. Round down", None),
        ("What does discounted do?", "It subtracts.", None),
        ("explain the test", "It checks ten percent.", None),
        ("Go on", "", "interrupted"),
    ],
)
def test_some_turns_wait_for_the_person_and_run_no_check(worker, shop, prompt, reply, reason):
    worker.start(checks=[FIXED])
    shop.write({"notes.txt": "The person's own edit"})
    worker.say(prompt)
    answer = worker.stop(reply, stopReason=reason)
    assert (answer["decision"], "message" in answer) == ("stop", not reason)
    assert (worker.task["state"], reviews(worker)) == ("active", 0)


def test_a_question_does_not_excuse_work_from_review(worker):
    worker.start(checks=[FIXED])
    worker.say("Can you fix it?")
    assert worker.stop("Fixed.")["decision"] == "continue"
    worker.say("Why is it wrong?")
    worker.write("prices.py", WRONG)
    assert "still flat" in worker.stop("Shall I commit?")["prompt"]


def test_a_turn_that_was_cut_off_is_continued_without_a_review(worker):
    worker.start(checks=[FIXED])
    worker.write("prices.py", WRONG)
    assert "output limit" in worker.stop("And then", stopReason="max_tokens")["prompt"]
    assert reviews(worker) == 0


def test_the_same_turn_gets_the_same_answer_unless_the_task_was_paused_since(worker):
    worker.start(checks=[FIXED])
    answer = worker.stop(turnId="t1")
    assert [worker.stop(turnId="t1") for _ in range(5)] == [answer] * 5
    assert reviews(worker) == 1
    worker.steer("pause")
    assert worker.stop(turnId="t1")["decision"] == "stop"
    assert worker.say(answer["prompt"])["decision"] == "handled"


def test_a_harness_that_keeps_one_turn_id_is_reviewed_and_bounded(worker):
    worker.start(checks=[FIXED])
    worker.stop(turnId="t")
    worker.write("prices.py", WRONG)
    assert "still flat" in worker.stop(turnId="t")["prompt"]
    assert [worker.stop(turnId="t")["decision"] for _ in range(21)][-2:] == ["continue", "stop"]


@pytest.mark.parametrize("turn_id", ["t1", None])
def test_a_slow_review_is_pending_and_collected_later(worker, turn_id):
    worker.start(checks=[SLOW])
    worker.write("prices.py", WRONG)
    first = worker.stop(turnId=turn_id, waitMs=0)
    assert first["decision"] == "pending"
    assert worker.send("turnEnd", turnId=turn_id, waitMs=10) == first
    (worker.cwd / ".git/go").touch()
    answer = worker.send("turnEnd", turnId=turn_id)
    assert (answer["decision"], answer["reviewId"]) == ("continue", first["reviewId"])
    assert (reviews(worker), len(worker.events("turnEnd"))) == (1, 1)


@pytest.mark.parametrize("event", ["tool", "prompt", "turnEnd"])
def test_a_verdict_that_nobody_collected_comes_with_the_next_event(worker, event):
    worker.start(checks=[SLOW])
    worker.write("prices.py", WRONG)
    worker.stop(turnId="t1", waitMs=0)
    (worker.cwd / ".git/go").touch()
    worker.steer("wait")
    told = {
        "tool": lambda: worker.run("ls")[0]["text"],
        "prompt": lambda: worker.say("Well?")["context"],
        "turnEnd": lambda: worker.stop(turnId="t2")["prompt"],
    }
    assert "still flat" in told[event]()
    assert (worker.run("ls -l"), reviews(worker)) == ([], 1)


def test_a_crash_during_a_review_lets_the_agent_stop(own_world, shop):
    worker = Harness(own_world, shop.path)
    worker.start(checks=[SLOW])
    worker.write("prices.py", RIGHT)
    worker.stop(turnId="t", waitMs=0)
    worker.restart()
    assert worker.stop(turnId="t")["decision"] == "stop"
    assert worker.task["pause"]["reason"] == "restart"


@pytest.mark.parametrize("breaks", ["check", "repository"])
def test_a_broken_review_lets_the_agent_stop_and_tells_the_person(worker, breaks):
    worker.start(checks=["no-such-program"])
    worker.write("prices.py", RIGHT)
    if breaks == "repository":
        shutil.rmtree(worker.cwd / ".git")
    answer = worker.stop()
    assert (answer["decision"], worker.task["state"]) == ("stop", "paused")
    assert "paused" in answer["message"]
    assert worker.stop() == {"decision": "stop"}


def test_background_work_shows_as_waiting_and_the_review_follows_it(worker):
    worker.start(checks=[FIXED])
    worker.write("prices.py", RIGHT)
    assert "waits for background work (build)" in worker.stop(background=["build"])["message"]
    assert (worker.session["state"], reviews(worker)) == ("waiting", 0)
    assert "Waiting for background work: build" in worker.world.cli("status", cwd=worker.cwd).out
    worker.say("<task-notification>build ended</task-notification>", source="machine")
    worker.stop()
    assert (worker.task["state"], worker.task["warnings"]) == ("complete", [])


def test_a_cancelled_task_waits_for_nothing(worker):
    worker.start(checks=[FIXED])
    worker.stop(background=["build"])
    assert worker.task["warnings"] == ["Waiting for background work: build"]
    cancelled = worker.world.connect().call("task/cancel", taskId=worker.task["id"])
    assert cancelled["warnings"] == []


def test_a_side_question_does_not_swallow_the_review_after_background_work(worker):
    worker.start(checks=[FIXED])
    worker.write("prices.py", RIGHT)
    worker.say("Does it build?")
    worker.stop("I am finding out.", background=["build"])
    worker.say("The build ended", source="machine")
    assert "complete" in worker.stop()["message"]


def test_a_server_that_never_ends_is_waited_for_only_until_the_person_speaks(worker):
    worker.start(checks=[FIXED])
    worker.write("prices.py", RIGHT)
    worker.stop(background=["dev server"])
    worker.say("Go on")
    worker.stop(background=["dev server"])
    assert worker.task["state"] == "complete"


def test_a_working_child_is_background_work(worker):
    worker.start(checks=[FIXED])
    child = worker.child()
    child.write("prices.py", RIGHT)
    assert (worker.stop()["decision"], reviews(worker)) == ("stop", 0)
    child.send("close")
    assert worker.task["warnings"] == []
    assert "complete" in worker.stop("The helper did it. Anything else?")["message"]


def test_without_automatic_continuation_the_person_is_only_told(worker, configure):
    configure("auto_continue = false")
    worker.start(checks=[FIXED])
    worker.write("prices.py", WRONG)
    answer = worker.stop()
    assert (answer["decision"], "prompt" in answer) == ("stop", False)
    assert "not accepted" in answer["message"]
    assert "still flat" in worker.say("Go on")["context"]


def test_a_plan_is_walked_step_by_step_and_recalled_after_compaction(worker):
    worker.start(plan=PLAN, checks=[FIXED])
    assert "Do step code," in worker.stop("Ready.")["prompt"]
    assert reviews(worker) == 0
    worker.write("prices.py", RIGHT)
    prompt = worker.stop()["prompt"]
    context = worker.send("open", cwd=worker.cwd, compacted=True)["context"]
    assert "- code (done)" in context
    assert "Do step docs," in context
    assert context.partition("\n")[2] == prompt.partition("\n")[2]
    with pytest.raises(Exception, match="Rework it"):
        worker.as_agent("startNode", nodeId="code")
    worker.write("README.md", "Percent")
    assert worker.stop()["decision"] == "stop"
    assert (worker.task["state"], reviews(worker)) == ("complete", 3)
    assert worker.send("open", cwd=worker.cwd) == {}


def test_the_step_budget_binds_an_attached_task(worker, shop, configure):
    configure("max_steps = 1")
    worker.start(plan=PLAN, checks=[FIXED])
    shop.write({"prices.py": RIGHT, "README.md": "Percent"})
    worker.stop()
    assert worker.task["pause"]["reason"] == "budget"
    worker.steer("resume")
    while worker.stop()["decision"] == "continue":
        pass
    assert worker.task["state"] == "complete"


def test_a_verdict_on_the_agent_s_own_submission_reaches_it_at_once(worker):
    worker.start(plan=PLAN, checks=[FIXED])
    worker.write("prices.py", WRONG)
    worker.as_agent("submitNode")
    worker.steer("wait")
    (notice,) = worker.run("ls")
    assert notice["kind"] == "review"
    assert "still flat" in notice["text"]


def test_a_job_that_never_reports_pauses_the_task_until_the_agent_goes_on(own_world, shop):
    worker = Harness(own_world, shop.path)
    worker.start(checks=[FIXED])
    worker.write("prices.py", RIGHT)
    worker.client.call("events/subscribe", subject=f"task:{worker.task_id}")
    worker.stop(background=["build"], at=(worker.now - timedelta(hours=1)).isoformat())
    while worker.client.next_event()["kind"] != "task/paused":
        pass
    assert "has not reported for 30 minutes (build)" in worker.task["pause"]["message"]
    worker.restart()
    worker.say("The build ended", source="machine")
    assert "complete" in worker.stop()["message"]


def test_a_person_s_pause_outlasts_background_work(worker):
    worker.start(checks=[FIXED])
    worker.stop(background=["build"])
    worker.steer("pause")
    worker.say("The build ended", source="machine")
    assert (worker.stop()["decision"], worker.task["pause"]["reason"]) == ("stop", "user")


def test_a_person_may_ask_about_another_session_s_continuation(worker):
    worker.start(checks=[FIXED])
    pasted = f"{worker.stop()['prompt']}\n\nWhat does this mean?"
    assert Harness(worker.world, worker.cwd).say(pasted)["decision"] == "admit"


@pytest.mark.parametrize("ending", [{}, {"stopReason": "maxTokens"}])
def test_a_budget_withholds_the_next_turn_whether_or_not_work_was_submitted(worker, ending):
    worker.start(checks=[FIXED], maxMinutes=1e-6)
    worker.write("prices.py", WRONG)
    answer = worker.stop(**ending)
    assert (answer["decision"], worker.task["pause"]["reason"]) == ("stop", "budget")
    assert "--max-minutes" in answer["message"]
