"""The records of a session that serve a request.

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

_CONTROL = re.compile(r"\s*/guard\s")
_NAME = re.compile(r"[\w-]+")


@dataclass(frozen=True)
class Request:
    """A message that was admitted as it was typed, or a whole batch that was delivered later."""

    source: Source
    message_ids: list[str]
    carrier: str
    """The message under whose id the log lists its work."""


@dataclass
class Step:
    kind: EvidenceKind
    source: Source
    mixed: bool = False
    outcome: str = ""
    """Of a call."""


def request_in(event: Event) -> Request | None:
    data = event.data
    typed = event.kind == "session/prompt" and data.get("source", "human") == "human"
    if not typed or data.get("decision") != "admit" or _CONTROL.match(data.get("text", "")):
        return None
    return Request(event, [data["messageId"]], data["messageId"])


def request_of(batch: Batch) -> Request:
    return Request(batch, [m.id for m in batch.messages], batch.delivered_with or "")


def chosen(requests: Sequence[Request], ids: Sequence[str], words: str | None) -> list[Request]:
    """`requests` are oldest first."""
    if ids:
        if missing := set(ids).difference(*(request.message_ids for request in requests)):
            raise Refusal(
                "notFound",
                f"No message {min(missing)!r} was admitted in this session, so no work serves it.",
            )
        return [request for request in requests if set(ids) & set(request.message_ids)]
    wanted = (words or "").casefold().split()
    for request in reversed(requests):
        text = text_of(request.source).casefold()
        if all(word in text for word in wanted):
            return [request]
    which = "with those words " if wanted else ""
    raise Refusal("notFound", f"No request {which}was admitted in this session.")


@dataclass
class Trail:
    """Is given a session's events in order, and keeps those that are linked to `requests`."""

    requests: Sequence[Request]
    others: Iterable[Request]
    steps: list[Step] = field(default_factory=list)
    jobs: dict[str, Step | None] = field(default_factory=dict)
    """Each with the record of its end."""

    def __post_init__(self) -> None:
        self.steps = [Step("request", request.source) for request in self.requests]
        self._ours = {request.carrier for request in self.requests}
        self._theirs = {request.carrier for request in self.others}
        self._calls: dict[str, Step] = {}
        self._running: set[str] = set()
        self._mixed_jobs: set[str] = set()

    def add(self, event: Event) -> None:
        data = event.data
        served = set(data.get("messageIds", ()))
        ours, mixed = bool(served & self._ours), bool(served & self._theirs)
        match event.kind:
            case "session/call" if ours:
                denied = data.get("decision") == "deny"
                step = Step("call", event, mixed, "denied" if denied else "no recorded result")
                self.steps.append(step)
                self._calls[data["callId"]] = step
                if not denied and _is_detached(data.get("tool", {})):
                    self._start(data["callId"], mixed)
            case "session/call":
                # Some harnesses use an id again, and a result follows its latest call.
                self._calls.pop(data["callId"], None)
            case "session/result" if call := self._calls.get(data["callId"]):
                call.outcome = _outcome(data)
                self.steps.append(Step("result", event, call.mixed))
            case "session/turnEnd":
                running = set(data.get("background") or ())
                if ours:
                    self.steps.append(Step("reply", event, mixed))
                    for job in sorted(running - self._running):
                        self._start(job, mixed)
                self._running = running
            case "session/prompt" if data.get("source") == "machine":
                self._notified(event)

    def _start(self, job: str, mixed: bool) -> None:
        self.jobs.setdefault(job, None)
        if mixed:
            self._mixed_jobs.add(job)

    def _notified(self, event: Event) -> None:
        """A harness reports a job's end as a prompt that names the job, or the call behind it."""
        names = set(_NAME.findall(event.data.get("text", "")))
        if ended := [job for job, end in self.jobs.items() if not end and job in names]:
            step = Step("jobEnd", event, bool(self._mixed_jobs.intersection(ended)))
            self.steps.append(step)
            self.jobs |= dict.fromkeys(ended, step)


def text_of(source: Source) -> str:
    """A record as it is read. Never as JSON, whose escapes would hide a secret from redaction."""
    if isinstance(source, Batch):
        return "\n\n".join(message.text for message in source.messages)
    data = source.data
    match source.kind:
        case "session/call":
            tool = data.get("tool", {})
            subject = tool.get("command") or " ".join(tool.get("paths") or ())
            return "\n".join([f"{tool.get('name')} {subject}", *_lines(tool.get("input"), "input")])
        case "session/result":
            return f"{_outcome(data)}\n{data.get('output') or ''}"
        case "session/turnEnd":
            return str(data.get("lastMessage") or "")
    return str(data.get("text", ""))


def digest(source: Source) -> str:
    content = text_of(source) if isinstance(source, Batch) else [source.kind, source.data]
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _lines(value: object, name: str) -> list[str]:
    if isinstance(value, dict):
        return [line for key, part in value.items() for line in _lines(part, f"{name}.{key}")]
    if isinstance(value, list):
        return [line for part in value for line in _lines(part, name)]
    # Quoted, as the redactor takes `password: "word"` for a secret and `password: word` for code.
    return [] if value is None else [f'{name}: "{value}"']


def _outcome(result: Mapping[str, object]) -> str:
    code = result.get("exitCode")
    return f"{result.get('status', 'unknown')}{'' if code is None else f', exit {code}'}"


def _is_detached(tool: Mapping[str, object]) -> bool:
    given = tool.get("input")
    return isinstance(given, dict) and any(
        given.get(flag) is True for flag in ("run_in_background", "is_background")
    )
