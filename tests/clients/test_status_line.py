"""`waypost-hook status`, and where `waypost install` puts it."""

import json
import re

import pytest

from tests.support.hooks import Window, pipe
from tests.support.shop import OBJECTIVE
from tests.support.world import eventually, is_gone

LOCAL, SHARED = ".claude/settings.local.json", ".claude/settings.json"
OWN_LINE = json.dumps({"statusLine": {"type": "command", "command": "echo mine"}})


def line(window):
    payload = {"session_id": window.id, "cwd": window.cwd, "workspace": {"project_dir": window.cwd}}
    ran = pipe(window.env, "status", payload)
    assert (ran.code, ran.err) == (0, "")
    return ran.out


@pytest.fixture
def user(tmp_path):
    (folder := tmp_path / "me/.claude").mkdir(parents=True)
    return folder


@pytest.fixture
def waypost(world, shop, user):
    return lambda *words: world.cli(*words, cwd=shop, env={"HOME": str(user.parent)})


def test_a_project_s_line_is_personal_and_never_committed(waypost, world, shop):
    exclude = shop.path / ".git/info/exclude"
    before = exclude.read_text()

    waypost("install", "claude")

    command = json.loads((shop.path / LOCAL).read_text())["statusLine"]["command"]
    assert pipe(world.env, None, {"cwd": str(shop.path)}, command).out == "Waypost: watching\n"
    assert "statusLine" not in (shop.path / SHARED).read_text()
    assert LOCAL not in shop.git("status", "--short", "--untracked-files=all")
    waypost("uninstall", "claude")
    assert ((shop.path / LOCAL).exists(), exclude.read_text()) == (False, before)


@pytest.mark.parametrize("layer", ["user", SHARED, LOCAL])
def test_a_line_in_any_layer_is_neither_hidden_nor_removed(layer, waypost, shop, user):
    file = user / "settings.json" if layer == "user" else shop.path / layer
    file.parent.mkdir(exist_ok=True)
    file.write_text(OWN_LINE)

    assert "`waypost-hook status`" in waypost("install", "claude").out

    assert not [f for f in shop.path.glob(".claude/*.json") if '" status' in f.read_text()]
    waypost("uninstall", "claude")
    assert file.read_text() == OWN_LINE


@pytest.mark.parametrize("text", ["{}", "{broken"], ids=["committed", "broken"])
def test_a_local_file_that_is_committed_or_broken_is_left_alone(text, waypost, shop):
    (shop.commit if text == "{}" else shop.write)({LOCAL: text})

    assert waypost("install", "claude").code == 0
    assert (shop.path / LOCAL).read_text() == text


def test_one_line_in_the_user_s_settings_serves_every_project(waypost, shop, user):
    waypost("install", "claude", "--user")
    waypost("install", "claude")

    assert "statusLine" in json.loads((user / "settings.json").read_text())
    assert not (shop.path / LOCAL).exists()


def test_it_makes_way_for_a_line_that_is_set_later(waypost, world, shop, user):
    window = Window(world, "claude", shop, {"HOME": str(user.parent)})
    waypost("install", "claude")
    (user / "settings.json").write_text(OWN_LINE)
    assert "hides your own status line: run `waypost install claude`" in line(window)

    waypost("install", "claude")

    assert (line(window), (shop.path / LOCAL).exists()) == ("Waypost: watching\n", False)


def test_it_shows_the_task_and_opens_no_session(world, shop):
    window = Window(world, "claude", shop)
    assert line(window) == "Waypost: watching\n"
    assert window.id not in world.cli("sessions", "--json", cwd=shop).out

    window.prompt(f"/task {OBJECTIVE}")

    assert line(window) == "Waypost: task · working\n"


def test_a_held_message_comes_first_and_its_text_is_not_shown(own_world, shop):
    login, billing = (Window(own_world, "claude", shop) for _ in range(2))
    login.prompt("Build a login form with email and password validation")
    login.stop(last_assistant_message="I added LoginForm.tsx, which validates both fields.")
    billing.prompt("Move the invoices from the legacy ledger to Stripe subscriptions")
    billing.stop(last_assistant_message="I wrote a migration that backfills the invoices.")

    login.prompt("Run the migration and backfill the Stripe invoices from the ledger")

    assert (line(login), line(billing)) == ("Waypost: message held\n", "Waypost: watching\n")


def test_it_shows_what_watching_found_as_plain_text(world, shop):
    test = "import pytest\n\n\n{}def test_total():\n    assert 1 + 1 == 2\n"
    shop.commit({"test_\x1b[2Jodd.py": test.format("")})
    window = Window(world, "claude", shop)
    window.prompt("Get the suite green")
    window.before(call := window.call("./edit.sh"))
    shop.write({"test_\x1b[2Jodd.py": test.format("@pytest.mark.skip\n")})
    window.after(call, tool_response={"stdout": ""})
    window.stop()

    shown = eventually(lambda: "skip" in (text := line(window)) and text)

    assert shown.removesuffix("\n").isprintable()


def test_it_says_when_watching_is_off(world, shop):
    window = Window(world, "claude", shop)
    window.prompt("Hello")

    world.cli("session", "mode", "off", cwd=shop)

    assert line(window) == "Waypost: watching is off\n"


def test_it_neither_starts_the_daemon_nor_keeps_it(own_world, shop):
    window = Window(own_world, "claude", shop)
    own_world.configure("idle_minutes = 0.02")
    assert line(window) == "Waypost: idle\n"
    assert not (own_world.home / "daemon.lock").exists()
    own_world.cli("status", cwd=shop)
    pid = int(re.search(r"process (\d+)", (own_world.home / "daemon.holder").read_text())[1])

    eventually(lambda: line(window) and is_gone(pid))


def test_it_says_when_the_configuration_is_not_in_effect(world, shop):
    shop.write({".waypost.toml": 'checks = ["true"]\n'})

    assert line(Window(world, "claude", shop)) == "Waypost: configuration not in effect\n"
