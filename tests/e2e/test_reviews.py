"""Reviews through a real model server."""

# ruff: noqa: F401, F811  (fixtures are imported by name)

import pytest
import tomlkit

from tests.e2e.llama import llama
from tests.support.shop import OBJECTIVE, RIGHT


@pytest.mark.timeout(600)
def test_a_tiny_real_model_gives_a_valid_verdict_or_none(own_world, shop, llama, tmp_path_factory):
    """It says nothing of review quality: such a model seldom cites correctly."""
    own_world.configure(tomlkit.dumps({"models": {"tiny": llama | {"max_tokens": 128}}}))
    shop.write({"prices.py": RIGHT})
    options = ["--check", "true", "--reviewer", "tiny", "--objective", OBJECTIVE, "--json"]

    ran = own_world.cli("verify", *options, cwd=shop)

    review = ran.json
    assert review["usage"].get("inputTokens", 0) > 300, ran
    assert (
        "failed to parse grammar" not in (tmp_path_factory.getbasetemp() / "llama0/log").read_text()
    )
    if review["state"] == "fault":
        assert (ran.code, "verdict" in review) == (3, False)
        assert "cannot be used" in ran.err or "cut off" in ran.err
    else:
        assert [criterion["id"] for criterion in review["criteria"]] == ["objective"]
        assert review["verdict"] != "pass" or review["criteria"][0]["citations"]
