"""A small project whose one test fails until the discount is a percentage."""

import shlex

CHECK = "python -m pytest -q -p no:cacheprovider"
OBJECTIVE = "Make the discount a percentage"

FLAT = "def discounted(price, amount):\n    return price - amount\n"
WRONG = "def discounted(price, percent):\n    return price * (1 - percent)\n"
RIGHT = "def discounted(price, percent):\n    return price * (100 - percent) / 100\n"
TESTS = """\
from prices import discounted


def test_none():
    assert discounted(200, 0) == 200


def test_ten_percent():
    assert discounted(200, 10) == 180
"""
FILES = {".gitignore": "__pycache__/\n", "prices.py": FLAT, "test_prices.py": TESTS}


def writes(path, text):
    """A shell command, to serve as a scripted agent."""
    return f"printf %s {shlex.quote(text)} > {shlex.quote(path)}"


def attempts(*commands):
    """A scripted agent that runs one command on each attempt, and the last from then on."""
    cases = [f"{n}) {command};;" for n, command in enumerate(commands[:-1], 1)]
    return f"case $WAYPOST_ATTEMPT in {' '.join(cases)} *) {commands[-1]};; esac"
