import shutil
import tomllib

import pytest

from tests.support.world import Repo
from waypost import WaypostError
from waypost_server.config.check_discovery import propose

NPM = '{"scripts": {"test": "jest", "lint": "eslint ."}}'


@pytest.mark.parametrize(
    ("files", "checks", "setup"),
    [
        ({"tests/test_a.py": "def test(): ..."}, ["python3 -m pytest -q"], []),
        ({"test_a.py": "import unittest"}, ["python3 -m unittest"], []),
        ({"test_a.py": "", ".venv/pyvenv.cfg": ""}, [".venv/bin/python -m pytest -q"], []),
        ({"test_a.py": "", "uv.lock": ""}, ["uv run python -m pytest -q"], ["uv sync --frozen"]),
        ({"package.json": NPM, "package-lock.json": ""}, ["npm run lint", "npm test"], ["npm ci"]),
        ({"package.json": '{"scripts": {"test": "echo no test specified"}}'}, [], []),
        ({"package.json": "{broken"}, [], []),
        ({"go.mod": ""}, ["go test ./..."], []),
        ({"Cargo.toml": ""}, ["cargo test"], []),
        ({"Makefile": "test: all\n\tgo test", "go.mod": ""}, ["make test"], []),
        ({"Makefile": "test := no"}, [], []),
    ],
)
def test_what_init_proposes(tmp_path, files, checks, setup):
    Repo(tmp_path).write(files)
    found = propose(tmp_path)
    assert (found.checks, found.setup) == (checks, setup)


def checks_of(client, folder):
    return [c["run"] for c in client.call("task/create", cwd=folder, objective="x")["checks"]]


def test_init_writes_a_trusted_file_and_never_overwrites(world, client, shop):
    assert world.cli("init", cwd=shop).code == 0
    written = (shop.path / ".waypost.toml").read_text()
    assert checks_of(client, shop) == tomllib.loads(written)["checks"] == ["python3 -m pytest -q"]
    assert world.cli("init", cwd=shop).code == 2
    assert (shop.path / ".waypost.toml").read_text() == written


def test_init_names_a_tool_that_is_not_installed(world, shop, tmp_path):
    shop.write({"uv.lock": ""})
    (tmp_path / "git").symlink_to(shutil.which("git"))
    world.connect()
    ran = world.cli("init", cwd=shop, env={"PATH": str(tmp_path)})
    assert (ran.code, ran.out.count("`uv` is not on your PATH")) == (0, 1)


def test_a_projects_key_in_the_users_file_is_sent_there(own_world, shop):
    own_world.connect()
    own_world.configure('checks = ["true"]')
    ran = own_world.cli("verify", cwd=shop)
    assert (ran.code, "It belongs in a project's .waypost.toml" in ran.err) == (2, True)


def test_trust_is_by_content_and_repository(world, client, shop, tmp_path):
    shop.write({".waypost.toml": 'checks = ["true"]'})
    with pytest.raises(WaypostError, match="waypost trust"):
        checks_of(client, shop)
    assert "  true" in world.cli("trust", cwd=shop).out
    shop.git("worktree", "add", "-q", str(tmp_path / "twin"))
    assert checks_of(client, tmp_path / "twin") == ["true"]
    task = client.call("task/create", cwd=shop, objective="x")
    shop.write({".waypost.toml": 'checks = ["false"]'})
    for folder in (shop, Repo(tmp_path / "other", {".waypost.toml": 'checks = ["true"]'})):
        with pytest.raises(WaypostError, match="waypost trust"):
            checks_of(client, folder)
    assert client.call("task/get", taskId=task["id"])["checks"] == task["checks"]


def test_a_file_saved_on_windows_means_the_same(client, shop):
    text = '\ufeff# mine\r\nchecks = [\r\n"true", { run = "slow", stage = "completion" },\r\n]\r\n'
    (shop.path / ".waypost.toml").write_bytes(text.encode())
    assert client.call("project/trust", cwd=shop)["commands"] == ["true", "slow"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'check = ["x"]', "Did you mean `checks`?"),
        (b'Checks = ["x"]', "Did you mean `checks`?"),
        (b'checks = [{ run = "x", timout = 1 }]', "Did you mean `timeout`?"),
        (b'checks = "x"', "checks: should be a list. Put it in [ ]"),
        (b'checks = ["x"', "not valid TOML"),
        ('checks = ["x"]'.encode("utf-16"), "not UTF-8"),
        (b'[models.x]\nbase_url = "http://localhost"', "It belongs in your own config.toml"),
        (b'checks = [{ run = "x", cwd = "../out" }]', "inside the repository"),
    ],
)
def test_a_broken_file_names_the_cause(client, shop, content, cause):
    (shop.path / ".waypost.toml").write_bytes(content)
    with pytest.raises(WaypostError) as raised:
        client.call("project/trust", cwd=shop)
    assert cause in raised.value.message
    assert ".waypost.toml" in raised.value.message
