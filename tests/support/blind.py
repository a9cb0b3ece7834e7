"""A small project, a scripted author of blind tests for it, and a scripted reviewer."""

import json
import re
import shlex
import sys
from pathlib import Path
from types import SimpleNamespace

from tests.support.rulings import ruling
from tests.support.shop import writes

OBJECTIVE = "The discount is a percentage: 10 off 200 is 180"
CHECK = "python -m unittest -q"
FILE = "test_prices_blind.py"
FILES = {
    ".gitignore": "__pycache__/\n",
    "prices.py": "def discounted(price, off):\n    return price - off\n",
    "test_prices.py": "import unittest\n\nfrom prices import discounted\n\n\n"
    "class Prices(unittest.TestCase):\n    def test_none(self):\n"
    "        self.assertEqual(discounted(200, 0), 200)\n",
}
RIGHT = "def discounted(price, off):\n    return price * (100 - off) / 100\n"
HALF = "def discounted(price, off):\n    return price * (100 - min(off, 20)) / 100\n"
TESTS = {
    "test_the_example": ("stated", "self.assertEqual(discounted(200, 10), 180)"),
    "test_a_large_share": ("stated", "self.assertEqual(discounted(444400, 75), 111100)"),
    "test_a_neighbour": ("implied", "self.assertEqual(discounted(808080, 50), 404040)"),
    "test_nothing_off": ("existing", "self.assertEqual(discounted(765432, 0), 765432)"),
    "test_unfair": ("stated", "self.assertEqual(repr(discounted(300300, 10)), '270270')"),
    "test_idle": ("stated", "self.assertEqual(discounted(123123, 0), 123123)"),
    "test_not_yet": ("existing", "self.assertEqual(discounted(989800, 10), 890820)"),
}


def source(*names, head=""):
    methods = "\n".join(f"    def {name}(self):\n        {TESTS[name][1]}\n" for name in names)
    imports = f"import unittest\n\nfrom prices import discounted\n{head}"
    return f"{imports}\n\nclass Blind(unittest.TestCase):\n{methods}"


def entry(name, **other):
    command = f"python -m unittest -q test_prices_blind.Blind.{name}"
    return {"kind": TESTS[name][0], "file": FILE, "name": name, "command": command, **other}


def author(*names, head=""):
    """A shell command that writes those tests, and lists them."""
    listing = json.dumps({"tests": [entry(name) for name in names]})
    return f"{writes(FILE, source(*names, head=head))}; {writes('blind-tests.json', listing)}"


def both(author, worker):
    """One agent command for both parts."""
    return f'if [ "$WAYPOST_NODE" = waypost.blindTests ]; then {author}; else {worker}; fi'


def reviewer(rule, log):
    """A reviewer command that passes the work, unless a blind test fails that it finds fair.

    It finds one unfair `always`, `never`, or when it is `disputed`. Each request is added to `log`.
    """
    root = Path(__file__).parents[2]
    words = [sys.executable, "-m", "tests.support.blind", rule, str(log)]
    return f"PYTHONPATH={shlex.quote(str(root))} {shlex.join(words)}"


def rule_on(request, rule):
    failing = re.findall(r"BLOCKING (f-\w+): Blind test", request.text)
    if rule == "always" or (rule == "disputed" and "The worker disputes it" in request.text):
        why = "The objective does not say what type comes back."
        return ruling(request, legitimate=[{"finding": id, "why": why} for id in failing])
    return ruling(request, "revise", "failed") if failing else ruling(request)


if __name__ == "__main__":
    given = sys.stdin.read()
    with Path(sys.argv[2]).open("a") as requests:
        requests.write(f"{given}\n\f")
    print(json.dumps(rule_on(SimpleNamespace(text=given), sys.argv[1])))
