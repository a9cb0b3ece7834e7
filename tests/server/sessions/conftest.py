import pytest

from tests.support.harness import Harness


@pytest.fixture
def agent(world, tmp_path):
    """A session in a folder that is no repository."""
    return Harness(world, tmp_path)


@pytest.fixture
def worker(world, shop):
    """A session in the shop, with no task yet."""
    return Harness(world, shop.path)


@pytest.fixture
def configure(world, shop):
    """Writes the shop's `.waypost.toml`, and trusts it."""

    def write(text):
        shop.commit({".waypost.toml": text})
        with world.connect() as person:
            return person.call("project/trust", cwd=shop)

    return write
