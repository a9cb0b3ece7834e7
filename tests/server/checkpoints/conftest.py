import subprocess
import time

import pytest

from tests.support.harness import Harness
from tests.support.world import Repo
from waypost_server.checkpoints.authorship import CLOCK_TICK_SECONDS

COMMITTED = {
    "doc.md": "old\n",
    "src/app.py": "one = 1\n",
    ".gitignore": "node_modules/\n*.log\n",
}


class Agent(Harness):
    """A session whose commands really run.

    It pauses around each call, so that a file's time tells the call's edits from the person's.
    """

    def send(self, verb, **params):
        if verb == "beforeTool":
            time.sleep(1.5 * CLOCK_TICK_SECONDS)
        answer = super().send(verb, **params)
        if verb == "afterTool":
            time.sleep(1.5 * CLOCK_TICK_SECONDS)
        return answer

    def shell(self, command):
        done = subprocess.run(
            ["bash", "-c", command], cwd=self.cwd, env=self.world.env, capture_output=True
        )
        return done.returncode

    def result(self, status="ok", **params):
        """What the person is told after the latest call."""
        params = {"callId": f"c{self.calls}", "status": status} | params
        return self.send("afterTool", **params).get("message")

    def does(self, command):
        assert self.ask(command) == {"decision": "allow"}
        return self.result("error" if self.shell(command) else "ok")

    @property
    def checkpoints(self):
        return self.person.call("checkpoint/list", cwd=self.cwd)["checkpoints"]

    def restore(self, id=None):
        return self.person.call("checkpoint/restore", cwd=self.cwd, checkpointId=id)


@pytest.fixture
def repo(tmp_path):
    """A repository with an edit and a new file of the person's."""
    repo = Repo(tmp_path / "café shop", COMMITTED)
    repo.write({"doc.md": "a day of writing\n", "src/draft.py": "two = 2\n"})
    return repo


@pytest.fixture
def session_in():
    return Agent


@pytest.fixture
def agent(world, repo):
    return Agent(world, repo.path)
