"""Results that an exit code hides, and results that an MCP server lost."""

import pytest

from tests.support.harness import RED

TICKET = {"name": "mcp__tracker__create", "kind": "other", "input": {"title": "Request timed out"}}


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("bun test 2>&1 | tail", " 2 pass\n 1 fail"),
        ("git commit -m x 2>&1 | tail", "husky - pre-commit script failed (code 1)"),
        ("git push 2>&1 | grep rejected", " ! [rejected]  main -> main (fetch first)"),
    ],
)
def test_a_failure_behind_a_pipe_has_no_effect_and_makes_a_loop(agent, command, output):
    notices = [agent.run(command, output=output) for _ in range(3)]
    assert "failed the same way 3 times" in notices[2][0]["text"]
    assert {call["effect"] for call in agent.runtime("getProgress")["turn"]["calls"]} == {"failed"}


def test_errors_that_passing_tests_log_are_no_failure(agent):
    for _ in range(3):
        assert not agent.run("bun test | tail", output="error: no user\n 3 pass\n 0 fail\nRan 3")
    assert {call["effect"] for call in agent.runtime("getProgress")["turn"]["calls"]} == {"success"}


@pytest.mark.parametrize("status", ["ok", "unknown"])
def test_a_hook_that_failed_behind_a_pipe_may_not_be_skipped(agent, status):
    agent.runtime("setMode", mode="strict")
    agent.run("git commit -m x 2>&1 | tail", status, "error: logged\n[main 1a2b3c4] x")
    assert agent.rule("git commit --no-verify -m y") is None
    agent.run("git commit -m y 2>&1 | tail", status, RED)
    assert agent.rule("git commit --no-verify -m y") == "hookBypass"


def test_a_probe_s_failure_behind_a_pipe_makes_its_fact_false(agent):
    agent.runtime("setMode", mode="strict")
    (agent.cwd / "test.sh").write_text("echo '1 failed in 0.1s'; exit 1")
    agent.contract("verify", "./fix", probe="sh test.sh | tail")
    (notice,) = agent.run("./fix")
    assert "reports a failure" in notice["text"]


@pytest.mark.parametrize(
    ("status", "error"),
    [
        ("error", "MCP error -32001: Request timed out"),
        ("error", "MCP error -32000: Connection closed"),
        ("error", "Connection closed"),
        ("error", 'MCP server "tracker" tool "create" timed out after 60s'),
        (
            "unknown",
            "tool call error: tool call failed\n\nCaused by:\n timed out awaiting tools/call",
        ),
        ("unknown", "tool call error: tool call failed\n\nCaused by:\n Transport closed"),
        ("error", "MCP tool 'create' reported tool error for: {} with response: [socket hang up]"),
    ],
)
def test_a_server_s_tool_that_lost_its_result_is_not_repeated(agent, status, error):
    agent.contract("nonAtomic", {"tool": TICKET["name"]})
    agent.run(TICKET, status, error)
    assert agent.rule(TICKET) == "reconcile"


@pytest.mark.parametrize(
    ("status", "output"),
    [
        ("error", "MCP error -32602: timeout of -1 is not valid"),
        ("error", 'An issue "Request timed out" exists already'),
        ("error", "Not connected"),
        ("unknown", "Created: the request timed out"),
        ("ok", "Error report filed: connection closed"),
    ],
)
def test_a_server_s_tool_that_answered_or_was_never_reached_may_be(agent, status, output):
    agent.contract("nonAtomic", {"tool": TICKET["name"]})
    agent.run(TICKET, status, output)
    assert agent.rule(TICKET) is None
