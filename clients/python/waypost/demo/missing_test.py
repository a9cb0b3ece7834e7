"""The demo's last scene. The edits are scripted; what `waypost verify` says is measured."""

import subprocess
import sys
from pathlib import Path

from waypost.cli import terminal
from waypost.cli.terminal import Line

FEATURE = """

def shipping(total):
    if total >= 50:
        return 0
    return 5
"""
TEST = """\
import unittest

import prices


class Shipping(unittest.TestCase):
    def test_free_from_fifty(self):
        self.assertEqual(prices.shipping(49), 5)
        self.assertEqual(prices.shipping(50), 0)
"""


def play(shop: Path, check: str) -> int:
    with (shop / "prices.py").open("a") as source:
        source.write(FEATURE)
    if code := _verify(shop, check, "Back in the shop, you add free shipping. All tests pass."):
        return code
    (shop / "test_shipping.py").write_text(TEST)
    return _verify(shop, check, "So you write a test for it.")


def _verify(shop: Path, check: str, story: str) -> int:
    terminal.say("", story, "", Line(f'$ waypost verify --check "{check}"', "bold"))
    return subprocess.call([sys.executable, "-m", "waypost", "verify", "--check", check], cwd=shop)
