"""Plays a mix on a real daemon and repository. The agent, `setup` and the user are scripted.

Every script calls `reach PLACE`, which counts its visits. At those that the mix names it waits at
a gate while the user acts or the daemon is killed, so the order of events is the seed's alone.
"""

import shlex
import subprocess
import sys
import venv
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import psutil

from tests.server.execution.conducted.mix import DEPENDENCY, IN_CHECKOUT, PACKAGE
from tests.server.execution.conducted.stage import steps
from tests.support.world import Repo, eventually, is_gone

FUNCTIONS = """
once() { (set -C; : > "$STATE/once/$1") 2>/dev/null; }
keep() { echo "kept:$1:" >> "$2" && : > "$STATE/kept/$1"; }
forget() { rm -f "$STATE/kept/$1"; }
reach() {
    visit=1
    until once "$1.$visit"; do visit=$((visit + 1)); done
    [ -e "$STATE/gates/$1.$visit" ] || return 0
    : > "$STATE/reached/$1.$visit"
    while [ -e "$STATE/gates/$1.$visit" ]; do sleep 0.02; done
}
"""

# Like the real tools, these two leave alone what looks up to date.
BUILD = """
mkdir -p build
for source in src/*; do [ -e "build/${source#src/}" ] || cp "$source" build/; done
"""
INSTALL = f"""
wanted=$(sed 's/.*"dep": "\\(.\\).*/\\1/' package.json)
grep -qsx "VERSION=$wanted" {DEPENDENCY} && exit
mkdir -p node_modules/dep
case $wanted in 1) api=OLD;; 2) api=OLD,NEW;; *) api=NEW;; esac
printf 'VERSION=%s\\nAPI=%s\\n' "$wanted" "$api" > {DEPENDENCY}
"""
CHECK = """
sh build.sh
for feature in features/*.sh; do sh "$feature" || { echo "$feature is broken"; exit 1; }; done
"""
USERS_FILES = ("manual", "scratch", "shared", "edit", "stage", "commit", "stash", "old0", "old1")
GIT_OPTIONS = ("core.hooksPath=/dev/null", "protocol.file.allow=always", "maintenance.auto=false")


class MixStage:
    def __init__(self, world, folder, mix):
        self.world, self.folder, self.mix = world, folder, mix
        self.state, self.checkout = folder / "state", folder / "shop"
        self.persons_commits = {}  # commit: the file that it added
        self.was_killed = False
        self.halt = None  # why the task stopped short
        self.findings = []
        for name in ("once", "kept", "gates", "reached"):
            (self.state / name).mkdir(parents=True)
        self._make_project()
        self._make_work_in_progress()
        self.expected = self.belongings()
        self.stashes = self.stash_list()

    def git(self, *arguments, cwd=None):
        """The user's git, which stops at no gate."""
        options = [word for option in GIT_OPTIONS for word in ("-c", option)]
        command, cwd = ["git", *options, *arguments], cwd or self.checkout
        return subprocess.check_output(command, cwd=cwd, env=self.world.env, text=True).strip()

    # The project

    def _script(self, path, body):
        names = {"STATE": self.state, "CHECKOUT": self.checkout}
        variables = " ".join(f"{name}={shlex.quote(str(value))}" for name, value in names.items())
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\n{variables}{FUNCTIONS}{body}\n")
        path.chmod(0o755)
        return shlex.quote(str(path))

    def _make_project(self):
        has = self.mix.project
        modules = "node_modules" if "ignores-any-node_modules" in has else "/node_modules"
        files = {
            ".gitignore": f"{modules}\n.venv\n.env\n.env.test\n*.local\nbuild/\n__pycache__/\n",
            ".waypost.toml": "",
            "package.json": '{"private": true, "dependencies": {"dep": "1.0.0"}}\n',
            "build.sh": BUILD,
            "install.sh": INSTALL,
            "check.sh": CHECK,
            "src/page": "page\n",
            "src/logo": "logo\n",
            "features/base.sh": f"test -f build/page && grep -q OLD {DEPENDENCY}\n",
            **{f"{name}.txt": f"{name}\n" for name in USERS_FILES},
        }
        if "setup" in has:
            setup = self._script(self.state / "setup", "reach setup; sh install.sh")
            files[".waypost.toml"] += f'setup = "{setup}"\n'
        if "link" in has:
            files[".waypost.toml"] += 'link = [".env"]\n'
            files["features/link.sh"] = "grep -q REGION .env\n"
        if "include" in has:
            files[".worktreeinclude"] = ".env.test\n"
            files["features/include.sh"] = "grep -q REGION .env.test\n"
        if "venv" in has:
            files["features/venv.sh"] = f'grep -q READY "{PACKAGE}"\n'
        repo = Repo(self.checkout)
        if "submodule" in has:
            library = Repo(self.folder / "library", {"data": "data\n"})
            self.git("submodule", "-q", "add", str(library.path), "vendored")
            files["features/submodule.sh"] = "test -f vendored/data\n"
        repo.commit(files)
        self._set_up(self.checkout)

    def _set_up(self, folder):
        """What a person does in a new clone."""
        subprocess.run(["sh", "install.sh"], cwd=folder, env=self.world.env, check=True)
        for name in (".env", ".env.test"):
            (folder / name).write_text("REGION=north\n")
        if "venv" in self.mix.project:
            venv.create(folder / ".venv", symlinks=True)
            site = folder / ".venv/lib/python{}.{}/site-packages".format(*sys.version_info)
            (site / "lent.py").write_text("READY=1\n")

    def _make_work_in_progress(self):
        self.git("branch", "topic")
        self.git("tag", "v1")
        for number in range(self.mix.stashes):
            self._append(self.checkout / f"old{number}.txt", "stashed by the user")
            self.git("stash", "push", "-qm", f"Idea {number}")
        for name in ("shared.txt", "draft.txt", "own.local"):
            self._append(self.checkout / name, "not committed")
        self.git("add", "shared.txt")

    # What is the user's

    def belongings(self):
        """Each of the user's files, index entries and refs, by kind and name."""
        found = {("ref", "HEAD"): (self.checkout / ".git/HEAD").read_text()}
        for entry in self.checkout.iterdir():
            for path in () if entry.name == ".git" else (entry, *entry.rglob("*")):
                name = str(path.relative_to(self.checkout))
                if path.is_symlink():
                    found["file", name] = path.readlink()
                elif path.is_file():
                    found["file", name] = (path.stat().st_mode, path.read_bytes())
        for line in self.git("ls-files", "--stage").splitlines():
            entry, name = line.split("\t")
            found["index", name] = entry
        for line in self.git("for-each-ref", "--format=%(refname) %(objectname)").splitlines():
            name, commit = line.split()
            others = ("refs/waypost/", "refs/heads/waypost/", "refs/heads/agent", "refs/stash")
            if not name.startswith(others):
                found["ref", name.split("/", 2)[2]] = commit
        return found

    def stash_list(self):
        return self.git("stash", "list", "--format=%H").split()

    # What the user does

    @staticmethod
    def _append(path, line):
        with path.open("a") as file:
            print(line, file=file)

    @contextmanager
    def _as_expected(self):
        before = self.belongings()
        yield
        self.expected |= dict(self.belongings().items() - before.items())

    def _work_in_checkout(self, deed):
        name = "edit.local" if deed == "edit-ignored" else f"{deed}.txt"
        with self._as_expected():
            self._append(self.checkout / name, f"{deed}ed by the user")
            if deed == "stage":
                self.git("add", name)
            elif deed == "commit":
                self.git("commit", "-qm", "Meanwhile", name)
            elif deed == "stash":
                self.git("stash", "push", "-qm", "Meanwhile", name)
                self.stashes.insert(0, self.git("rev-parse", "refs/stash"))

    def _save_in_worktree(self, deed):
        name, start = {
            "new-file": ("NOTES.md", ""),
            "tracked-file": ("shared.txt", ""),
            "failing-feature": ("features/unfinished.sh", "false # "),
        }[deed]
        self._append(Path(self._task()["run"]["worktree"], name), f"{start}kept:{deed}:")
        (self.state / "kept" / deed).touch()

    def _commit_on_branch(self, task):
        """Unless a kill has left no worktree on that branch to commit in."""
        listed = self.git("worktree", "list", "--porcelain").split("\n\n")
        worktree = Path(task["run"]["worktree"])
        if not any(f"branch refs/heads/{task['branch']}" in entry for entry in listed):
            return
        if not (worktree / "check.sh").exists():
            return
        name = f"by-hand-{len(self.persons_commits)}.txt"
        self._append(worktree / name, "by hand")
        self.git("add", name, cwd=worktree)
        self.git("commit", "-qm", "By hand", name, cwd=worktree)
        self.persons_commits[self.git("rev-parse", "HEAD", cwd=worktree)] = name

    def _kill(self):
        children = psutil.Process(self.world.pid()).children(recursive=True)
        self.world.kill()
        eventually(lambda: all(is_gone(child.pid) for child in children))
        self.was_killed = True

    # The run

    def _task(self):
        with self.world.connect() as client:
            (task,) = client.call("task/list", cwd=self.checkout)["tasks"]
            return client.call("task/get", taskId=task["id"])

    def _findings_of_passed_reviews(self):
        with self.world.connect() as client:
            reviews = client.pages("review/list", "reviews", cwd=self.checkout)
            passed = [review["id"] for review in reviews if review.get("verdict") == "pass"]
            return [
                it for id in passed for it in client.call("review/get", reviewId=id)["findings"]
            ]

    def _conduct(self, method, **params):
        """Plays the user's part at each gate, until the task halts or the daemon is killed."""
        client = self.world.connect()

        def call_and_wait():
            client.call("task/wait", taskId=client.call(method, params)["id"], waitMs=150_000)

        with ThreadPoolExecutor(1) as pool:
            call = pool.submit(call_and_wait)
            try:
                while True:
                    eventually(lambda: call.done() or self._reached(), 150)
                    if call.done():
                        call.result()
                        break
                    if not self._pass(self._reached()):
                        break
            except BaseException:
                self._kill()  # or the call would wait at a gate for good
                raise
        return self._task()

    def _reached(self):
        return min((self.state / "reached").iterdir(), default=None)

    def _pass(self, reached):
        """Opens a gate, and returns whether the daemon still runs."""
        place, visit = reached.name.split(".")
        point = (place, int(visit))
        for deed in [deed for *at, deed in self.mix.user if tuple(at) == point]:
            (self._work_in_checkout if deed in IN_CHECKOUT else self._save_in_worktree)(deed)
        if point == self.mix.kill:
            self._kill()
        reached.unlink()
        (self.state / "gates" / reached.name).unlink()
        return point != self.mix.kill

    def _start(self):
        mix = self.mix
        for place, visit, *_ in filter(None, [*mix.user, mix.kill]):
            (self.state / "gates" / f"{place}.{visit}").touch()
        if mix.kill and (hook := mix.kill[0]).endswith(("commit", "transaction")):
            # Not in the agent's own git commands, nor while git holds the lock of a ref.
            skip = 'case "$IN_AGENT$1" in "" | committed) ;; *) exit 0;; esac'
            self._script(self.checkout / ".git/hooks" / hook, f"{skip}; reach {hook}")
        agent = f"export IN_AGENT=1; cat > /dev/null\n{mix.agent()}"
        check = "sh check.sh; code=$?; reach check; exit $code"
        self.world.connect().call("project/trust", cwd=self.checkout)
        return self._conduct(
            "task/run",
            create={
                "cwd": self.checkout,
                "objective": "Migrate",
                "checks": [self._script(self.state / "check", check)],
                "plan": {"steps": steps(*mix.steps)},
            },
            agentCommand=self._script(self.state / "agent", agent),
            maxSteps=1 if mix.commits_in_pauses else 20,
        )

    def play(self):
        """Returns the task as it ends, with the daemon stopped."""
        task, excuses = self._start(), ["restart", "budget"]
        while (reason := task.get("pause", {}).get("reason")) in excuses:
            excuses.remove(reason)
            if self.mix.commits_in_pauses:
                self._commit_on_branch(task)
            task = self._conduct("task/resume", taskId=task["id"], maxSteps=20)
        self.halt = task.get("pause") or task["run"].get("fault")
        for gate in (self.state / "gates").iterdir():
            gate.unlink()
        if self.mix.kill and not self.was_killed:
            self._kill()
        if self.mix.cancels and task["state"] == "paused":
            self.world.connect().call("task/cancel", taskId=task["id"])
        task = self._task()
        self.findings = self._findings_of_passed_reviews() if self.mix.credentials else []
        self.world.stop()
        return task

    # What is left

    def check_fresh_clone(self, branch):
        """Returns why the check cannot pass there, or nothing."""
        clone = self.folder / "clone"
        self.git("clone", "-q", "--no-local", "--branch", branch, ".", str(clone))
        if "submodule" in self.mix.project:
            try:
                self.git("submodule", "-q", "update", "--init", "vendored", cwd=clone)
            except subprocess.CalledProcessError:
                return "its submodule cannot be checked out"
        self._set_up(clone)
        options = {"cwd": clone, "env": self.world.env, "capture_output": True, "text": True}
        done = subprocess.run(["sh", "check.sh"], **options)
        return done.returncode and f"exit {done.returncode}: {done.stdout}{done.stderr}"

    def has_run_agent(self):
        return (self.state / "once/agent.1").exists()

    def reachable_commits(self):
        return self.git("rev-list", "--all", *self.stash_list()).split()

    def lost_lines(self, worktree):
        """Those that were saved in the worktree, and are now neither there nor under any ref."""
        search = ["-I", "-h", "-e", "kept:"]
        text = ""
        for command in (
            ["git", "grep", *search, *self.reachable_commits()],
            ["grep", "-r", *search, worktree],
        ):
            options = {"cwd": self.checkout, "env": self.world.env, "capture_output": True}
            text += subprocess.run(command, text=True, **options).stdout
        kept = (self.state / "kept").iterdir()
        return sorted(path.name for path in kept if f"kept:{path.name}:" not in text)
