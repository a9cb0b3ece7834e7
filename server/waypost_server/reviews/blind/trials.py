"""Runs blind tests in copies, one at a time, and says what each result means."""

import asyncio
import glob
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal

from waypost_protocol.checks import Check
from waypost_protocol.tasks import Task
from waypost_server.reviews.blind import sources
from waypost_server.reviews.check_results import (
    CheckRun,
    count_tests_run,
    describe_result,
    failing_tests,
)
from waypost_server.reviews.check_runner import WorkdirRunner
from waypost_server.reviews.faults import OutOfTime
from waypost_server.reviews.hidden_runs import setup_problem
from waypost_server.reviews.locate_tests import bare_name
from waypost_server.reviews.proof.failures import load_failures
from waypost_server.runners import Outcome, failure_excerpt
from waypost_server.tasks.record import StoredBlindTest
from waypost_server.workspace.outside_files import on_disk
from waypost_server.workspace.processes import Env

TEST_SECONDS = 300
DOES_NOT_RUN = "Its command does not run it."
_PYTEST_WARNINGS = re.compile(r"(?ms)^=+ warnings summary =+$.*?^-- Docs: [^\n]*\n")

Ending = Literal["passed", "failed", "notRun"]


@dataclass(frozen=True)
class Trial:
    test: StoredBlindTest
    result: CheckRun
    output: str

    @property
    def outcomes(self) -> set[Outcome]:
        """What the runner says of this test, or of its cases, by name."""
        result, name = self.result, bare_name(self.test.name)
        unloaded = load_failures(result)
        return {
            outcome
            for named, outcome in result.outcomes.items()
            if bare_name(named) == name and named not in unloaded
        }

    @property
    def ending(self) -> Ending:
        result = self.result
        is_empty = result.tests and not count_tests_run(result) and not failing_tests(result)
        unnamed = count_tests_run(result) > sum(o != "skipped" for o in result.outcomes.values())
        is_skipped = self.outcomes == {"skipped"} and not unnamed  # or some of its cases ran
        if (is_empty or is_skipped) and result.status != "timedOut":
            return "notRun"
        return "passed" if result.status == "passed" else "failed"

    def account(self, limit: int) -> str:
        """Says how it ended, with up to `limit` characters of what it printed about that."""
        ending = f"It {describe_result(self.result)}."
        if self.ending == "notRun":
            ending = "It is skipped or not found, and was not so on the base."
        printed = failure_excerpt(_PYTEST_WARNINGS.sub("", self.output), limit)
        return f"{ending}\n{printed or self.result.excerpt or ''}"

    @property
    def is_plainly_its_pass(self) -> bool:
        """Whether the runner names the test, or names none and was asked for this one."""
        if self.result.outcomes:
            return "passed" in self.outcomes
        return bool(self.result.tests) and bare_name(self.test.name) in self.test.command

    @property
    def may_be_its_failure(self) -> bool:
        """Whether the run names the test or a place in its file, or broke off before it could."""
        result, file = self.result, PurePosixPath(self.test.path).name
        place = rf'(?<![\w.-]){re.escape(file)}(?::\[?|\(|", line )\d'
        return bool(
            "failed" in self.outcomes
            or re.search(place, self.output)
            or any(name.endswith(file) for name in load_failures(result))
            or result.status == "timedOut"
            or result.cut_short
        )


@dataclass(frozen=True)
class TrialCopy:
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

    async def reaches(self, trial: Trial) -> bool:
        """Whether the trial's ending is the test's own, and not that of a command that misses it.

        A skip, or a pass that is in doubt, is put to the proof: the test is made to fail at its
        first line, and run again.
        """
        test = trial.test
        if trial.ending == "notRun" and not (trial.result.tests and trial.result.tests.skipped):
            return False
        is_plain = (
            trial.is_plainly_its_pass if trial.ending == "passed" else trial.may_be_its_failure
        )
        if is_plain and trial.ending != "notRun":
            return True
        source = await asyncio.to_thread(source_of, test, self.files[test.path])
        if not (failing := sources.made_to_fail(test.path, source, test.name)):
            return trial.ending != "notRun"  # its language is not read
        return trial.ending != "failed" and (await self._run(test, failing)).ending == "failed"

    async def _run(self, test: StoredBlindTest, text: str) -> Trial:
        check, file = check_of(test), on_disk(self.root, test.path)
        if not is_inside(self.root, test.path) or file.is_dir():
            why = f"{test.path} cannot be written: a link, a file or a folder is in its way."
            return Trial(test, CheckRun(check=check, status="cannotStart", excerpt=why), "")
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
        output = await self.runner.output(result)
        return Trial(test, result, output.replace(f"{self.root}/", ""))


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


async def try_on_base(copy: TrialCopy, task: Task, test: StoredBlindTest) -> StoredBlindTest:
    """Returns the test, dropped unless it fails or passes on the base as it should."""
    try:
        trial = await copy.run_alone(test)
        is_run = trial.ending == "failed" or (
            trial.ending == "passed" and await copy.reaches(trial)
        )
    except OutOfTime:
        return test.model_copy(update={"state": "dropped", "reason": "No time was left for it."})
    why = None
    if trial.result.status == "cannotStart" and setup_problem(task, trial.result):
        why = "Its command cannot start."
    elif not is_run:
        why = DOES_NOT_RUN
    elif test.kind == "existing" and trial.ending == "failed":
        why = "It fails on the base, so it is not about what works today."
    elif test.kind != "existing" and trial.ending == "passed":
        why = "It passes on the base, so it does not ask for the change."
    if why:
        return test.model_copy(update={"state": "dropped", "reason": why})
    named = failing_tests(trial.result) - load_failures(trial.result)
    is_named = "failed" in trial.outcomes
    facts = {
        "ran_on_base": is_named or trial.ending == "passed",
        "fails_on_base": trial.ending == "failed" and (is_named or not named),
    }
    return test.model_copy(update=facts)
