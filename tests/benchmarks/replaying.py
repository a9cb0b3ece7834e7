"""What the benchmarks on real changes share: reviewing a checkout, and reading the review."""

import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath

from tests.support.world import BIN, Ran

LEVELS = ["proven", "exercised", "unexercised", "noCode", "unknown", "none"]
TEST_FILES = ["test_*.py", "*_test.py", "*.test.*", "*.spec.*"]


@dataclass(frozen=True)
class Outcome:
    """What one `waypost verify --json` gave."""

    ran: Ran
    seconds: float = 0

    @property
    def review(self):
        return self.ran.json if self.ran.code in (0, 1) and self.ran.out else {}

    @property
    def verdict(self):
        if not self.review.get("verdict"):
            return "no verdict"
        if self.ran.code == 0:
            return "accepted"
        failed = any(
            check["status"] in ("failed", "timedOut", "cannotStart") and not check.get("tolerated")
            for check in self.review["checks"]
        )
        return "check fails" if failed else "stopped"

    @property
    def proof(self):
        return self.review.get("proof") or {}

    @property
    def level(self):
        """One of `LEVELS`: "none" if the review has no proof."""
        return self.proof.get("level", "none")

    @property
    def statements(self):
        """How many changed statements ran, and of how many."""
        return f"{self.proof.get('statementsRun', '?')}/{self.proof.get('statements', '?')}"

    @property
    def blockers(self):
        """The rule and the text of each blocking finding, or the fault."""
        if self.verdict == "no verdict":
            return [("fault", self.ran.err.strip())]
        return [
            (finding["rule"], f"{finding.get('path') or ''}: {finding['message']}")
            for finding in self.review["findings"]
            if finding["blocking"]
        ]

    def save(self, folder, name):
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"{name}.json").write_text(json.dumps(self.review, indent=2))


class Verifier:
    """A `waypost` program with a home of its own."""

    def __init__(self, program, home, env):
        self._program, self._env = program, env | {"WAYPOST_HOME": str(home)}

    def verify(self, checkout, check, *options):
        command = ["verify", "--check", check, "--reviewer", "none", "--json", *options]
        return Outcome(*timed([self._program, *command], checkout, self._env))

    def stop(self):
        timed([self._program, "daemon", "stop"], "/", self._env)


@contextmanager
def verifiers(env, against):
    """A temporary folder, this checkout's Waypost, and the one to compare with, if any."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        ours = Verifier(BIN / "waypost", folder / "home", env)
        other = against and Verifier(against, folder / "other-home", env)
        try:
            yield folder, ours, other
        finally:
            for verifier in filter(None, [ours, other]):
                verifier.stop()


def add_shared_options(parser):
    parser.add_argument("--jobs", metavar="N", type=int, default=1, help="default: 1")
    parser.add_argument(
        "--against",
        metavar="WAYPOST",
        type=lambda path: Path(path).absolute(),
        help="another `waypost` program, which is asked about whatever this one does not accept",
    )
    parser.add_argument("--save", metavar="FOLDER", type=Path, help="keep each review, as JSON")


def in_parallel(work, items, jobs):
    pool = ThreadPoolExecutor(jobs)
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)


def timed(command, cwd, env):
    """How the command ended, and the seconds that it took."""
    started = time.perf_counter()
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "errors": "replace"}
    done = subprocess.run(command, cwd=cwd, env=env, **options)
    return Ran(done), time.perf_counter() - started


def git(cwd, *arguments, stdin=""):
    return subprocess.check_output(["git", *arguments], cwd=cwd, input=stdin, errors="replace")


def is_test_file(path):
    return any(fnmatch(PurePosixPath(path).name, glob) for glob in TEST_FILES)


def say(*lines):
    """Print the lines in one write, so that those of other jobs do not come between them."""
    sys.stdout.write("".join(f"{line.rstrip()}\n" for line in lines))
    sys.stdout.flush()


def level_columns(outcomes=None):
    """How many of the outcomes have each level; with none given, the headings."""
    if outcomes is None:
        return "".join(f"{level:>{len(level) + 2}}" for level in LEVELS)
    levels = [outcome.level for outcome in outcomes]
    return "".join(f"{levels.count(level):{len(level) + 2}}" for level in LEVELS)
