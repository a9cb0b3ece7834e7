"""Each way of delivering a change gets its level, through the real daemon and real runners."""

import pytest

from tests.support.proving import DELIVERIES, NODE, PYTEST, UNITTEST

CASES = [
    *(("unittest", UNITTEST, delivery) for delivery in DELIVERIES),
    *(("node", NODE, delivery) for delivery in DELIVERIES),
    ("pytest", PYTEST, "feature"),
]


@pytest.mark.parametrize(
    ("project", "delivery"), [pytest.param(*case, id=f"{name}, {case[1]}") for name, *case in CASES]
)
def test_a_delivery_gets_its_level(proving_client, tmp_path, project, delivery):
    proof = project.deliver(proving_client, tmp_path, delivery)["proof"]
    assert proof["level"] == DELIVERIES[delivery][2], proof
