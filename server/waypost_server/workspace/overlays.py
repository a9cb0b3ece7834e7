"""Thin virtual environments: they see another's packages, and keep new installs to themselves."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from waypost_server.workspace.folders import building
from waypost_server.workspace.relocation import Relocation

BRIDGE = "zz_waypost.pth"  # read last, so that the overlay's own installs come first
LONGEST_SHEBANG = 127

_INTERPRETER = re.compile(r"(python|pypy)[\d.]*t?")
_PYTHON_HEADER = re.compile(rb"#!/bin/sh\n'''exec' .*\n' '''.*\n|#!.*(python|pypy).*\n")
_REDIRECTED = re.compile(rb"import __editable___\w+_finder|from editables\.redirector import")


def is_venv(folder: Path) -> bool:
    return os.path.lexists(folder / "pyvenv.cfg")


def is_overlay(venv: Path) -> bool:
    return any((site / BRIDGE).exists() for site in _workdirs(venv))


def overlay(source: Path, target: Path, relocation: Relocation) -> None:
    """Makes the overlay, or gives one that exists the scripts that `source` has gained."""
    if not target.exists():
        with building(target, relocation.annex) as draft:
            (draft / "bin").mkdir()
            (draft / ".gitignore").write_text("*\n")
            (draft / "bin" / "activate").write_bytes(os.fsencode(_activation(target)))
            shutil.copyfile(source / "pyvenv.cfg", draft / "pyvenv.cfg")
            if (source / "lib64").is_symlink():
                (draft / "lib64").symlink_to("lib")
            for site in _workdirs(source):
                own = draft / site.relative_to(source)
                own.mkdir(parents=True)
                (own / BRIDGE).write_text(_bridge(site, relocation.hook))
    for program in source.glob("bin/*"):
        twin = target / "bin" / program.name
        activates = program.name.lower().startswith(("activate", "deactivate"))
        if program.is_file() and not activates and not os.path.lexists(twin):
            _adopt(program, twin, relocation)


def ways_back(venv: Path, relocation: Relocation) -> Iterator[Path]:
    """Installs that lead to the checkout by means that `redirect` does not know."""
    for site in _workdirs(venv):
        for entry in site.iterdir():
            if entry.is_symlink() and relocation.of_source(str(entry)) != str(entry):
                yield entry
            elif entry.suffix == ".pth" and entry.name != BRIDGE and entry.is_file():
                lines = entry.read_bytes().splitlines()
                if any(_leads_back(line, site, relocation) for line in lines):
                    yield entry


def _leads_back(line: bytes, site: Path, relocation: Relocation) -> bool:
    if not line.startswith((b"import ", b"import\t")):
        # setuptools' strict mode builds a tree of links, which the copy does not have.
        return b"/__editable__." in line and relocation.in_text(line) != line
    modules = [site / f"{name.decode()}.py" for name in re.findall(rb"import\s+(\w+)", line)]
    code = b"\n".join([line, *(module.read_bytes() for module in modules if module.is_file())])
    code = code.replace(os.fsencode(site), b"")
    return relocation.in_text(code) != code and not _REDIRECTED.search(code)


def _workdirs(venv: Path) -> list[Path]:
    return sorted(venv.glob("lib/*/site-packages")) + (
        [] if (venv / "lib64").is_symlink() else sorted(venv.glob("lib64/*/site-packages"))
    )


def _bridge(site: Path, hook: Path) -> str:
    """Redirects even where a command replaces PYTHONPATH or runs Python isolated."""
    scope = {"__name__": "overlay", "__file__": str(hook)}
    return (
        f"import site; site.addsitedir({str(site)!a})\n"
        f"import io; f = io.FileIO({str(hook)!a}); code = f.read(); f.close(); "
        f"exec(code, {scope!a})\n"
    )


def _activation(venv: Path) -> str:
    return (
        f"export VIRTUAL_ENV={shlex.quote(str(venv))}\n"
        "_waypost_path=$PATH\n"
        'export PATH="$VIRTUAL_ENV/bin:$PATH"\n'
        "deactivate() { PATH=$_waypost_path; unset VIRTUAL_ENV; }\n"
    )


def _adopt(program: Path, twin: Path, relocation: Relocation) -> None:
    real = program.resolve()
    if _INTERPRETER.fullmatch(program.name):
        twin.symlink_to(real)
        return
    moved = Path(relocation.of_source(str(real)))
    with program.open("rb") as file:
        is_script = file.read(2) == b"#!"
    if moved != real or not is_script:
        twin.symlink_to(moved)
        return
    script = program.read_bytes()
    header = _PYTHON_HEADER.match(script)
    body = relocation.in_text(script[header.end() :] if header else script)
    twin.write_bytes((_shebang(twin.with_name("python")) if header else b"") + body)
    twin.chmod(0o755)


def _shebang(python: Path) -> bytes:
    direct = os.fsencode(f"#!{python}\n")
    if len(direct) <= LONGEST_SHEBANG and len(direct.split()) == 1:
        return direct
    # pip's way round the kernel's limits: a command to the shell, and a string to Python.
    return os.fsencode(f"#!/bin/sh\n'''exec' {shlex.quote(str(python))} \"$0\" \"$@\"\n' '''\n")
