"""What a second user can reach. That user is this process, with another effective id."""

import os
import socket
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.hooks import pipe
from tests.support.world import World
from waypost_protocol.home import Home

# The offline namespace maps only one user, so these run outside it, as root.
pytestmark = pytest.mark.unconfined

STRANGER = 54_321
START = {"hook_event_name": "SessionStart", "session_id": "s"}


@contextmanager
def as_stranger():
    os.setegid(STRANGER)
    os.seteuid(STRANGER)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(0)


@pytest.fixture
def public():
    """A folder that anyone may enter, and a umask that closes nothing."""
    umask = os.umask(0)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        yield Path(folder)
    os.umask(umask)


@contextmanager
def listening(path):
    with socket.socket(socket.AF_UNIX) as line:
        with as_stranger():
            line.bind(str(path))
        line.listen()
        line.setblocking(False)
        yield line


@pytest.mark.parametrize("home", ["new", "open", "long"])
def test_neither_sockets_nor_state_can_be_reached(public, shop, home):
    world = World(public / ("long " * 30 if home == "long" else "short"))
    if home == "open":
        world.home.mkdir(0o777)
    try:
        assert world.cli("verify", "--check", "true", cwd=shop).code == 0
        sockets = [Home(world.home).socket(), (world.home / "daemon.hook").resolve()]
        assert (sockets[0].parent == world.home) == (home != "long")
        files = [path for path in world.home.rglob("*") if path.is_file()]
        assert world.home / "waypost.db" in files
        with as_stranger():
            assert world.home in list(world.home.parent.iterdir())
            for path in (*files, *(each.with_name("planted") for each in sockets)):
                with pytest.raises(PermissionError):
                    path.open("rb" if path in files else "wb")
            for path in sockets:
                with socket.socket(socket.AF_UNIX) as line, pytest.raises(PermissionError):
                    line.connect(str(path))
    finally:
        world.stop()


@pytest.mark.parametrize(("owner", "cause"), [(0, "has put"), (STRANGER, "belongs to another")])
def test_no_environment_is_sent_to_a_socket_that_another_user_put_in_the_home(public, owner, cause):
    world = World(public)
    world.env["TMPDIR"] = str(public)
    world.home.mkdir(0o777)
    os.chown(world.home, owner, owner)
    with (
        listening(world.home / "daemon.sock") as rpc,
        listening(world.home / "daemon.hook") as hook,
    ):
        ran = world.cli("status")
        assert (ran.code, cause in ran.err) == (2, True), ran
        assert cause in pipe(world.env, "claude", START).json["systemMessage"]
        for line in (rpc, hook):
            with pytest.raises(BlockingIOError):
                line.accept()


def test_a_hook_does_not_follow_a_link_to_a_folder_that_another_user_has_taken(public):
    world = World(public)
    world.home.mkdir(0o700)
    with as_stranger():
        (public / "taken").mkdir()
    (world.home / "daemon.hook").symlink_to(public / "taken/short.hook")
    try:
        with listening(public / "taken/short.hook") as hook:
            assert pipe(world.env, "claude", START).json == {}
            with pytest.raises(BlockingIOError):
                hook.accept()
    finally:
        world.stop()
