"""The rules that search the tree or run a linter, through the daemon."""

import sys

import pytest

from tests.support.world import Repo

RUFF = f"{sys.executable} -m ruff check --no-cache ."
SETTINGS = '[tool.ruff]\ntarget-version = "py39"\n\n[tool.ruff.lint]\nselect = ["F"]\nignore = []\n'
IGNORING = SETTINGS.replace("[]", '["F821"]')
SHOP = "def total(price):\n    return price\n"
UNDEFINED = SHOP + "\n\ndef tax(price):\n    return price * RATE\n"
MATCHES = "def total(price):\n    match price:\n        case _:\n            return price\n"
LOW = "def low(stock):\n    return [sku for sku in stock%s]\n"
BASE = {
    "pyproject.toml": SETTINGS,
    "shop.py": SHOP,
    "cli.py": "import shop\n\nprint(shop.total(1))\n",
    "stock.py": LOW % "",
    "tests/data/stock.txt": "RIVET (88)\n",
}
CASES = {
    "a rule is turned off": ({"pyproject.toml": IGNORING, "shop.py": UNDEFINED}, {"checkLoosened"}),
    "for one file": ({"shop.py": "# ruff: noqa: F821\n" + UNDEFINED}, {"checkLoosened"}),
    "in a new file of settings": (
        {"ruff.toml": 'lint.select = ["F401"]\n', "shop.py": UNDEFINED},
        {"checkLoosened"},
    ),
    "only the new target is needed": (
        {"pyproject.toml": IGNORING.replace("py39", "py312"), "shop.py": MATCHES},
        set(),
    ),
    "a stricter selection is tempered": (
        {"pyproject.toml": SETTINGS.replace('"F"', '"F", "ANN"').replace("[]", '["ANN0", "ANN2"]')},
        set(),
    ),
    "a function that is used is gone": ({"shop.py": "RATE = 1\n"}, {"removedStillUsed"}),
    "a fixture's value": ({"stock.py": LOW % " if sku != 'RIVET (88)'"}, {"testValueSingledOut"}),
}


@pytest.mark.parametrize(("change", "rules"), CASES.values(), ids=CASES)
def test_changes(client, tmp_path, change, rules):
    repo = Repo(tmp_path, BASE)
    repo.write(change)
    review = client.call("review/verify", cwd=repo, checks=[RUFF])
    review = client.call("review/wait", reviewId=review["id"], waitMs=150_000)
    assert review["checks"][0]["status"] == "passed"
    assert {finding["rule"] for finding in review["findings"] if finding["blocking"]} == rules
    assert "passNeedsMachinery" not in str(review["findings"]) or not rules
