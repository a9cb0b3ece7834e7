"""Controls that are typed into the agent's chat."""

import pytest

from tests.support.harness import Harness
from tests.support.shop import OBJECTIVE, RIGHT
from waypost_server.execution.attached import chat_messages, question_detection

PLAN = {"steps": [{"id": "code", "title": "Fix the price", "check": "grep -q 100 prices.py"}]}


def start(worker, text):
    answer = worker.say(text)
    worker.task_id = worker.session["taskId"]
    return answer


def test_a_task_starts_with_its_terms_and_goes_on_to_the_agent(worker, configure):
    configure('checks = ["make test"]')
    answer = start(worker, f"/task {OBJECTIVE}\nand round it")
    assert (answer["decision"], worker.task["objective"]) == ("admit", f"{OBJECTIVE}\nand round it")
    assert "Checks: make test\nReviewer: none" in answer["message"]
    assert answer["context"].count("[Waypost") == 1
    assert OBJECTIVE in worker.say("/task")["message"]
    again = worker.say("/task Something else")
    assert again["decision"] == "handled"
    assert "still working on" in again["message"]


def test_starting_a_task_warns_of_another_session_in_the_checkout(world, worker):
    other, child = Harness(world, worker.cwd), worker.child()
    message = start(worker, "/task Fix it")["message"]
    assert (other.id in message, child.id in message) == (True, False)


def test_a_bare_control_takes_the_next_message_as_the_objective(worker):
    assert worker.say("/task")["decision"] == "handled"
    worker.say("A job ended", source="machine")
    assert start(worker, OBJECTIVE)["decision"] == "admit"
    assert worker.task["objective"] == OBJECTIVE


def test_an_objective_may_begin_with_the_name_of_a_control(worker):
    assert "no unfinished task" in worker.say("/task cancel")["message"]
    start(worker, "/task cancel the order when payment fails")
    assert worker.task["objective"] == "cancel the order when payment fails"
    worker.say("/task cancel")
    assert worker.task["state"] == "cancelled"


def test_a_task_that_cannot_start_says_why_and_the_agent_gets_nothing(agent, worker, shop):
    assert "not in a git repository" in agent.say("/task Fix it")["message"]
    assert "100,000" in worker.say("/task " + "x" * 100_001)["message"]
    shop.write({".waypost.toml": "checks = []"})
    answer = worker.say("/task Fix it")
    assert answer["decision"] == "handled"
    assert "waypost trust" in answer["message"]


def test_a_task_starts_in_the_worktree_that_the_agent_has_moved_to(worker, shop, tmp_path):
    shop.git("worktree", "add", "-q", str(second := tmp_path / "second"))
    worker.ask("ls", cwd=second)
    start(worker, "/task Fix it")
    assert worker.task["cwd"] == str(second)


def test_only_a_person_s_whole_message_approves_a_plan_that_waits(worker):
    assert "task plan FILE" in start(worker, f"/task --plan {OBJECTIVE}")["context"]
    prompt = worker.stop("I have read it.")["prompt"]
    worker.say("approve", messageId="early")
    worker.as_agent("submitPlan", plan=PLAN)
    answer = worker.stop()
    assert answer["decision"] == "stop"
    assert "grep -q 100 prices.py" in answer["message"]
    worker.say("approve", messageId="early")
    worker.say("approve", at="2020-01-01T00:00:00Z")
    worker.say(f"{prompt}\n\napprove")
    for text in ("approve", "/task approve"):
        worker.say(text, source="machine")
        worker.child().say(text)
    for text in ("do not approve", "approve?", '"approve"', "> /task approve", "yes"):
        worker.say(text)
    assert worker.task["state"] == "awaitingApproval"
    answer = worker.say("Approve.")
    assert (answer["decision"], worker.task["state"]) == ("admit", "active")
    assert answer["context"].count("Do step code,") == 1


def test_approval_in_advance(worker):
    start(worker, f"/task --plan {OBJECTIVE}")
    assert "in advance" in worker.say("/task approve")["message"]
    worker.as_agent("submitPlan", plan={"steps": [{"title": "Fix the price"}]})
    assert "Do step step1," in worker.stop()["prompt"]


def test_pause_resume_answer_and_accept(worker):
    worker.start(checks=[])
    assert worker.say("/task pause")["decision"] == "handled"
    assert worker.stop() == {"decision": "stop"}
    answer = worker.say("/task resume use whole cents")
    assert answer["decision"] == "handled"
    assert "use whole cents" in answer["context"]
    worker.write("prices.py", RIGHT)
    assert worker.stop()["decision"] == "stop"
    assert worker.task["pause"]["reason"] == "decision"
    assert "add a comment" in worker.say("/task answer add a comment")["context"]
    worker.write("prices.py", f"# Percent\n{RIGHT}")
    worker.stop()
    assert "accepted by you" in worker.say("/task accept")["message"]
    worker.as_agent("proposeRepair", reason="It does not round")
    assert "It does not round" in worker.say("/task confirm")["context"]


@pytest.mark.parametrize(
    ("text", "asks"),
    [
        ("what does this do", True),
        ("Btw, is the cache used anywhere?", True),
        ("Could you explain the plan?", True),
        ("这个函数做什么？", True),
        ("Could you fix the rounding?", False),
        ("Why not use Decimal?", False),
        ("Use `a ? b : c` here", False),
        ("continue", False),
    ],
)
def test_side_questions(text, asks):
    assert question_detection.is_inquiry(text) == asks


@pytest.mark.parametrize(
    ("text", "asks"),
    [
        ("I can do either. **Which one?**", True),
        ("Is rounding wanted? I need to know first.", True),
        ("Please confirm the currency.", True),
        ("Why did it fail? A typo.\n\nIt is fixed now.", False),
        ("Done: see https://example.com/?a=1 and `x?`", False),
        ("Done. Let me know if you need more.", False),
    ],
)
def test_closing_questions(text, asks):
    assert question_detection.ends_in_question(text) == asks


@pytest.mark.parametrize(
    ("before", "ours"),
    [
        ("", True),
        ("Stop hook feedback: ", True),
        ('<hook_prompt id="stop">', True),
        (f"<hook_context>{'x' * 500}</hook_context>\n\n", True),
        ("Why do I keep seeing ", False),
    ],
)
def test_waypost_knows_its_own_prompt(before, ours):
    text = f"{before}[Waypost: task abc is not done]\n\nObjective: x"
    assert (chat_messages.continued_task(text) == "abc") == ours
