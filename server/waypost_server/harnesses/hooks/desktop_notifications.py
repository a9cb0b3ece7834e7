"""Word for a person whose harness has no way to show it."""

import asyncio
import html
import shutil
from contextlib import suppress
from subprocess import DEVNULL

from waypost_server.tasks.environments import Env

LONGEST = 1000
SECONDS = 10

_APPLESCRIPT = 'on run argv\ndisplay notification (item 1 of argv) with title "Waypost"\nend run'


async def notify(message: str, env: Env) -> None:
    message = message.replace("\0", "")[:LONGEST]
    choices = {
        "notify-send": ("--", "Waypost", html.escape(message, quote=False)),
        "osascript": ("-e", _APPLESCRIPT, "--", message),
    }
    for name, arguments in choices.items():
        if program := shutil.which(name, path=env.get("PATH", "")):
            with suppress(OSError):
                child = await asyncio.create_subprocess_exec(
                    program, *arguments, env=env, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL
                )
                try:
                    await asyncio.wait_for(child.wait(), SECONDS)
                except TimeoutError:
                    child.kill()
            return
