"""Facts, and what acts on them: guards, delta, investigate and follow-up. Also progress."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.harness import RED, editing, reading
from tests.support.world import eventually
from waypost import WaypostError

GREEN = {"fact": "ci", "equals": "green"}


def test_the_same_value_changes_nothing(agent):
    first = agent.fact("ci", {"a": 1, "b": 2})
    assert agent.fact("ci", {"b": 2, "a": 1}) == first
    assert agent.fact("ci", "green")["revision"] == 2
    assert len(agent.events("fact")) == 2
    with pytest.raises(WaypostError, match="at most 4000"):
        agent.fact("ci", "x" * 5000)
    with pytest.raises(WaypostError, match="nested"):
        agent.fact("ci", json.loads("[" * 190 + "]" * 190))


def test_authorities_that_disagree_make_a_fact_conflicting_until_a_person_speaks(agent):
    agent.fact("ci", "green", authority="webhook")
    assert agent.fact("ci", "red", authority="poller")["status"] == "conflicting"
    agent.fact("ci", "green", authority="webhook")
    said = agent.person.call("runtime/setFact", sessionId=agent.id, path="ci", value="red")
    assert (said["status"], said["authority"]) == ("known", "human")


def test_only_a_known_fact_denies(agent):
    agent.contract("guard", "git push", require=GREEN, waitingHelps=True)
    assert agent.rule("git push") is None
    for doubt in ({"status": "unknown"}, {"status": "conflicting"}, {"freshMs": 0}):
        agent.fact("ci", "red", **doubt)
        assert agent.rule("git push") is None
    assert agent.runtime("listFacts")["facts"][0]["status"] == "stale"
    agent.fact("ci", "red")
    assert agent.ask("make && sudo git -C . push origin") == {
        "decision": "deny",
        "rule": "guard",
        "contractId": "it",
        "reason": """`ci` is "red", and 'it' needs it to be "green". Waiting may help.""",
    }
    assert agent.rule("echo git push") is None
    assert agent.child().rule("git push") == "guard"


@pytest.mark.parametrize(
    ("test", "denied", "allowed"),
    [
        ({"equals": False}, 0, False),
        ({"notEquals": "main"}, "main", "topic"),
        ({"oneOf": [1, 2]}, True, 2.0),
        ({"atLeast": 0, "atMost": 5}, -1, 5),
        ({"atMost": 5}, 6, "not a number"),
    ],
)
def test_predicates(agent, test, denied, allowed):
    agent.contract("guard", "make", require=[{"fact": "x", **test}])
    agent.fact("x", denied)
    assert agent.rule("make") == "guard"
    agent.fact("x", allowed)
    assert agent.rule("make") is None


def test_delta_tells_once_and_only_of_an_awaited_fact(agent):
    agent.contract("guard", "git push", require=GREEN)
    agent.fact("ci", "red")
    assert agent.run("ls") == []
    agent.ask("git push")
    agent.fact("ci", "red")
    agent.fact("weather", "rain")
    assert agent.run("ls a") == []
    agent.fact("ci", "green")
    assert agent.run("ls b") == [{"kind": "delta", "text": '`ci` is now "green".'}]
    agent.fact("ci", "red")
    assert agent.run("ls c") == []
    agent.ask("git push")
    agent.fact("ci", "green")
    assert agent.say("And now?")["context"] == '`ci` is now "green".'


def test_investigate_says_once_that_a_change_did_not_take(agent):
    agent.runtime("setMode", mode="strict")
    agent.contract("verify", "./tune", probe="cat live", expect="v2", hint="Reload it.")
    (agent.cwd / "live").write_text("v1")
    assert agent.fail("./tune") == []
    (notice,) = agent.run("./tune")
    assert notice["kind"] == "investigate"
    assert notice["text"].endswith("does not show 'v2'. Reload it.\nv1")
    assert agent.report() == [notice]
    assert agent.run("./tune") == []
    (agent.cwd / "live").write_text("v2")
    assert agent.run("./tune") == []
    effects = [call["effect"] for call in agent.runtime("getProgress")["turn"]["calls"]]
    assert effects == ["unknown", "failed", "failed", "success"]
    assert [(f["path"], f["value"]) for f in agent.runtime("listFacts")["facts"]] == [
        ("verify.it", True)
    ]


@pytest.mark.parametrize("probe", ["no-such-program", "sleep 60"])
def test_a_probe_that_cannot_tell_raises_no_alarm(agent, probe):
    agent.runtime("setMode", mode="strict")
    agent.contract("verify", "./tune", probe=probe, timeout=0.3 if "sleep" in probe else 20)
    assert agent.run("./tune") == []
    assert "could not tell" in agent.events("probe")[0]["summary"]


def test_a_follow_up_runs_only_when_it_is_the_one_certain_step(agent):
    def abstains(why):
        assert agent.run("make proto") == []
        assert why in agent.events("followUp")[-1]["summary"]

    agent.runtime("setMode", followUp=True)
    agent.contract("followUp", "make proto", run="echo x >> ran; echo built", require=GREEN)
    abstains("`ci` is not known")
    agent.fact("ci", "green")
    agent.contract("followUp", "make", id="other", run="true")
    abstains("both")
    agent.client.call("runtime/removeContract", cwd=agent.cwd, contractId="other")
    agent.contract("guard", "echo", id="quiet", require={"fact": "ci", "equals": "red"})
    abstains("denied")
    agent.client.call("runtime/removeContract", cwd=agent.cwd, contractId="quiet")
    assert agent.run("make proto", "interrupted") == []
    (notice,) = agent.run("make proto")
    assert (notice["kind"], notice["text"][-20:]) == ("followUp", "exited with 0.\nbuilt")
    assert (agent.cwd / "ran").read_text() == "x\n"


def test_a_follow_up_whose_premise_went_stale_is_dropped_and_blocks_nothing(agent):
    agent.runtime("setMode", followUp=True)
    slow = "touch began; until [ -e over ]; do sleep 0.02; done"
    agent.contract("followUp", "make", run=slow, require=GREEN)
    agent.fact("ci", "green")
    with ThreadPoolExecutor() as pool:
        notices = pool.submit(agent.run, "make")
        eventually((agent.cwd / "began").exists)
        agent.person.call("runtime/setFact", sessionId=agent.id, path="ci", value="red")
        (agent.cwd / "over").touch()
    assert notices.result() == []


@pytest.mark.parametrize(
    ("name", "bad", "good"),
    [
        ("a.py", "def f(:\n", "type Pair[T] = tuple[T, T]\n"),
        ("b.py", "if x:\npass\n", "print('\\d')\n"),
        ("a.js", "function f( {\n", "const a = <b>{c?.d}</b>;\n"),
        ("a.json", '{"a": 1,}', '// settings\n{"a": 1}'),
        ("a.toml", "a = \n", "a = 1\n"),
    ],
)
def test_the_built_in_follow_up_parses_what_was_written(agent, name, bad, good):
    assert agent.write(name, bad + " ") == []
    agent.runtime("setMode", preset="coding")
    (notice,) = agent.write(name, bad)
    assert notice["kind"] == "followUp"
    assert f"{name} does not parse" in notice["text"]
    assert "line" in notice["text"]
    assert agent.run(f"cat > {name} <<EOF\n...\nEOF") == [notice]
    assert agent.write(name, good) == []


def test_progress_keeps_execution_apart_from_effect(agent):
    assert agent.runtime("getProgress")["session"]["execution"] == "none"
    agent.fail()
    agent.stop()
    agent.run(editing("a.py"))
    agent.run(reading("a.py"))
    agent.run("pytest -x | tail -5", output=RED, exitCode=0)
    agent.run("pytest -q | tee log | tail -5", output="....", exitCode=0)
    agent.run("./migrate", exitCode=0)
    agent.ask("waypost approve")
    report = agent.runtime("getProgress")
    assert (report["session"]["execution"], report["turn"]["execution"]) == ("failed", "success")
    assert [(call["execution"], call["effect"]) for call in report["turn"]["calls"]] == [
        ("success", "success"),
        ("success", "success"),
        ("success", "failed"),
        ("success", "unknown"),
        ("success", "unknown"),
        ("none", "failed"),
    ]
    assert report["turn"]["unknownFields"] == ["c5.effect", "c6.effect"]
    agent.run("pytest")
    report = agent.runtime("getProgress")["session"]
    assert (report["execution"], report["unknownFields"][-1]) == ("success", "c8.exitCode")


def test_secrets_in_facts_paths_and_stop_reasons_are_not_kept(agent):
    key = "ghp_" + "a1B2" * 9
    value = {"keys": [key], "password": "hunter22", "status": "green"}
    first = agent.fact("login", value)
    assert first["value"] == {"keys": ["[redacted]"], "password": "[redacted]", "status": "green"}
    assert agent.fact("login", value) == first
    agent.run({"name": "Read", "kind": "read", "paths": [f"/cache/{key}"]})
    agent.stop(stopReason=f"401 for {key}")
    stored = b"".join(file.read_bytes() for file in agent.world.home.glob("waypost.db*"))
    assert b"/cache/" in stored
    assert key.encode() not in stored
