"""Gemini CLI as a headless worker or reviewer."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from waypost_protocol.base import Usage
from waypost_server.agents.agent import Capabilities
from waypost_server.agents.headless import Cli, CliEvent, Launch, TurnState, tool_activity

_HEADLESS = ("--skip-trust", "--output-format=stream-json")
_REVIEWER_SETTINGS = {
    "hooksConfig": {"enabled": False},
    "tools": {"core": []},
    "context": {"includeDirectoryTree": False},
}
_TOOL_NAMES = {"replace": "Edit", "write_file": "Write", "read_file": "Read"}


def _reviewer(folder: Path, env: Mapping[str, str], schema: Mapping[str, Any] | None) -> Launch:
    # No flag turns hooks or tools off, but a trusted folder's settings override the user's.
    settings = folder / ".gemini"
    settings.mkdir()
    (settings / "settings.json").write_text(json.dumps(_REVIEWER_SETTINGS))
    # It loads the nearest .env: make that the user's, not one left in the shared temporary folder.
    home = _home(env)
    own = (path for path in (home / ".gemini/.env", home / ".env") if path.exists())
    (settings / ".env").symlink_to(next(own, Path(os.devnull)))
    return Launch(
        [
            *_HEADLESS,
            "--approval-mode=default",
            "--extensions=none",
            "--allowed-mcp-server-names=none",
        ],
        {"GEMINI_CLI_TRUST_WORKSPACE": "true"},  # --skip-trust applies after settings are read
    )


def _home(env: Mapping[str, str]) -> Path:
    return Path(env.get("GEMINI_CLI_HOME") or env.get("HOME") or Path.home())


def _records(cwd: Path, env: Mapping[str, str]) -> list[Path]:
    """Returns the folders with a project's chats, memory and history. No option turns them off."""
    found = []
    for label in (cwd / _home(env)).glob(".gemini/*/*/.project_root"):
        with suppress(OSError):  # another project's may go at any time
            if label.read_bytes().strip() == bytes(cwd):
                found.append(label.parent)
    return found


def _read(event: CliEvent, turn: TurnState) -> Iterator[str]:
    match event:
        case {"type": "message", "role": "assistant", "content": text}:
            turn.message += text
        case {"type": "tool_use", "tool_name": str(name), "parameters": arguments}:
            turn.message = ""
            yield tool_activity(_TOOL_NAMES.get(name, name), arguments)
        case {"type": "error", "severity": "error", "message": str(message)}:
            turn.error = message
        case {"type": "result", "status": status}:
            if status != "success":
                turn.error = str(event.get("error", {}).get("message") or turn.error or status)
            turn.usage = _usage(event.get("stats") or {})
            turn.ended = True


def _usage(stats: CliEvent) -> Usage:
    if not stats.get("total_tokens"):
        return Usage()
    # Its `output_tokens` leaves out thinking, which is billed as output.
    output = stats["total_tokens"] - stats["input_tokens"]
    return Usage(input_tokens=stats["input_tokens"], output_tokens=output)


CLI = Cli(
    program="gemini",
    title="Gemini CLI",
    worker=Launch([*_HEADLESS, "--approval-mode=yolo"]),
    reviewer=_reviewer,
    read=_read,
    capabilities=Capabilities(tokens=True),
    records=_records,
)
