"""DeepSeek Harness, from the documented format of its bridge for Claude Code's hooks."""

import json
from pathlib import Path

from waypost_server.harnesses.adapters import commands, family, tools
from waypost_server.harnesses.adapters.base import Adapter, InstallTarget
from waypost_server.harnesses.adapters.payloads import Json

_COMMAND = commands.hook("dsh")


def _outcome(payload: Json) -> Json:
    return {"status": "unknown", "output": tools.output(payload.get("tool_response"))}


def _file(site: InstallTarget) -> Path:
    return site.folder("DSH_HOME", ".dsh") / "waypost-hooks.json"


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
    # What a hook adds to the conversation comes by again as a prompt.
    lambda payload: family.read(payload, _outcome, machine_prefixes=("[Waypost",)),
    family.write,
    lambda site: [family.handlers(_file(site), _COMMAND, {})],
    _COMMAND,
    family.probe,
    notes=_notes,
    shows=lambda *_: False,
)
