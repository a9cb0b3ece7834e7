"""Shows a desktop notification, for a message that the harness has no way to show."""

import asyncio
import html
import shutil
from contextlib import suppress
from subprocess import DEVNULL

from waypost_server.tasks.environments import Env
from waypost_server.workspace import caller

MAX_CHARS = 1000
TIMEOUT_SECONDS = 10

_APPLESCRIPT = 'on run argv\ndisplay notification (item 1 of argv) with title "Waypost"\nend run'


async def notify(message: str, env: Env) -> None:
    message = message.replace("\0", "")[:MAX_CHARS]
    choices = {
        "notify-send": ("--", "Waypost", html.escape(message, quote=False)),
        "osascript": ("-e", _APPLESCRIPT, "--", message),
    }
    for name, arguments in choices.items():
        if program := shutil.which(name, path=env.get("PATH", "")):
            with suppress(OSError):
                child = await asyncio.create_subprocess_exec(
                    program,
                    *arguments,
                    stdin=DEVNULL,
                    stdout=DEVNULL,
                    stderr=DEVNULL,
                    **caller.child_options(env),
                )
                try:
                    await asyncio.wait_for(child.wait(), TIMEOUT_SECONDS)
                except TimeoutError:
                    child.kill()
            return
