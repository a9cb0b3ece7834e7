"""Hidden checks decide, and the worker learns no more than that one failed."""

import json
import shlex

import pytest
import tomlkit

from tests.server.execution.conducted.stage import by_step, steps
from tests.support import blind
from tests.support.harness import Harness
from tests.support.leaks import leaks, recording
from tests.support.provider import Answer, Provider
from tests.support.rulings import in_turn, passes
from tests.support.shop import OBJECTIVE, RIGHT, attempts, writes
from waypost import WaypostError

HALF = "def discounted(price, percent):\n    return price * (100 - min(percent, 20)) / 100\n"
VISIBLE = "python -c 'import prices; assert prices.discounted(200, 10) == 180'"
EXAM = """\
import unittest
from prices import discounted

class Exam(unittest.TestCase):
    def test_deep_rebate(self):
        print("printed" + "-by-exam")
        self.assertEqual(discounted(44440400, 25), 33330300)

    def test_nothing_off(self):
        self.assertEqual(discounted(5, 0), 5)
"""
MARKERS = ["sealed_exam", "test_deep_rebate", "printed-by-exam", "44440400", "33330300", "35552320"]


@pytest.fixture
def exam(tmp_path_factory):
    """A check that copies its test into the tree, and writes bytecode and a report there."""
    file = tmp_path_factory.mktemp("outside") / "sealed_exam.py"
    file.write_text(EXAM)
    return f"cp {file} . && python -m compileall -q . && python -m unittest sealed_exam"


def terms(*hidden, checks=(VISIBLE,), **more):
    return {"objective": OBJECTIVE, "checks": list(checks), "hiddenChecks": list(hidden), **more}


def hidden(stage, **params):
    return stage.client.call("review/hidden", params or {"taskId": stage.id})


def submitted(client, task):
    client.call("task/submitNode", taskId=task["id"])
    return client.call("task/wait", taskId=task["id"], waitMs=150_000)


def test_a_half_general_fix_is_sent_back_and_nothing_hidden_gets_out(stage, exam):
    seen = stage.folder / "seen"
    work = attempts(writes("prices.py", HALF), writes("prices.py", RIGHT))
    task = stage.run(f"{recording(seen)}; {work}", create=terms(exam))

    assert (task["state"], task["nodes"][0]["attempt"]) == ("complete", 2)
    assert stage.said("task/accepted") == [
        "Accepted: 1 check and 1 hidden check passed (checks only)"
    ]
    prompts = stage.prompt("main", 1), stage.prompt("main", 2)
    assert "- A hidden check failed.\nThe user keeps this check from you" in prompts[1]
    first = stage.client.call("review/list", cwd=stage.repo)["reviews"][-1]
    [entry] = hidden(stage, reviewId=first["id"])["checks"]
    assert entry["problem"] == "It failed (1 of 2 tests)."
    assert [marker for marker in MARKERS if marker not in json.dumps(entry)] == []

    stage.client.call("task/export", taskId=stage.id, path=seen / "export.json")
    given = seen, *prompts, stage.world.log()
    assert leaks(stage.world, stage.id, MARKERS, *given, changing=True) == {}
    with stage.world.connect(role="agent") as agent, pytest.raises(WaypostError, match="not open"):
        agent.call("review/hidden", taskId=stage.id)


def test_a_reviewer_neither_sees_nor_excuses_it_in_a_planned_task(own_stage, exam):
    stage, seen = own_stage, own_stage.folder / "seen"
    work = by_step(writes("prices.py", RIGHT), code=writes("prices.py", HALF))
    first_entries = [{"kind": "log", "target": str(number)} for number in (1, 2, 3)]
    with Provider(in_turn(Answer({"requests": first_entries}), passes)) as provider:
        stage.world.configure(tomlkit.dumps({"models": {"scripted": provider.endpoint()}}))
        create = terms(exam, reviewer="scripted")
        task = stage.run(f"{recording(seen)}; {work}", steps("code"), create=create)
        asked = [request.text for request in provider.requests]

    assert task["state"] == "complete"
    assert stage.said("task/sentBack") == ["A hidden check failed."]
    assert len(asked) == 4  # of the step twice, the finishing step, and the whole that passed
    assert '"kind":"task/created"' in asked[1]
    assert leaks(stage.world, stage.id, MARKERS, seen, *asked) == {}


def test_an_attached_agent_learns_no_more(world, shop, exam):
    agent = Harness(world, shop.path)
    task = agent.start(**terms(exam))
    agent.write("prices.py", HALF)
    answer = json.dumps(agent.stop())

    assert "A hidden check failed." in answer
    assert agent.rule(f"waypost review {task['id']} --hidden") == "ownControls"
    assert leaks(world, task["id"], MARKERS, answer, changing=True) == {}
    agent.steer("cancel")


def test_the_person_is_shown_why_and_may_accept_and_land_the_work(stage, exam):
    stage.configure("max_revisions = 0")
    task = stage.run(writes("prices.py", HALF), create=terms(exam, checks=[]))
    review = task["nodes"][0]["objection"]["reviewId"]
    assert task["pause"]["message"].endswith(f"`waypost review {review} --hidden` shows you why.")
    shown = stage.cli("review", review, "--hidden").out
    assert exam in shown
    assert "35552320.0 != 33330300" in shown

    stage.call("accept")
    assert stage.wait()["state"] == "complete"
    stage.repo.commit({"other.txt": "The target moves."})
    stage.call("land")
    pause = stage.wait()["pause"]
    assert pause["message"] == "The work fails a hidden check, as it did when you accepted it."


def test_the_person_is_shown_blind_tests_that_the_worker_never_was(stage):
    agent = blind.both(blind.author("test_a_large_share", "test_idle"), writes("prices.py", RIGHT))
    create = terms("test -e prices.py", blindTests=True, keepBlindTests=False)
    stage.run(agent, create=create)
    assert "Accepted: 1 check and 1 hidden check passed" in stage.said("task/accepted")[0]
    shown = stage.cli("review", "--hidden").out
    assert "b2 test_idle (stated): dropped\n      It passes on the base" in shown
    assert "$ python -m unittest -q test_prices_blind.Blind.test_a_large_share" in shown
    assert "discounted(444400, 75)" in shown
    assert "✓ test -e prices.py" in shown


def test_it_vouches_for_a_plan_that_has_no_other_check(stage):
    task = stage.run(plan=steps("a", "b"), create=terms("test -e b.txt", checks=[]))
    assert (task["state"], task["hiddenCheckCount"]) == ("complete", 1)
    assert stage.said("task/accepted")[-1] == "Accepted: 1 hidden check passed (checks only)"


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ("import os; os._exit(0)", "It ended before unittest had finished, so it proves nothing."),
        (
            "import unittest; raise unittest.SkipTest",
            "ran no test, though it ran some on the base.",
        ),
        (
            "import unittest\n    if percent > 20: raise unittest.SkipTest\n    return price",
            "It ran 1 test, and 2 on the base.",
        ),
    ],
)
def test_the_work_cannot_exit_or_skip_its_way_past_it(client, shop, exam, body, problem):
    task = client.call("task/create", terms(exam, checks=[]), cwd=shop)
    shop.write({"prices.py": f"def discounted(price, percent):\n    {body}\n"})
    assert "A hidden check failed." in submitted(client, task)["nodes"][0]["objection"]["text"]
    [entry] = client.call("review/hidden", taskId=task["id"])["checks"]
    assert entry["problem"].endswith(problem)


def test_it_judges_the_work_and_not_an_install_of_the_checkout(stage):
    """The checkout's code is wrong, and it is what the path leads to from anywhere else."""
    stage.reconnect({"PYTHONPATH": str(stage.repo.path)})
    task = stage.run(writes("prices.py", RIGHT), create=terms(f"cd / && {VISIBLE}", checks=[]))
    assert (task["state"], task["nodes"][0]["attempt"]) == ("complete", 1)


@pytest.mark.parametrize(("selection", "state"), [("rebate", "complete"), ("typo", "paused")])
def test_a_test_file_outside_finds_the_work_and_must_have_a_test_to_run(
    client, shop, tmp_path, selection, state
):
    (file := tmp_path / "test_exam.py").write_text(EXAM)
    check = f"pytest -q {file} -k {selection}"
    task = client.call("task/create", terms(check, checks=[]), cwd=shop)
    shop.write({"prices.py": RIGHT})
    assert submitted(client, task)["state"] == state


def test_it_has_ignored_files_and_cannot_write_to_them(client, shop):
    shop.commit({".gitignore": "data/\n", ".waypost.toml": 'link = ["data"]'})
    client.call("project/trust", cwd=shop)
    shop.write({"data/rates.txt": "rates"})
    check = "grep rates data/rates.txt && echo secret >> data/rates.txt"
    task = client.call("task/create", terms(check, checks=[]), cwd=shop)
    shop.write({"prices.py": RIGHT})
    assert submitted(client, task)["state"] == "complete"
    assert (shop.path / "data/rates.txt").read_text() == "rates"


def test_running_out_of_time_is_said(client, shop):
    task = client.call("task/create", terms({"run": "sleep 600", "timeout": 0.1}), cwd=shop)
    shop.write({"prices.py": RIGHT})
    objection = submitted(client, task)["nodes"][0]["objection"]["text"]
    assert objection.startswith("- A hidden check ran out of time.")
    assert "sleep" not in objection


def test_one_that_cannot_start_stops_the_run_before_any_agent_and_is_corrected(stage):
    task = stage.run(writes("prices.py", RIGHT), create=terms("mistyped-tool --all"))
    assert task["run"]["fault"].startswith("A hidden check cannot start.")
    assert "mistyped" not in json.dumps(task)
    assert not list(stage.folder.glob("*.prompt"))
    assert "mistyped-tool: not found" in hidden(stage)["checks"][0]["problem"]

    assert stage.cli("task", "edit", stage.id, "--hidden-check", VISIBLE).code == 0
    assert hidden(stage)["checks"][0].keys() == {"check"}
    assert stage.resume()["state"] == "complete"


def test_one_whose_file_has_gone_pauses_the_task_and_costs_no_revision(client, shop, tmp_path):
    (script := tmp_path / "exam.sh").write_text("true")
    task = client.call("task/create", terms(f"sh {shlex.quote(str(script))}"), cwd=shop)
    script.unlink()
    shop.write({"prices.py": RIGHT})
    paused = submitted(client, task)
    assert (paused["pause"]["reason"], paused["nodes"][0]["revisions"]) == ("setup", 0)
    assert "exam.sh" not in json.dumps(paused)

    script.write_text("true")
    client.call("task/resume", taskId=task["id"])
    assert client.call("task/wait", taskId=task["id"])["state"] == "complete"


def test_a_script_that_the_work_is_to_add_is_the_workers_to_add(stage):
    create = terms("python report.py 7 | grep 49 && python report.py 0", checks=[])
    create["hiddenChecks"].append("python report.py 1")
    work = attempts("touch other.txt", writes("report.py", "print(49)"))
    task = stage.run(work, create=create | {"objective": "Add report.py"})
    assert (task["state"], task["nodes"][0]["attempt"]) == ("complete", 2)
