"""What the benchmarks of whole hook processes share."""

import argparse
import json
import subprocess
import time
from pathlib import Path

from tests.support.hooks import Window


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
