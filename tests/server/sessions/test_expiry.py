from datetime import UTC, datetime, timedelta

from tests.support.harness import Harness


def test_a_restart_closes_a_session_after_seven_silent_days_and_a_message_reopens_it(
    own_world, tmp_path
):
    def silent_for(days):
        return Harness(own_world, tmp_path, at=(datetime.now(UTC) - timedelta(days)).isoformat())

    old, recent = silent_for(7.1), silent_for(6.9)
    old.restart()
    recent.reconnect()
    assert (old.session.get("outcome"), recent.session.get("outcome")) == ("cancelled", None)
    old.say("Where were we?")
    assert "outcome" not in old.session
