"""Turns the transcripts that Entire keeps in a repository back into the payloads of hooks."""

import json
import re
import subprocess

BRANCH = "entire/checkpoints/v1"
_CODEX_RESULT = re.compile(
    r"Process (?:exited with code (-?\d+)|running with session ID (\d+)).*?\nOutput:\n", re.DOTALL
)


def transcripts(repository):
    """Yields each session's id and records. Of its many copies, the longest counts."""

    def git(*words):
        return subprocess.run(["git", "-C", repository, *words], capture_output=True).stdout

    longest = {}
    for row in git("ls-tree", "-r", "-l", BRANCH).decode().splitlines():
        _, _, blob, size, path = row.split(None, 4)
        # A partial clone lists some with no size.
        if path.endswith("/full.jsonl") and size.isdecimal():
            about = git("show", f"{BRANCH}:{path.removesuffix('full.jsonl')}metadata.json")
            id = _parsed(about).get("session_id", blob)
            longest[id] = max(longest.get(id, (0, "")), (int(size), blob))
    for id, (_, blob) in longest.items():
        yield id, [_parsed(line) for line in git("cat-file", "blob", blob).splitlines()]


def sessions(repository):
    """Yields each session's id, harness and payloads."""
    for id, lines in transcripts(repository):
        if any(line.get("type") == "session_meta" for line in lines):
            yield id, "codex", list(_codex_payloads(lines))
        else:
            yield id, "claude", list(_claude_payloads(lines))


def _parsed(text):
    try:
        value = json.loads(text)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def _payload(event, cwd, **fields):
    return {"hook_event_name": event, "session_id": "replay", "cwd": cwd, **fields}


def _text(content):
    if isinstance(content, str):
        return content
    return "\n".join(block.get("text", "") for block in content or () if isinstance(block, dict))


def _claude_payloads(lines):
    calls, said, cwd, seen = {}, "", "/", set()
    for line in lines:
        message = line.get("message")
        if not isinstance(message, dict) or line.get("isSidechain") or line.get("uuid") in seen:
            continue
        seen |= {line.get("uuid")} - {None}
        content, cwd = message.get("content") or "", line.get("cwd", cwd)
        blocks = [] if isinstance(content, str) else content
        if line.get("type") == "assistant":
            said = _text(content).strip() or said
            for block in blocks:
                if block.get("type") == "tool_use":
                    call = {"tool_name": block["name"], "tool_input": block.get("input")}
                    calls[block["id"]], said = (cwd, call | {"tool_use_id": block["id"]}), ""
        elif results := [block for block in blocks if block.get("type") == "tool_result"]:
            for block in results:
                if announced := calls.pop(block["tool_use_id"], None):
                    yield _claude_result(*announced, block, line.get("toolUseResult"))
        elif not line.get("isCompactSummary"):
            if said and not _text(content).startswith("[Request interrupted"):
                yield _payload("Stop", cwd, last_assistant_message=said)
            said = ""
            if not line.get("isMeta"):
                yield _payload("UserPromptSubmit", cwd, prompt=_text(content))
    if said:
        yield _payload("Stop", cwd, last_assistant_message=said)


def _claude_result(cwd, call, block, response):
    text = _text(block.get("content"))
    if block.get("is_error"):
        return _payload("PostToolUseFailure", cwd, **call, error=text)
    return _payload("PostToolUse", cwd, **call, tool_response=response or text)


def _codex_payloads(lines):
    """Yields results with no exit code, as Codex's hooks do. A slow one comes once it has ended."""
    calls, running, cwd = {}, {}, "/"
    for line in lines:
        record = line.get("payload") if isinstance(line.get("payload"), dict) else {}
        cwd = record.get("cwd", cwd) if line.get("type") == "turn_context" else cwd
        match record.get("type"):
            case "user_message":
                yield _payload("UserPromptSubmit", cwd, prompt=record["message"])
            case "task_complete" if record.get("last_agent_message"):
                yield _payload("Stop", cwd, last_assistant_message=record["last_agent_message"])
            case "function_call":
                calls[record["call_id"]] = record["name"], _parsed(record["arguments"])
            case "custom_tool_call":
                calls[record["call_id"]] = record["name"], {"command": record["input"]}
            case "function_call_output" | "custom_tool_call_output" if record["call_id"] in calls:
                (name, arguments), output = calls.pop(record["call_id"]), _text(record["output"])
                if ending := _CODEX_RESULT.search(output):
                    job = str(arguments.get("session_id"))
                    arguments, before = running.pop(job, (arguments, ""))
                    name, output = "Bash", before + output[ending.end() :]
                    if ending[2]:
                        running[ending[2]] = arguments, output
                        continue
                call = {
                    "tool_name": name,
                    "tool_input": arguments,
                    "tool_use_id": record["call_id"],
                }
                yield _payload("PostToolUse", cwd, **call, tool_response=output)
