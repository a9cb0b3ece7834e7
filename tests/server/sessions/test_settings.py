"""Modes, presets, and where contracts come from."""

import pytest

from tests.support.harness import Harness
from waypost import WaypostError

MINIMAL = {"guard", "circuit", "delta"}
ALL = MINIMAL | {"reconcile", "investigate", "followUp"}
SHIP = """
[[contracts]]
id = "ship"
kind = "nonAtomic"
match.command = "./ship.sh"
probe = "./status.sh"
"""


def behaviours(agent):
    """Provokes every capability, and gives those that acted."""
    agent.contract("guard", "./go", id="g", require={"fact": "ci", "equals": "green"})
    agent.contract("verify", "./tune", id="v", probe="false")
    agent.fact("ci", "red")
    rules = {agent.rule("./go")}
    agent.fact("ci", "green")
    for _ in range(3):
        agent.fail()
    agent.run("./tune")
    agent.write("a.json", "{")
    agent.run("git push", "timeout")
    rules.add(agent.rule("git push"))
    return rules - {None} | {notice["kind"] for notice in agent.notices}


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ({}, MINIMAL | {"reconcile"}),
        ({"mode": "off"}, set()),
        ({"mode": "minimal"}, MINIMAL),
        ({"mode": "strict"}, ALL - {"followUp"}),
        ({"preset": "creative"}, MINIMAL),
        ({"preset": "coding"}, ALL - {"investigate"}),
        ({"preset": "external"}, MINIMAL | {"reconcile"}),
        ({"preset": "safe"}, ALL),
        ({"preset": "safe", "followUp": False}, ALL - {"followUp"}),
        ({"switches": ["guard"]}, {"guard"}),
        ({"switches": ["circuit", "followUp"]}, {"circuit", "followUp"}),
        ({"switches": ["reconcile", "investigate"]}, {"reconcile", "investigate"}),
    ],
)
def test_every_switch_changes_behaviour(agent, setting, expected):
    assert set(agent.runtime("setMode", **setting)["switches"]) == expected
    assert behaviours(agent) == expected


def test_a_session_s_mode_lies_over_the_project_s_and_reaches_its_children(worker, configure):
    configure('preset = "safe"')
    assert worker.runtime("setMode", mode="off")["switches"] == []
    assert worker.child().session["mode"] == "off"
    assert set(worker.runtime("setMode")["switches"]) == ALL


def test_a_project_s_contracts_need_trust_and_survive_an_untrusted_edit(worker, shop, configure):
    shop.write({".waypost.toml": SHIP})
    assert "waypost trust" in worker.say("Ship it")["message"]
    assert "message" not in worker.say("Now")
    worker.run("./ship.sh", "timeout")
    assert configure(SHIP)["commands"] == ["./status.sh"]
    worker.run("./ship.sh", "timeout")
    shop.write({".waypost.toml": 'mode = "off"'})
    assert worker.rule("./ship.sh") == "reconcile"
    assert "waypost trust" in worker.session["warning"]
    worker.person.call("project/trust", cwd=shop)
    assert worker.rule("./ship.sh") is None


def test_contracts_follow_the_payload_s_folder_into_worktrees(agent, worker, shop, tmp_path):
    shop.git("worktree", "add", "-q", str(tmp_path / "second"))
    worker.contract("guard", "make", require={"fact": "ci", "equals": "green"})
    agent.fact("ci", "red")
    assert agent.rule("make") is None
    assert agent.rule("make", cwd=tmp_path / "second") == "guard"


def test_both_files_contribute_contracts_and_the_project_s_preset_wins(own_world, shop):
    own_world.configure('mode = "off"\n' + SHIP.replace("ship", "mine"))
    shop.commit({".waypost.toml": 'preset = "safe"\n' + SHIP})
    agent = Harness(own_world, shop.path)
    agent.person.call("project/trust", cwd=shop)
    listed = agent.client.call("runtime/listContracts", cwd=shop)["contracts"]
    assert ([c["id"] for c in listed], agent.session["mode"]) == (["mine", "ship"], "strict")
    own_world.configure("not toml")
    assert agent.run("ls") == []
    assert "not valid TOML" in agent.session["warning"]


@pytest.mark.parametrize(
    ("kind", "match", "complaint"),
    [
        ("circuit", {}, "tool, command or pattern"),
        ("circuit", {"pattern": "(?=x)"}, "RE2"),
        ("circuit", {"command": "a && b"}, "one simple command"),
        ("guard", {"tool": "x"}, "needs `require`"),
        ("verify", {"tool": "x"}, "needs `probe`"),
    ],
)
def test_a_contract_that_could_never_work_is_refused(agent, kind, match, complaint):
    with pytest.raises(WaypostError, match=complaint):
        agent.contract(kind, match)


def test_a_bad_pattern_is_refused_when_the_file_is_trusted(configure):
    with pytest.raises(WaypostError, match="pattern of 'ship'"):
        configure(SHIP.replace('command = "./ship.sh"', 'pattern = "("'))


def test_a_file_outside_a_repository_is_not_ignored_in_silence(agent):
    (agent.cwd / ".waypost.toml").write_text('mode = "off"')
    assert "in no git repository" in agent.say("Hello")["message"]
    assert "message" not in agent.say("Go on")
