"""Thin virtual environments: they see another's packages, and keep new installs to themselves."""

import ast
import os
import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from waypost_server.workspace.managed_folders import build_atomically
from waypost_server.workspace.path_mapping import PathMapping

PTH_FILE = "zz_waypost.pth"  # read last, so that the overlay's own installs come first
MAX_SHEBANG_BYTES = 127

_LENT_SITE = re.compile(r"import site; site\.addsitedir\((.+)\)")
_INTERPRETER = re.compile(r"(python|pypy)[\d.]*t?")
_PYTHON_HEADER = re.compile(rb"#!/bin/sh\n'''exec' .*\n' '''.*\n|#!.*(python|pypy).*\n")
_REDIRECTED = re.compile(rb"import __editable___\w+_finder|from editables\.redirector import")


def is_venv(folder: Path) -> bool:
    return os.path.lexists(folder / "pyvenv.cfg")


def is_overlay(venv: Path) -> bool:
    return any((site / PTH_FILE).exists() for site in site_packages(venv))


def make_overlay(source: Path, target: Path, mapping: PathMapping, *, copy: bool = False) -> None:
    """Makes the overlay, or gives one that exists the scripts that `source` has gained.

    With `copy` it has the packages itself, so that an edit to one does not reach `source`.
    """
    if not target.exists():
        with build_atomically(target, mapping.sidecar) as draft:
            (draft / "bin").mkdir()
            (draft / ".gitignore").write_text("*\n")
            (draft / "bin" / "activate").write_bytes(os.fsencode(_activate_script(target)))
            shutil.copyfile(source / "pyvenv.cfg", draft / "pyvenv.cfg")
            if (source / "lib64").is_symlink():
                (draft / "lib64").symlink_to("lib")
            for site in site_packages(source):
                own = draft / site.relative_to(source)
                if copy and not is_overlay(source):
                    shutil.copytree(site, own, symlinks=True)
                    lends = ""
                else:
                    own.mkdir(parents=True)
                    lends = f"import site; site.addsitedir({str(site)!a})\n"
                (own / PTH_FILE).write_text(lends + _redirection(mapping.sitecustomize))
    for program in source.glob("bin/*"):
        destination = target / "bin" / program.name
        activates = program.name.lower().startswith(("activate", "deactivate"))
        if program.is_file() and not activates and not os.path.lexists(destination):
            _copy_program(program, destination, mapping)


def lent_sites(overlay: Path) -> list[Path]:
    """Returns the site-packages folders that an overlay shares with another environment."""
    files = (site / PTH_FILE for site in site_packages(overlay))
    found = (_LENT_SITE.match(file.read_text()) for file in files if file.exists())
    return [Path(ast.literal_eval(match[1])) for match in found if match]


def refuse_leaks(venv: Path, mapping: PathMapping) -> None:
    for entry in leaks(venv, mapping):
        raise mapping.leak_refusal(entry)


def leaks(venv: Path, mapping: PathMapping) -> Iterator[Path]:
    """Yields installs that lead to the checkout by means that `editable_installs` cannot undo."""
    for site in site_packages(venv):
        for entry in site.iterdir():
            if entry.is_symlink() and mapping.map_source(str(entry)) != str(entry):
                yield entry
            if entry.suffix == ".pth" and entry.name != PTH_FILE and entry.is_file():
                lines = entry.read_bytes().splitlines()
                if any(_leads_to_checkout(line, site, mapping) for line in lines):
                    yield entry


def _leads_to_checkout(line: bytes, site: Path, mapping: PathMapping) -> bool:
    if not line.startswith((b"import ", b"import\t")):
        # setuptools' strict mode builds a tree of links, which the copy does not have.
        return b"/__editable__." in line and mapping.map_text(line) != line
    modules = [site / f"{name.decode()}.py" for name in re.findall(rb"import\s+(\w+)", line)]
    code = b"\n".join([line, *(module.read_bytes() for module in modules if module.is_file())])
    code = code.replace(os.fsencode(site), b"")
    return mapping.map_text(code) != code and not _REDIRECTED.search(code)


def site_packages(venv: Path) -> list[Path]:
    return sorted(venv.glob("lib/*/site-packages")) + (
        [] if (venv / "lib64").is_symlink() else sorted(venv.glob("lib64/*/site-packages"))
    )


def _redirection(sitecustomize: Path) -> str:
    """Returns a line for a .pth, which redirects even with PYTHONPATH replaced or ignored."""
    scope = {"__name__": "overlay", "__file__": str(sitecustomize)}
    return (
        f"import io; f = io.FileIO({str(sitecustomize)!a}); code = f.read(); f.close(); "
        f"exec(code, {scope!a})\n"
    )


def _activate_script(venv: Path) -> str:
    return (
        f"export VIRTUAL_ENV={shlex.quote(str(venv))}\n"
        "_waypost_path=$PATH\n"
        'export PATH="$VIRTUAL_ENV/bin:$PATH"\n'
        "deactivate() { PATH=$_waypost_path; unset VIRTUAL_ENV; }\n"
    )


def _copy_program(program: Path, destination: Path, mapping: PathMapping) -> None:
    real = program.resolve()
    if _INTERPRETER.fullmatch(program.name):
        destination.symlink_to(real)
        return
    moved = Path(mapping.map_source(str(real)))
    with program.open("rb") as file:
        is_script = file.read(2) == b"#!"
    if moved != real or not is_script:
        destination.symlink_to(moved)
        return
    script = program.read_bytes()
    header = _PYTHON_HEADER.match(script)
    body = mapping.map_text(script[header.end() :] if header else script)
    destination.write_bytes((_shebang(destination.with_name("python")) if header else b"") + body)
    destination.chmod(0o755)


def _shebang(python: Path) -> bytes:
    direct = os.fsencode(f"#!{python}\n")
    if len(direct) <= MAX_SHEBANG_BYTES and len(direct.split()) == 1:
        return direct
    # pip's way round the kernel's limits: a command to the shell, and a string to Python.
    return os.fsencode(f"#!/bin/sh\n'''exec' {shlex.quote(str(python))} \"$0\" \"$@\"\n' '''\n")
