"""Scripts that stand before a runner on a check's PATH, to give it an option wherever it starts."""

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
    if not (real := shutil.which(program, path=env.get("PATH", ""))):
        return env
    (own := folder / program).mkdir()
    # A script may look for `gofmt` beside `go`.
    for sibling in Path(real).absolute().parent.glob(f"{program}?*"):
        (own / sibling.name).symlink_to(sibling)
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
    # No further forward than the program's own folder, so that the links hide no other program.
    folders = env["PATH"].split(os.pathsep)
    may_hold_it = (not Path(f).is_absolute() or shutil.which(program, path=f) for f in folders)
    folders.insert(next((at for at, may in enumerate(may_hold_it) if may), 0), str(own))
    return env | {"PATH": os.pathsep.join(folders)}
