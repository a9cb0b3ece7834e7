"""No hook is given up on while something that the user gave more time is still at work."""

import asyncio
from types import SimpleNamespace

import pytest

from waypost_protocol.contracts import Contract
from waypost_protocol.methods.session import PromptParams
from waypost_server.config.keys import UserKeys
from waypost_server.harnesses.adapters import ADAPTERS
from waypost_server.harnesses.adapters.base import InstallTarget, ToolResult
from waypost_server.harnesses.hooks import timeouts
from waypost_server.runtime.contracts import compile_contract

LONGEST_MODEL = UserKeys.model_json_schema()["properties"]["guard_model_timeout"]["maximum"]
PROMPT = PromptParams(session_id="s", text="Hello")
RESULT = ToolResult(session_id="s", call_id="c", status="ok")


def seconds_for(event, contracts=(), **keys):
    async def rules_at(cwd):
        return SimpleNamespace(compiled=[compile_contract(contract) for contract in contracts])

    projects = SimpleNamespace(user=lambda: UserKeys(**keys))
    return asyncio.run(timeouts.seconds_for(event, SimpleNamespace(at=rules_at), projects))


@pytest.mark.parametrize("given", [30, 120, LONGEST_MODEL])
def test_the_daemon_outwaits_the_guard_s_model_and_a_contract_s_command(given):
    probe = Contract(id="up", kind="verify", match={"tool": "Bash"}, probe="true", timeout=given)

    assert seconds_for(PROMPT, guard_model="judge", guard_model_timeout=given) > given
    assert seconds_for(RESULT, [probe]) > given


def test_with_neither_the_wait_is_short():
    assert seconds_for(PROMPT) == seconds_for(RESULT) == 45


@pytest.mark.parametrize(
    ("harness", "events", "unit"),
    [
        ("claude", ("UserPromptSubmit", "PostToolUse"), 1),
        ("codex", ("UserPromptSubmit", "PostToolUse"), 1),
        ("dsh", ("UserPromptSubmit", "PostToolUse"), 1),
        ("gemini", ("BeforeAgent", "AfterTool"), 1000),
        ("cursor", ("beforeSubmitPrompt", "postToolUse"), 1),
    ],
)
def test_the_harness_outwaits_the_daemon(harness, events, unit, tmp_path):
    entries = ADAPTERS[harness].entries(InstallTarget(tmp_path, {"HOME": str(tmp_path)}))[0].entries

    for entry in map(entries.get, events):
        [handler] = entry.get("hooks", [entry])
        assert handler["timeout"] / unit > timeouts.MAX_SECONDS > LONGEST_MODEL
