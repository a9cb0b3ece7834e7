"""Reads what people and agents said in the transcripts that Entire keeps in a repository.

They are the `full.jsonl` files on the branch `entire/checkpoints/v1`, as Claude Code or Codex wrote
them. A session is there once for each checkpoint, so only its longest copy is read.
"""

import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from pydantic import BaseModel, TypeAdapter

from tests.benchmarks.replaying import git
from tests.benchmarks.transcripts import BRANCH, transcripts

# A transcript gives these the person's role, but no prompt hook reports them as a person's.
_FROM_HARNESS = re.compile(r"\s*(?:<[a-z]+[-_][a-z_-]+[ >]|\[Request interrupted)")


class Message(BaseModel):
    at: datetime
    by_person: bool
    text: str


class Chat(BaseModel):
    id: str
    project: str
    cwd: str
    messages: list[Message]
    """The person's messages, and the agent's last one in each turn."""


def load(repository: Path, cache: Path | None) -> list[Chat]:
    """Returns the sessions in which a person spoke. `cache` is a folder to keep them in."""
    if not cache:
        return list(_read(repository))
    chats = TypeAdapter(list[Chat])
    file = cache / f"{git(repository, 'rev-parse', BRANCH).strip()}.json"
    if not file.exists():
        cache.mkdir(parents=True, exist_ok=True)
        file.write_bytes(chats.dump_json(list(_read(repository))))
    return chats.validate_json(file.read_bytes())


def _read(repository: Path) -> Iterator[Chat]:
    for session, records in transcripts(repository):
        cwd, messages = "", []
        for record in records:
            payload = record.get("payload", {})
            if record.get("type") == "session_meta" and "subagent" in payload.get("source", ""):
                break
            cwd = cwd or record.get("cwd") or payload.get("cwd", "")
            if message := _message(record):
                if messages and not (message.by_person or messages[-1].by_person):
                    messages.pop()
                messages.append(message)
        if any(message.by_person for message in messages):
            yield Chat(id=session, project=str(repository), cwd=cwd, messages=messages)


def _message(record: dict) -> Message | None:
    kind, payload = record.get("type"), record.get("payload", {})
    if any(map(record.get, ("isMeta", "isSidechain", "isCompactSummary"))):
        return None
    if kind == "event_msg" and payload.get("type") in ("user_message", "agent_message"):
        by_person, text = payload["type"] == "user_message", payload["message"]
    elif kind in ("user", "assistant") and isinstance(record.get("message"), dict):
        by_person, text = kind == "user", record["message"].get("content", "")
        if not isinstance(text, str):
            text = "\n".join(part["text"] for part in text if part.get("type") == "text")
    else:
        return None
    if not text.strip() or "timestamp" not in record or (by_person and _FROM_HARNESS.match(text)):
        return None
    return Message(at=record["timestamp"], by_person=by_person, text=text)
