import json
import sqlite3
from contextlib import closing

import pytest

from tests.support.harness import Harness
from tests.support.shop import CHECK, RIGHT
from tests.support.world import eventually


def watch_record(world, session_id):
    with closing(sqlite3.connect(f"file:{world.home}/waypost.db?mode=ro", uri=True)) as db:
        query = "SELECT body FROM records WHERE kind = 'session' AND id = ?"
        return json.loads(db.execute(query, [session_id]).fetchone()[0]).get("watch", {})


class Watched(Harness):
    """A session with no task, whose turns wait for their checks however busy the machine is."""

    def turn(self, files, request="Tidy up", said="Done."):
        self.say(request)
        for name, text in files.items():
            self.write(name, text)
        return self.end(said)

    def end(self, said="Done."):
        answer = self.stop(said)
        if answer["decision"] == "stop" and self.is_checking:
            eventually(lambda: not self.is_checking)
            late = self.send("open", compacted=True).get("message")
            return " ".join(filter(None, [answer.get("message"), late])) or None
        return answer if answer["decision"] != "stop" else answer.get("message")

    def shell(self, command, *git):
        """Announces a command, and runs git in its place."""
        self.ask(command)
        self.repo.git(*git)
        self.report()

    @property
    def record(self):
        return watch_record(self.world, self.id)

    @property
    def is_checking(self):
        return self.record.get("checking", False)


@pytest.fixture
def watch(proving_world, shop):
    """Opens a session in the shop, whose tests pass, with these checks and keys."""

    def open_session(checks=(CHECK,), keys="", files=None):
        listed = ", ".join(c if c.startswith("{") else json.dumps(c) for c in checks)
        config = f"checks = [{listed}]\n{keys}"
        shop.commit({"prices.py": RIGHT, ".waypost.toml": config, **(files or {})})
        with proving_world.connect() as person:
            person.call("project/trust", cwd=shop)
        session = Watched(proving_world, shop.path)
        session.repo = shop
        return session

    return open_session


@pytest.fixture
def runs(tmp_path):
    """A check that notes where, and how nicely, each of its runs began."""

    class Runs:
        file = tmp_path / "runs"
        check = f'echo "$PWD:$(nice)" >> {file}'

        def __call__(self):
            return self.file.read_text().splitlines() if self.file.exists() else []

    return Runs()
