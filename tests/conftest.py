import os

import pytest
from hypothesis import settings

from tests.support import shop as shop_files
from tests.support.world import Repo, World

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _no_real_home(tmp_path_factory):
    """Code under test that looks for the user's folders finds empty ones."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("XDG_", "WAYPOST_"))]:
            patch.delenv(name)
        patch.setenv("HOME", str(tmp_path_factory.mktemp("user")))
        yield


@pytest.fixture(scope="session")
def _shared_world(tmp_path_factory):
    world = World(tmp_path_factory.mktemp("shared"))
    yield world
    world.stop()


@pytest.fixture
def world(_shared_world):
    """A daemon that tests share, as a user's projects do. It must log no fault."""
    before = len(_shared_world.log())
    yield _shared_world
    assert "Traceback" not in _shared_world.log()[before:]


@pytest.fixture
def own_world(tmp_path_factory):
    """A home for one test alone: to configure, to restart, or to count what is in it."""
    world = World(tmp_path_factory.mktemp("own"))
    yield world
    world.stop()


@pytest.fixture
def client(world):
    with world.connect() as connection:
        yield connection


@pytest.fixture
def shop(tmp_path):
    return Repo(tmp_path / "café shop", shop_files.FILES)
