from itertools import islice, product
from string import ascii_lowercase

from waypost_server.guard.word_classifier.tokenizer import tokenize
from waypost_server.guard.word_classifier.topic import Topic


def test_a_stored_topic_comes_back_equal():
    topic = (
        Topic()
        .with_folder("shop")
        .with_message("Build a LoginForm, 登录表单 \ud800")
        .with_reply("Validating passwords now")
    )

    assert Topic.model_validate_json(topic.model_dump_json()) == topic


def test_an_update_leaves_the_earlier_topic_as_it_was():
    topic = Topic().with_message("Build a login form")
    stored = topic.model_dump_json()

    topic.with_message("login invoices").with_reply("form ledger").with_objective("sprites")

    assert topic.model_dump_json() == stored


def test_only_an_objective_replaces_the_identity():
    topic = Topic().with_message("hi").with_message("login form").with_message("billing invoices")

    assert list(topic.identity.values()) == ["login", "form"]
    assert list(topic.with_objective("enemy sprites").identity.values()) == ["enemy", "sprites"]


def test_a_long_session_stays_small_and_keeps_what_recurs_and_what_is_new():
    words = ("".join(letters) + "k" for letters in product(ascii_lowercase, repeat=4))
    topic = Topic().with_message("Reconcile the ledger")
    for _ in range(60):
        topic = topic.with_message("ledger " + " ".join(islice(words, 100)))
        topic = topic.with_reply(" ".join(islice(words, 500)))
    topic = topic.with_reply("zeppelin")

    assert len(topic.model_dump_json()) < 25_000
    assert tokenize("ledger zeppelin").terms.keys() <= topic.mentions.keys()
    assert topic.keywords(1) == ("ledger",)


def test_telling_words_are_spelled_as_typed_and_leave_out_chores():
    topic = Topic().with_message("Please fix the failing tests for the invoices migration")

    assert set(topic.keywords(2)) == {"invoices", "migration"}


def test_a_key_is_not_stored():
    topic = Topic().with_message("Use the key tok_9fQx27LmZw41RtYu83KpVb for invoices")
    stored = topic.model_dump_json().lower()

    assert "invoices" in stored
    assert "kpvb" not in stored.replace("_", "")


def test_forms_of_a_word_and_of_an_identifier_are_one_term():
    assert len(tokenize("migrate migrations migrating migrated").terms) == 1
    assert tokenize("parseInvoices").terms.keys() == tokenize("parse_invoices").terms.keys()
    assert tokenize("invoice").terms.keys() < tokenize("parseInvoices").terms.keys()
