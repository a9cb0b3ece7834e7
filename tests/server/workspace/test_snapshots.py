import asyncio
import json
import os
import shutil
import sys

import pytest

from waypost_server.workspace.repository import Repository
from waypost_server.workspace.snapshots import MAX_READ_BYTES, MIB, Change, Snapshots


async def files(store, tree=None):
    tree = tree or await store.take()
    return await store.read(tree, await store.paths(tree))


async def test_a_snapshot_is_what_git_would_commit_and_leaves_no_trace(project, store):
    project.commit({".gitignore": "*.log", "kept.log": "1", "gone": "1", "d/f": "1", "f": "1"})
    await store.take()
    for name in ("gone", "f"):
        (project.root / name).unlink()
    (project.root / "d").rename(project.root / "e")
    (project.root / "d").symlink_to("e")
    project.write({"kept.log": "2", "new.log": "", "f/now a folder": "", "né w": ""}, 0o755)
    before = project.contents(".git")
    tree = await store.take()
    assert project.contents(".git") == before
    project.git("add", "--all")
    assert tree == project.git("write-tree")


@pytest.mark.parametrize("hashes", ["sha1", "sha256"])
async def test_before_the_first_commit(snapshots, at, tmp_path, hashes):
    project = at(tmp_path / "a:b").init(f"--object-format={hashes}")
    store = snapshots.of(await Repository.find(project.root))
    assert await store.take() == await store.empty()
    project.write({"a": "1"})
    project.git("add", "a")
    assert await store.changes(await store.empty(), await store.take()) == [Change("added", "a")]


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
async def test_hidden_and_quick_edits_are_seen(project, store, flag):
    project.commit({"a": "x"})
    project.git("update-index", flag, "a")
    for text in "0x12":
        project.write({"a": text, "b": text})
        assert await files(store) == {"a": text.encode(), "b": text.encode()}


async def test_caches_count_only_when_tracked(project, store):
    project.commit({"node_modules/vendored.js": "", ".gitignore": "!__pycache__", "mine": ""})
    junk = ["a/__pycache__/m", "node_modules/x", "a/b/env/pyvenv.cfg", "a/b/env/lib/m", "[x] y"]
    project.write(dict.fromkeys([*junk, "x y", "a/mine"], ""))
    paths = await store.paths(await store.take(leave_out=["[x] y", "mine"]))
    assert paths == [".gitignore", "a/mine", "mine", "node_modules/vendored.js", "x y"]


async def test_a_file_that_became_ignored_drops_out(project, store):
    project.write({"out": ""})
    await store.take()
    project.write({".gitignore": "out"})
    assert list(await files(store)) == [".gitignore"]


async def test_submodules_and_nested_repositories(project, store, at):
    at(project.root / "unborn").init().write({"a": ""})
    module = at(project.root / "module").init()
    module.commit({"a": "1"})
    project.git("add", "module")
    first = await store.take()
    assert first == project.git("write-tree")
    module.commit({"a": "2"})
    assert await store.changes(first, await store.take()) == [Change("modified", "module")]
    shutil.rmtree(module.root)
    module.root.mkdir()
    assert await store.take() == first


async def test_a_merge_conflict(project, store):
    project.commit({"a": "base"})
    project.git("checkout", "-b", "side")
    project.commit({"a": "side"})
    project.git("checkout", "main")
    project.commit({"a": "main"})
    project.git("merge", "side", check=False)
    assert (await files(store))["a"].startswith(b"<<<<<<<")


async def test_a_clean_checkout_is_its_commit_whatever_the_settings(project, store):
    project.commit({"in/dos": "a\r\n", "out/b": ""})
    project.git("sparse-checkout", "set", "--sparse-index", "in")
    for setting in ("core.autocrlf", "core.safecrlf", "core.ignoreStat", "diff.noprefix"):
        project.git("config", "--global", setting, "true")
    project.git("config", "--global", "color.diff", "always")
    project.git("config", "--global", "diff.external", "false")
    base = await store.take()
    assert base == project.git("rev-parse", "HEAD^{tree}")
    project.write({"in/é": "new\n", ".gitattributes": "* -diff"})
    assert "+++ b/in/é\n@@ -0,0 +1 @@\n+new\n" in await store.diff(base, await store.take(), 9999)


async def test_snapshots_survive_garbage_collection(project, store):
    for text in ("first", "second"):
        project.write({"d/a": text})
        project.git("add", "d")
        project.git("write-tree")
        tree = await store.take()
        project.git("rm", "-rf", "d")
        project.git("gc", "--prune=now")
        assert await files(store, tree) == {"d/a": text.encode()}


async def test_a_crash_and_rival_takers_do_no_harm(project, store, snapshots, repository):
    project.write({"a": "1"})
    tree = await store.take()
    (index,) = snapshots.folder.glob("*/*.index")
    index.write_text("torn")
    index.with_suffix(".index.lock").touch()
    rival = Snapshots(snapshots.folder).of(repository)
    assert await asyncio.gather(store.take(), rival.take(), store.take()) == [tree] * 3


async def test_changes_diff_read_and_search(project, store):
    project.commit({"old": "moved text\n", "gone": "bye", "edit": "1"})
    base = await store.take()
    project.git("mv", "old", "new")
    project.git("rm", "gone")
    project.write({"edit": "x\n-a.*b\n", "big": "-a.*b\n" * 300_000})
    tree = await store.take()
    assert await store.changes(base, tree) == [
        Change("added", "big"),
        Change("modified", "edit"),
        Change("deleted", "gone"),
        Change("renamed", "new", "old"),
    ]
    assert (await store.diff(base, tree, 100))[100:] == "\n[... diff cut at 100 bytes ...]\n"
    assert await store.read(tree, ["big", "gone", "../x", "", "new"]) == {"new": b"moved text\n"}
    assert await store.search(tree, "-a.*", 2) == [("big", 1, "-a.*b"), ("big", 2, "-a.*b")]
    assert await store.search(tree, "m.ved", 2) == []


async def test_graft_and_export(project, store, tmp_path):
    project.commit({"code": "old", "t/a": "old", "t/b": "old", ".gitattributes": "t export-ignore"})
    base = await store.take()
    (project.root / "t/b").unlink()
    project.write({"code": "new", "t/a": "new", "t/c": "new"}, 0o755)
    copy = tmp_path / "a cöpy"
    await store.export(
        await store.with_files_from(await store.take(), base, ["t/a", "t/b", "t/c"]), copy
    )
    assert {path.name: path.read_text() for path in copy.glob("t/*")} == {"a": "old", "b": "old"}
    assert (copy / "code").read_text() == "new"
    assert os.access(copy / "code", os.X_OK)


@pytest.mark.skipif(sys.platform == "darwin", reason="APFS takes only UTF-8 names")
async def test_odd_names_survive_json(project, store):
    project.write({os.fsdecode(b"caf\xe9"): "1", "caf\\xe9": "2", "two\nlines": "3"})
    tree = await store.take()
    names = json.loads(json.dumps(await store.paths(tree), ensure_ascii=False).encode())
    assert sorted((await store.read(tree, names)).values()) == [b"1", b"2", b"3"]


async def test_of_too_much_the_files_asked_for_first_are_read(project, store):
    names = [f"f{n}" for n in reversed(range(2 * MAX_READ_BYTES // MIB))]
    project.write(dict.fromkeys(names, "x" * MIB))
    assert list(await store.read(await store.take(), names)) == names[: MAX_READ_BYTES // MIB]
