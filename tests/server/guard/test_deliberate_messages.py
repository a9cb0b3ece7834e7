"""Messages that fit their window badly, and that people send there on purpose."""

import time

import pytest

from tests.server.guard.desk import BILLING, LOGIN, STRAY
from waypost_server.guard.default_classifier import classify
from waypost_server.guard.windows import GuardWindow

FINDING = (
    "The backfill reads ledger invoices without a cursor, so a retry charges the same customer"
    " twice. Stripe subscriptions need an idempotency key, and the Postgres migration should"
    " record refunds in one transaction."
)


def window(name, *texts, repository=None, root=None):
    """The texts alternate between the person and the agent."""
    made = GuardWindow(session_id=name, repository=repository or name, root=root, seen=time.time())
    for number, text in enumerate(texts):
        (made.add_reply if number % 2 else made.add_message)(text, str)
    return made


@pytest.mark.parametrize("text", [STRAY, f"  {STRAY.upper()}\n", f"{STRAY} please"])
def test_what_another_window_was_just_asked_may_be_asked_here(text):
    login = window("login", *LOGIN)

    assert not classify(text, login, [window("billing", *BILLING)]).admits
    assert classify(text, login, [window("billing", *BILLING, STRAY, "Done.")]).admits


def test_an_old_message_of_another_window_is_still_a_stray():
    login = window("login", *LOGIN)
    moved_on = window("billing", *BILLING, STRAY, "Done.", "Now drop the old table")
    idle = window("billing", *BILLING, STRAY)
    idle.seen -= 3600

    assert not classify(STRAY, login, [moved_on]).admits
    assert not classify(STRAY, login, [idle]).admits


@pytest.mark.parametrize("text", [FINDING, f"Do you agree? {FINDING}"])
def test_one_agents_findings_may_be_given_to_another_on_the_same_repository(text):
    login = window("login", *LOGIN, repository="shop")
    reviewer = window("reviewer", "Review the branch", FINDING, repository="shop")
    asked = window("asked", FINDING, "Fixed.", "Thanks", repository="shop")
    elsewhere = window("elsewhere", "Review the branch", FINDING)

    assert classify(text, login, [reviewer]).admits
    assert not classify(text, login, [asked]).admits
    assert not classify(text, login, [elsewhere]).admits


@pytest.mark.parametrize(
    "frame",
    [
        "Dana asks:\n\n{}",
        'From the thread: "{}"',
        "> {}\n\nThoughts?",
        "Any truth in ```{}```",
        "1. jobs/nightly.py:88 {}",
        "jobs/nightly.py#L88 {}",
    ],
)
def test_pasted_text_is_held_only_if_it_fits_another_window(frame):
    login, text = window("login", *LOGIN), frame.format(FINDING)

    assert not classify(FINDING, login, []).admits
    assert classify(text, login, []).admits
    assert classify(text, login, [window("billing", *BILLING)]).belongs_to == "billing"


@pytest.mark.parametrize("address", ["db.example.com:5432", "http://ledger.test:8080/v1"])
def test_a_port_is_no_line_of_a_file(address):
    assert not classify(f"{STRAY} at {address}", window("login", *LOGIN), []).admits


def test_the_full_path_of_a_file_here_vouches_for_a_message(tmp_path):
    login = window("login", *LOGIN, root=str(tmp_path))
    others, text = [window("billing", *BILLING)], f"{STRAY}, as in {tmp_path}/nightly.py"
    assert not classify(text, login, others).admits

    (tmp_path / "nightly.py").touch()

    assert classify(text, login, others).admits
