"""What `init` and `install` write is no uncommitted change of the person's."""

import asyncio

import pytest

from waypost_server.harnesses import adapters
from waypost_server.harnesses.adapters.base import InstallTarget
from waypost_server.harnesses.settings import files, installation
from waypost_server.harnesses.settings.own_changes import has_persons_changes
from waypost_server.workspace.repository import Repository

SETTINGS = ".claude/settings.json"


@pytest.fixture
def env(tmp_path):
    return {"HOME": str(tmp_path / "user")}


def install(repo, env, *names):
    for name in names:
        entries = adapters.named(name).entries(InstallTarget(repo.path, env))
        for file, text in installation.pending_changes(entries).items():
            if file.is_relative_to(repo.path):
                files.write(file, text)


def is_warned_of(repo, env):
    async def ask():
        return await has_persons_changes(await Repository.find(repo.path), env)

    return asyncio.run(ask())


@pytest.mark.parametrize("settings", [None, "{}", '\ufeff{\r\n  "model": "opus"\r\n}\r\n'])
def test_what_waypost_wrote_does_not_count(shop, env, settings):
    shop.commit({SETTINGS: settings} if settings else {})
    shop.write({".waypost.toml": "checks = []"})
    install(shop, env, *adapters.ADAPTERS)
    assert len(shop.git("status", "--short").splitlines()) > 3
    assert not is_warned_of(shop, env)
    shop.git("add", "-A")
    assert not is_warned_of(shop, env)


@pytest.mark.parametrize(
    "change",
    [
        {"notes.md": "New"},
        {"prices.py": None},
        {"web/.waypost.toml": ""},
        {SETTINGS: '{"model": "opus"}'},
        {".claude/commands/task.md": "My own command"},
    ],
)
def test_a_change_beside_or_within_those_files_does(shop, env, change):
    shop.write(change)
    install(shop, env, "claude")
    assert is_warned_of(shop, env)


def test_a_run_after_init_and_install_is_quiet_but_an_edited_file_needs_trust(own_world, shop):
    run = ("run", "Add notes", "--check", "true", "--agent-command", "echo x > notes.md")
    own_world.pid()
    for command in (("init",), ("install", "claude")):
        assert own_world.cli(*command, cwd=shop).code == 0
    ran = own_world.cli(*run, cwd=shop)
    assert (ran.code, "uncommitted" in ran.text) == (0, False)
    shop.write({".waypost.toml": "checks = []"})
    assert "`waypost trust`" in own_world.cli(*run, cwd=shop).err
