"""Each real agent CLI calls a tool of an MCP server that never answers."""

# ruff: noqa: F401, F811  (fixtures are imported by name)

import json
import sys

from tests.e2e.agent_clis import agent_env, harness, scripted_model
from tests.e2e.attached import agent, bare
from tests.e2e.scripted_model import Call, Say, Shell

SERVER = """\
import json, sys

for request in map(json.loads, sys.stdin):
    match request["method"]:
        case "initialize":
            version = request["params"]["protocolVersion"]
            about = {"name": "tracker", "version": "1"}
            result = {"protocolVersion": version, "serverInfo": about}
            reply = {"result": result | {"capabilities": {"tools": {}}}}
        case "tools/list":
            reply = {"result": {"tools": [{"name": "create", "inputSchema": {"type": "object"}}]}}
        case "tools/call":
            continue
        case _:
            reply = {"error": {"code": -32601, "message": "No such method"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"""
CALLS = {
    "claude": Call("mcp__tracker__create", {}),
    "codex": Call("create", {}, "mcp__tracker"),
    "gemini": Call("mcp_tracker_create", {}),
}


def add_server(agent):
    server = {"command": sys.executable, "args": ["-c", SERVER]}
    if agent.harness == "codex":
        server |= {"tool_timeout_sec": 2, "default_tools_approval_mode": "approve"}
        agent._configure_codex(mcp_servers={"tracker": server})
        return
    name = ".claude/.claude.json" if agent.harness == "claude" else ".gemini/settings.json"
    settings = json.loads((agent.home / name).read_text())
    settings["mcpServers"] = {"tracker": server | {"timeout": 3000}}
    (agent.home / name).write_text(json.dumps(settings))
    if agent.harness == "claude":
        allowed = {"permissions": {"allow": ["mcp__tracker"]}}
        (agent.project.path / ".claude/settings.local.json").write_text(json.dumps(allowed))


def test_a_tool_whose_result_was_lost_is_not_repeated(agent, harness):
    name = "mcp_tracker_create" if harness == "gemini" else "mcp__tracker__create"
    agent.world.configure(f'[[contracts]]\nid = "it"\nkind = "nonAtomic"\nmatch.tool = "{name}"')
    add_server(agent)

    agent.say("File it", Shell("sleep 1"), CALLS[harness], CALLS[harness], Say("No luck."))

    assert "may have taken effect already" in agent.context

    agent.say("Try once more", CALLS[harness], Say("It may be filed."))

    assert agent.context.count("may have taken effect already") == 2
