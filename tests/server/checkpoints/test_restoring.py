"""Bringing a checkpoint back, undoing that, and how long one is kept."""

import os

import pytest

from tests.support.world import Repo
from waypost import WaypostError

WIPE = "git reset --hard; git clean -fd"


def files_in(repo):
    """The content or target, and the mode, of all but git's own files."""
    paths = (p for p in repo.path.rglob("*") if ".git" not in p.parts)
    return {
        path: (path.readlink() if path.is_symlink() else path.read_bytes(), path.lstat().st_mode)
        for path in paths
        if path.is_symlink() or path.is_file()
    }


def test_modes_links_deletions_and_odd_names_come_back_and_that_is_undone(agent, repo):
    for name in ("-rf", "a\nb \x1b[2J*", os.fsdecode(b"caf\xe9"), "empty", "deep/er/secret"):
        repo.write({name: "" if name == "empty" else ascii(name)})
    (repo.path / "deep/er/secret").chmod(0o600)
    (repo.path / ".gitignore").chmod(0o755)
    (repo.path / "link").symlink_to("nowhere")
    repo.write({"src/app.py": None})
    repo.write({"src/app.py/inner.py": "now a folder\n"})
    before = files_in(repo)

    assert agent.does(WIPE).isprintable()
    wiped, index = files_in(repo), (repo.path / ".git/index").read_bytes()
    undo = agent.restore()["undoId"]

    assert files_in(repo) == before
    assert (repo.path / ".git/index").read_bytes() == index
    assert "undoId" not in agent.restore()
    agent.restore(undo)
    assert files_in(repo) == wiped


def test_later_edits_stay_and_the_saved_version_goes_beside_them(agent, repo):
    agent.does(WIPE)
    repo.write({"doc.md": "later\n"})
    id = agent.checkpoints[0]["id"]

    ran = agent.world.cli("restore", cwd=repo)

    assert f"later edits in doc.md. The saved version is doc.md.restored-{id}" in ran.out
    assert "Restored src/draft.py" in ran.out
    assert (repo.path / "doc.md").read_text() == "later\n"
    assert (repo.path / f"doc.md.restored-{id}").read_text() == "a day of writing\n"


def test_an_undo_keeps_what_was_edited_after_restoring(agent, repo):
    agent.does(WIPE)
    undo = agent.restore()["undoId"]
    repo.write({"doc.md": "later\n", "src/draft.py": "later\n"})

    assert {item["outcome"] for item in agent.restore(undo)["items"]} == {"beside", "kept"}
    assert {(repo.path / name).read_text() for name in ("doc.md", "src/draft.py")} == {"later\n"}


def test_nothing_is_written_through_a_link(agent, repo, tmp_path):
    agent.does("rm -r src")
    (outside := tmp_path / "outside").mkdir()
    (repo.path / "src").symlink_to(outside)

    [item] = agent.restore()["items"]

    assert list(outside.iterdir()) == []
    assert (repo.path / item["copyPath"]).read_text() == "two = 2\n"


@pytest.mark.parametrize("on_disk", ["written over\n", "old\n"])
def test_a_version_that_was_only_staged_comes_back_as_a_copy(agent, repo, on_disk):
    repo.git("add", "doc.md")
    repo.write({"doc.md": on_disk})

    assert "doc.md" in agent.does("git reset --hard")
    agent.restore()

    assert (repo.path / "doc.md").read_text() == on_disk
    assert [copy.read_text() for copy in repo.path.glob("doc.md.staged-*")] == [
        "a day of writing\n"
    ]


def test_an_edit_that_git_was_told_to_overlook_is_saved(agent, repo):
    repo.git("update-index", "--assume-unchanged", "doc.md", "src/app.py")

    assert "in doc.md." in agent.does("rm doc.md src/app.py")


def test_a_repository_with_no_commit(world, tmp_path, session_in):
    repo = Repo(tmp_path / "new")
    repo.write({"staged.md": "one\n", "sub/loose.md": "two\n"})
    repo.git("add", "staged.md")
    before, agent = files_in(repo), session_in(world, repo.path)

    assert "staged.md, sub/loose.md" in agent.does(WIPE)
    agent.restore()
    assert files_in(repo) == before


def test_a_repository_that_was_removed_whole(agent, repo):
    agent.does('rm -rf "$PWD"')
    agent.restore()

    assert (repo.path / "doc.md").read_text() == "a day of writing\n"


def test_from_a_subfolder_after_head_has_moved(world, repo, session_in):
    repo.git("commit", "-q", "--allow-empty", "-m", "Later")
    agent = session_in(world, repo.path / "src")
    agent.does("git reset --hard HEAD~")

    assert "HEAD has moved" in world.cli("restore", cwd=agent.cwd).out
    assert (repo.path / "doc.md").read_text() == "a day of writing\n"


def test_the_latest_is_that_of_the_worktree_at_hand(agent, repo, tmp_path, session_in):
    repo.git("worktree", "add", "-q", str(tree := tmp_path / "fix"))
    (tree / "doc.md").write_text("in the worktree\n")
    agent.does(WIPE)
    (other := session_in(agent.world, tree)).does(WIPE)

    assert len(agent.checkpoints) == 2
    agent.restore()
    assert (tree / "doc.md").read_text() == "old\n"
    other.restore()
    assert (tree / "doc.md").read_text() == "in the worktree\n"


def test_a_dropped_stash_survives_git_s_gc_and_goes_back_in_the_stash(agent, repo):
    repo.git("stash", "-u", "-m", "the draft")
    repo.write({"doc.md": "another\n"})
    repo.git("stash")

    assert 'in the stash "On main: the draft".' in agent.does("git stash drop 1")
    agent.shell("git reflog expire --expire-unreachable=now HEAD; git gc --prune=now")
    agent.restore()

    assert repo.git("stash", "list").count("\n") == 1
    repo.git("stash", "pop")
    assert (repo.path / "src/draft.py").read_text() == "two = 2\n"


def test_a_stash_that_was_applied_or_is_the_agent_s_is_dropped_in_silence(agent, repo):
    agent.does("git stash; git stash apply")
    assert agent.does("git stash drop") is None

    agent.write("src/app.py", "one = 0\n")
    agent.does("git stash -- src/app.py")
    assert agent.does("git stash drop") is None


def test_anyone_lists_and_only_a_person_restores(agent, world, repo):
    assert "no checkpoint here" in world.cli("restore", cwd=repo).err
    agent.does(WIPE)

    [listed] = world.cli("checkpoints", "--json", cwd=repo).json["checkpoints"]
    assert listed["paths"] == [f"{repo.path}/doc.md", f"{repo.path}/src/draft.py"]
    assert "doc.md, src/draft.py" in world.cli("checkpoints", cwd=repo).out
    assert agent.rule("waypost restore") == "ownControls"
    with pytest.raises(WaypostError, match="not open to the agent"):
        world.connect(role="agent").call("checkpoint/restore", cwd=repo)
    with pytest.raises(WaypostError, match="`waypost checkpoints` lists them"):
        agent.restore("../..")
    assert world.cli("restore", listed["id"], "--json").json["checkpoint"] == listed


def test_only_old_checkpoints_expire(own_world, repo, session_in):
    agent = session_in(own_world, repo.path)
    agent.does("git clean -fd")
    agent.does("git reset --hard")
    new, old = agent.checkpoints
    os.utime(own_world.home / "checkpoints" / old["id"], (1, 1))

    assert agent.person.call("daemon/collect", dryRun=True)["records"] == 1
    assert agent.checkpoints == [new, old]
    agent.person.call("daemon/collect")
    assert agent.checkpoints == [new]
    agent.restore()
    assert (repo.path / "doc.md").read_text() == "a day of writing\n"


def test_the_latest_comes_before_a_loss_of_an_earlier_turn(agent, repo):
    agent.say("Drop my changes")
    assert "waypost restore" in agent.does(WIPE)
    agent.stop()
    agent.say("Try something")
    agent.write("probe.py", "print(1)\n")
    assert agent.does("rm probe.py") is None

    agent.restore()

    assert (repo.path / "probe.py").exists()
    assert (repo.path / "doc.md").read_text() == "old\n"
