"""Hooks that are installed for both the user and the project, in the real agent CLIs."""

# ruff: noqa: F401, F811  (fixtures are imported by name)

import json

from tests.e2e.agent_clis import agent_env, harness, scripted_model
from tests.e2e.attached import bare
from tests.e2e.scripted_model import Say, Shell
from tests.support.shop import OBJECTIVE, RIGHT, writes

SETTINGS = {"claude": "settings.json", "codex": "hooks.json", "gemini": "settings.json"}


def test_each_event_counts_once(bare, harness):
    agent = bare
    agent.world.configure('reviewer = "none"')
    agent.install()
    agent.install("--user")
    # A harness may run like commands only once, but not those of two releases.
    file = agent.home / f".{harness}" / SETTINGS[harness]
    settings = json.loads(file.read_text())
    for groups in settings["hooks"].values():
        groups[0]["hooks"][0]["command"] += " "
    file.write_text(json.dumps(settings))
    agent.trust()

    agent.say(
        f"/task {OBJECTIVE}",
        *[Say("Done already.")] * 3,
        Shell(writes("prices.py", RIGHT)),
        Say("Fixed."),
    )

    assert agent.task["state"] == "complete"
    # Claude Code shows the model each send-back twice, even with one hook.
    each = 2 if harness == "claude" else 1
    heard = [request.text.count("is not done]") / each for request in agent.requests]
    assert heard == [0, 1, 2, 3, 3]
    with agent.world.connect() as client:
        log = client.pages("events/list", "events", subject=f"session:{agent.task['sessionId']}")
        kinds = [event["kind"].removeprefix("session/") for event in log]
    assert [kinds.count(kind) for kind in ("opened", "call", "result", "turnEnd")] == [1, 1, 1, 4]
