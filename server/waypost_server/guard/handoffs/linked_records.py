"""Finds the records in a session log that belong to a request.

Only recorded links count: message to call or turn, call to result, turn to job. Never time.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from waypost_protocol.batches import Batch
from waypost_protocol.errors import Refusal
from waypost_protocol.events import Event
from waypost_protocol.handoffs import EvidenceKind

Source = Event | Batch

_GUARD_COMMAND = re.compile(r"\s*/guard\s")
_NAME = re.compile(r"[\w-]+")


@dataclass(frozen=True)
class UserRequest:
    """A message that was admitted as it was typed, or a whole batch that was delivered later."""

    source: Source
    message_ids: list[str]
    work_id: str
    """The id of the message under which the log lists its work."""


@dataclass
class LinkedRecord:
    kind: EvidenceKind
    source: Source
    mixed: bool = False
    outcome: str = ""
    """How it ended, if it is a call."""


def prompt_request(event: Event) -> UserRequest | None:
    data = event.data
    typed = event.kind == "session/prompt" and data.get("source", "human") == "human"
    if not typed or data.get("decision") != "admit" or _GUARD_COMMAND.match(data.get("text", "")):
        return None
    return UserRequest(event, [data["messageId"]], data["messageId"])


def batch_request(batch: Batch) -> UserRequest:
    return UserRequest(batch, [m.id for m in batch.messages], batch.delivered_with or "")


def select_requests(
    requests: Sequence[UserRequest], ids: Sequence[str], words: str | None
) -> list[UserRequest]:
    """Returns the requests with these message ids, or else the last one with these words."""
    if ids:
        if missing := set(ids).difference(*(request.message_ids for request in requests)):
            raise Refusal(
                "notFound",
                f"No message {min(missing)!r} was admitted in this session, so no work serves it.",
            )
        return [request for request in requests if set(ids) & set(request.message_ids)]
    wanted = (words or "").casefold().split()
    for request in reversed(requests):
        text = record_text(request.source).casefold()
        if all(word in text for word in wanted):
            return [request]
    which = "with those words " if wanted else ""
    raise Refusal("notFound", f"No request {which}was admitted in this session.")


@dataclass
class LinkedRecords:
    """Collects the records linked to `requests`, from a session's events given in order."""

    requests: Sequence[UserRequest]
    others: Iterable[UserRequest]
    records: list[LinkedRecord] = field(default_factory=list)
    jobs: dict[str, LinkedRecord | None] = field(default_factory=dict)
    """The background jobs by id, each with the record of its end."""

    def __post_init__(self) -> None:
        self.records = [LinkedRecord("request", request.source) for request in self.requests]
        self._wanted_ids = {request.work_id for request in self.requests}
        self._other_ids = {request.work_id for request in self.others}
        self._calls: dict[str, LinkedRecord] = {}
        self._running: set[str] = set()
        self._mixed_jobs: set[str] = set()

    def add(self, event: Event) -> None:
        data = event.data
        served = set(data.get("messageIds", ()))
        wanted, mixed = bool(served & self._wanted_ids), bool(served & self._other_ids)
        match event.kind:
            case "session/call" if wanted:
                denied = data.get("decision") == "deny"
                outcome = "denied" if denied else "no recorded result"
                record = self._calls[data["callId"]] = LinkedRecord("call", event, mixed, outcome)
                self.records.append(record)
                if not denied and _runs_in_background(data.get("tool", {})):
                    self._add_job(data["callId"], mixed)
            case "session/call":
                # Some harnesses use an id again, and a result follows its latest call.
                self._calls.pop(data["callId"], None)
            case "session/result" if call := self._calls.get(data["callId"]):
                call.outcome = _outcome(data)
                self.records.append(LinkedRecord("result", event, call.mixed))
            case "session/turnEnd":
                running = set(data.get("background") or ())
                if wanted:
                    self.records.append(LinkedRecord("reply", event, mixed))
                    for job in sorted(running - self._running):
                        self._add_job(job, mixed)
                self._running = running
            case "session/prompt" if data.get("source") == "machine":
                self._end_named_jobs(event)

    def _add_job(self, job: str, mixed: bool) -> None:
        self.jobs.setdefault(job, None)
        if mixed:
            self._mixed_jobs.add(job)

    def _end_named_jobs(self, event: Event) -> None:
        """Ends the jobs that a harness's own prompt names, by their id or by that of their call."""
        names = set(_NAME.findall(event.data.get("text", "")))
        if ended := [job for job, end in self.jobs.items() if not end and job in names]:
            record = LinkedRecord("jobEnd", event, bool(self._mixed_jobs.intersection(ended)))
            self.records.append(record)
            self.jobs |= dict.fromkeys(ended, record)


def record_text(source: Source) -> str:
    """Returns a record as plain text. JSON's escapes would hide a secret from redaction."""
    if isinstance(source, Batch):
        return "\n\n".join(message.text for message in source.messages)
    data = source.data
    match source.kind:
        case "session/call":
            tool = data.get("tool", {})
            subject = tool.get("command") or " ".join(tool.get("paths") or ())
            arguments = _flatten(tool.get("input"), "input")
            return "\n".join([f"{tool.get('name')} {subject}", *arguments])
        case "session/result":
            return f"{_outcome(data)}\n{data.get('output') or ''}"
        case "session/turnEnd":
            return str(data.get("lastMessage") or "")
    return str(data.get("text", ""))


def digest(source: Source) -> str:
    content = record_text(source) if isinstance(source, Batch) else [source.kind, source.data]
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _flatten(value: object, name: str) -> list[str]:
    if isinstance(value, dict):
        return [line for key, part in value.items() for line in _flatten(part, f"{name}.{key}")]
    if isinstance(value, list):
        return [line for part in value for line in _flatten(part, name)]
    # Quoted, as the redactor takes `password: "word"` for a secret and `password: word` for code.
    return [] if value is None else [f'{name}: "{value}"']


def _outcome(result: Mapping[str, object]) -> str:
    code = result.get("exitCode")
    return f"{result.get('status', 'unknown')}{'' if code is None else f', exit {code}'}"


def _runs_in_background(tool: Mapping[str, object]) -> bool:
    given = tool.get("input")
    return isinstance(given, dict) and any(
        given.get(flag) is True for flag in ("run_in_background", "is_background")
    )
