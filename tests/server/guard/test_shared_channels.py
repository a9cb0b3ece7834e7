import pytest

from tests.server.guard.desk import LOGIN, STRAY, Pane, refusal

BINDING = {"ticket": "SHOP-7", "mandate": LOGIN[0], "sender": "ana", "discussion": "thread"}
ANA = {"sender": "ana", "discussion": "thread"}


@pytest.fixture
def channel(world, tmp_path):
    pane = Pane(world.connect("harness"), tmp_path / "channel")
    pane.call("guard/bind", BINDING)
    return pane


def test_the_mandate_is_the_subject_for_good(client, channel):
    assert "fixes its subject" in channel.say("/guard task Billing", **ANA)["message"]
    assert refusal(client.call, "guard/task", sessionId=channel.id, goal="x").reason == (
        "invalidState"
    )
    assert refusal(channel.call, "guard/bind", BINDING, sender="bo").reason == "invalidState"
    assert channel.call("guard/bind", BINDING)["about"] == LOGIN[0]
    assert channel.hold(**ANA)


@pytest.mark.parametrize(
    "who", [{}, ANA | {"sender": "bo"}, ANA | {"discussion": "elsewhere"}], ids=str
)
def test_only_that_sender_in_that_discussion_decides(channel, who):
    token = channel.hold(**ANA)

    refused = channel.say(f"/guard allow {token}", **who)
    assert (refused["decision"], refused.get("context")) == ("handled", None)
    assert refusal(channel.call, "guard/allow", token=token).reason == "forbidden"
    assert STRAY in channel.say(f"/guard allow {token}", **ANA)["context"]


def test_a_batch_from_several_senders_needs_a_trusted_client(client, channel):
    channel.hold(**ANA)
    answer = channel.say("and drop the old tables", sender="bo", discussion="thread")
    token = answer["batch"]["token"]

    assert token not in answer["message"]
    assert channel.say(f"/guard allow {token}", **ANA)["decision"] == "handled"
    client.call("guard/allow", sessionId=channel.id, token=token)
    assert "From bo: and drop" in channel.say("go", **ANA)["context"]


def test_a_channel_is_not_told_of_the_users_other_windows(channel, billing):
    said = channel.say(STRAY, **ANA)["message"] + channel.say("/guard", **ANA)["message"]

    assert "payments" not in said


def test_a_handoff_travels_with_the_ticket_but_its_evidence_stays(client, channel, tmp_path):
    channel.say(LOGIN[0], **ANA)
    handoff = channel.call("guard/handoff")
    successor, stranger = Pane(client, tmp_path / "next"), Pane(client, tmp_path / "other")
    successor.call("guard/bind", BINDING)

    assert "SHOP-7" in handoff["note"]
    assert successor.call("guard/handoffs")["handoffs"][0] == handoff
    assert stranger.call("guard/handoffs")["handoffs"] == []
    assert refusal(successor.call, "guard/evidence", handoffId=handoff["id"]).reason == "notFound"
