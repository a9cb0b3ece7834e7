"""The same scenarios for conducted and attached work. Agents and models are scripted."""

import subprocess

import pytest

from tests.server.execution.conducted.stage import WORK, Stage, advice, reviewer, steps
from tests.support import shop as shop_files
from tests.support.harness import Harness
from tests.support.world import eventually
from waypost import WaypostError

FIXED = "grep -q '100 - percent' prices.py || { echo still flat; exit 1; }"
WRONG = f"{shop_files.writes('prices.py', shop_files.WRONG)}; {WORK}"
RIGHT = shop_files.writes("prices.py", shop_files.RIGHT)


class Conducted:
    def __init__(self, world, repo, folder):
        self.stage = Stage(world, repo, folder)

    def create(self, agent, plan=None, **task):
        self.stage.start(f"{self.stage.gate('go')}; {agent}", plan, create=task)

    def call(self, verb, **params):
        return self.stage.call(verb, **params)

    def work(self, stumble=False):
        """Lets the agent work until the task ends or pauses."""
        self.stage.open("go")
        return self.stage.wait()

    def prompt(self, node, attempt):
        return self.stage.prompt(node, attempt)


class Attached:
    def __init__(self, world, repo, folder):
        self.session, self.prompts = Harness(world, repo.path), {}

    def create(self, agent, plan=None, **task):
        self.agent = agent
        task = {"objective": "Migrate", "checks": ["true"], **task}
        self.session.start(**task, **{"plan": {"steps": plan}} if plan else {})

    def call(self, verb, **params):
        return self.session.steer(verb, **params)

    def work(self, stumble=False):
        """With `stumble`, tool errors after the first step bring on a progress review."""
        session = self.session
        prompt = session.send("open", cwd=session.cwd).get("context")
        while prompt and (task := session.task)["state"] == "active":
            node = next(node for node in task["nodes"] if node["state"] != "passed")
            if stumble and node is not task["nodes"][0]:
                for n in range(3):
                    session.fail(f"./try {n}")
                eventually(lambda: len(session.events("advice")) == 2)
                return self.work()
            attempt = node["attempt"] + (node["state"] == "needsRevision")
            self.prompts[node["id"], attempt] = prompt
            ids = {"WAYPOST_NODE": node["id"], "WAYPOST_ATTEMPT": str(attempt)}
            subprocess.run(
                self.agent, shell=True, cwd=session.cwd, env=session.world.env | ids, check=True
            )
            prompt = session.stop().get("prompt")
        return session.task

    def prompt(self, node, attempt):
        return self.prompts[node, attempt]


@pytest.fixture(params=[Conducted, Attached])
def executor(request, world, shop, tmp_path):
    executor = request.param(world, shop, tmp_path)
    yield executor
    if executor.call("get")["state"] not in ("complete", "cancelled"):
        executor.call("cancel")


def test_wrong_work_goes_back_with_the_evidence_and_right_work_completes(executor):
    executor.create(shop_files.attempts(WRONG, RIGHT), checks=[FIXED])
    task = executor.work()
    assert (task["state"], task["nodes"][0]["attempt"]) == ("complete", 2)
    _, _, objection = executor.prompt("main", 2).partition(
        "# Why the last attempt was not accepted"
    )
    assert "still flat" in objection.splitlines()


def test_each_step_is_told_in_the_same_words(executor):
    step = {"objective": "Move the tables", "scope": ["b.txt"], "check": "test -e b.txt"}
    executor.create(WORK, steps("a", "b", b=step))
    executor.call("addInvariant", text="Amounts are whole cents")
    assert executor.work()["state"] == "complete"
    for section in (
        "# Objective\n\nMigrate\n",
        "# Invariants: every step keeps to these\n\n- Amounts are whole cents\n",
        "# Your step: do only this\n\nDo b\n\nMove the tables\n",
        "# It is done when\n\n- b is moved\n",
        "# You may change only\n\n- b.txt\n",
        "# Checks\n\n- test -e b.txt\n- true\n",
    ):
        assert section in executor.prompt("b", 1)


def test_when_revisions_run_out_a_note_reaches_the_next_attempt(executor):
    executor.create(shop_files.attempts(*[WRONG] * 4, RIGHT), checks=[FIXED])
    task = executor.work()
    assert (task["pause"]["reason"], task["actions"][0]["title"]) == ("stepFailed", "Retry")
    executor.call("resume", note="Divide by 100")
    assert executor.work()["state"] == "complete"
    assert "The user says: Divide by 100" in executor.prompt("main", 5)


def test_a_person_accepts_work_that_nothing_vouches_for(executor):
    executor.create(WORK, checks=[])
    assert executor.work()["pause"]["reason"] == "decision"
    executor.call("accept")
    task = executor.work()
    assert (task["state"], task["acceptance"]["by"]) == ("complete", "human")


def test_a_repair_reopens_a_step_with_its_reason(executor):
    executor.create(WORK)
    assert executor.work()["state"] == "complete"
    executor.call("proposeRepair", reason="It misses refunds")
    executor.call("confirmRepair")
    assert len(executor.work()["earlierCompletions"]) == 1
    assert "It misses refunds" in executor.prompt("main", 2)


def test_a_spent_budget_lets_the_review_count_and_withholds_the_next_step(executor, model):
    model.script = reviewer()
    executor.create(WORK, steps("a", "b"), reviewer="scripted", maxTokens=1)
    for resume in (False, True):
        if resume:
            executor.call("resume")
        task = executor.work()
        assert task["pause"]["message"].startswith("The task's limit of 1 tokens is reached")
        assert [node["state"] for node in task["nodes"]] == ["passed", "pending"]
    executor.call("resume", maxTokens=10**9)
    assert executor.work()["state"] == "complete"


def test_a_progress_review_adds_invariants_that_the_next_step_is_told(executor, model):
    model.script = reviewer([advice("pass", invariants=["Ids are strings"])])
    executor.create(WORK, steps("a", "b"), reviewer="scripted")
    assert executor.work(stumble=True)["invariants"] == ["Ids are strings"]
    assert "- Ids are strings" in executor.prompt("b", 1)


def test_a_progress_review_that_needs_the_person_pauses_the_task(executor, model):
    model.script = reviewer([advice("needsUser")])
    executor.create(WORK, steps("a", "b"), reviewer="scripted")
    pause = executor.work(stumble=True)["pause"]
    assert (pause["reason"], pause["message"]) == ("escalated", "Scripted needsUser.")


def test_an_invariant_reaches_an_attached_agent_in_the_middle_of_its_turn(world, shop):
    session = Harness(world, shop.path)
    session.start(checks=["true"])
    session.steer("addInvariant", text="Amounts are whole cents")
    (notice,) = session.write("a.txt", "a")
    assert "- Amounts are whole cents" in notice["text"]
    assert session.write("b.txt", "b") == []
    assert session.stop()["decision"] == "stop"


def test_a_session_takes_over_from_a_paused_run_in_the_checkout(stage):
    session = Harness(stage.world, stage.repo.path)
    stage.start(f"{stage.sign('began')}; sleep 60", inPlace=True)
    stage.signed("began")
    stage.call("pause")
    with pytest.raises(WaypostError, match="it is conducted"):
        stage.call("attach", sessionId=session.id)
    assert "attach" in [action["id"] for action in stage.call("pause", interrupt=True)["actions"]]
    stage.call("attach", sessionId=session.id)
    task = stage.resume()
    assert (task["state"], task["sessionId"], task["warnings"]) == ("active", session.id, [])
    assert "run" not in task
    session.write("a.txt", "a")
    assert "is complete" in session.stop()["message"]
    assert len(stage.said("task/runStarted")) == 1


def test_a_session_that_takes_over_is_not_advised_a_flag_of_the_run(stage):
    assert (
        "--max-steps" in stage.run(plan=steps("a", "b"), inPlace=True, maxSteps=1)["pause"]["next"]
    )
    pause = stage.call("attach", sessionId=Harness(stage.world, stage.repo.path).id)["pause"]
    assert pause["next"] == f"`waypost resume {stage.id}` continues it."
    assert stage.resume()["state"] == "active"


def test_a_chat_command_leaves_the_environment_of_the_checks(world, shop):
    session = Harness(world, shop.path)
    session.person = world.connect(env={"ONLY_HERE": "1"})
    session.start(checks=['test -n "$ONLY_HERE"'])
    session.say("/task pause")
    session.say("/task resume")
    session.write("a.txt", "a")
    assert "is complete" in session.stop()["message"]


def test_a_task_whose_session_has_ended_is_not_said_to_be_at_work(world, shop):
    session = Harness(world, shop.path)
    assert session.start()["standing"]["code"] == "active"
    session.send("close")
    task = session.task
    assert (task["standing"]["code"], task["sessionId"]) == ("notStarted", session.id)
    assert "attach" in [action["id"] for action in task["actions"]]
    session.send("open")
    assert session.task["standing"]["code"] == "active"


def test_a_run_takes_over_from_a_session(stage):
    session = Harness(stage.world, stage.repo.path)
    stage.id = session.start(checks=["true"])["id"]
    task = stage.call("run", agentCommand=WORK, inPlace=True)
    assert "sessionId" not in task
    assert session.stop() == {"decision": "stop"}
    assert stage.wait()["state"] == "complete"
