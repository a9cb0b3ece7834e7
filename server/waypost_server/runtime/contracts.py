"""Applies contracts to a call: fact guards and circuits deny it, and follow-ups come after it."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from waypost_protocol.contracts import Contract, ContractKind
from waypost_protocol.sessions import Rule
from waypost_protocol.tools import Tool
from waypost_server.runtime import facts
from waypost_server.runtime.contract_matcher import Matcher
from waypost_server.runtime.loop_detection import LoopState, unchanged_failures


class CompiledContract(NamedTuple):
    contract: Contract
    matcher: Matcher


class Veto(NamedTuple):
    """A rule's denial of a call."""

    rule: Rule
    reason: str
    contract_id: str | None = None
    awaited: str | None = None
    """The fact whose change would lift it."""


def compile_contract(contract: Contract) -> CompiledContract:
    return CompiledContract(contract, Matcher(contract.match))


def matching_contracts(
    contracts: Iterable[CompiledContract], kind: ContractKind, tool: Tool
) -> Iterator[Contract]:
    return (c for c, matcher in contracts if c.kind == kind and matcher.matches(tool))


def guard_veto(
    contracts: Sequence[CompiledContract], tool: Tool, known: facts.Facts, now: datetime
) -> Veto | None:
    for contract in matching_contracts(contracts, "guard", tool):
        for predicate in contract.require:
            if facts.holds(predicate, known, now) is False:
                waiting = (
                    "Waiting may help." if contract.waiting_helps else "Waiting will not help."
                )
                reason = (
                    f"`{predicate.fact}` is {facts.describe_fact(known[predicate.fact])}, and "
                    f"{contract.id!r} needs it to be {facts.describe_predicate(predicate)}. "
                    f"{waiting}"
                )
                return Veto("guard", with_hint(reason, contract), contract.id, predicate.fact)
    return None


def circuit_veto(
    contracts: Sequence[CompiledContract], tool: Tool, identity: str, loop_state: LoopState
) -> Veto | None:
    # Reading is the remedy for a failed edit, and writing for a failed read.
    if tool.kind in ("read", "edit"):
        return None
    for contract in matching_contracts(contracts, "circuit", tool):
        if (count := unchanged_failures(loop_state, identity)) >= contract.threshold:
            times = "once" if count == 1 else f"the same way {count} times"
            reason = (
                f"This call has failed {times} and nothing has changed since, so "
                f"{contract.id!r} stops it until something does."
            )
            return Veto("circuit", with_hint(reason, contract), contract.id)
    return None


def choose_follow_up(
    contracts: Sequence[CompiledContract], tool: Tool, known: facts.Facts, now: datetime
) -> Contract | str | None:
    """Returns the one follow-up that the facts call for, or why there is not exactly one."""
    candidates = []
    for contract in matching_contracts(contracts, "followUp", tool):
        answers = {p.fact: facts.holds(p, known, now) for p in contract.require}
        if any(facts.holds(p, known, now) is False for p in contract.require):
            continue
        if missing := [path for path, answer in answers.items() if answer is None]:
            return f"`{missing[0]}` is not known"
        candidates.append(contract)
    if len({contract.run for contract in candidates}) > 1:
        return f"both {candidates[0].id!r} and {candidates[-1].id!r} apply"
    return candidates[0] if candidates else None


def with_hint(text: str, contract: Contract) -> str:
    return f"{text} {contract.hint}" if contract.hint else text
