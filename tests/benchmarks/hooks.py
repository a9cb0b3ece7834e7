"""What the benchmarks of whole hook processes and large repositories share."""

import argparse
import json
import subprocess
import time
from pathlib import Path

from tests.support.hooks import Window
from tests.support.world import Repo

FILES, PER_FOLDER = 20_000, 50


def run_hook(command, window: Window, payload: dict) -> tuple[float, bytes]:
    """How long it took, and what it printed."""
    body = json.dumps(payload).encode()
    began = time.perf_counter()
    done = subprocess.run(
        command, input=body, env=window.env, cwd=window.cwd, capture_output=True, check=True
    )
    return time.perf_counter() - began, done.stdout


def other_hook(description: str) -> Path | None:
    """The `waypost-hook` of another installation, if the command line names one."""
    parser = argparse.ArgumentParser(description=description.partition("\n")[0])
    parser.add_argument("--against", type=Path, help="another installation's waypost-hook")
    given = parser.parse_args().against
    return given and given.absolute()


def large_repository(path: Path) -> Repo:
    names = (f"src/p{n // 2000}/q{n // PER_FOLDER}/m{n}.py" for n in range(FILES))
    repo = Repo(path)
    repo.git("config", "gc.auto", "0")
    repo.commit({name: f"NAME = {name!r}\n" for name in names})
    repo.git("gc", "-q")
    return repo
