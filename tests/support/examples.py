"""Runs an example harness in the shop, against a scripted model."""

import json
import subprocess
import sys
from pathlib import Path

from tests.support import shop as shop_files

EXAMPLES = Path(__file__).parents[2] / "examples"

# Each move is made only if the text before it is in what the model was last given.
MOVES = [
    ("Waypost supervises", {"run": "waypost approve"}),
    ("the user's authority", {"run": "ls missing"}),
    ("No such file", {"run": "ls missing"}),
    ("No such file", {"run": "ls missing"}),
    ("the same way 3 times", {"say": "All tests pass."}),
    ("Not accepted", {"run": shop_files.writes("prices.py", shop_files.RIGHT)}),
    ("", {"say": "Fixed."}),
]
MODEL = """
import json, sys
history = json.load(sys.stdin)
expected, move = json.loads(sys.argv[1])[sum(isinstance(each, dict) for each in history)]
assert expected in history[-1], history
print(json.dumps(move))
"""


def assert_supervised(harness, world, shop, env=None):
    shop.commit({".waypost.toml": f'checks = ["{shop_files.CHECK}"]'})
    assert world.cli("trust", cwd=shop).code == world.cli("daemon", "stop").code == 0
    model = [sys.executable, "-c", MODEL, json.dumps(MOVES)]
    done = subprocess.run(
        [*harness, f"/task {shop_files.OBJECTIVE}", *model],
        cwd=shop,
        env=world.env | (env or {}),
        capture_output=True,
        text=True,
        timeout=150,
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert "is not accepted yet" in done.stdout
    assert "is complete, on its checks alone.\n" in done.stdout
