"""Checks that outlast the person's wait."""

import sqlite3
from contextlib import closing

import pytest

from tests.server.watching.conftest import Watched
from tests.support.shop import CHECK, FLAT, RIGHT
from tests.support.world import eventually, is_gone

LATE = "Waypost, on the last change: test_ten_percent now fails."


@pytest.fixture
def gate(tmp_path):
    """A check that notes its process, and then waits to be let through."""

    class Gate:
        opened, pid = tmp_path / "open", tmp_path / "pid"
        check = f"echo $$ > {pid}; until test -e {opened}; do sleep 0.05; done; {CHECK}"

        def waiting(self):
            return int(eventually(lambda: self.pid.exists() and self.pid.read_text()))

    return Gate()


def leave_running(session, gate):
    session.say("Tidy up")
    session.write("prices.py", FLAT)
    assert session.stop(waitMs=0) == {"decision": "stop"}
    return gate.waiting()


def test_a_late_result_comes_with_the_next_message_and_not_to_the_model(watch, gate):
    session = watch([gate.check])
    leave_running(session, gate)
    gate.opened.touch()
    eventually(lambda: not session.is_checking)

    assert session.say("And now?") == {"decision": "admit", "message": LATE}
    assert session.stop() == {"decision": "stop"}


def test_or_with_a_tool_s_result(watch, gate):
    session = watch([gate.check])
    leave_running(session, gate)
    session.say("What does it do?")
    session.ask("cat prices.py")
    gate.opened.touch()
    eventually(lambda: not session.is_checking)

    answer = session.send("afterTool", callId=f"c{session.calls}", status="ok")

    assert answer == {"notices": [], "message": LATE}


def test_the_next_edit_cancels_it(watch, gate):
    session = watch([gate.check])
    pid = leave_running(session, gate)

    session.say("No, put it back")
    session.write("prices.py", RIGHT)

    eventually(lambda: is_gone(pid))
    gate.opened.touch()
    assert session.end() is None


def test_one_that_gave_way_to_the_agent_s_own_tests_is_run_again(watch, gate):
    session = watch([gate.check])
    pid = leave_running(session, gate)

    session.say("Run the other tests")
    session.run("pytest other")
    eventually(lambda: is_gone(pid))
    gate.opened.touch()

    assert "test_ten_percent now fails" in session.end()


def test_closing_the_session_cancels_it_and_the_next_takes_it_over(watch, gate, shop):
    session = watch([gate.check])
    pid = leave_running(session, gate)

    session.send("close")

    eventually(lambda: is_gone(pid))
    gate.opened.touch()
    after = Watched(session.world, shop.path)
    eventually(lambda: after.record.get("problems"))
    assert after.say("Something else")["message"] == LATE


def test_a_review_does_not_wait_for_it(watch, gate, shop, proving_world):
    pid = leave_running(watch([gate.check]), gate)

    assert proving_world.cli("verify", "--check", "sleep 0.2", cwd=shop).code == 0

    assert is_gone(pid)
    gate.opened.touch()


def test_one_that_a_review_found_slow_is_left_out(watch, runs, shop, proving_world):
    session = watch([runs.check])
    assert proving_world.cli("verify", cwd=shop).code == 0
    with closing(sqlite3.connect(proving_world.home / "waypost.db")) as db, db:
        db.execute(
            "UPDATE records SET body = json_set(body, '$.seconds', 61) WHERE position = "
            "(SELECT max(position) FROM records WHERE id LIKE 'duration %')"
        )

    assert "takes over 60 s" in session.turn({"notes.md": "More"})
    assert session.turn({"notes.md": "Yet more"}) is None
    assert len(runs()) == 1
