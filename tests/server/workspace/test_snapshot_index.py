"""A store that remembers its last reading must give what one with no memory gives."""

import random
import shutil

import pytest

from tests.support.world import Repo
from waypost_server.workspace.repository import Repository
from waypost_server.workspace.snapshots import Snapshots

NAMES = ["a", "b", "d/x", "d/y", "e", "e/z", "skipped"]


def disturb(repo, chance):
    path = repo.path / chance.choice(NAMES)
    action = chance.choice(
        ["write"] * 4 + ["delete"] * 2 + ["mode", "add", "drop", "ignore", "none"]
    )
    if action == "write" and not path.is_dir() and not path.parent.is_file():
        path.parent.mkdir(exist_ok=True)
        path.write_text(chance.choice("123"))
    elif action == "delete" and path.exists():
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    elif action == "mode" and path.is_file():
        path.chmod(path.stat().st_mode ^ 0o100)
    elif action == "add":
        repo.git("add", "-A")
    elif action == "drop":
        repo.git("rm", "-rqf", "--cached", "--ignore-unmatch", "--", path)
    elif action == "ignore":
        (repo.path / ".git/info/exclude").write_text(chance.choice(["", "skipped", "d"]))


@pytest.mark.parametrize(("old", "new"), [("e", "e/z"), ("e/z", "e")])
async def test_a_file_and_a_folder_that_swap_places_are_seen_every_time(tmp_path, old, new):
    repo = Repo(tmp_path / "repo", {old: "1"})
    store = Snapshots(tmp_path / "snapshots").of(await Repository.find(repo.path))
    shutil.move(repo.path / "e", tmp_path)
    repo.write({new: "2"})
    assert [await store.paths(await store.take()) for _ in range(3)] == [[new]] * 3


@pytest.mark.parametrize("seed", range(3))
async def test_any_history_gives_the_same_snapshot_as_a_first_look(tmp_path, seed):
    chance, repo = random.Random(seed), Repo(tmp_path / "repo", dict.fromkeys(NAMES[:3], "1"))
    (repo.path / ".git/info").mkdir(exist_ok=True)
    repository = await Repository.find(repo.path)
    following, afresh = (Snapshots(tmp_path / name) for name in ("following", "afresh"))
    for _ in range(50):
        disturb(repo, chance)
        afresh.forget(repository)
        assert await following.of(repository).take() == await afresh.of(repository).take()
