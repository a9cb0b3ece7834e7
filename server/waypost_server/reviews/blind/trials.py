"""Runs blind tests in copies, one at a time, and says what each result means."""

import asyncio
import glob
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from waypost_protocol.checks import Check
from waypost_server.reviews.blind import sources
from waypost_server.reviews.check_results import CheckRun, count_tests_run, failing_tests
from waypost_server.reviews.check_runner import WorkdirRunner
from waypost_server.reviews.locate_tests import bare_name
from waypost_server.reviews.proof.failures import load_failures
from waypost_server.tasks.record import StoredBlindTest
from waypost_server.workspace.outside_files import on_disk
from waypost_server.workspace.processes import Env

TEST_SECONDS = 300
RUNS_NOTHING = "Its command runs no test."

Ending = Literal["passed", "failed", "notRun"]


@dataclass(frozen=True)
class Trial:
    result: CheckRun
    output: str

    @property
    def ending(self) -> Ending:
        result = self.result
        is_empty = result.tests and not count_tests_run(result) and not failing_tests(result)
        if is_empty and result.status != "timedOut":
            return "notRun"
        return "passed" if result.status == "passed" else "failed"


@dataclass(frozen=True)
class Bench:
    """A copy of the base or of the work, which holds a blind test only while that runs."""

    runner: WorkdirRunner
    root: Path
    env: Env
    files: Mapping[str, str]

    async def run_alone(self, test: StoredBlindTest) -> Trial:
        """Runs it with no other in its file, so that none decides for it or shows in its output."""
        text = self.files[test.path]
        return await self._run(test, await asyncio.to_thread(source_of, test, text))

    async def run_as_written(self, test: StoredBlindTest) -> Trial:
        return await self._run(test, self.files[test.path])

    async def _run(self, test: StoredBlindTest, text: str) -> Trial:
        check, file = check_of(test), on_disk(self.root, test.path)
        if not is_inside(self.root, test.path) or file.is_dir():
            why = f"{test.path} cannot be written: a link, a file or a folder is in its way."
            return Trial(CheckRun(check=check, status="cannotStart", excerpt=why), "")
        theirs = file.read_bytes() if file.is_file() else None
        file.parent.mkdir(parents=True, exist_ok=True)
        file.unlink(missing_ok=True)
        file.write_text(text, "utf-8", newline="")
        forget_bytecode(file)  # one of the same size and second would pass for unchanged
        result = await self.runner.run(check, self.root, self.env)
        with suppress(OSError):  # the test may have done anything to the copy
            file.unlink()
            if theirs is not None:
                file.write_bytes(theirs)
        return Trial(result, await self.runner.output(result))


def check_of(test: StoredBlindTest) -> Check:
    return Check(run=test.command, timeout=TEST_SECONDS)


def source_of(test: StoredBlindTest, text: str) -> str:
    return sources.with_only(test.path, text, [test.name])


def forget_bytecode(file: Path) -> None:
    for compiled in file.parent.glob(f"__pycache__/{glob.escape(file.stem)}.*"):
        compiled.unlink()


def is_inside(root: Path, path: str) -> bool:
    """Whether the file's folder can be made, with no link on the way to it."""
    folders = [on_disk(root, str(folder)) for folder in Path(path).parents[:-1]]
    return not any(folder.is_symlink() or folder.is_file() for folder in folders)


async def try_on_base(bench: Bench, tests: Sequence[StoredBlindTest]) -> list[StoredBlindTest]:
    """Returns the tests, with those dropped that do not fail or pass on the base as they should."""
    return [_after_base(t, await bench.run_alone(t)) if t.is_live else t for t in tests]


def _after_base(test: StoredBlindTest, trial: Trial) -> StoredBlindTest:
    why = None
    if trial.result.status == "cannotStart":
        why = "Its command cannot start."
    elif trial.ending == "notRun":
        why = RUNS_NOTHING
    elif test.kind == "existing" and trial.ending == "failed":
        why = "It fails on the base, so it is not about what works today."
    elif test.kind != "existing" and trial.ending == "passed":
        why = "It passes on the base, so it does not ask for the change."
    if why:
        return test.model_copy(update={"state": "dropped", "reason": why})
    named = failing_tests(trial.result) - load_failures(trial.result)
    is_named = any(bare_name(name) == bare_name(test.name) for name in named)
    facts = {
        "ran_on_base": is_named or trial.ending == "passed",
        "fails_on_base": trial.ending == "failed" and (is_named or not named),
    }
    return test.model_copy(update=facts)
