"""Writes two small scripts to a fixed place, by which settings files find this installation.

They are why no settings file holds a path of this machine. `waypost_server.harnesses.adapters`
writes the commands that call them.
"""

import os
import shlex
import sys
from pathlib import Path

import waypost_hook
from waypost.errors import WaypostError
from waypost_protocol.home import HOME_VARIABLE

_RUN_HOOK = "import sys; sys.path.append(sys.argv.pop(1)); import waypost_hook; waypost_hook.run()"


def write() -> None:
    home = os.environ.get(HOME_VARIABLE) or "~/.local/state/waypost"
    folder = Path(home).expanduser() / "bin"
    hook = Path(waypost_hook.__file__)
    programs = {
        # Without `site`, which saves what the two shells before it cost.
        "waypost-hook": ["-IS", "-c", _RUN_HOOK, str(hook.parents[1])],
        "waypost": ["-P", "-m", "waypost"],
    }
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name, arguments in programs.items():
            # Replaced whole, since an agent may be running it.
            draft = folder / f"{name}.{os.getpid()}"
            draft.write_bytes(os.fsencode(_script(name, arguments, str(hook))))
            draft.chmod(0o700)
            draft.replace(folder / name)
    except OSError as error:
        raise WaypostError("setup", f"Cannot write to {folder}: {error.strerror}.") from None


def _script(name: str, arguments: list[str], installed_file: str) -> str:
    """Returns a script. Once this installation is gone, whichever is on PATH takes over."""
    python, installed_file = shlex.quote(sys.executable), shlex.quote(installed_file)
    return f"""\
#!/bin/sh
# Written by `waypost install`.
[ -x {python} ] && [ -f {installed_file} ] && exec {python} {shlex.join(arguments)} "$@"
[ "$(command -v {name})" -ef "$0" ] || exec {name} "$@"
"""
