"""A session's facts: setting one, testing it against a predicate, and describing it."""

import json
from collections.abc import Mapping
from datetime import datetime

from waypost_protocol.errors import Refusal
from waypost_protocol.facts import Fact, FactStatus, Predicate
from waypost_server.runtime.call_identity import digest

MAX_FACTS = 500
MAX_VALUE_CHARS = 4000
MAX_VALUE_DEPTH = 32

Facts = Mapping[str, Fact]


def updated_fact(
    facts: Facts,
    path: str,
    value: object,
    authority: str,
    now: datetime,
    status: FactStatus = "known",
    stale_at: datetime | None = None,
) -> Fact:
    """Returns the fact after this statement. Its revision stays if that brought no news."""
    if len(_format_value(value)) > MAX_VALUE_CHARS:
        raise Refusal("limit", f"A fact's value has at most {MAX_VALUE_CHARS} characters of JSON.")
    if not _is_shallow(value, MAX_VALUE_DEPTH):
        raise Refusal("limit", f"A fact's value is nested at most {MAX_VALUE_DEPTH} deep.")
    before = as_of(facts[path], now) if path in facts else None
    if not before and len(facts) >= MAX_FACTS:
        raise Refusal("limit", f"A session has at most {MAX_FACTS} facts. Reuse a path.")
    fingerprint = digest(value)
    if before and (before.fingerprint, before.status) == (fingerprint, status):
        return before.model_copy(update={"stale_at": stale_at})
    disputed = before and before.status == status == "known" and before.authority != authority
    return Fact(
        path=path,
        value=value,
        status="conflicting" if disputed and authority != "human" else status,
        authority=authority,
        revision=before.revision + 1 if before else 1,
        fingerprint=fingerprint,
        stale_at=stale_at,
    )


def as_of(fact: Fact, now: datetime) -> Fact:
    expired = fact.status == "known" and fact.stale_at and fact.stale_at <= now
    return fact.model_copy(update={"status": "stale"}) if expired else fact


def holds(predicate: Predicate, facts: Facts, now: datetime) -> bool | None:
    """Whether the predicate holds. None if its fact is missing, not known or not comparable."""
    fact = facts.get(predicate.fact)
    if not fact or as_of(fact, now).status != "known":
        return None
    value, low, high = fact.value, predicate.at_least, predicate.at_most
    if (low, high) != (None, None) and type(value) not in (int, float):
        return None
    return (
        (predicate.equals is None or _same(value, predicate.equals))
        and (predicate.not_equals is None or not _same(value, predicate.not_equals))
        and (predicate.one_of is None or any(_same(value, each) for each in predicate.one_of))
        and (low is None or value >= low)
        and (high is None or value <= high)
    )


def describe_predicate(predicate: Predicate) -> str:
    words = {
        "": predicate.equals,
        "other than ": predicate.not_equals,
        "one of ": predicate.one_of,
        "at least ": predicate.at_least,
        "at most ": predicate.at_most,
    }
    return " and ".join(
        f"{how}{_format_value(what)}" for how, what in words.items() if what is not None
    )


def describe_fact(fact: Fact) -> str:
    return _format_value(fact.value) if fact.status == "known" else fact.status


def change_token(fact: Fact, now: datetime) -> str:
    """Returns a token that changes whenever the fact's description would."""
    status = as_of(fact, now).status
    return fact.fingerprint if status == "known" else status


def _format_value(value: object) -> str:
    whole = isinstance(value, float) and value.is_integer() and abs(value) < 1e15
    return f"{value:.0f}" if whole else json.dumps(value, ensure_ascii=False, default=str)


def _is_shallow(value: object, depth: int) -> bool:
    if not isinstance(value, dict | list):
        return True
    inner = value.values() if isinstance(value, dict) else value
    return depth > 0 and all(_is_shallow(each, depth - 1) for each in inner)


def _same(first: object, second: object) -> bool:
    return first == second and isinstance(first, bool) == isinstance(second, bool)
