"""Scripts that stand first on a check's PATH, to give a runner an option wherever it starts."""

import os
import shlex
import shutil
import sys
from pathlib import Path

from waypost_server.runners import go_shim

CARGO_KEEPS_GOING = """\
case "$1 $* " in
    *" --no-fail-fast "*) ;;
    "test "*) shift; set -- test --no-fail-fast "$@" ;;
esac
"""


def go_events(folder: Path, variable: str) -> str:
    """Returns shell text that writes the events of `go test` to `go-$variable-PID` in a folder."""
    shim = shlex.join([sys.executable, "-I", "-S", go_shim.__file__])
    return (
        'if [ "$1" = test ] || [ "$1 $3" = "-C test" ]; then\n'
        f'    exec {shim} {shlex.quote(str(folder))}/go-"${variable}"-$$ go "$@"\n'
        "fi\n"
    )


def with_shim(env: dict[str, str], folder: Path, program: str, text: str) -> dict[str, str]:
    """Returns an environment in which the shell text runs before the program, if that is installed.

    The program itself, and so the tests, get the PATH as it was.
    """
    if not shutil.which(program, path=env.get("PATH", "")):
        return env
    (own := folder / program).mkdir()
    (own / program).write_text(
        "#!/bin/sh\n"
        f"waypost_path=:$PATH: waypost_own=:{shlex.quote(str(own))}:\n"
        'while [ "${waypost_path#*"$waypost_own"}" != "$waypost_path" ]; do\n'
        '    waypost_path=${waypost_path%%"$waypost_own"*}:${waypost_path#*"$waypost_own"}\n'
        "done\n"
        "waypost_path=${waypost_path#:}; PATH=${waypost_path%:}\n"
        f'{text}exec {program} "$@"\n'
    )
    (own / program).chmod(0o755)
    return env | {"PATH": f"{own}{os.pathsep}{env['PATH']}"}
