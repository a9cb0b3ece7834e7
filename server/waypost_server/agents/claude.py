"""Claude Code as a headless worker or reviewer."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from waypost_protocol.base import Usage
from waypost_server.agents.agent import Capabilities
from waypost_server.agents.headless import Cli, CliEvent, Launch, TurnState, tool_activity

_HEADLESS = ("--print", "--output-format=stream-json", "--verbose")
_INPUT_COUNTS = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


def _reviewer(folder: Path, env: Mapping[str, str], schema: Mapping[str, Any] | None) -> Launch:
    arguments = [
        *_HEADLESS,
        *("--tools", ""),
        "--permission-mode=dontAsk",
        "--strict-mcp-config",
        '--settings={"disableAllHooks":true}',
        "--no-session-persistence",
        "--system-prompt=Follow the instructions at the start of the message.",
    ]
    if schema is not None:
        arguments.append(f"--json-schema={json.dumps(dict(schema))}")
    # Even without tools, an `@path` in the evidence would attach that file, and CLAUDE.md loads.
    return Launch(arguments, {"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1", "CLAUDE_CODE_SAFE_MODE": "1"})


def _read(event: CliEvent, turn: TurnState) -> Iterator[str]:
    if event["type"] == "assistant":
        for block in event["message"]["content"]:
            if block["type"] == "tool_use":
                yield tool_activity(block["name"], block["input"])
            elif block["type"] == "text" and not event.get("parent_tool_use_id"):
                turn.message = block["text"]
    elif event["type"] == "result":
        structured = event.get("structured_output")
        turn.message = json.dumps(structured) if structured else event.get("result") or turn.message
        turn.error = _error(event)
        turn.usage = _usage(event)
        turn.ended = True


def _error(result: CliEvent) -> str | None:
    if (result.get("prompt_ending") or {}).get("kind") == "blocked_by_hook":
        return f"a hook blocked the prompt. {result.get('result', '')}"
    # An API error has the subtype "success".
    if result["is_error"] or result["subtype"] != "success":
        return str(result.get("result") or "; ".join(result.get("errors", [])) or result["subtype"])
    return None


def _usage(result: CliEvent) -> Usage:
    # Unlike `usage`, this includes subagents.
    models = (result.get("modelUsage") or {}).values()
    if not models:
        return Usage(cost_usd=result.get("total_cost_usd"))
    priced = all(model.get("costBasis") != "unknown" for model in models)
    return Usage(
        input_tokens=sum(model[count] for model in models for count in _INPUT_COUNTS),
        output_tokens=sum(model["outputTokens"] for model in models),
        cost_usd=result.get("total_cost_usd") if priced else None,
    )


CLI = Cli(
    program="claude",
    title="Claude Code",
    worker=Launch([*_HEADLESS, "--permission-mode=acceptEdits", "--allowedTools=Bash"]),
    reviewer=_reviewer,
    read=_read,
    capabilities=Capabilities(cost=True, tokens=True),
    spend_option="--max-budget-usd",
    ephemeral=Launch(["--no-session-persistence"], {"CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1"}),
)
