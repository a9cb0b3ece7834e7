"""opencode. `opencode.js` is the plugin that sends its callbacks' arguments here."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from waypost_protocol.methods.session import (
    BeforeToolParams,
    CloseParams,
    OpenParams,
    PromptParams,
    TurnEndParams,
)
from waypost_server.harnesses.adapters import commands, tools
from waypost_server.harnesses.adapters.adapter import (
    Adapter,
    Answer,
    Event,
    InstallTarget,
    Json,
    Result,
    items,
    present,
    table,
    text,
)
from waypost_server.harnesses.settings.parts import OwnFile, Part

_COMMAND = commands.hook("opencode")
_QUOTED_CONTROL = re.compile(r'"(/(?:task|guard)\b.*)"', re.DOTALL)
_STOPS = {"MessageAbortedError": "interrupted", "MessageOutputLengthError": "maxTokens"}


def _read(payload: Json) -> Iterator[Event]:
    given, made = table(payload, "input"), table(payload, "output")
    properties = table(table(payload, "event"), "properties")
    info = table(properties, "info")
    session: Json = {
        "session_id": text(given, "sessionID") or text(properties, "sessionID") or text(info, "id"),
        "parent_session_id": text(payload, "parentID") or text(info, "parentID"),
        "cwd": text(info, "directory") or payload["cwd"],
    }
    match payload.get("hook_event_name"):
        case "session.created":
            yield OpenParams(**session)
        case "session.compacted":
            yield OpenParams(**session, compacted=True)
        case "chat.message":
            yield _prompt(session, made)
        case "tool.execute.before":
            yield _call(session, given, made.get("args"))
        case "tool.execute.after":
            call = _call(session, given, given.get("args"))
            yield Result(**session, call_id=call.call_id, call=call, **_outcome(made))
        case "session.idle" if not session["parent_session_id"]:
            last = table(payload, "last")
            error = text(table(table(last, "info"), "error"), "name")
            reason = _STOPS.get(error, "error") if error else text(table(last, "info"), "finish")
            yield TurnEndParams(**session, last_message=_words(last), stop_reason=reason)
        case "session.idle" | "session.deleted":
            yield CloseParams(**session)


def _prompt(session: Json, made: Json) -> PromptParams:
    words = _words(made)
    # `opencode run` puts quotes around an argument that has spaces.
    if control := _QUOTED_CONTROL.fullmatch(words):
        words = control[1].replace('\\"', '"')
    return PromptParams(
        **session,
        text=words,
        source="human" if words and not session["parent_session_id"] else "machine",
        message_id=text(table(made, "message"), "id"),
        attachments=sum(text(part, "type") == "file" for part in items(made, "parts")),
    )


def _words(message: Json) -> str:
    parts = (part for part in items(message, "parts") if text(part, "type") == "text")
    return "\n".join(text(part, "text") for part in parts if not part.get("synthetic"))


def _call(session: Json, given: Json, arguments: object) -> BeforeToolParams:
    tool = tools.tool(text(given, "tool"), arguments)
    return BeforeToolParams(**session, call_id=text(given, "callID") or tools.NO_ID, tool=tool)


def _outcome(made: Json) -> Json:
    if error := text(made, "error"):
        return {"status": "interrupted" if "aborted" in error else "error", "output": error}
    output, metadata = tools.output(made.get("output", made)), table(made, "metadata")
    if isinstance(code := metadata.get("exit"), int):
        return {"status": "error" if code else "ok", "exit_code": code, "output": output}
    if "exit" in metadata:
        timed_out = "exceeding timeout" in output[-1000:]
        return {"status": "timeout" if timed_out else "interrupted", "output": output}
    return {"status": "error" if made.get("isError") else "ok", "output": output}


def _write(payload: Json, event: Event, answer: Answer) -> Json:
    return present(
        reason=answer.refusal,
        context=answer.context,
        systemMessage=answer.message,
        args=answer.tied,
    )


def _parts(site: InstallTarget) -> list[Part]:
    user = site.of_user("XDG_CONFIG_HOME", ".config") / "opencode"
    server = [commands.MCP["command"], *commands.MCP["args"]]
    plugin = (
        f"// {OwnFile.MARK}\n"
        f"const HOOK = {json.dumps(_COMMAND)};\n"
        f"const SERVER = {json.dumps(server)};\n\n"
        f"{Path(__file__).with_suffix('.js').read_text()}"
    )
    folder = site.project / ".opencode" if site.project else user
    return [OwnFile(folder / "plugins/waypost.js", plugin)]


def _probe(session_id: str) -> Json:
    given = {"sessionID": session_id, "tool": "read"}
    return {"hook_event_name": "tool.execute.before", "input": given}


ADAPTER = Adapter(
    "opencode", "opencode", _read, _write, _parts, _COMMAND, _probe, waits_for_ever=True
)
