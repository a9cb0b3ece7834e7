"""What a stock LSP client gets."""

import asyncio
import json
import shutil
from pathlib import Path

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.uris import to_fs_path

from tests.server.guard.desk import BILLING, LOGIN, STRAY, Pane, refusal
from tests.support.editor import SKIP, SKIPPED, Editor, skip_a_test, until, verify
from tests.support.shop import OBJECTIVE, RIGHT, TESTS, writes
from tests.support.wire import Wire, framed, request
from waypost_protocol.home import ROLE_VARIABLE, Home
from waypost_protocol.tasks import Task
from waypost_server.rpc import connection, framing
from waypost_server.rpc.lsp import question_dialogs, question_text
from waypost_server.services import Services
from waypost_server.tasks import plan_changes

LINE = SKIPPED.splitlines().index(SKIP)
PLAN = {"steps": [{"title": "Mend [it](command:quit)", "check": "test -f prices.py"}]}


def propose(world, client, shop, plan=PLAN, task_id=None):
    if not task_id:
        task_id = client.call("task/create", cwd=shop, objective=OBJECTIVE, planned=True)["id"]
    world.connect(role="agent").call("task/submitPlan", taskId=task_id, plan=plan)
    assert client.call("task/wait", taskId=task_id)["state"] == "awaitingApproval"
    return task_id


def state(client, task_id):
    return client.call("task/get", taskId=task_id)["state"]


@pytest.mark.parametrize(("encoding", "extra"), [(None, 1), ("utf-8", 4), ("utf-32", 0)])
async def test_a_finding_stands_on_its_line_in_the_editors_units(
    editors, client, shop, encoding, extra
):
    editor = await editors(shop.path, encoding=encoding)
    uri = skip_a_test(client, shop)
    (found,) = await until(lambda: editor.diagnostics.get(uri))
    assert found.range == types.Range(
        types.Position(LINE, 0), types.Position(LINE, len(SKIP) + extra)
    )
    assert (found.source, found.severity) == ("waypost", types.DiagnosticSeverity.Error)


async def test_a_finding_follows_its_line_and_goes_with_it(editors, client, shop):
    uri = skip_a_test(client, shop)
    editor = await editors(shop.path)
    await until(lambda: editor.diagnostics.get(uri))
    shop.write({"test_prices.py": f"# One\n# Two\n{SKIPPED}# Three\n"})
    # While it is written, the file is empty and has no finding.
    await until(lambda: [each.range.start.line for each in editor.diagnostics[uri]] == [LINE + 2])
    shop.write({"test_prices.py": SKIPPED.replace(f"{SKIP}\n", "")})
    await until(lambda: editor.diagnostics[uri] == [])


@pytest.mark.parametrize("ending", ["review", "commit", "cancel", "accept"])
async def test_a_finding_is_cleared_when_it_no_longer_holds(editors, client, shop, ending):
    editor = await editors(shop.path)
    uri = (shop.path / "test_prices.py").as_uri()
    if ending in ("cancel", "accept"):
        terms = {"checks": ["true"], "plan": PLAN}
        task = client.call("task/create", terms, cwd=shop, objective=OBJECTIVE)
        shop.write({"test_prices.py": SKIPPED})
        client.call("task/submitNode", taskId=task["id"])
    else:
        skip_a_test(client, shop)
    await until(lambda: editor.diagnostics.get(uri))
    if ending == "review":
        shop.write({"test_prices.py": f"import pytest\n{SKIP}\ndef other(): ...\n{TESTS}"})
        assert verify(client, shop)["findings"] == []
    elif ending == "commit":
        shop.commit({})
    else:
        await editor.command(f"waypost.{ending}")
    await until(lambda: editor.diagnostics[uri] == [])


async def test_a_folded_note_marks_each_of_its_places(editors, client, shop):
    editor = await editors(shop.path)
    shop.write({"a.py": "x = 1  # noqa\ny = 2  # noqa\n", "b.py": "z = 3  # noqa\n"})
    assert len(verify(client, shop)["findings"]) == 1
    await until(lambda: len(editor.diagnostics) == 2)
    marks = [each for found in editor.diagnostics.values() for each in found]
    assert sorted(each.range.start.line for each in marks) == [0, 0, 1]
    assert not any("Likewise" in each.message for each in marks)


async def test_a_deleted_file_has_its_finding_until_it_is_back(editors, client, shop):
    editor = await editors(shop.path)
    shop.write({"test_prices.py": None})
    verify(client, shop)
    uri = (shop.path / "test_prices.py").as_uri()
    await until(lambda: editor.diagnostics.get(uri))
    shop.write({"test_prices.py": TESTS})
    await until(lambda: editor.diagnostics[uri] == [])


async def test_a_window_hears_of_its_own_folders_under_its_own_names(
    editors, client, shop, tmp_path
):
    (link := tmp_path / "link").symlink_to(shop.path)
    (other := tmp_path / "other").mkdir()
    linked, elsewhere, bare = [await editors(folder) for folder in (link, other, None)]
    uri = skip_a_test(client, shop)
    await until(lambda: linked.diagnostics.get((link / "test_prices.py").as_uri()))
    for editor in (elsewhere, bare):
        await editor.command("waypost.decide")
        assert (editor.diagnostics, editor.bars) == ({}, {})

    change = types.WorkspaceFoldersChangeEvent([types.WorkspaceFolder(shop.path.as_uri(), "s")], [])
    elsewhere.workspace_did_change_workspace_folders(types.DidChangeWorkspaceFoldersParams(change))
    document = types.TextDocumentItem(uri, "python", 1, SKIPPED)
    bare.text_document_did_open(types.DidOpenTextDocumentParams(document))
    await until(lambda: elsewhere.diagnostics.get(uri) and bare.diagnostics.get(uri))


async def test_code_actions_open_the_review_and_accept_the_finding(editors, client, shop):
    editor = await editors(shop.path)
    uri = skip_a_test(client, shop)
    (found,) = await until(lambda: editor.diagnostics.get(uri))
    assert not await editor.actions(uri, types.Range(types.Position(0, 0), types.Position(0, 1)))
    read, accept = await editor.actions(uri, found.range)
    await editor.command(read.command, *read.arguments)
    (report,) = await until(lambda: editor.documents)
    assert "test_prices.py" in Path(to_fs_path(report)).read_text().replace("\\", "")
    await editor.command(accept.command, *accept.arguments)
    await until(lambda: editor.diagnostics[uri] == [])
    assert verify(client, shop)["verdict"] == "pass"


@pytest.mark.parametrize("check", ["true", "no-such-program"])
async def test_a_review_is_progress_from_beginning_to_end(editors, client, shop, check):
    editor = await editors(shop.path)
    task = client.call("task/create", cwd=shop, objective=OBJECTIVE, checks=[check])
    shop.write({"prices.py": RIGHT})
    client.call("task/submitNode", taskId=task["id"])
    await until(lambda: any(bar and bar[-1]["kind"] == "end" for bar in editor.bars.values()))
    ((begin, *reports, end),) = editor.bars.values()
    assert (begin["kind"], OBJECTIVE in begin["title"]) == ("begin", True)
    assert any(check in report["message"] for report in reports)
    assert end["message"][:30] == client.call("review/get", cwd=shop)["summary"][:30]


async def test_cancelling_the_progress_cancels_a_verify(editors, client, shop):
    editor = await editors(shop.path)
    review = await editor.command("waypost.verify", {"checks": ["sleep 100"]})
    token = await until(lambda: next((t for t, bar in editor.bars.items() if bar), None))
    editor.window_work_done_progress_cancel(types.WorkDoneProgressCancelParams(token))
    await until(lambda: editor.bars[token][-1]["kind"] == "end")
    assert client.call("review/get", reviewId=review["id"])["state"] == "cancelled"
    assert await until(lambda: editor.messages) == ["The review was stopped"]


async def test_an_approval_shows_the_commands_and_takes_one_click(editors, world, client, shop):
    task_id = propose(world, client, shop)
    editor = await editors(shop.path)
    asked = await editor.question()
    assert "`test -f prices.py`" in asked.text
    assert "](" not in asked.text
    asked.click("Approve")
    await until(lambda: state(client, task_id) == "active")
    assert len(editor.questions) == 1


async def test_an_answer_approves_only_the_plan_that_it_was_asked_about(
    editors, world, client, shop
):
    editor = await editors(shop.path)
    task_id = propose(world, client, shop)
    first = await editor.question()
    propose(world, client, shop, {"steps": [{"title": "Other", "check": "x" * 700}]}, task_id)
    assert (await editor.question(2)).titles == ["Open"]
    first.click("Approve")
    assert "moved on" in (await until(lambda: editor.messages))[0]
    assert state(client, task_id) == "awaitingApproval"


async def test_a_question_is_asked_and_can_be_asked_again(editors, client, shop):
    editor = await editors(shop.path)
    task = client.call("task/create", cwd=shop, objective=OBJECTIVE)
    shop.write({"prices.py": RIGHT})
    client.call("task/submitNode", taskId=task["id"])
    (await editor.question()).click(None)
    assert await editor.command("waypost.decide") == {"waiting": 1}
    (await editor.question(2)).click("Accept as it is")
    await until(lambda: state(client, task["id"]) == "complete")


async def test_a_halt_is_retried_and_a_repair_confirmed(editors, client, shop):
    editor = await editors(shop.path)
    task_id = client.call("task/create", cwd=shop, objective=OBJECTIVE, checks=["../check"])["id"]
    shop.write({"prices.py": RIGHT})
    client.call("task/submitNode", taskId=task_id)
    halt = await editor.question()
    (shop.path.parent / "check").symlink_to(shutil.which("true"))
    halt.click("Retry")
    await until(lambda: state(client, task_id) == "complete")
    client.call("task/proposeRepair", taskId=task_id, reason="It rounds wrongly")
    repair = await editor.question(2)
    assert "reopens the task: It rounds wrongly" in repair.text
    repair.click("Confirm repair")
    await until(lambda: state(client, task_id) == "active")


@pytest.mark.parametrize(("check", "offered"), [(None, ["Apply"]), ("make", [])])
def test_a_replan_that_brings_a_command_cannot_be_applied_unseen(client, shop, check, offered):
    found = client.call("task/create", cwd=shop, objective=OBJECTIVE, plan=PLAN)
    found["state"] = "paused"
    found["pause"] = {"reason": "escalated", "message": "It adds a step.", "next": ""}
    basis = plan_changes.digest(plan_changes.plan_in(Task.model_validate(found)))
    steps = [{"title": "More", "check": check}]
    found["replan"] = {"state": "proposed", "steps": steps, "basis": basis}
    question = question_text.for_task(Task.model_validate(found))
    assert [*question.buttons] == [*offered, "Keep the plan"]


async def test_a_conducted_tasks_finding_is_in_its_worktree(editors, client, shop):
    editor = await editors(shop.path)
    create = {"cwd": str(shop.path), "objective": OBJECTIVE, "checks": ["true"]}
    task = client.call("task/run", create=create, agentCommand=writes("test_prices.py", SKIPPED))
    uri = (Path(task["run"]["worktree"]) / "test_prices.py").as_uri()
    assert "needs your decision" in (await editor.question()).text
    await until(lambda: editor.diagnostics.get(uri))
    await editor.command("waypost.cancel")
    await until(lambda: editor.diagnostics == {uri: []})


@pytest.mark.parametrize(
    ("title", "outcome"), [("Allow", "admitted"), ("Cancel", "cancelled"), ("Move there", "moved")]
)
async def test_a_held_message_is_decided_with_one_click(own_world, tmp_path, title, outcome):
    client = own_world.connect()
    login, _ = Pane(client, tmp_path / "web", LOGIN), Pane(client, tmp_path / "billing", BILLING)
    editor = await Editor().open(own_world, login.cwd)
    login.hold()
    asked = await editor.question()
    assert STRAY in asked.text
    asked.click(title)
    await until(lambda: login.history()[0]["state"] == outcome)
    await editor.leave()


async def test_a_late_answer_leaves_the_message_held(tmp_path, monkeypatch):
    monkeypatch.setattr(question_dialogs, "HELD_ANSWER_SECONDS", -1)
    services = await Services.start(Home(tmp_path))
    path = Home(tmp_path).socket()
    served = []
    server = await asyncio.start_unix_server(
        lambda *streams: served.append(asyncio.create_task(connection.serve(services, *streams))),
        path,
    )
    reader, writer = await asyncio.open_unix_connection(path)

    async def read(wanted):
        while wanted not in (message := json.loads(await framing.read_body(reader))).values():
            pass
        return message

    writer.write(framed(request("initialize", {"rootUri": tmp_path.as_uri()})))
    writer.write(framed({"jsonrpc": "2.0", "method": "initialized"}))
    for name, text in (("web", LOGIN[0]), ("billing", BILLING[0]), ("web", STRAY)):
        params = {"sessionId": name, "cwd": str(tmp_path / name), "text": text}
        writer.write(framed(request("session/prompt", params, id=text)))
        if text != STRAY:
            await read(text)
    asked = await read("window/showMessageRequest")
    writer.write(framed({"jsonrpc": "2.0", "id": asked["id"], "result": {"title": "Allow"}}))
    assert "Nothing was done" in (await read("window/showMessage"))["params"]["message"]
    assert services.guard.is_holding("web")
    writer.close()
    server.close()
    await asyncio.gather(*served)
    await services.close()


@pytest.mark.parametrize(
    "who", [{"role": "agent"}, {"role": "harness"}, {"env": {ROLE_VARIABLE: "agent"}}]
)
async def test_only_a_person_is_asked_or_obeyed(editors, world, client, shop, who):
    editor = await editors(shop.path, **who)
    task_id = propose(world, client, shop)
    uri = skip_a_test(client, shop)
    (found,) = await until(lambda: editor.diagnostics.get(uri))
    titles = [action.title for action in await editor.actions(uri, found.range)]
    assert titles == ["Waypost: Open the review"]
    offered = set(editor.welcome.capabilities.execute_command_provider.commands)
    for name in offered - {"waypost.open", "waypost.verify", "waypost.decide"}:
        with pytest.raises(JsonRpcException) as caught:
            await editor.command(name, {"taskId": task_id, "token": "x", "text": "x"})
        assert caught.value.data == {"reason": "forbidden"}
    assert await editor.command("waypost.decide") == {"waiting": 0}
    assert (editor.questions, state(client, task_id)) == ([], "awaitingApproval")


async def test_a_command_takes_nothing_an_id_or_params(editors, client, shop):
    editor = await editors(shop.path)
    task = client.call("task/create", cwd=shop, objective=OBJECTIVE)
    assert (await editor.command("waypost.pause"))["state"] == "paused"
    assert (await editor.command("waypost.resume", task["id"]))["state"] == "active"
    with pytest.raises(JsonRpcException, match="one argument"):
        await editor.command("waypost.cancel", 1, 2)
    assert (await editor.command("waypost.cancel", {"taskId": task["id"]}))["state"] == "cancelled"


def test_a_client_that_is_no_editor_gets_none_of_it(world, client, shop):
    wire = Wire.to(world)
    welcome = wire.exchange(request("initialize", {"rootUri": None, "capabilities": {}}))
    wire.write(framed({"jsonrpc": "2.0", "method": "initialized"}))
    propose(world, client, shop)
    skip_a_test(client, shop)
    assert "codeActionProvider" not in welcome["result"]["capabilities"]
    assert wire.exchange(request("daemon/status", id=7))["id"] == 7
    wire.close()


def test_a_reviewed_file_can_be_read_on_both_sides(world, client, shop):
    shop.write({"prices.py": RIGHT, "test_prices.py": None, "test_all.py": TESTS, "new": "é"})
    shop.write({".gitignore": None, "blob": "\0"})
    review = verify(client, shop)
    shop.write({"prices.py": "edited since"})

    def read(path):
        return client.call("review/file", reviewId=review["id"], path=path)

    assert read("prices.py")["after"] == RIGHT
    assert read("test_all.py") == {"before": TESTS, "after": TESTS}
    assert (read("new"), read(".gitignore")) == ({"after": "é"}, {"before": "__pycache__/\n"})
    reasons = [refusal(read, path).reason for path in ("blob", "other", "../x")]
    assert reasons == ["limit", "notFound", "invalidParams"]
