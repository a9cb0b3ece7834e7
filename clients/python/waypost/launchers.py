"""Two small scripts in a fixed place, by which settings files find this installation.

They are why no settings file holds a path of this machine. `waypost_server.harnesses.adapters`
writes the commands that call them.
"""

import os
import shlex
import sys
from pathlib import Path

from waypost.errors import WaypostError
from waypost_protocol.home import HOME_VARIABLE


def write() -> None:
    home = os.environ.get(HOME_VARIABLE) or "~/.local/state/waypost"
    folder = Path(home).expanduser() / "bin"
    hook = str(Path(__file__).with_name("hook.py"))
    programs = {"waypost-hook": ["-IS", hook], "waypost": ["-P", "-m", "waypost"]}
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name, arguments in programs.items():
            # Replaced whole, since an agent may be running it.
            draft = folder / f"{name}.{os.getpid()}"
            draft.write_bytes(os.fsencode(_script(name, arguments, hook)))
            draft.chmod(0o700)
            draft.replace(folder / name)
    except OSError as error:
        raise WaypostError("setup", f"Cannot write to {folder}: {error.strerror}.") from None


def _script(name: str, arguments: list[str], witness: str) -> str:
    """Once this installation is gone, whichever is on PATH takes over."""
    python, witness = shlex.quote(sys.executable), shlex.quote(witness)
    return f"""\
#!/bin/sh
# Written by `waypost install`.
[ -x {python} ] && [ -f {witness} ] && exec {python} {shlex.join(arguments)} "$@"
[ "$(command -v {name})" -ef "$0" ] || exec {name} "$@"
"""
