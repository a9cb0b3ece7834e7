"""Has a release accept some findings, and saves the records that it stores of them.

pip install --target FOLDER A_CLONE_AT_THAT_RELEASE
python -m tests.compatibility.waiver_sample FOLDER > stores/0.1.0/waivers.json
"""

import json
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.support.shop import FILES, RIGHT, TESTS, writes
from tests.support.world import Repo, World

CHECK = "python -m pytest -q -p no:cacheprovider"
GREEN = FILES | {"prices.py": RIGHT}
EDITS = {
    "testRemoved": (GREEN, {"test_prices.py": TESTS.partition("\n\ndef test_ten")[0]}),
    "failingTestEdited": (FILES, {"test_prices.py": TESTS.replace("180", "190")}),
    "ignoredFileNeeded": (
        FILES,
        {
            ".gitignore": "__pycache__/\nrates.py\n",
            "rates.py": RIGHT,
            "prices.py": "from rates import discounted\n",
        },
    ),
}
"""By the rule that each raises: the base, and the edit."""


def record(release, folder):
    world = World(folder, proof=True)
    world.env["PYTHONPATH"] = str(release)
    try:
        for rule, (base, edit) in EDITS.items():
            repo = Repo(folder / rule, base)
            agent = "; ".join(writes(path, text) for path, text in edit.items())
            ran = world.cli("run", rule, "--check", CHECK, "--agent-command", agent, cwd=repo)
            assert world.cli("review", "--accept", cwd=repo).code == 0, ran
            repo.write(edit)
            ran = world.cli("verify", "--check", CHECK, cwd=repo)
            assert world.cli("review", "--accept", cwd=repo).code == 0, ran
    finally:
        world.cli("daemon", "stop")
    with closing(sqlite3.connect(world.home / "waypost.db")) as database:
        rows = database.execute(
            "SELECT kind, id, owner, body FROM records WHERE kind = 'waiver' OR id IN"
            " (SELECT json_extract(body, '$.review_id') FROM records WHERE kind = 'waiver')"
        )
        return [[kind, id, owner, json.loads(body)] for kind, id, owner, body in rows]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        rows = record(Path(sys.argv[1]).resolve(), Path(temporary))
    # What a check printed names the folders of this Python.
    print(json.dumps(rows, indent=1).replace(sys.prefix, "/usr").replace(sys.base_prefix, "/usr"))
