"""The environment variables that checks run with, and that commands get in a copy."""

import os
import sys
from pathlib import Path

from waypost_server.workspace.git import without_git_variables
from waypost_server.workspace.managed_folders import sidecar_of
from waypost_server.workspace.path_mapping import PathMapping
from waypost_server.workspace.processes import Env

_SEARCH_PATHS = {"CLASSPATH", "MYPYPATH", "NODE_PATH", "PATH", "PERL5LIB", "PYTHONPATH", "RUBYLIB"}
_COLOUR_VARIABLES = {"CLICOLOR_FORCE", "COLORTERM", "FORCE_COLOR", "MYPY_FORCE_COLOR", "PY_COLORS"}
# Python trusts a .pyc while its source has the same size and the same second of change.
# `bytecode.py` says where checks may write them all the same.
_NO_BYTECODE = {"PYTHONDONTWRITEBYTECODE": "1"}
_UNATTENDED = {
    "CARGO_TERM_COLOR": "never",
    "GIT_EDITOR": "true",
    "GIT_PAGER": "cat",
    "GIT_TERMINAL_PROMPT": "0",
    "NO_COLOR": "1",
    "PAGER": "cat",
    "PIP_NO_INPUT": "1",
    "TERM": "dumb",
}


def env_for_checks(env: Env) -> dict[str, str]:
    """Returns `env` with no bytecode, colour, prompts or watch modes, and no other repository."""
    plain = {k: v for k, v in without_git_variables(env).items() if k not in _COLOUR_VARIABLES}
    return {"CI": "true", **plain, **_NO_BYTECODE, **_UNATTENDED}


def env_for_copy(
    env: Env, mapping: PathMapping, active: Path | None, venv: Path | None
) -> dict[str, str]:
    moved = {name: _map_variable(name, value, mapping) for name, value in env.items()}
    moved = {**without_git_variables(moved), **_NO_BYTECODE, "PWD": str(mapping.copy)}

    sidecars = {str(sidecar_of(place)) for place in (mapping.copy, *mapping.origins)}
    imports = moved["PYTHONPATH"].split(os.pathsep) if moved.get("PYTHONPATH") else []
    imports = [str(mapping.sidecar), *(entry for entry in imports if entry not in sidecars)]
    moved["PYTHONPATH"] = os.pathsep.join(imports)

    # Packages that are hard links into these tools' stores are the checkout's files as well.
    moved.setdefault("UV_LINK_MODE", "clone" if sys.platform == "darwin" else "copy")
    if (mapping.copy / "pnpm-lock.yaml").exists():
        for prefix in ("npm", "pnpm"):
            moved.setdefault(f"{prefix}_config_package_import_method", "clone-or-copy")
            moved.setdefault(f"{prefix}_config_confirm_modules_purge", "false")  # nobody can answer

    # uv would install the copy into the environment that this names.
    if Path(moved.get("UV_PROJECT_ENVIRONMENT", "")).is_absolute():
        moved["UV_PROJECT_ENVIRONMENT"] = str(venv or mapping.copy / ".venv")
    moved.pop("VIRTUAL_ENV", None)
    if venv:
        scripts = str(venv / "bin")
        replaced = {venv / "bin", (active or venv) / "bin"}
        path = [
            scripts if entry and Path(os.path.realpath(entry)) in replaced else entry
            for entry in moved.get("PATH", os.defpath).split(os.pathsep)
        ]
        moved["PATH"] = os.pathsep.join(path if scripts in path else [scripts, *path])
        moved["VIRTUAL_ENV"] = str(venv)
    return moved


def _map_variable(name: str, value: str, mapping: PathMapping) -> str:
    """Returns a variable's value for the copy.

    Search paths always move. Others move only if the copy has that file: it may be an ignored key.
    """
    if name in _SEARCH_PATHS:
        return os.pathsep.join(map(mapping.map_source, value.split(os.pathsep)))
    counterpart = mapping.map_source(value)
    return counterpart if name != "HOME" and os.path.lexists(counterpart) else value
