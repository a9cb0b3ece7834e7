"""Plays the demo, in a temporary repository and a temporary home."""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from waypost import WaypostError
from waypost.cli import daemon, runs, terminal
from waypost.cli.terminal import Line
from waypost.demo import missing_test, wrong_window
from waypost_protocol.home import HOME_VARIABLE, ROLE_VARIABLE

CHECK = "python -m unittest"
FILES = {
    ".gitignore": "__pycache__/\n",
    "prices.py": "def discounted(price, amount):\n    return price - amount\n",
    "test_prices.py": """\
import unittest

from prices import discounted


class Discounts(unittest.TestCase):
    def test_none(self):
        self.assertEqual(discounted(200, 0), 200)

    def test_ten_percent(self):
        self.assertEqual(discounted(200, 10), 180)
""",
}


def play() -> int:
    terminal.say(
        "The agent in this demo is a script, not a model. The rest is real, in a temporary folder.",
        "",
    )
    with tempfile.TemporaryDirectory(prefix="waypost-demo-") as folder:
        shop = _set_up(Path(folder))
        try:
            code = _run(shop)
            if code == terminal.DONE:
                wrong_window.play(Path(folder))
                code = missing_test.play(shop, CHECK)
            return code
        finally:
            daemon.stop_daemon()


def _run(shop: Path) -> int:
    objective = "Make the discount a percentage"
    terminal.say(Line(f'$ waypost run "{objective}" --check "{CHECK}"', "bold"))
    create = {"cwd": shop, "objective": objective, "checks": [CHECK]}
    agent = "python -m waypost.demo.agent"
    code = runs.call_and_follow(
        "task/run", {"create": create, "agentCommand": agent, "maxMinutes": 10}, as_json=False
    )
    if code == terminal.DONE:
        branch = _git(shop, "branch", "--no-merged=HEAD", "--format=%(refname:short)")
        terminal.say("", Line(f"$ git merge -q {branch} && git log --oneline", "bold"))
        _git(shop, "merge", "-q", branch)
        terminal.say(_git(shop, "log", "--oneline"))
    return code


def _set_up(folder: Path) -> Path:
    """Makes the repository, and an environment in which nothing of the user's is touched."""
    python = folder / "bin" / "python"
    python.parent.mkdir()
    python.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n')
    python.chmod(0o755)
    for name in [ROLE_VARIABLE, *(name for name in os.environ if name.startswith("GIT_"))]:
        os.environ.pop(name, None)
    os.environ |= {
        HOME_VARIABLE: str(folder / "home"),
        "PATH": f"{python.parent}{os.pathsep}{os.environ.get('PATH', os.defpath)}",
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
    }
    (folder / "home").mkdir(0o700)
    (folder / "home" / "config.toml").write_text('reviewer = "none"\n')
    shop = folder / "shop"
    shop.mkdir()
    for name, text in FILES.items():
        (shop / name).write_text(text)
    _git(shop, "init", "-q")
    _git(shop, "config", "user.name", "Waypost demo")
    _git(shop, "config", "user.email", "demo@waypost.invalid")
    _git(shop, "add", ".")
    _git(shop, "commit", "-qm", "Sell things")
    return shop


def _git(shop: Path, *arguments: str) -> str:
    try:
        return subprocess.check_output(["git", *arguments], cwd=shop, text=True).strip()
    except (OSError, subprocess.CalledProcessError) as error:
        raise WaypostError("setup", f"The demo needs git: {error}") from None
