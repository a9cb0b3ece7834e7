import gc
import os

import pytest
from hypothesis import settings

from tests.support import shop as shop_files
from tests.support.daemon_template import CAN_FORK, DaemonTemplate
from tests.support.world import Repo, World, clean_environment

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_xdist_auto_num_workers():
    """Two more than there are cores, since a test sleeps for a quarter of its time."""
    cores = yield
    return cores if "PYTEST_XDIST_AUTO_NUM_WORKERS" in os.environ else cores + 2


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What is imported here lives to the end, so the garbage collector would walk it in vain."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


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


@pytest.fixture(scope="session")
def daemon_templates(tmp_path_factory):
    """Two, so that a daemon never shares its hash seed with the one that it replaces."""
    env = clean_environment(tmp_path_factory.mktemp("templates"))
    templates = [DaemonTemplate(env), DaemonTemplate(env)] if CAN_FORK else []
    yield templates
    for template in templates:
        template.close()


@pytest.fixture
def own_world(tmp_path_factory, daemon_templates):
    """A home for one test alone: to configure, to restart, or to count what is in it."""
    world = World(tmp_path_factory.mktemp("own"), daemon_templates)
    yield world
    world.stop()


@pytest.fixture
def client(world):
    with world.connect() as connection:
        yield connection


@pytest.fixture(scope="session")
def _shared_proving_world(tmp_path_factory, daemon_templates):
    world = World(tmp_path_factory.mktemp("proving"), daemon_templates, proof=True)
    yield world
    world.stop()


@pytest.fixture
def proving_world(_shared_proving_world):
    """A shared daemon like `world`, whose reviews measure a proof."""
    before = len(_shared_proving_world.log())
    yield _shared_proving_world
    assert "Traceback" not in _shared_proving_world.log()[before:]


@pytest.fixture
def proving_client(proving_world):
    with proving_world.connect() as connection:
        yield connection


@pytest.fixture
def shop(tmp_path):
    return Repo(tmp_path / "café shop", shop_files.FILES)
