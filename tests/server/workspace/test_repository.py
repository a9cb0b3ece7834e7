import os

import pytest

from waypost_protocol.errors import Refusal
from waypost_server.workspace.repository import Repository


async def test_worktrees_share_an_identity(project, repository, tmp_path, monkeypatch):
    project.commit({"src/a": "1"})
    project.git("worktree", "add", tmp_path / "other")
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "elsewhere"))
    other = await Repository.find(tmp_path / "other" / "src")
    assert other == Repository(tmp_path / "other", repository.common, project.root)


async def test_refusals_name_their_cause(project, tmp_path, at, monkeypatch):
    async def refusal(path):
        with pytest.raises(Refusal) as caught:
            await Repository.find(path)
        return caught.value.message

    assert "no folder" in await refusal(tmp_path / "absent")
    assert "git init" in await refusal(tmp_path / "home")
    assert "bare" in await refusal(at(tmp_path / "b").init("--bare").root)
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    assert "safe.directory" in await refusal(project.root)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "needs git" in await refusal(project.root)


async def test_history(project, repository):
    assert (await repository.head(), await repository.branch()) == (None, "main")
    first, second = project.commit({"a": "1"}), project.commit({"a": "2"})
    project.git("checkout", "--detach")
    assert (await repository.head(), await repository.branch()) == (second, None)
    assert await repository.resolve("main~") == first
    assert await repository.tree_of(second) == project.git("write-tree")
    assert await repository.is_ancestor(first, second)
    assert not await repository.is_ancestor(second, first)


@pytest.mark.parametrize("rev", ["--all", "", "nope", "HEAD:a", "^HEAD", "HEAD..HEAD", "0" * 40])
async def test_what_is_no_commit_is_not_found(project, repository, rev):
    project.commit({"a": "1"})
    with pytest.raises(Refusal) as caught:
        await repository.resolve(rev)
    assert caught.value.reason == "notFound"


async def test_dirt_is_edits_and_new_files_but_not_caches(project, repository):
    project.commit({"a": "1"})
    project.write({"__pycache__/a.pyc": "", "env/pyvenv.cfg": ""})
    os.utime(project.root / "a", (1, 1))
    before = project.contents(".git")
    assert not await repository.is_dirty()
    assert project.contents(".git") == before
    project.write({"a": "2"})
    assert await repository.is_dirty()
    project.write({"a": "1", "b": ""})
    assert await repository.is_dirty()
