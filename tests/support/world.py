"""A real daemon in a home of its own, and real git repositories for it to work on."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import textwrap
import time
from functools import partial
from itertools import cycle
from pathlib import Path

import psutil

import waypost
from waypost.client import stop

BIN = Path(sys.executable).parent
QUICK_PYTEST = {
    # This suite's plugins are not the sample projects', and would be most of each check's time.
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    # This one collects garbage as pytest exits, which is an eighth of the rest.
    "PYTEST_ADDOPTS": "-p no:unraisableexception",
}


def may_take_shortcuts():
    """False in the end-to-end tests and the benchmarks, which keep a user's settings."""
    test = os.environ.get("PYTEST_CURRENT_TEST")
    return bool(test) and not test.startswith("tests/e2e/")


def clean_environment(folder):
    """Nothing of the user's: no keys, no git configuration, no home."""
    (folder / "user").mkdir(parents=True, exist_ok=True)
    return {
        "PATH": f"{BIN}{os.pathsep}/usr/bin{os.pathsep}/bin",
        "HOME": str(folder / "user"),
        "LANG": "C.UTF-8",
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        **(QUICK_PYTEST if may_take_shortcuts() else {}),
    }


def eventually(probe, seconds=60, interval=0.02):
    """The first true value of `probe`."""
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(interval)
    return value


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Repo:
    def __init__(self, path, files=None):
        self.path = Path(path)
        self.path.mkdir(parents=True, exist_ok=True)
        self.git("init", "-q", "-b", "main")
        with (self.path / ".git/config").open("a") as config:
            config.write("[user]\n\tname = Test\n\temail = test@example.invalid\n")
        if files is not None:
            self.commit(files)

    def __fspath__(self):
        return str(self.path)

    def git(self, *arguments):
        env = {"PATH": os.defpath, "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        return subprocess.check_output(
            ["git", *arguments], cwd=self.path, env=env, text=True
        ).strip()

    def write(self, files):
        """None deletes a file."""
        for name, text in files.items():
            path = self.path / name
            if text is None:
                path.unlink()
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(textwrap.dedent(text))

    def commit(self, files, message="Change"):
        self.write(files)
        self.git("add", "-A")
        self.git("-c", "maintenance.auto=false", "commit", "-q", "--allow-empty", "-m", message)


class Ran:
    def __init__(self, done):
        self.code, self.out, self.err = done.returncode, done.stdout, done.stderr
        self.text = self.out + self.err

    @property
    def json(self):
        return json.loads(self.out)

    def __repr__(self):
        return f"exit {self.code}\n{self.text}"


class World:
    """One Waypost home. Its daemon starts as a user's does, when a client first needs it.

    With `templates`, `connect` forks it from each of those in turn. Commands and hooks that find
    no daemon still start one themselves.

    Measuring a proof runs the checks again and again, so the key is off unless `proof` is given.
    The end-to-end tests and the benchmarks have it on, as a user does.
    """

    def __init__(self, folder, templates=(), proof=False):
        self.home = folder / "home"
        self.env = clean_environment(folder) | {"WAYPOST_HOME": str(self.home)}
        self._clients = []
        self._templates, self._forkable_env = cycle(templates or [None]), dict(self.env)
        self._proof = proof or not may_take_shortcuts()
        if not self._proof:
            self.configure("")

    def configure(self, text):
        """Write the user's config."""
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        text = textwrap.dedent(text)
        if not (self._proof or re.search(r"^proof\b", text, re.MULTILINE)):
            text = f"proof = false\n{text}"
        (self.home / "config.toml").write_text(text)

    def remove_home(self):
        """For a test of the very first use."""
        shutil.rmtree(self.home)

    def connect(self, role="human", env=None):
        options = {"role": role, "env": self.env | (env or {})}
        try:
            client = waypost.connect(self.home, start=False, **options)
        except waypost.WaypostError:
            # Some variables act only as a process starts, so a changed environment is not forked.
            if self.env == self._forkable_env and (template := next(self._templates)):
                template.start_daemon(self.env)
            else:
                self.launch()
            client = waypost.connect(self.home, start=False, **options)
        self._clients.append(client)
        return client

    def launch(self):
        """Has a client with the clean environment start the daemon, which inherits that."""
        start = [sys.executable, "-c", "import waypost; waypost.connect()"]
        subprocess.run(start, env=self.env, check=True)

    def cli(self, *arguments, cwd="/", env=None, stdin=""):
        return Ran(
            subprocess.run(
                [BIN / "waypost", *arguments],
                cwd=cwd,
                env=self.env | (env or {}),
                input=stdin,
                capture_output=True,
                text=True,
                timeout=590,
            )
        )

    def spawn(self, *arguments, cwd="/", env=None, **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [BIN / "waypost", *arguments]
        # A shell starts a background job, such as this test run may be, with Ctrl-C ignored.
        options["preexec_fn"] = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        return subprocess.Popen(command, cwd=cwd, env=self.env | (env or {}), **pipes | options)

    def pid(self):
        with self.connect() as client:
            return client.call("daemon/status")["pid"]

    def kill(self):
        """`kill -9`."""
        os.kill(pid := self.pid(), signal.SIGKILL)
        eventually(lambda: is_gone(pid))

    def stop(self):
        for client in self._clients:
            client.close()
        try:
            client = waypost.connect(self.home, start=False)
        except waypost.WaypostError:
            return
        with client:
            pid = client.call("daemon/status")["pid"]
            stop(client, if_idle=False)
        eventually(lambda: is_gone(pid))

    def log(self):
        path = self.home / "daemon.log"
        return path.read_text() if path.exists() else ""
