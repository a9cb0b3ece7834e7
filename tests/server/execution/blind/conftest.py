"""The shop for blind tests."""

import pytest

from tests.support import blind
from tests.support.world import Repo


@pytest.fixture
def shop(tmp_path):
    return Repo(tmp_path / "shop", blind.FILES)
