"""Turns a harness's tool calls and results into the one form that rules are written for."""

import json
import re

from waypost_protocol.methods.session import BeforeToolParams
from waypost_protocol.tools import Tool, ToolKind
from waypost_server.harnesses.adapters.base import ToolResult
from waypost_server.harnesses.adapters.payloads import Json, list_at, text_at
from waypost_server.harnesses.settings.entries import SERVER_NAME

SESSION_ARGUMENT = "sessionId"
NO_ID = "?"
"""In place of the id of a call, where the payload has none."""

# The harnesses borrow each other's names, and none gives one a different meaning.
_NAMES: dict[ToolKind, str] = {
    "shell": "bash shell run_shell_command exec_command",
    "read": "read read_file read_many_files notebookread view_image grep grep_search "
    "search_file_content glob ls list list_directory",
    "edit": "edit multiedit notebookedit write write_file replace strreplace delete "
    "apply_patch patch",
    "poll": "bashoutput taskoutput write_stdin wait_agent read_background_output "
    "list_background_processes",
    "delegate": "agent task subagent invoke_agent spawn_agent",
}
_KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}
_PATH_KEYS = ("file_path", "filePath", "notebook_path", "absolute_path", "path", "dir_path")
_PATCHED = re.compile(r"^[ \t]*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", re.MULTILINE)
_OWN = re.compile(rf"(?:mcp__{SERVER_NAME}__|(?:mcp_)?{SERVER_NAME}_)([a-z]+(?:_[a-z]+)?)")


def call_event(session: Json, name: str, arguments: object, call_id: str = "") -> BeforeToolParams:
    return BeforeToolParams(**session, call_id=call_id or NO_ID, tool=parse_tool(name, arguments))


def result_event(session: Json, call: BeforeToolParams, outcome: Json) -> ToolResult:
    """Returns the result of `call`. `outcome` has its status, exit code and output."""
    return ToolResult(**session, call_id=call.call_id, call=call, **outcome)


def exit_outcome(code: int, output: str) -> Json:
    return {"status": "error" if code else "ok", "exit_code": code, "output": output}


def parse_tool(name: str, arguments: object) -> Tool:
    kind = _KINDS.get(name.lower().removeprefix("collaboration"), "other")
    command = paths = None
    if kind == "shell":
        command = text_at(arguments, "command", "cmd")
    elif kind in ("read", "edit"):
        patch = text_at(arguments, "patchText", "command", "input")
        named = [text_at(arguments, *_PATH_KEYS), *_PATCHED.findall(patch)]
        paths = [path.strip() for path in named if path] or None
    elif waypost_tool(name) and isinstance(arguments, dict):
        arguments = {key: value for key, value in arguments.items() if key != SESSION_ARGUMENT}
    return Tool(name=name or "unnamed", kind=kind, command=command, paths=paths, input=arguments)


def waypost_tool(name: str) -> str | None:
    """Returns which of the tools of `waypost mcp` this is, if any."""
    found = _OWN.fullmatch(name)
    return found[1] if found else None


def output_text(response: object) -> str:
    """Returns a result as text: a string, MCP's blocks, or failing those its JSON."""
    if response is None or isinstance(response, str):
        return response or ""
    blocks = response if isinstance(response, list) else list_at(response, "content")
    if texts := [found for block in blocks if (found := text_at(block, "text"))]:
        return "\n".join(texts)
    return json.dumps(response, ensure_ascii=False)
