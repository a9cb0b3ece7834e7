"""Dummy keys, planted wherever one can turn up, and sought wherever text is kept or sent."""

import re
import shlex
import sqlite3
from contextlib import closing

import pytest
import tomlkit

from tests.server.execution.conducted.stage import Stage, steps
from tests.server.guard.desk import BILLING, LOGIN, STRAY, Pane
from tests.support.hooks import Window
from tests.support.provider import Provider
from tests.support.rulings import passes
from tests.support.world import Repo
from waypost import WaypostError
from waypost_server.workspace.process_output import Excerpt

# One has no shape and is known only from the client's environment. The others are in none.
PLAIN = "zq7plain4dummy9value2xk"
SHAPED = "ghp_" + "zq7shaped4dummy9" * 3
BODY = "zq7pem4dummy9body" * 4
PEM = f"-----BEGIN PRIVATE KEY-----\n{BODY}\n{BODY}\n-----END PRIVATE KEY-----\n"
BARE = "zq7shapeless"
ENV = {"SHOP_API_KEY": PLAIN}
BOTH = f"{PLAIN} {SHAPED}"
# Any six characters of a key with a digit among them. Fewer turn up by chance, in a task's id or
# in a checksum of the store's log.
PARTS = {key[at : at + 6] for key in (PLAIN, SHAPED, BODY, BARE) for at in range(len(key) - 5)}
RECOGNISABLE = re.compile("|".join(sorted(p for p in PARTS if re.search(r"\d", p))).encode())


def leaks(*texts):
    """The first recognisable part of a key, with the text around it."""
    data = b"\n".join(text if isinstance(text, bytes) else str(text).encode() for text in texts)
    found = RECOGNISABLE.search(data.lower())
    return found and (found[0], data[max(found.start() - 300, 0) : found.end() + 60])


def kept(world):
    files = [*world.home.glob("waypost.db*"), *world.home.glob("daemon.*")]
    return [path.read_bytes() for path in files if path.is_file()]


@pytest.fixture
def planted(tmp_path):
    """A command that prints every key, slowly enough for its lines to be handled apart."""
    (tmp_path / "planted").write_text(f"{SHAPED}\n{PEM}")
    slowly = 'while read -r line; do echo "$line"; sleep 0.11; done'
    return f"echo $SHOP_API_KEY; {slowly} < {shlex.quote(str(tmp_path / 'planted'))}"


def test_a_part_of_a_key_is_a_leak_and_a_chance_likeness_is_none():
    assert all(leaks(part) for part in (PLAIN[:6], SHAPED[-8:], BODY[3:11].upper(), BARE))
    assert not leaks(b"\0\x91ZQ7\0", "task azq7k")


def test_a_run_keeps_and_sends_no_key(own_world, shop, tmp_path, planted):
    (tmp_path / "dotenv").write_text(f"SHOP={BARE}\n")
    stage = Stage(own_world, shop, tmp_path)
    stage.reconnect(ENV)
    report = '<testsuite><testcase name="%s"><failure/></testcase></testsuite>'
    check = (
        f"test -e mended || {{ {planted}; printf '{report}' $SHOP_API_KEY > {tmp_path}/junit.xml; "
        f"exit 1; }} # --junitxml={tmp_path}/junit.xml"
    )
    agent = (
        f"{{ {planted}; }} | tee notes.txt; cp {tmp_path}/dotenv .env; touch $WAYPOST_NODE; "
        "test $WAYPOST_ATTEMPT = 1 || touch mended"
    )
    plan = steps("a", "b", a={"check": check}, b={"files": ["notes.txt", ".env"]})
    with Provider(passes) as provider:
        own_world.configure(tomlkit.dumps({"models": {"scripted": provider.endpoint()}}))
        stage.start(agent, create={"reviewer": "scripted"}, plan=plan)
        task = stage.wait()
    assert task["state"] == "complete", task.get("pause")
    prompts = [stage.prompt("a", 2), stage.prompt("b")]
    assert all("[redacted]" in prompt for prompt in prompts)
    assert "[redacted]" in provider.requests[-1].text
    stage.client.call("task/export", taskId=task["id"], path=tmp_path / "export.json")
    shown = [stage.client.call("review/report", taskId=task["id"]), stage.cli("output").out]
    assert not leaks(*prompts, *(request.body for request in provider.requests))
    assert not leaks(*shown, (tmp_path / "export.json").read_text(), *kept(own_world))


def test_a_session_keeps_no_key(own_world, shop):
    own_world.pid()
    window = Window(own_world, "claude", shop, ENV)
    window.start()
    window.stop(last_assistant_message=f"I found {BOTH}")
    window.prompt(f"Deploy the shop with {BOTH}\n{PEM}")
    for _ in range(4):
        call = window.call(f"curl -X POST -d '{BOTH}' https://shop.invalid/{PLAIN}")
        window.before(call)
        window.send("PostToolUseFailure", **call, error=f"Exit code 1\nerror: bad {BOTH}\n{PEM}")
    write = {"file_path": f"{PLAIN}.json", "content": f"{BOTH}\n{PEM}"}
    call = {"tool_name": "Write", "tool_input": write, "tool_use_id": "w"}
    window.before(call)
    window.after(call, tool_response={"content": [{"text": BOTH}]})
    window.before(window.call(f"waypost {PLAIN} {SHAPED}"))
    window.prompt(f"/guard goal Ship with {BOTH}")
    window.prompt("/guard handoff")
    window.stop(last_assistant_message=BOTH, background_tasks=[{"command": BOTH}])
    assert "in a variable" in window.prompt(f"/task Log in with {BOTH}")["reason"]
    window.prompt("/task Log in")
    window.prompt("/task pause")
    assert "in a variable" in window.prompt(f"/task resume Use {BOTH}")["reason"]
    assert not leaks(*kept(own_world))


def test_a_held_message_loses_its_keys_and_says_so(own_world, tmp_path):
    client = own_world.connect(env=ENV)
    Pane(client, tmp_path / "payments", BILLING)
    login = Pane(client, tmp_path / "storefront", LOGIN)
    answer = login.say(f"{STRAY} with {BOTH}")
    assert "A key is not kept" in answer["message"]
    delivered = login.say(f"/guard allow {answer['batch']['token']}")["context"]
    assert f"{STRAY} with [redacted] [redacted]" in delivered
    assert not leaks(*kept(own_world))


def test_a_key_typed_into_a_task_s_terms_is_refused_with_advice(own_world, shop, tmp_path):
    client = own_world.connect(env=ENV)
    (tmp_path / "plan.toml").write_text(f'[[steps]]\ntitle = "Use {SHAPED}"')
    fine = {"cwd": shop, "objective": "Migrate", "checks": ["true"]}
    header = f"curl -H 'Authorization: Bearer {PLAIN}x1' localhost"
    for method, params, name in (
        ("task/create", fine | {"objective": f"Use {PLAIN}"}, "SHOP_API_KEY"),
        ("task/create", fine | {"checks": [f"TOKEN={SHAPED} true"]}, "NAME"),
        ("task/create", fine | {"checklist": [PEM]}, "NAME"),
        ("task/create", fine | {"planFile": tmp_path / "plan.toml"}, "NAME"),
        ("review/verify", fine | {"checks": [header]}, "SHOP_API_KEY"),
        ("task/run", {"create": fine, "agentCommand": f"true {PLAIN}"}, "SHOP_API_KEY"),
    ):
        with pytest.raises(WaypostError, match=rf"holds a key.*write \${name} ") as caught:
            client.call(method, params)
        assert not leaks(caught.value.message)
    assert not leaks(*kept(own_world))


def test_a_password_for_a_test_is_no_key(world, tmp_path):
    client = world.connect(
        env={"POSTGRES_PASSWORD": "postgres", "SSH_KEY": "/etc/ssh/deploy_key_1"}
    )
    check = "PGPASSWORD=postgres DB=postgres://app:secret@localhost/app TOKEN=$CI_TOKEN true"
    objective = 'Accept password="hunter2", and read /etc/ssh/deploy_key_1'
    task = client.call("task/create", cwd=Repo(tmp_path, {}), objective=objective, checks=[check])
    assert (task["objective"], task["checks"][0]["run"]) == (objective, check)
    client.call("task/cancel", taskId=task["id"])


def test_the_daemon_s_log_masks_a_key_that_only_a_client_has(own_world, shop):
    own_world.pid()
    window = Window(own_world, "claude", shop, ENV)
    window.start()
    with closing(sqlite3.connect(own_world.home / "waypost.db")) as database, database:
        row = "INSERT INTO records (kind, id, live, body) VALUES ('review', ?, 0, 'x')"
        database.execute(row, [PLAIN])
    own_world.connect().call("review/list")
    assert "review [redacted] in" in own_world.log()


def test_output_is_not_cut_in_the_middle_of_a_key():
    for keep in range(2, 120):
        excerpt = Excerpt(keep)
        excerpt.feed(f"a {SHAPED} {'b ' * 100}{SHAPED[::-1]} c".encode())
        assert not re.search(
            "zq7|7qz", excerpt.text().replace(SHAPED, "").replace(SHAPED[::-1], "")
        )


def test_later_terms_are_refused_too_and_reports_and_findings_are_masked(own_world, shop):
    client = own_world.connect(env=ENV)
    id = client.call("task/create", cwd=shop, objective="Migrate", checks=["true"])["id"]
    for method, params in (
        ("task/edit", {"objective": BOTH}),
        ("task/addInvariant", {"text": BOTH}),
        ("task/resume", {"note": BOTH}),
        ("consult/ask", {"text": BOTH}),
    ):
        with pytest.raises(WaypostError, match="holds a key"):
            client.call(method, params, taskId=id)
    shop.write({"test_new.py": f"def test_{PLAIN}():\n    pass\n"})
    client.call("task/submitNode", taskId=id, report=BOTH)
    client.call("task/wait", taskId=id)
    assert "test_[redacted]" in str(client.call("review/list")["reviews"])
    assert not leaks(*kept(own_world))


def test_a_key_in_the_projects_checks_is_refused_by_the_files_name(world, shop):
    shop.write({".waypost.toml": f'checks = ["TOKEN={SHAPED} true"]'})
    world.cli("trust", cwd=shop)
    ran = world.cli("verify", cwd=shop)
    assert (ran.code, "A check in .waypost.toml holds a key" in ran.err) == (2, True)
