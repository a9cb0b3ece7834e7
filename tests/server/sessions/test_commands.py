"""`waypost sessions` and `waypost session ...`."""

from tests.support.harness import Harness


def test_a_person_sees_a_session_and_steers_it(world, worker):
    def cli(*arguments):
        done = world.cli(*arguments, cwd=worker.cwd)
        assert (done.code, "\x1b" in done.out) == (0, False), done
        return done

    worker.say("Ship it \x1b[2J")
    worker.fact("ci", "green")
    worker.contract("circuit", "make")
    worker.run("npm publish", "timeout")
    worker.ask("npm publish")
    (effect,) = worker.session["effects"]
    listed = next(line for line in cli("sessions").out.splitlines() if worker.id in line)
    assert "working" in listed
    assert "1 unsettled" in listed
    shown = cli("session", "show").out
    assert 'ci = "green"' in shown
    assert f"{effect['id']}  `npm publish` timed out" in shown
    assert "may have taken effect" in cli("session", "why", worker.id[:20]).out
    assert "User: Ship it" in cli("session", "log").out
    assert len(cli("session", "log", "--last", "2", "--json").json["events"]) == 2
    assert "it  circuit  command 'make'" in cli("session", "contracts").out
    assert "may be run again" in cli("session", "settle", effect["id"]).out
    assert worker.rule("npm publish") is None
    assert "strict: circuit, delta, followUp" in cli("session", "mode", "--preset", "safe").out
    assert cli("session", "mode", "--json").json["mode"] == "strict"
    assert cli("session", "mode", "--reset", "--json").json["mode"] == "balanced"


def test_bad_input_is_named(world, tmp_path):
    assert "No session has been here" in world.cli("session", "show", cwd=tmp_path).err
    agent, _ = Harness(world, tmp_path), Harness(world, tmp_path)
    for arguments, complaint in {
        ("show", "s-"): "Several sessions",
        ("why", "nobody"): "There is no session",
        ("mode", "loud", "--session", agent.id): "'balanced'",
        ("settle", "e-none"): "Nothing is held",
    }.items():
        done = world.cli("session", *arguments)
        assert (done.code, complaint in done.err) == (2, True), done
