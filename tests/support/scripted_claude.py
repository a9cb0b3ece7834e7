"""A script that stands in for Claude Code, as agent and as reviewer, for the manual's examples.

It is no model. As the agent it writes fixed files, and as the reviewer it passes all work.
"""

import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace

from tests.support import rulings, shop

WORK = {
    "main": {"prices.py": shop.RIGHT},
    "writer": {
        "src/audit/writer.py": "import json\n\n\ndef line(entry):\n    return json.dumps(entry)\n",
        "tests/test_writer.py": "from src.audit.writer import line\n\n\n"
        "def test_line():\n    assert line({}) == '{}'\n",
    },
    "step2": {"AUDIT.md": "Each entry is one line of JSON.\n"},
}


def reply(prompt):
    if "--tools" in sys.argv:
        return json.dumps(rulings.ruling(SimpleNamespace(text=prompt)))
    for name, text in WORK[os.environ["WAYPOST_NODE"]].items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    return "The script has written its files."


if __name__ == "__main__":
    result = reply(sys.stdin.read())
    print(json.dumps({"type": "result", "subtype": "success", "is_error": False, "result": result}))
