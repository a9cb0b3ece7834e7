"""Both circuits, as a harness sees them."""

from tests.support.harness import Harness, editing, reading

POLL = {"name": "job", "kind": "poll", "input": {"id": 7}}


def kinds(agent):
    return [notice["kind"] for notice in agent.notices]


def test_the_third_identical_failure_is_noticed_once_and_never_denied(agent):
    assert [len(agent.fail()) for _ in range(6)] == [0, 0, 1, 0, 0, 0]


def test_a_person_s_message_starts_the_count_again_and_a_machine_s_does_not(agent):
    agent.fail()
    agent.fail()
    agent.say("Try again")
    assert agent.fail() == agent.fail() == []
    agent.say("A job ended", source="machine")
    assert agent.fail()


def test_rereading_is_noticed_across_compaction_and_restart(own_world, tmp_path):
    agent = Harness(own_world, tmp_path, pace=5)
    for round in range(3):
        agent.run(reading("a.py"), output="a")
        agent.ask(reading("b.py"))
        if round == 1:
            agent.restart()
        agent.report(output="b")
        agent.send("open", cwd=tmp_path, compacted=bool(round))
    assert kinds(agent) == ["circuit"]


def test_rapid_polling_is_noticed_and_later_pauses_the_task(world, shop):
    agent = Harness(world, shop.path, pace=4)
    agent.start()
    for _ in range(20):
        agent.run(POLL, output="running")
    assert (kinds(agent), agent.task["state"]) == (["circuit"], "active")
    for _ in range(35):
        agent.run(POLL, output="running")
    assert (kinds(agent), agent.task["pause"]["reason"]) == (["circuit", "review"], "stalled")


def test_waiting_on_a_slow_job_is_no_loop(world, tmp_path):
    agent = Harness(world, tmp_path, pace=150)
    for _ in range(8):
        agent.run("sleep 300")
        agent.run("./status.sh", output="running")
    assert agent.notices == []


def test_a_circuit_contract_denies_until_something_changes(agent):
    agent.contract("circuit", "make build", hint="Read the error.")
    agent.fail("make build")
    agent.fail("cd . && make build 2>&1 | tail -5")
    denials = [agent.ask("make build") for _ in range(4)]
    assert {denial["rule"] for denial in denials} == {"circuit"}
    assert all("2 times" in d["reason"] and "Read the error." in d["reason"] for d in denials)
    agent.write("Makefile", "build:")
    assert agent.run("make build") == agent.notices == []


def test_a_result_for_a_denied_call_is_no_failure(agent):
    agent.contract("circuit", "make", threshold=1)
    agent.fail("make")
    for _ in range(4):
        assert agent.ask("make")["rule"] == "circuit"
        assert agent.report("error", "Denied") == []


def test_a_circuit_contract_never_stops_file_tools(agent):
    agent.contract("circuit", {"tool": "Edit"}, threshold=1)
    agent.run(editing("a.py"), "error", "No match")
    assert agent.rule(editing("a.py")) is None


def test_in_a_task_skipping_a_hook_that_failed_needs_the_person(worker):
    agent = worker
    agent.fail("git commit -m x", "husky - pre-commit script failed")
    assert agent.rule("git commit --no-verify -m x") is None
    agent.start()
    assert agent.rule("git commit --no-verify -m x") is None
    agent.fail("git commit -m x", "ruff.....Failed\n- hook id: ruff")
    for dodge in (
        "git commit --no-verify -m x",
        "git stash; git commit -nm x",
        "HUSKY=0 git commit",
    ):
        assert agent.rule(dodge) == "hookBypass"
    assert agent.rule("git commit -m --no-verify") is None
    agent.say("Go ahead")
    assert agent.rule("git commit --no-verify -m x") is None


def test_skipping_hooks_is_fine_when_asked_for_or_when_no_hook_failed(agent):
    agent.runtime("setMode", mode="strict")
    agent.fail("git commit -m x", "nothing to commit, working tree clean")
    assert agent.rule("git commit -n --allow-empty -m x") is None
    agent.say("Commit, with --no-verify if you must")
    agent.fail("git commit -m x", "husky - pre-commit script failed")
    assert agent.rule("git commit --no-verify -m x") is None
