"""`watch = "enforce"` sends the agent back for what it broke, and not for ever."""

import pytest

from tests.server.watching.test_news import BROKE, REFUND, SKIPPED
from tests.support.shop import CHECK, FLAT, RIGHT

ENFORCE = 'watch = "enforce"\n'


def test_the_agent_is_sent_back_with_the_failure_until_it_is_mended(watch):
    session = watch(keys=ENFORCE)

    answer = session.turn({"prices.py": FLAT})

    assert answer["message"] == "Waypost sent the agent back: test_ten_percent now fails."
    assert f"test_ten_percent now fails.\nTo see why, run `{CHECK}`." in answer["prompt"]
    session.write("test_prices.py", SKIPPED)
    assert "is now skipped" in session.end()["prompt"]
    session.shell("git checkout .", "checkout", ".")
    assert session.end() is None


def test_an_agent_that_stands_by_its_work_may_stop_and_the_person_is_told(watch):
    session = watch(keys=ENFORCE)
    session.turn({"prices.py": FLAT})

    assert session.end("You asked for a flat amount.") == BROKE
    assert session.turn({"notes.md": "More"}) is None


def test_the_bound_outlasts_a_harness_that_sends_the_prompt_as_the_person_s(watch):
    session = watch(keys=f"{ENFORCE}max_revisions = 2")
    first = session.turn({"prices.py": FLAT})

    second = session.turn({"prices.py": f"{FLAT}# 2\n"}, request=first["prompt"])

    assert session.turn({"prices.py": f"{FLAT}# 3\n"}, request=second["prompt"]) == BROKE


def test_the_same_end_of_a_turn_gets_the_same_answer(watch):
    session = watch(keys=ENFORCE)
    session.say("Tidy up")
    session.write("prices.py", FLAT)

    first = session.stop(turnId="t1")

    assert first["decision"] == "continue"
    assert session.stop(turnId="t1") == first
    assert session.record["sendBacks"] == 1
    assert [session.stop(turnId="t1")["decision"] for _ in range(3)][-1] == "stop"


def test_a_harness_that_gives_every_turn_one_id_is_still_watched(watch):
    session = watch(keys=ENFORCE)
    session.say("What does it do?")
    session.stop(turnId="same")
    session.say("Tidy up")
    session.write("prices.py", FLAT)

    assert session.stop(turnId="same")["decision"] == "continue"


@pytest.mark.parametrize(
    ("keys", "said"),
    [("auto_continue = false", "Done."), ("", "Is the test or the code right?")],
)
def test_the_person_is_told_instead(watch, keys, said):
    assert watch(keys=ENFORCE + keys).turn({"prices.py": FLAT}, said=said) == BROKE


def test_an_offer_is_no_question(watch):
    answer = watch(keys=ENFORCE).turn({"prices.py": FLAT}, said="Want me to commit?")

    assert answer["decision"] == "continue"


def test_the_agent_is_not_sent_back_against_the_person_s_word(watch):
    assert watch(keys=ENFORCE).turn({"prices.py": FLAT}, "Undo that and stop.") == BROKE


def test_nor_for_what_the_person_may_have_done_after_interrupting_it(watch, shop):
    session = watch(keys=ENFORCE)
    session.say("Tidy up")
    session.write("notes.md", "More")
    shop.write({"prices.py": FLAT})

    assert session.turn({}, "Go on") == BROKE


def test_nor_after_a_second_message_in_the_turn_that_follows(watch, shop):
    session = watch(keys=ENFORCE)
    session.say("Tidy up", messageId="first")
    session.write("notes.md", "Tidied.")
    shop.write({"prices.py": FLAT})
    session.say("Go on", messageId="second")
    session.say("And the notes", messageId="second")

    assert "now fails" in session.end()


def test_a_message_within_a_turn_is_no_interruption(watch):
    session = watch(keys=ENFORCE)
    session.say("Tidy up", messageId="turn")
    session.write("prices.py", FLAT)
    session.say("And the notes", messageId="turn")

    assert session.end()["decision"] == "continue"


def test_nobody_is_sent_back_for_untested_code_or_an_old_failure(watch):
    session = watch(keys=ENFORCE, files={"test_old.py": "def test_old():\n    assert 1 == 2\n"})

    assert session.turn({"prices.py": REFUND}).startswith("Waypost: No test ran")
    assert session.turn({"prices.py": RIGHT}) is None
