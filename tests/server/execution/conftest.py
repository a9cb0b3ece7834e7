import pytest

from tests.server.execution.conducted.stage import Stage


@pytest.fixture
def stage(world, shop, tmp_path):
    stage = Stage(world, shop, tmp_path)
    yield stage
    stage.clear()


@pytest.fixture
def own_stage(own_world, shop, tmp_path):
    return Stage(own_world, shop, tmp_path)
