"""A scripted harness: one session, driven through the six calls."""

import uuid
from datetime import UTC, datetime, timedelta

from tests.support import shop as shop_files

RED = "FAILED test_a.py::test_sum - assert 3 == 4\n1 failed in 0.12s"


def sh(command):
    return {"name": "Bash", "kind": "shell", "command": command}


def editing(*paths, **arguments):
    return {"name": "Edit", "kind": "edit", "paths": list(map(str, paths)), "input": arguments}


def reading(path):
    return {"name": "Read", "kind": "read", "paths": [str(path)]}


class Harness:
    """With `pace`, its events are that many seconds apart."""

    def __init__(self, world, cwd, pace=None, **opening):
        self.world, self.cwd, self.pace = world, cwd, pace
        self.id = f"s-{uuid.uuid4().hex}"
        self.now = datetime.now(UTC)
        self.calls = 0
        self.notices = []
        self.reconnect()
        self.opened = self.send("open", cwd=cwd, **opening)

    def reconnect(self):
        self.client = self.world.connect(role="harness")
        self.person = self.world.connect()

    def restart(self):
        """`kill -9` the daemon."""
        self.world.kill()
        self.reconnect()

    def child(self):
        return Harness(self.world, self.cwd, parentSessionId=self.id)

    def send(self, verb, **params):
        if self.pace:
            self.now += timedelta(seconds=self.pace / 2)
            params["at"] = self.now.isoformat()
        return self.client.call(f"session/{verb}", sessionId=self.id, **params)

    def runtime(self, verb, **params):
        return self.client.call(f"runtime/{verb}", sessionId=self.id, **params)

    def say(self, text, **params):
        return self.send("prompt", text=text, **params)

    def stop(self, message="Done.", **params):
        return self.send("turnEnd", lastMessage=message, **params)

    def ask(self, tool, **params):
        """Only `beforeTool`, of a tool or of shell text."""
        self.calls += 1
        tool = sh(tool) if isinstance(tool, str) else tool
        return self.send("beforeTool", callId=f"c{self.calls}", tool=tool, **params)

    def report(self, status="ok", output="", **params):
        """Only `afterTool`, of the latest call."""
        params = {"callId": f"c{self.calls}", "status": status, "output": output} | params
        notices = self.send("afterTool", **params)["notices"]
        self.notices += notices
        return notices

    def run(self, tool, status="ok", output="", **params):
        answer = self.ask(tool)
        assert answer == {"decision": "allow"}
        return self.report(status, output, **params)

    def fail(self, command="pytest", output=RED):
        return self.run(command, "error", output, exitCode=1)

    def rule(self, tool, **params):
        """The rule that denies a call, or None. A call that is allowed is then not run."""
        answer = self.ask(tool, **params)
        if answer["decision"] == "allow":
            self.report("error", refused=True)
        return answer.get("rule")

    def write(self, name, text):
        path = self.cwd / name
        assert self.ask(editing(path, text=text)) == {"decision": "allow"}
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return self.report()

    def contract(self, kind, match, id="it", **fields):
        match = {"command": match} if isinstance(match, str) else match
        contract = {"id": id, "kind": kind, "match": match, **fields}
        return self.client.call("runtime/addContract", cwd=self.cwd, contract=contract)

    def fact(self, path, value, **params):
        return self.runtime("setFact", path=path, value=value, **params)

    def start(self, **params):
        """Attach a task, by default the shop's."""
        given = {"objective": shop_files.OBJECTIVE, "checks": [shop_files.CHECK]} | params
        task = self.person.call("task/create", given, cwd=self.cwd, sessionId=self.id)
        self.task_id = task["id"]
        return task

    def steer(self, verb, **params):
        return self.person.call(f"task/{verb}", taskId=self.task_id, **params)

    def as_agent(self, verb, **params):
        with self.world.connect(role="agent") as agent:
            return agent.call(f"task/{verb}", taskId=self.task_id, **params)

    @property
    def task(self):
        return self.steer("get")

    @property
    def session(self):
        return self.person.call("session/get", sessionId=self.id)

    def events(self, kind=None):
        events = self.person.pages("events/list", "events", subject=f"session:{self.id}")
        return [event for event in events if kind is None or event["kind"] == f"session/{kind}"]
