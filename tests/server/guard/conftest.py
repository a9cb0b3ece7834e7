import pytest

from tests.server.guard.desk import BILLING, LOGIN, Pane
from tests.support.world import World


@pytest.fixture(scope="package")
def _guarded_world(tmp_path_factory):
    world = World(tmp_path_factory.mktemp("guard"))
    yield world
    world.stop()


@pytest.fixture
def world(_guarded_world):
    """Every open window sways the guard, so these tests share a daemon only with each other."""
    world, before = _guarded_world, len(_guarded_world.log())
    world.configure("")
    yield world
    with world.connect() as client:
        for batch in list(client.pages("guard/pending", "batches")):
            client.call("guard/cancel", token=batch["token"])
        for window in client.call("guard/status")["windows"]:
            client.call("session/close", sessionId=window["sessionId"])
    assert "Traceback" not in world.log()[before:]


@pytest.fixture
def login(client, tmp_path):
    return Pane(client, tmp_path / "storefront", LOGIN)


@pytest.fixture
def billing(client, tmp_path):
    return Pane(client, tmp_path / "payments", BILLING)
