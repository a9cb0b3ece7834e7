"""A five-step plan with a real agent CLI in every role. The model is scripted."""

# ruff: noqa: F401, F811  (fixtures are imported by name)

import re

import pytest
import tomlkit

from tests.e2e.agent_clis import agent_env, harness, scripted_model
from tests.e2e.scripted_model import Say, Shell, Status
from tests.server.execution.conducted.stage import advice, outline, reviewer, steps
from tests.support.shop import writes

NAMES = ("schema", "reader", "writer", "backfill", "notes")
RULE = "Column names use snake_case"


def worker(request):
    """Gets `reader` wrong until it is told, and `backfill` until a person gives the hint."""
    if request.tool_results:
        return Say("Done, and all is well.")
    name = re.search(r"Your step: do only this\s+Do (\w+)", request.text)[1]
    needs = {"reader": "Why the last attempt was not accepted", "backfill": "in batches"}
    right = needs.get(name, "") in request.text
    return Shell(writes(f"{name}.txt", f"{name} is {'right' if right else 'wrong'}\n"))


# Gemini CLI takes seconds for each of the many starts. test_run.py has it work and review.
@pytest.mark.parametrize("harness", ["claude", "codex"])
@pytest.mark.timeout(900)
def test_a_self_heal_a_replan_a_halt_and_a_resume(
    harness, agent_env, scripted_model, own_world, shop, tmp_path
):
    direction = [advice("pass", invariants=[RULE]), advice("revise"), advice("pass")]
    replan = outline("notes", {"id": "writer", "advice": "Reuse the reader."}, "backfill")
    judge = reviewer(direction, [replan])
    scripted_model.script = lambda request: (
        judge if "Reply to the last user message" in request.text else worker
    )(request)
    plan = steps(*NAMES, **{name: {"check": f"grep -q right {name}.txt"} for name in NAMES})
    (tmp_path / "plan.toml").write_text(tomlkit.dumps({"steps": plan}))
    own_world.configure("max_revisions = 1")

    def waypost(*arguments):
        with own_world.spawn(*arguments, cwd=shop, env=agent_env, text=True) as running:
            said = "".join(running.communicate())
        assert "Traceback" not in said
        return running.returncode, own_world.cli("status", "--json", cwd=shop).json["tasks"][0]

    code, task = waypost("run", "Migrate", "--plan", tmp_path / "plan.toml", "--agent", harness)
    assert (code, task["pause"]["reason"]) == (1, "stepFailed")
    assert shop.git("show", f"{task['run']['savedRef']}:backfill.txt") == "backfill is wrong"

    code, task = waypost("resume", "--note", "Do it in batches")
    attempts = {"schema": 1, "reader": 2, "notes": 1, "writer": 1, "backfill": 3}
    assert (code, {node["id"]: node["attempt"] for node in task["nodes"]}) == (0, attempts)
    log = shop.git("log", "--reverse", "--format=%s", f"main..{task['branch']}")
    assert log.splitlines() == [f"Do {name}" for name in attempts]
    last = [r.text for r in scripted_model.requests if "Your step: do only this" in r.text][-1]
    assert RULE in last
    assert task["spent"]["tokens"] == 120 * len(scripted_model.requests)
    output = own_world.cli("output", "--step", "schema", cwd=shop).out
    assert ("$ printf" in output, output.endswith("Done, and all is well.\n")) == (True, True)


@pytest.mark.parametrize("harness", ["claude"])
def test_claude_stops_itself_at_the_spend_limit(agent_env, scripted_model, own_world, shop):
    scripted_model.script = lambda request: Shell(f"touch file{request.tool_results}")
    command = ["run", "x", "--check", "true", "--agent", "claude", "--max-cost", "0.002", "--json"]
    ran = own_world.cli(*command, cwd=shop, env=agent_env)
    assert (ran.code, ran.json["pause"]["reason"]) == (1, "budget"), ran
    assert (ran.json["nodes"][0]["revisions"], ran.json["warnings"]) == (0, [])


@pytest.mark.parametrize("harness", ["claude", "codex"])
def test_a_usage_limit_is_read_from_the_clis_own_words(
    harness, agent_env, scripted_model, own_world, shop
):
    limit = {"type": "usage_limit_reached", "resets_at": 4_000_000_000}
    scripted_model.script = lambda _: Status(429, "The usage limit has been reached", error=limit)
    command = ["run", "x", "--check", "true", "--agent", harness, "--json"]
    ran = own_world.cli(*command, cwd=shop, env=agent_env)
    assert (ran.code, ran.json["pause"]["reason"]) == (1, "budget"), ran
