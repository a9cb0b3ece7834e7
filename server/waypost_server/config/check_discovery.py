"""Finds the checks that `waypost init` proposes, from the files at a project's root."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path

# Lock file: the command that installs exactly what it pins, and the prefix that runs a tool.
PYTHON_LOCKS = {
    "uv.lock": ("uv sync --frozen", "uv run "),
    "poetry.lock": ("poetry install", "poetry run "),
    "pdm.lock": ("pdm sync", "pdm run "),
}
NODE_LOCKS = {
    "pnpm-lock.yaml": ("pnpm install --frozen-lockfile", "pnpm"),
    "yarn.lock": ("yarn install --frozen-lockfile", "yarn"),
    "bun.lock": ("bun install --frozen-lockfile", "bun"),
    "package-lock.json": ("npm ci", "npm"),
}
_IMPORTS_UNITTEST = re.compile(r"(?m)^(import|from) unittest\b")


@dataclass
class Proposal:
    checks: list[str] = field(default_factory=list)
    setup: list[str] = field(default_factory=list)


def propose(root: Path) -> Proposal:
    found = Proposal()
    _add_python(root, found)
    _add_node(root, found)
    if (root / "go.mod").is_file():
        found.checks.append("go test ./...")
    if (root / "Cargo.toml").is_file():
        found.checks.append("cargo test")
    # A Makefile's target is how the project itself runs those same suites.
    makefile = _read_files(root, "GNUmakefile", "Makefile", "makefile")
    for target in ("test", "check"):
        if re.search(rf"(?m)^(?:[\w.-]+ +)*{target}(?: +[\w.-]+)* *:(?!=)", makefile):
            found.checks = [f"make {target}"]
            break
    return found


def _add_python(root: Path, found: Proposal) -> None:
    settings = _read_files(root, "pyproject.toml", "setup.cfg", "tox.ini", "requirements-dev.txt")
    patterns = ("test_*.py", "test*/**/test_*.py", "test*/**/*_test.py", "*/tests/test_*.py")
    tests = [test for pattern in patterns if (test := next(root.glob(pattern), None))]
    uses_pytest = "pytest" in settings or (root / "pytest.ini").is_file()
    if not (tests or uses_pytest):
        return
    python = "python3"
    if lock := next((name for name in PYTHON_LOCKS if (root / name).is_file()), None):
        install, prefix = PYTHON_LOCKS[lock]
        found.setup.append(install)
        python = f"{prefix}python"
    elif venv := next((v for v in (".venv", "venv") if (root / v / "pyvenv.cfg").is_file()), None):
        python = f"{venv}/bin/python"
    if uses_pytest or not _IMPORTS_UNITTEST.search(_read_files(root, str(tests[0]))):
        found.checks.append(f"{python} -m pytest -q")
    else:
        folder = tests[0].relative_to(root).parts[0]
        hidden = (root / folder).is_dir() and not (root / folder / "__init__.py").exists()
        where = f" discover -s {folder}" if hidden and re.fullmatch(r"\w+", folder) else ""
        found.checks.append(f"{python} -m unittest{where}")


def _add_node(root: Path, found: Proposal) -> None:
    try:
        scripts = dict(json.loads(_read_files(root, "package.json"))["scripts"])
    except (ValueError, KeyError, TypeError):
        return
    lock = next((name for name in NODE_LOCKS if (root / name).is_file()), None)
    install, tool = NODE_LOCKS[lock] if lock else (None, "npm")
    checks = [f"{tool} run {name}" for name in ("typecheck", "lint") if name in scripts]
    if "no test specified" not in str(scripts.get("test", "no test specified")):
        checks.append("bun run test" if tool == "bun" else f"{tool} test")
    found.checks += checks
    if checks and install:
        found.setup.append(install)


def _read_files(root: Path, *names: str) -> str:
    paths = (root / name for name in names)
    return "\n".join(p.read_text("utf-8-sig", errors="replace") for p in paths if p.is_file())
