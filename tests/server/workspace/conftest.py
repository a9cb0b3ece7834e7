import os
import subprocess

import pytest

from waypost_server.workspace.processes import Processes
from waypost_server.workspace.repository import Repository
from waypost_server.workspace.snapshots import Snapshots
from waypost_server.workspace.worktrees import Worktree


class Checkout:
    def __init__(self, root):
        self.root = root

    def git(self, *args, check=True):
        identity = ["-c", "user.name=Ada", "-c", "user.email=ada@example.com"]
        done = subprocess.run(
            ["git", *identity, *args], cwd=self.root, capture_output=True, text=True
        )
        assert not (check and done.returncode), done.stderr
        return done.stdout.strip()

    def init(self, *options):
        self.root.mkdir(parents=True, exist_ok=True)
        self.git("init", "--initial-branch=main", *options)
        return self

    def write(self, files, mode=None):
        for name, text in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            if mode:
                path.chmod(mode)

    def commit(self, files):
        self.write(files)
        self.git("add", "--force", *files)
        self.git("commit", "--message=Change")
        return self.git("rev-parse", "HEAD")

    def contents(self, folder="."):
        files = (self.root / folder).rglob("*")
        return {path: path.read_bytes() for path in files if path.is_file()}


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch):
    (tmp_path / "home").mkdir()
    for name in list(os.environ):
        if name.startswith(("GIT_", "XDG_")) or name == "EMAIL":
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "home" / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")


@pytest.fixture
def at():
    return Checkout


@pytest.fixture
def project(tmp_path):
    return Checkout(tmp_path / "my projéct").init()


@pytest.fixture
def snapshots(tmp_path):
    return Snapshots(tmp_path / "ståte dir" / "snapshots")


@pytest.fixture
async def repository(project):
    return await Repository.find(project.root)


@pytest.fixture
def store(snapshots, repository):
    return snapshots.of(repository)


@pytest.fixture
def processes(tmp_path):
    return Processes(tmp_path / "processes")


@pytest.fixture
def make_worktree(snapshots, repository, processes):
    async def make_worktree(path, branch, tip):
        worktree = Worktree.at(snapshots, repository, path, branch, processes)
        await worktree.create_if_missing(tip)
        return worktree

    return make_worktree
