"""Runs on a real daemon and repository. Agents are shell commands; any model is scripted."""

import shlex
from contextlib import suppress

from tests.support.provider import Answer
from tests.support.rulings import in_turn, passes
from tests.support.world import eventually
from waypost import WaypostError

WORK = 'echo "$WAYPOST_NODE, try $WAYPOST_ATTEMPT" >> "$WAYPOST_NODE.txt"'


def steps(*ids, **terms):
    usual = {id: {"id": id, "title": f"Do {id}", "acceptance": f"{id} is moved"} for id in ids}
    return [usual[id] | terms.get(id, {}) for id in ids]


def apart(*ids, **terms):
    """Steps that may run side by side."""
    own = {id: {"dependsOn": [], "scope": [f"{id}.txt"], **terms.get(id, {})} for id in ids}
    return steps(*ids, **own)


def by_step(otherwise=WORK, **commands):
    cases = " ".join(f"{id}) {command};;" for id, command in commands.items())
    return f"case $WAYPOST_NODE in {cases} *) {otherwise};; esac"


def advice(verdict, **more):
    return Answer({"verdict": verdict, "finding": f"Scripted {verdict}.", **more})


def outline(*listed):
    listed = [{"id": step} if isinstance(step, str) else step for step in listed]
    return Answer({"finding": "A scripted plan.", "steps": listed})


def reviewer(direction=(), plans=()):
    """Passes all work. Direction checks and plans get these replies, the last from then on."""
    steer, plan = in_turn(*direction or [advice("pass")]), in_turn(*plans)

    def script(request):
        if "You plan work for coding agents" in request.text:
            return plan(request)
        return steer(request) if "The work is under way." in request.text else passes(request)

    return script


class Stage:
    def __init__(self, world, repo, folder):
        self.world, self.repo, self.folder = world, repo, folder
        self.client = world.connect()
        self.id = None

    def reconnect(self, env=None):
        self.client = self.world.connect(env=env)

    def clear(self):
        for task in self.client.call("task/list", cwd=self.repo, unfinished=True)["tasks"]:
            with suppress(WaypostError):  # it is complete, or has just become so
                self.client.call("task/cancel", taskId=task["id"])

    def start(self, agent=WORK, plan=None, method="task/run", create=None, **params):
        """Each prompt is kept, for `prompt`."""
        keep = f"cat > {shlex.quote(str(self.folder))}/$WAYPOST_NODE.$WAYPOST_ATTEMPT.prompt"
        terms = {"cwd": self.repo, "objective": "Migrate", "checks": ["true"], **(create or {})}
        terms |= {"plan": {"steps": plan}} if plan else {}
        task = self.client.call(method, params, create=terms, agentCommand=f"{keep}; {agent}")
        self.id = task["id"]
        return task

    def run(self, *arguments, **params):
        self.start(*arguments, **params)
        return self.wait()

    def call(self, verb, **params):
        return self.client.call(f"task/{verb}", params, taskId=self.id)

    def wait(self):
        return self.call("wait", waitMs=150_000)

    def resume(self, **params):
        self.call("resume", **params)
        return self.wait()

    def until(self, reached):
        return eventually(lambda: reached(task := self.call("get")) and task)

    def cli(self, *arguments, **options):
        return self.world.cli(*arguments, cwd=self.repo, **options)

    def prompt(self, node, attempt=1):
        return (self.folder / f"{node}.{attempt}.prompt").read_text()

    def commits(self):
        branch = self.call("get")["branch"]
        return self.repo.git("log", "--reverse", "--format=%s", f"main..{branch}").splitlines()

    def changed(self, rev):
        return self.repo.git("show", "--format=", "--name-only", rev).split()

    def said(self, kind):
        events = self.client.pages("events/list", "events", subject=f"task:{self.id}", limit=1000)
        return [event["summary"] for event in events if event["kind"] == kind]

    def sign(self, name):
        return f"echo $$ > {shlex.quote(str(self.folder / name))}"

    def gate(self, name):
        """A command that waits for `open`, or for another's `sign`."""
        return f"until [ -e {shlex.quote(str(self.folder / name))} ]; do sleep 0.02; done"

    def open(self, name):
        (self.folder / name).touch()

    def signed(self, name):
        """The process that ran `sign`, once one has."""
        path = self.folder / name
        return int(eventually(lambda: path.exists() and path.read_text()))

    def hook(self, name, command):
        path = self.repo.path / ".git/hooks" / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\n{command}\n")
        path.chmod(0o755)
        return path

    def configure(self, text, files=None):
        """Commits a .waypost.toml, with any other files, and trusts it."""
        self.repo.commit({".waypost.toml": text, **(files or {})})
        self.client.call("project/trust", cwd=self.repo)

    def add_submodule(self, path):
        origin = str(self.folder / "origin")
        self.repo.git("clone", "-q", ".", origin)
        self.repo.git("-c", "protocol.file.allow=always", "submodule", "add", origin, path)
        self.repo.git("commit", "-qm", "Add a submodule")

    def refs(self, kind):
        pattern = f"refs/waypost/{self.id}/{kind}-*"
        return self.repo.git("for-each-ref", "--format=%(refname)", pattern).split()
