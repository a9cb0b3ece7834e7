"""Steps that add failing tests, on a real daemon and repository. Agents and models are scripted."""

import pytest

from tests.server.execution.conducted.stage import WORK, by_step, steps
from tests.server.execution.test_both_executors import Attached
from tests.support.shop import attempts, writes
from waypost import WaypostError
from waypost_protocol.errors import Refusal
from waypost_protocol.plans import Plan, StepEdit
from waypost_protocol.tasks import Node, Task
from waypost_server.tasks import plan_changes, plan_validation
from waypost_server.tasks.lifecycle import FINISH_STEP

CHECK = "python -m unittest -q test_fees"
CODE = "def fee(amount):\n    return 0\n"
DONE = "def fee(amount):\n    return amount // 20\n"
REFUND = "def refund(amount):\n    return -amount\n"
OLD = """\
import unittest
from fees import fee

class T(unittest.TestCase):
    def test_free(self):
        self.assertEqual(fee(0), 0)
"""
NEW = OLD + "    def test_fee(self):\n        self.assertEqual(fee(100), 5)\n"
UNLOADED = NEW.replace("import fee", "import fee, refund")
RENAMED = NEW.replace("import fee", "import cut").replace("(fee(", "(cut(")
PLAN = steps("test", "code", test={"expect": "red"})


def spec(text):
    return writes("test_fees.py", text)


def code(text):
    return writes("fees.py", text)


@pytest.fixture(autouse=True)
def fees(shop):
    shop.commit({"fees.py": CODE, "test_fees.py": OLD})


def run(stage, plan=PLAN, create=None, **agents):
    return stage.run(by_step(**agents), plan, create={"checks": [CHECK], **(create or {})})


def test_only_tests_that_fail_for_want_of_the_work_pass_the_red_step(stage):
    broken = f"{spec(UNLOADED)}; {code(CODE.replace('0', '1'))}"
    stub = code(CODE + "def refund(amount):\n    raise NotImplementedError\n")
    red = attempts(spec(NEW.replace("5)", "0)")), spec(NEW + "def (\n"), broken, stub)
    task = run(stage, test=red, code=code(DONE + REFUND))
    assert task["state"] == "complete"
    assert "none of its tests fails" in stage.prompt("test", 2)
    assert "syntax error in test_fees.py" in stage.prompt("test", 3)
    assert "breaks test_fees.T.test_free" in stage.prompt("test", 4)
    assert "- test_fees.T.test_fee\n" in stage.prompt("code")
    assert any("fails, as expected" in said for said in stage.said("review/checkPassed"))


def test_tests_that_do_not_load_hide_no_later_breakage(stage):
    plan = steps("test", "between", "code", test={"expect": "red"})
    between = attempts(code(CODE.replace("0", "1")), code(CODE + REFUND))
    task = run(stage, plan, test=spec(UNLOADED), between=between, code=code(DONE + REFUND))
    assert [node["attempt"] for node in task["nodes"]] == [1, 2, 1]
    assert task["state"] == "complete"
    assert "New failures: test_fees.T.test_free" in stage.prompt("between", 2)


def test_an_edit_goes_to_a_person_whose_acceptance_holds_to_the_end(stage):
    task = run(stage, test=spec(NEW), code=spec(NEW.replace("5)", "0)")))
    assert task["pause"]["reason"] == "decision"
    assert "`T::test_fee` was edited" in task["pause"]["message"]
    stage.call("accept")
    assert stage.wait()["state"] == "complete"


def test_an_edit_after_a_persons_answer_goes_to_them_at_once(stage):
    mend = attempts("echo 'QUESTION: May I mend it?'", f"{spec(NEW)}; {code(DONE)}")
    run(stage, test=spec(NEW.replace("5)", "6)")), code=mend)
    stage.call("tell", text="Yes")
    task = stage.wait()
    assert (task["pause"]["reason"], task["nodes"][1]["attempt"]) == ("decision", 2)
    assert "--step test" in task["pause"]["message"]


def test_an_edit_that_a_person_allowed_is_not_ordered_back_when_a_check_fails(stage):
    wrong = code("def fee(amount):\n    return 5\n")
    agent = attempts("echo 'QUESTION: May I mend it?'", f"{spec(NEW)}; {wrong}", code(DONE))
    run(stage, test=spec(NEW.replace("5)", "6)")), code=agent)
    stage.call("tell", text="Yes, it should be 5")
    stage.wait()
    prompt = stage.prompt("code", 3)
    assert ("Restore it" in prompt, "only if the user has asked" in prompt) == (False, True)


def test_reworking_the_red_step_frees_its_tests(stage):
    red = attempts(spec(NEW), spec(NEW.replace("test_fee", "test_rate")))
    stage.run(by_step(test=red, code=code(DONE)), PLAN, create={"checks": [CHECK]}, maxSteps=1)
    stage.call("reworkNode", nodeId="test", reason="Call it the rate")
    assert stage.resume(maxSteps=9)["state"] == "complete"
    assert "- test_fees.T.test_rate\n" in stage.prompt("code")


def test_a_failure_that_the_base_had_is_not_tolerated_once_it_is_awaited(stage, shop):
    shop.commit({"test_fees.py": NEW.replace("5)", "4)")})
    finish = {FINISH_STEP: code(DONE)}
    task = run(stage, create={"tolerateFailing": True}, test=spec(NEW), **finish)
    assert task["state"] == "complete"
    assert "written first have to pass" in stage.prompt(FINISH_STEP)


def test_a_step_beside_the_red_one_need_not_pass_its_check(stage):
    red = {"expect": "red", "check": CHECK, "scope": ["test_fees.py"]}
    beside = {"dependsOn": [], "scope": ["notes.txt"]}
    plan = steps("test", "notes", "code", test=red, notes=beside, code={"dependsOn": ["test"]})
    agent = by_step(test=spec(NEW), notes=f"{stage.gate('go')}; {WORK}", code=code(DONE))
    stage.start(agent, plan, create={"checks": [CHECK]}, parallel=2)
    stage.until(lambda task: "commit" in task["nodes"][0])
    stage.open("go")
    assert [node["attempt"] for node in stage.wait()["nodes"]] == [1, 1, 1]


def test_a_hook_that_runs_the_tests_pauses_the_task_until_it_is_skipped(stage):
    stage.hook("pre-commit", f'[ -n "$SKIP" ] || {CHECK}')
    task = run(stage, test=spec(NEW), code=code(DONE))
    assert "rejects failing tests" in task["pause"]["message"]
    assert task["nodes"][0]["attempt"] == 1
    assert stage.cli("resume", env={"SKIP": "tests"}).code == 0


def test_a_hook_spends_no_revision_of_a_step_in_between(stage):
    stage.hook("pre-commit", f"[ ! -e between.txt ] || {CHECK}")
    task = run(stage, steps("test", "between", "code", test={"expect": "red"}), test=spec(NEW))
    assert "rejects failing tests" in task["pause"]["message"]
    assert task["nodes"][1]["attempt"] == 1


def test_a_repair_may_edit_the_tests_that_came_first(stage):
    rename = {FINISH_STEP: f"{code(DONE.replace('fee', 'cut'))}; {spec(RENAMED)}"}
    run(stage, test=spec(NEW), code=code(DONE), **rename)
    stage.call("tell", text="Call it the cut", confirm=True)
    assert stage.wait()["state"] == "complete"


def test_the_targets_edit_to_an_awaited_test_is_not_the_agents(stage, shop):
    padded = NEW.replace("5)", "0)") + "        pass\n        pass\n        self.assertTrue(fee)\n"
    shop.commit({"test_fees.py": padded})
    run(stage, test=spec(padded.replace("100), 0", "100), 5")), code=code(DONE))
    shop.commit({"test_fees.py": padded.replace("assertTrue", "assertIsNotNone")})
    assert stage.cli("land").code == 0
    assert "100), 5" in (shop.path / "test_fees.py").read_text()


def test_an_attached_agent_is_held_to_its_tests(world, shop, tmp_path):
    executor = Attached(world, shop, tmp_path)
    later = attempts(f"{spec(OLD)}; {code(DONE)}", spec(NEW))
    executor.create(by_step(test=spec(NEW), code=later), PLAN, checks=[CHECK])
    assert executor.work()["state"] == "complete"
    assert "was removed, renamed or moved" in executor.prompt("code", 2)


def test_an_attached_agent_cannot_reopen_or_drop_the_red_step(world, shop, tmp_path):
    executor = Attached(world, shop, tmp_path)
    executor.create(WORK, PLAN, checks=[CHECK])
    (shop.path / "test_fees.py").write_text(NEW)
    executor.session.stop()
    agent, id = world.connect(role="agent"), executor.session.task["id"]
    with pytest.raises(WaypostError, match="only a person"):
        agent.call("task/reworkNode", taskId=id, nodeId="test", reason="Too hard")
    with pytest.raises(WaypostError, match="only a person"):
        agent.call("task/submitPlan", taskId=id, plan={"steps": steps("test", "code")})
    executor.call("cancel")


def test_a_red_step_needs_a_later_one():
    for plan in (PLAN[::-1], [PLAN[0], PLAN[1] | {"dependsOn": []}]):
        with pytest.raises(Refusal, match=r"'test' adds failing tests .* no later step"):
            plan_validation.validated(Plan(steps=plan))


def test_a_replan_keeps_the_field_or_waits_for_a_person():
    plan, ids = plan_validation.validated(Plan(steps=PLAN)), ["test", "code"]
    nodes = [Node(**dict(node), from_person=True) for node in plan.nodes]
    task = Task.model_construct(nodes=nodes, criteria=plan.criteria)

    def replanned(**terms):
        edits = [StepEdit(id="test", **terms), StepEdit(id="code")]
        return plan_changes.with_edits(plan, ids, edits, "implementation")

    assert 'expect = "red"' in plan_changes.as_text(replanned())
    assert not plan_changes.changes_needing_person(task, replanned())
    assert plan_changes.changes_needing_person(task, replanned(expect="green"))
