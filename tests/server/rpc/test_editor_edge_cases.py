"""What an editor gets when it, or the work, leaves the usual path."""

import os

import pytest
from lsprotocol import types

from tests.support.editor import SKIPPED, skip_a_test, until, verify
from tests.support.shop import FILES, OBJECTIVE, RIGHT
from tests.support.wire import Wire, framed, request
from tests.support.world import Repo


def kinds(editor):
    return [bar[-1]["kind"] for bar in editor.bars.values() if bar]


def move(editor, added=(), removed=()):
    folders = ([types.WorkspaceFolder(f.as_uri(), "it") for f in some] for some in (added, removed))
    change = types.WorkspaceFoldersChangeEvent(*folders)
    editor.workspace_did_change_workspace_folders(types.DidChangeWorkspaceFoldersParams(change))


@pytest.mark.parametrize("ending", ["task/pause", "task/cancel"])
async def test_progress_ends_with_a_review_that_is_stopped(editors, client, shop, ending):
    editor = await editors(shop.path)
    task = client.call("task/create", cwd=shop, objective=OBJECTIVE, checks=["sleep 100"])
    shop.write({"prices.py": RIGHT})
    client.call("task/submitNode", taskId=task["id"])
    await until(lambda: kinds(editor))
    client.call(ending, taskId=task["id"])
    await until(lambda: kinds(editor) == ["end"])


async def test_progress_holds_no_icons(editors, client, shop):
    editor = await editors(shop.path)
    shop.write({"prices.py": RIGHT})
    verify(client, shop, "echo $(true)")
    await until(lambda: kinds(editor) == ["end"])
    assert "echo $ (true)" in str(editor.bars)


def test_a_token_that_the_editor_refuses_is_not_used(world, client, shop):
    wire = Wire.to(world)
    abilities = {"window": {"workDoneProgress": True}}
    wire.exchange(request("initialize", {"rootUri": shop.path.as_uri(), "capabilities": abilities}))
    wire.write(framed({"jsonrpc": "2.0", "method": "initialized"}))
    review = client.call("review/verify", cwd=shop, checks=["sleep 100"])
    create = wire.read()
    assert create["method"] == "window/workDoneProgress/create"
    wire.write(framed({"jsonrpc": "2.0", "id": create["id"], "error": {"code": 1, "message": ""}}))
    assert wire.exchange(request("review/cancel", {"reviewId": review["id"]}, id=7)).get("id") == 7
    assert wire.exchange(request("review/get", {"reviewId": review["id"]}, id=8)).get("id") == 8
    wire.close()


@pytest.mark.parametrize("as_file", [False, True])
async def test_a_folders_name_is_decoded_once(editors, client, tmp_path, as_file):
    shop = Repo(tmp_path / "C# or 100%41? später", FILES)
    editor = await editors(None if as_file else shop.path)
    uri = skip_a_test(client, shop)
    document = types.TextDocumentItem(uri, "python", 1, SKIPPED)
    editor.text_document_did_open(types.DidOpenTextDocumentParams(document))
    (found,) = await until(lambda: editor.diagnostics.get(uri))
    assert await editor.actions(uri, found.range)
    assert (await editor.command("waypost.verify", {"checks": ["true"]}))["cwd"] == str(shop.path)


async def test_a_folder_that_cannot_be_read_spoils_no_other(editors, client, shop, tmp_path):
    (loop := tmp_path / "loop").symlink_to(loop)
    editor = await editors(loop)
    move(editor, added=[tmp_path / ("x" * 300), shop.path])
    uri = skip_a_test(client, shop)
    await until(lambda: editor.diagnostics.get(uri))


async def test_findings_go_with_their_folder(editors, client, shop):
    uri = skip_a_test(client, shop)
    editor = await editors(shop.path)
    await until(lambda: editor.diagnostics.get(uri))
    move(editor, removed=[shop.path])
    await until(lambda: editor.diagnostics[uri] == [])


async def test_a_finding_outlasts_git_commands_that_leave_its_change(editors, client, shop):
    editor = await editors(shop.path)
    uri = skip_a_test(client, shop)
    (found,) = await until(lambda: editor.diagnostics.get(uri))
    shop.git("stash")
    await until(lambda: editor.diagnostics[uri] == [])
    shop.git("stash", "pop")
    shop.git("checkout", "-b", "other")
    shop.git("commit", "--allow-empty", "-m", "Something else")
    await until(lambda: editor.diagnostics[uri] == [found])


async def test_a_pipe_in_a_files_place_is_not_read(editors, client, shop):
    editor = await editors(shop.path)
    uri = skip_a_test(client, shop)
    await until(lambda: editor.diagnostics.get(uri))
    os.mkfifo(pipe := shop.path / "pipe")
    pipe.replace(shop.path / "test_prices.py")
    await until(lambda: editor.diagnostics[uri] == [])


async def test_a_finding_that_unsaved_edits_have_moved_keeps_its_actions(editors, client, shop):
    editor = await editors(shop.path)
    uri = skip_a_test(client, shop)
    (found,) = await until(lambda: editor.diagnostics.get(uri))
    found.range = types.Range(types.Position(90, 0), types.Position(90, 1))
    foreign = types.Diagnostic(found.range, "Unused import", data=[1])
    assert not await editor.actions(uri, found.range, foreign)
    assert len(await editor.actions(uri, found.range, foreign, found)) == 2
