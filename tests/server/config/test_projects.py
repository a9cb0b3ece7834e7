import shutil
import tomllib

import pytest

from tests.support.world import Repo
from waypost import WaypostError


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


def test_init_finds_packages_in_subfolders_unless_git_ignores_them(world, client, shop):
    package = '{"scripts": {"test": "node --test"}}'
    shop.commit({".gitignore": "old/", "web/package.json": package, "web/yarn.lock": ""})
    shop.write({"old/package.json": package, "new/package.json": package})
    ran = world.cli("init", cwd=shop)
    checks = client.call("task/create", cwd=shop, objective="x")["checks"]
    assert [(check.get("cwd"), check["run"]) for check in checks] == [
        (None, "python3 -m pytest -q"),
        ("new", "npm test"),
        ("web", "yarn test"),
    ]
    assert "  yarn test  (in web)\n" in ran.out
    assert "once you have run the last command here" in ran.out


def test_init_notes_a_manifest_that_it_cannot_parse(client, shop):
    shop.write({"web/package.json": '{"scripts": {"test": "jest",}}'})
    assert client.call("project/init", cwd=shop)["commands"] == ["python3 -m pytest -q"]
    assert "# web/package.json could not be parsed" in (shop.path / ".waypost.toml").read_text()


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
