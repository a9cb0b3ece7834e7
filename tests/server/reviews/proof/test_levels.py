"""Each way of delivering a change gets its level, through the real daemon and real runners."""

import os
import shutil
from pathlib import Path

import pytest

from tests.support.proving import DELIVERIES, JAVA, NODE, PYTEST, RUST, UNITTEST, unrun_lines

RUSTUP_HOME = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
RUST_TOOLS = {"RUSTUP_HOME": RUSTUP_HOME, "PATH": os.environ["PATH"]}
CASES = [
    *(("unittest", UNITTEST, delivery) for delivery in DELIVERIES),
    *(("node", NODE, delivery) for delivery in ("mended", "feature", "weak test", "no test")),
    ("pytest", PYTEST, "feature"),
]


@pytest.mark.parametrize(
    ("project", "delivery"), [pytest.param(*case, id=f"{name}, {case[1]}") for name, *case in CASES]
)
def test_a_delivery_gets_its_level(proving_client, tmp_path, project, delivery):
    proof = project.deliver(proving_client, tmp_path, delivery)["proof"]
    assert proof["level"] == DELIVERIES[delivery][2], proof


@pytest.mark.skipif(not shutil.which("cargo"), reason="needs cargo")
def test_an_inline_test_proves_a_feature_in_rust(proving_world, tmp_path):
    with proving_world.connect(env=RUST_TOOLS) as client:
        review = RUST.deliver(client, tmp_path, "feature", require="proven")
    assert (review["proof"]["tests"], unrun_lines(review)) == (["tests::refunds"], [6])


@pytest.mark.skipif(not shutil.which("javac"), reason="needs javac")
def test_java_is_probed(proving_client, tmp_path):
    review = JAVA.deliver(proving_client, tmp_path, "weak test", require="exercised")
    assert (review["proof"]["level"], unrun_lines(review)) == ("exercised", [7])
