"""Writes the store that later versions must still open, with this version's answers about it.

    python -m tests.compatibility.sample

Run it once for each release that stores something new. The agents and the model are scripted.
"""

import asyncio
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import tomlkit

from tests.server.execution.conducted.stage import WORK, outline, reviewer, steps
from tests.server.guard.desk import BILLING, LOGIN, Pane
from tests.support.harness import Harness
from tests.support.hooks import Window
from tests.support.provider import Answer, Provider
from tests.support.world import Repo, World
from waypost import __version__
from waypost_protocol.home import Home
from waypost_server.maintenance import retention
from waypost_server.services import Services

STORES = Path(__file__).parent / "stores"
# Paths are stored, so they are the same wherever this runs.
FOLDER = Path("/tmp/waypost-sample")
PLAIN = {"PATH": "/usr/bin:/bin"}
TEST = "def test_total():\n    assert total([1, 2]) == 3\n"
KEYS = 'checks = ["echo ok | tee check.out"]\nmode = "strict"\n'
FILES = {".waypost.toml": KEYS, "test_total.py": TEST}


def tasks(client, repo, model):
    def run(objective, agent, plan, **terms):
        create = {"cwd": repo, "objective": objective, "plan": {"steps": plan}, **terms}
        task = client.call("task/run", create=create, agentCommand=agent)
        return client.call("task/wait", taskId=task["id"], waitMs=120_000)

    model.script = reviewer(plans=[outline(*steps("a"))])
    done = run("Migrate the café", WORK, steps("a", "b"), reviewer="scripted", requestId="once")
    failing = steps("a", "b", b={"check": "echo 'no such table'; false"})
    halted = run("Drop the old tables", WORK, failing)
    assert (done["state"], halted["state"]) == ("complete", "paused")
    client.call("task/addInvariant", taskId=halted["id"], text="Names are snake_case")
    later = {"cwd": repo, "objective": "Tidy up"}
    client.call("queue/add", create=later, agentCommand=WORK, after=[halted["id"]])
    draft = client.call("plan/draft", cwd=repo, objective="Plan it", agent="scripted")
    client.call("plan/wait", draftId=draft["id"])
    model.script = [Answer({"notes": "A table is missing."})]
    asked = client.call("consult/ask", taskId=halted["id"], text="Why?", reviewer="scripted")
    client.call("consult/wait", exchangeId=asked["id"])


def overruled_review(client, repo):
    repo.write({"test_total.py": f"import pytest\n@pytest.mark.skip\n{TEST}"})
    review = client.call("review/verify", cwd=repo)
    assert client.call("review/wait", reviewId=review["id"])["verdict"] == "revise"
    client.call("review/accept", reviewId=review["id"])


def sessions(world, client, repo):
    agent = Harness(world, repo.path)
    agent.contract("guard", "make deploy", require={"fact": "ci", "equals": "green"})
    agent.fact("ci", "red")
    agent.say("Publish the package", messageId="m1")
    agent.fail()
    agent.run("npm publish", "timeout")
    agent.stop(turnId="t1")
    login, _ = Pane(client, FOLDER / "login", LOGIN), Pane(client, FOLDER / "billing", BILLING)
    login.call("guard/handoff")
    login.hold(messageId="stray")
    client.call("harness/install", harness="gemini", cwd=repo)
    gemini = Window(world, "gemini", repo, PLAIN)
    gemini.before(gemini.call("ls"))
    return {"publisher": agent.id, "login": login.id}


async def upkeep(home):
    """What a daemon does by itself after some minutes."""
    services = await Services.start(Home(home))
    await retention.run_if_due(services)
    await services.close()


def questions(client):
    for task in client.call("task/list")["tasks"]:
        yield "task/get", {"taskId": task["id"]}
        yield "consult/list", {"taskId": task["id"]}
    for review in client.call("review/list")["reviews"]:
        yield "review/get", {"reviewId": review["id"]}
        yield "review/evidence", {"reviewId": review["id"]}
        for check in (check for check in review["checks"] if "outputId" in check):
            yield "review/output", {"outputId": check["outputId"]}
    for session in client.call("session/list")["sessions"]:
        which = {"sessionId": session["id"]}
        yield "guard/history", which
        yield "guard/handoffs", which
        for handoff in client.call("guard/handoffs", which)["handoffs"]:
            yield "guard/evidence", which | {"handoffId": handoff["id"], "entry": 1}
    yield "task/list", {}
    yield "events/list", {"limit": 1000}


def main():
    target = STORES / __version__
    target.mkdir(parents=True)
    FOLDER.mkdir()
    world = World(FOLDER)
    try:
        with Provider() as model:
            world.configure(tomlkit.dumps({"models": {"scripted": model.endpoint()}}))
            repo = Repo(FOLDER / "project", FILES)
            client = world.connect(env=PLAIN)
            client.call("project/trust", cwd=repo)
            tasks(client, repo, model)
            overruled_review(client, repo)
            names = sessions(world, client, repo)
        asked = [[*each, client.call(*each)] for each in questions(client)]
        world.stop()
        asyncio.run(upkeep(world.home))
        with closing(sqlite3.connect(world.home / "waypost.db")) as database:
            database.execute("VACUUM")
        shutil.copy(world.home / "waypost.db", target)
        (target / "answers.json").write_text(json.dumps({"sessions": names, "answers": asked}))
    finally:
        world.stop()
        shutil.rmtree(FOLDER)


if __name__ == "__main__":
    main()
