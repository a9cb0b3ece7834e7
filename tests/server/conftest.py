import pytest
import tomlkit

from tests.support.provider import Provider


@pytest.fixture
def model(world):
    """A scripted model on loopback, which the daemon knows as the reviewer `scripted`."""
    with Provider() as provider:
        endpoint = provider.endpoint() | {"input_price": 1, "output_price": 5}
        provider.configure = lambda **keys: world.configure(
            tomlkit.dumps({**keys, "models": {"scripted": endpoint}})
        )
        provider.configure()
        yield provider
    world.configure("")
