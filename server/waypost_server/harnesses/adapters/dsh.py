"""DeepSeek Harness, from the documented format of its bridge for Claude Code's hooks."""

import json
from collections.abc import Iterator
from pathlib import Path

from waypost_protocol.methods.session import PromptParams
from waypost_server.harnesses.adapters import commands, family, tools
from waypost_server.harnesses.adapters.adapter import Adapter, Event, InstallTarget, Json
from waypost_server.harnesses.settings.parts import Part

_COMMAND = commands.hook("dsh")


def _read(payload: Json) -> Iterator[Event]:
    for event in family.read(payload, _outcome):
        # What a hook adds to the conversation comes by again as a prompt.
        if isinstance(event, PromptParams) and event.text.startswith("[Waypost"):
            event.source = "machine"
        yield event


def _outcome(payload: Json) -> Json:
    return {"status": "unknown", "output": tools.output(payload.get("tool_response"))}


def _file(site: InstallTarget) -> Path:
    folder = site.project / ".dsh" if site.project else site.of_user("DSH_HOME", ".dsh")
    return folder / "waypost-hooks.json"


def _parts(site: InstallTarget) -> list[Part]:
    return [family.handlers(_file(site), _COMMAND, {})]


def _notes(site: InstallTarget) -> list[str]:
    return [
        "DSH reads no hooks by itself. Add this to your profile's cordis.patch.yml:\n"
        "- insert:\n"
        "    - id: waypost\n"
        "      name: '@deepseek-ai/dsh-hooks-claude-code'\n"
        "      config:\n"
        f"        configPath: {json.dumps(str(_file(site)), ensure_ascii=False)}"
    ]


ADAPTER = Adapter(
    "dsh",
    "DeepSeek Harness",
    _read,
    family.write,
    _parts,
    _COMMAND,
    family.probe,
    notes=_notes,
    shows=lambda *_: False,
)
