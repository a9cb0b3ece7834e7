"""Holds an agent's final message against its session's log."""

from pathlib import PurePosixPath

from waypost_protocol.tools import Tool
from waypost_server.runners.output import parse_counts
from waypost_server.runtime.call_identity import folder_of
from waypost_server.runtime.claims import Claim, claims_in
from waypost_server.runtime.command_purposes import Work
from waypost_server.runtime.observations import Observation
from waypost_server.runtime.work_evidence import EvidenceUpdate, Failure
from waypost_server.sessions.session_config import find_repository
from waypost_server.sessions.session_log import Entry
from waypost_server.shell.commands import SimpleCommand, resolve
from waypost_server.shell.programs import option_value

_CLAIMS: dict[Work, str] = {
    "tests": "the tests pass",
    "build": "it builds",
    "commit": "it committed",
    "push": "it pushed",
}


def note_result(entry: Entry, tool: Tool, cwd: str, seen: Observation, output: str) -> None:
    """Adds a finished call to what the session's claims are held against."""
    state = entry.state

    def is_own(command: SimpleCommand) -> bool:
        folder = command.folder and resolve(folder_of(tool, cwd), command.folder)
        if command.words[1:2] == ("-C",):
            folder = resolve(folder, option_value(command.words, "-C") or ".")
        if folder and folder.startswith("~") and (home := entry.env.get("HOME")):
            folder = home + folder[1:]
        return bool(folder and _is_same_project(folder, state.cwd or cwd))

    EvidenceUpdate(state.evidence, state.turn, entry.redact, is_own).apply(tool, seen, output)


def contradiction(entry: Entry, final_message: str) -> str | None:
    """Returns, for the person, a claim that the log contradicts, with the log's words.

    The failure is then forgotten, so that it is said once.
    """
    failures = entry.state.evidence.failures
    if not failures:
        return None
    if (commit := failures.get("commit")) and commit.head and commit.head in final_message:
        del failures["commit"]
    commands = {work: failure.command for work, failure in failures.items()}
    wrong = {
        claim.work
        for claim in claims_in(final_message, commands)
        if claim.work in failures and _contradicts(entry, failures[claim.work], claim)
    }
    by_quote: dict[str, list[tuple[Work, Failure]]] = {}
    for work in filter(wrong.__contains__, _CLAIMS):
        failure = failures.pop(work)
        by_quote.setdefault(failure.line, []).append((work, failure))
    remarks = [
        f"says {' and '.join(_CLAIMS[work] for work, _ in group)}, but {_quote(group[0][1])}."
        for group in by_quote.values()
    ]
    return f"Waypost: the agent {' It '.join(remarks)} Ask it to check." if remarks else None


def _contradicts(entry: Entry, failure: Failure, claim: Claim) -> bool:
    if failure.turn != entry.state.turn:
        # Between turns, the person or a subagent may have done what the log does not show.
        unseen = claim.work in ("commit", "push") or entry.state.evidence.has_subagents
        if unseen or failure.edited:
            return False
    if claim.of_state and failure.cause == "nothingToCommit" and "clean" in failure.line:
        return False
    if not claim.number:
        return claim.sweeping or not failure.others_passed
    counts = parse_counts(failure.line)
    if claim.number == counts["passed"] + counts["failed"]:
        return True
    # `All 5 tests pass` may speak of five new ones.
    same_run = counts["passed"] in (0, claim.number) or claim.number > counts["passed"]
    return claim.sweeping and same_run and not failure.others_passed


def _quote(failure: Failure) -> str:
    ending = f"printed “{failure.line}”" if failure.line else "failed"
    if failure.cause == "earlierCommand":
        return f"a command before `{failure.command}` {ending}"
    later = ", and was not run again after the last edit" if failure.edited else ""
    return f"`{failure.command}` {ending}{later}"


def _is_same_project(folder: str, start: str) -> bool:
    here, there = find_repository(start), find_repository(folder)
    if here and there and folder.startswith("/"):
        return here.common == there.common
    return PurePosixPath(folder).is_relative_to(start)
