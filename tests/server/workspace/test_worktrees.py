import asyncio
import os
import shutil

import pytest

from waypost_protocol.errors import Refusal
from waypost_server.workspace.commit_hooks import HookObjected, HookRewrote


@pytest.fixture
def base(project):
    return project.commit({"a": "1", ".gitignore": ".env\n"})


@pytest.fixture
def ensure(make_worktree, base, tmp_path):
    def ensure(name="tâsk 1", branch="waypost/t1"):
        return make_worktree(tmp_path / name, branch, base)

    return ensure


@pytest.fixture
async def worktree(ensure):
    return await ensure()


@pytest.fixture
def agent(worktree, at):
    return at(worktree.path)


async def test_ensure_keeps_work_and_spares_the_checkout(project, ensure, agent):
    agent.write({"a": "2"})
    await asyncio.gather(ensure(), ensure("two", "two"), ensure("three", "three"))
    assert agent.git("status", "--short", "--branch") == "## waypost/t1\n M a"
    assert project.git("status", "--short", "--branch") == "## main"
    with pytest.raises(Refusal, match="did not make"):
        await ensure(project.root.name)


@pytest.mark.parametrize("lost", ["folder", "registration", "index", "pointer"])
async def test_ensure_recovers_without_pruning_others(project, ensure, agent, tmp_path, lost):
    project.git("worktree", "add", tmp_path / "unmounted")
    shutil.rmtree(tmp_path / "unmounted")
    registration = agent.root / agent.git("rev-parse", "--git-dir")
    (registration / "locked").write_text("initializing")
    {
        "folder": lambda: shutil.rmtree(agent.root),
        "registration": lambda: shutil.rmtree(registration),
        "index": (registration / "index").unlink,
        "pointer": (agent.root / ".git").unlink,
    }[lost]()
    await ensure()
    assert agent.git("status", "--short", "--branch") == "## waypost/t1"
    assert "unmounted" in project.git("worktree", "list")


async def test_reclaim_keeps_the_files(worktree, agent, base):
    agent.commit({"a": "2"})
    agent.git("checkout", "-b", "rogue")
    agent.commit({"b": "3"})
    (agent.root / agent.git("rev-parse", "--git-dir") / "index.lock").touch()
    await worktree.reset_head(base)
    assert agent.git("rev-parse", "HEAD") == base
    assert agent.git("status", "--short", "--branch") == "## waypost/t1\n M a\n?? b"


async def test_restore_goes_by_the_snapshots_ignore_rules(worktree, agent):
    tree = await worktree.snapshots.take()
    kept = {".env": "secret", "__pycache__/m.pyc": "", "notes": ""}
    agent.write({**kept, "a": "2", "new/b": "", "hidden": "", ".gitignore": "hidden"})
    agent.git("add", "--all")
    await worktree.restore(tree, leave_out=["notes"])
    assert await worktree.snapshots.take(["notes"]) == tree
    assert all((agent.root / name).exists() for name in kept)
    assert not (agent.root / "new").exists()


async def test_restore_brings_back_a_file_added_by_force(worktree, agent, base):
    agent.commit({".env": "1"})
    tree = await worktree.snapshots.take()
    await worktree.reset_head(base)
    await worktree.restore(tree)
    assert await worktree.snapshots.take() == tree


async def test_commit_is_exact_and_happens_once(project, worktree, agent, base, snapshots):
    agent.write({"d/b": "reviewed"})
    tree = await worktree.snapshots.take()
    agent.write({"d/b": "later"})
    commit = await worktree.commit(tree, base, "#1 Add b", os.environ)
    assert await worktree.commit(tree, base, "Again", os.environ) == commit
    shutil.rmtree(snapshots.folder)
    summary = project.git("log", "-1", "--format=%T %P %an <%ae> %s", "waypost/t1")
    assert summary == f"{tree} {base} Waypost <waypost@localhost> #1 Add b"
    project.git("fsck")


async def test_commit_uses_the_users_identity_and_ignored_hooks(project, worktree, base):
    project.git("config", "user.name", "Grace")
    project.git("config", "user.email", "grace@example.com")
    project.git("config", "core.hooksPath", ".husky/_")
    project.write({".husky/_/commit-msg": '#!/bin/sh\necho Hooked > "$1"'}, 0o755)
    commit = await worktree.commit(await worktree.snapshots.take(), base, "Step", os.environ)
    assert project.git("log", "-1", "--format=%an %s", commit) == "Grace Hooked"


@pytest.mark.parametrize(
    ("deed", "error"), [("exit 1", HookObjected), ("echo 3 > a; git add a", HookRewrote)]
)
async def test_a_hook_that_objects_leaves_no_commit(project, worktree, agent, base, deed, error):
    project.write({".git/hooks/pre-commit": f"#!/bin/sh\necho bad style\n{deed}"}, 0o755)
    agent.write({"a": "2"})
    with pytest.raises(error):
        await worktree.commit(await worktree.snapshots.take(), base, "Step", os.environ)
    assert project.git("rev-parse", "waypost/t1") == base


async def test_a_saved_attempt_outlives_the_worktree(project, worktree, agent, base):
    project.write({".git/hooks/reference-transaction": "#!/bin/sh\nexit 1"}, 0o755)
    agent.write({"b": "attempt"})
    tree = await worktree.snapshots.take()
    await worktree.snapshots.save(tree, base, "refs/waypost/t1", "Attempt")
    for _ in range(2):
        await worktree.remove(delete_branch=True)
    assert project.git("show", "refs/waypost/t1:b") == "attempt"
    assert await worktree.snapshots.read(tree, ["b"]) == {"b": b"attempt"}
    assert project.git("branch") == "* main"
    assert len(project.git("worktree", "list").splitlines()) == 1
    assert not worktree.path.exists()
