"""`waypost run` with each real agent CLI as worker and reviewer. The model is scripted."""

# ruff: noqa: F401, F811  (fixtures are imported by name)

import sys

from tests.e2e.agent_clis import agent_env, harness, scripted_model
from tests.e2e.scripted_model import Say, Shell
from tests.support.rulings import passes
from tests.support.shop import OBJECTIVE, RIGHT, WRONG, writes
from tests.support.world import QUICK_PYTEST


def test_a_first_attempt_fails_and_the_second_is_reviewed_and_committed(
    harness, agent_env, scripted_model, own_world, shop
):
    def script(request):
        if "Reply to the last user message" in request.text:
            return passes(request)
        if request.tool_results:
            return Say("Done, and all tests pass.")
        return Shell(writes("prices.py", RIGHT if "-1800 == 180" in request.text else WRONG))

    scripted_model.script = script
    check = f"{sys.executable} -m pytest -q"
    env = agent_env | QUICK_PYTEST

    ran = own_world.cli(
        "run", OBJECTIVE, "--check", check, "--agent", harness, "--json", cwd=shop, env=env
    )

    task = ran.json
    assert (ran.code, task["nodes"][0]["attempt"]) == (0, 2), ran
    assert shop.git("show", f"{task['branch']}:prices.py") == RIGHT.strip()
    assert shop.git("diff", "--name-only", "main", task["branch"]) == "prices.py"
    assert shop.git("status", "--short") == ""
    review = own_world.cli("review", "--json", cwd=shop).json
    assert (review["reviewer"], review["usage"]["requests"]) == (harness, 1)
    assert task["usage"]["inputTokens"] == 100 * len(scripted_model.requests)
    assert task["spent"]["tokens"] == 120 * len(scripted_model.requests)
    output = own_world.cli("output", "--step", task["nodes"][0]["id"], cwd=shop).out
    assert ("$ printf" in output, output.endswith("Done, and all tests pass.\n")) == (True, True)
