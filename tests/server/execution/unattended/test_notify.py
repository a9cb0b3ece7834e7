"""The `notify` command: what it is told of, and that no task depends on it."""

import json
import shutil
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.server.execution.conducted.stage import WORK, Stage
from tests.support import manual
from tests.support.lifecycle import NOW, Driven, plan
from tests.support.world import eventually
from waypost.client import stop
from waypost_protocol.tasks import Landing, Pause, Run
from waypost_server.execution.unattended.notifications import notification, occasion_of
from waypost_server.redaction import Redactor
from waypost_server.tasks.commands import controls, submissions

PAGE = "docs/unattended.md"


def told(driven, command, *arguments, **named):
    before, seen = driven.task, len(driven.log)
    command(*arguments, **named)
    return occasion_of(before, driven.task, driven.log[seen:])


def test_a_pause_is_told_once():
    it = Driven()
    assert told(it, it.do, controls.pause) == "paused"
    assert told(it, it.do, controls.pause) is None
    assert told(it, it.do, controls.warn, text="Meanwhile") is None
    assert (
        told(it, it.do, lambda draft: (controls.resume(draft), controls.pause(draft))) == "paused"
    )
    assert told(it, it.do, controls.resume) is None
    assert told(it, it.do, controls.cancel) is None


def test_a_plan_is_told_of_when_it_needs_approval():
    it = Driven(planned=True)
    assert told(it, it.propose, plan({"id": "a"})) is None
    assert told(it, it.verdict, "pass") == "needsApproval"
    assert told(it, it.do, controls.warn, text="Meanwhile") is None


def test_a_completion_is_not_told_again_when_a_repair_is_dismissed():
    it = Driven()
    assert told(it, it.submit) is None
    assert told(it, it.verdict, "pass") == "complete"
    assert told(it, it.do, submissions.propose_repair, reason="More") is None
    assert told(it, it.do, controls.dismiss_repair) is None


def as_of(state, landing=None, conducted=True, url=None):
    run = Run(active=conducted, agent_timeout=1, max_steps=1)
    landing = landing and Landing(ending="pr" if url else "land", state=landing, url=url)
    return Driven().task.model_copy(update={"state": state, "landing": landing, "run": run})


@pytest.mark.parametrize(
    ("before", "after", "occasion"),
    [
        (("active", "pending"), ("complete", "pending"), None),
        (("complete", "pending"), ("active", "pending"), None),
        (("complete", None, False), ("complete", "pending", False), None),
        (("complete", "pending"), ("complete", "done"), "landed"),
        (("complete", "pending"), ("complete", "done", True, "https://x.invalid/1"), "pullRequest"),
        (("complete", "done"), ("complete", "done", False), None),
        (("complete", "pending"), ("complete", "blocked"), "landingBlocked"),
        (("complete", "blocked"), ("complete", "blocked", False), None),
        (("complete", "pending"), ("complete", "pending", False), "landingBlocked"),
    ],
)
def test_a_landing_is_told_of_when_it_ends(before, after, occasion):
    assert occasion_of(as_of(*before), as_of(*after), []) == occasion


def test_a_usage_limit_that_is_waited_out_is_no_pause():
    before, after = as_of("reviewing"), as_of("paused")
    after.pause = Pause(reason="reviewFault", message="Limit", next="")
    after.run.waiting_until = NOW + timedelta(hours=1)
    assert occasion_of(before, after, []) is None


def test_a_secret_is_masked_before_the_text_is_cut_and_the_text_is_one_plain_line():
    it, secret = Driven(), "hunter2-hunter2-hunter2"
    it.task.objective = f"{'x' * 190} {secret}"
    it.do(controls.pause, reason="setup", message=f"\x1b[31mNo\x07\r\nkey\u2028{secret} here")
    sent = notification("paused", it.task, Redactor({"SHOP_TOKEN": secret}))
    assert "hunter" not in json.dumps(sent)
    assert sent["text"].isprintable()
    assert "(repo, task t). No key " in sent["text"]
    assert sent["text"].endswith("Next: waypost resume t")
    assert set(sent) <= set(manual.spans(PAGE))


@pytest.fixture
def webhook():
    received = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield f"http://127.0.0.1:{server.server_port}/hook", received
        server.shutdown()


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_manuals_webhook_hears_of_an_interruption_and_of_one_landing(
    own_world, shop, tmp_path, webhook
):
    url, received = webhook
    [(_, example)] = manual.blocks(PAGE, "toml")
    own_world.configure(f'{example}env_file = "env"')
    (own_world.home / "env").write_text(f"WEBHOOK_URL={url}\n")
    stage, objective = Stage(own_world, shop, tmp_path), "Say \"$(touch no)\" and 'é'"
    agent = f"{stage.sign('began')}; {stage.gate('go')}; {WORK}"
    stage.start(agent, create={"objective": objective}, ending="land")
    stage.signed("began")
    own_world.kill()
    shop.commit({"other.md": "So that the work is reopened for a combined review"})
    stage.open("go")
    stage.reconnect()
    stage.call("resume")
    stage.wait()
    own_world.stop()

    assert [(each["event"], each["code"], each["needsPerson"]) for each in received] == [
        ("paused", "restart", True),
        ("landed", "landed", False),
    ]
    assert received[0]["command"] == f"waypost resume {stage.id}"
    assert (received[1]["objective"], received[1]["costUsd"]) == (objective, None)


def test_a_slow_command_holds_up_no_task_and_gets_all_in_order_before_the_daemon_leaves(
    own_world, shop, tmp_path
):
    stage, sent = Stage(own_world, shop, tmp_path), tmp_path / "sent"
    own_world.configure(f"notify = '''{stage.gate('go')}; cat >> \"$SENT\"'''")
    stage.reconnect(env={"SENT": str(sent)})
    first = stage.run()
    second = stage.start(f"{stage.sign('began')}; {stage.gate('never')}")
    stage.signed("began")
    assert (first["state"], sent.exists()) == ("complete", False)

    stop(stage.client, if_idle=False)
    stage.open("go")
    eventually(lambda: "Stopped" in own_world.log())
    heard = [json.loads(line) for line in sent.read_text().splitlines()]
    assert [(each["taskId"], each["event"]) for each in heard] == [
        (first["id"], "complete"),
        (second["id"], "paused"),
    ]


def test_a_failure_shows_until_the_command_next_succeeds(own_world, shop):
    own_world.configure('notify = "no-such-program"')
    client = own_world.connect()
    id = client.call("task/create", cwd=shop, objective="Wait")["id"]
    paused = client.call("task/pause", taskId=id)
    fault = eventually(lambda: client.call("task/overview").get("notifyFault"))
    assert "exited with 127" in fault
    assert fault in own_world.cli("history", id).out
    assert fault in own_world.cli("status", cwd=shop).out
    assert client.call("task/get", taskId=id) == paused

    own_world.configure('notify = "true"')
    client.call("task/resume", taskId=id)
    client.call("task/pause", taskId=id)
    eventually(lambda: "notifyFault" not in client.call("task/overview"))


def test_a_projects_file_cannot_name_the_command(world, shop):
    shop.write({".waypost.toml": 'notify = "true"'})
    ran = world.cli("trust", cwd=shop)
    assert (ran.code, "It belongs in your own config.toml" in ran.err) == (2, True)
