"""Holds an agent's final message against its session's log."""

from pathlib import Path, PurePosixPath

from waypost_protocol.tools import Tool
from waypost_server.runners.output import parse_counts
from waypost_server.runtime.call_identity import folder_of
from waypost_server.runtime.claims import Claim, claims_in
from waypost_server.runtime.command_purposes import Work
from waypost_server.runtime.observations import Observation
from waypost_server.runtime.work_evidence import EvidenceUpdate, Failure, Moment
from waypost_server.sessions.session_config import find_repository
from waypost_server.sessions.session_log import Entry
from waypost_server.shell.commands import SimpleCommand, resolve
from waypost_server.shell.programs import option_value
from waypost_server.workspace.recent_changes import may_have_changed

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

    EvidenceUpdate(state.evidence, _now(entry), entry.redact, is_own).apply(tool, seen, output)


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
    branch = failures["push"].branch if "push" in failures else ""
    wrong = {
        claim.work
        for claim in set(claims_in(final_message, commands, branch))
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


def _now(entry: Entry) -> Moment:
    message_id = next(reversed(entry.state.message_ids), None)
    return Moment(turn=entry.state.turn, message_id=message_id, at=entry.at.timestamp())


def _is_outdated(entry: Entry, failure: Failure, work: Work) -> bool:
    """Whether the person or a subagent may have done, between turns, what the log does not show."""
    now, state = _now(entry), entry.state
    if (failure.turn, failure.message_id) == (now.turn, now.message_id):
        return False
    if (
        work in ("commit", "push")
        or state.evidence.has_subagents
        or failure.edited
        or not state.cwd
    ):
        return True
    repository = find_repository(state.cwd)
    return may_have_changed(repository.root if repository else Path(state.cwd), failure.at)


def _contradicts(entry: Entry, failure: Failure, claim: Claim) -> bool:
    evidence = entry.state.evidence
    if _is_outdated(entry, failure, claim.work):
        return False
    if claim.scope and (not failure.whole_suite or failure.others_passed):
        return False
    if claim.scope == "existing" and (evidence.tests_edited or evidence.has_subagents):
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
