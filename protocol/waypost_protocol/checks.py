"""A check is a command whose success Waypost establishes by running it."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints

from waypost_protocol.base import Model


def _inside(path: str) -> str:
    if path.startswith("/") or ".." in path.split("/"):
        raise ValueError("must be a path inside the repository, relative to its root")
    return path


NameOfTest = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True, min_length=1, max_length=1000, pattern=r"^[^\x00\n]*$"
    ),
]
Command = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True, min_length=1, max_length=10_000, pattern=r"^[^\x00]*$"
    ),
]
InsidePath = Annotated[
    str,
    StringConstraints(min_length=1, max_length=1000, pattern=r"^[^\x00]*$"),
    AfterValidator(_inside),
]


class Check(Model):
    """A command that must pass. Wherever one is taken, a plain string stands for `{run}`."""

    run: Command
    """Run by `/bin/sh`."""
    cwd: InsidePath | None = None
    """Where it runs. Absent: the repository's root."""
    timeout: float = Field(default=600, gt=0, le=86_400)
    """In seconds."""
    paths: list[InsidePath] = []
    """Run only when a file that matches one of these globs has changed."""
    stage: Literal["node", "completion"] = "node"
    """`completion`: run once at the end, not after each step."""


def _from_string(value: object) -> object:
    return {"run": value} if isinstance(value, str) else value


CheckOrCommand = Annotated[Check, BeforeValidator(_from_string, json_schema_input_type=str | Check)]


class TestCounts(Model):
    """How many tests passed, failed and were skipped in one run of a check."""

    runner: str
    passed: int
    failed: int
    skipped: int
    failing: list[str] = []
    complete: bool
    """Whether `failing` names every failure of the whole suite."""


class CheckResult(Model):
    """How one run of a check ended."""

    check: Check
    status: Literal["passed", "failed", "timedOut", "cannotStart", "notNeeded"]
    """`notNeeded`: none of the check's `paths` changed."""
    exit_code: int | None = None
    seconds: float = 0
    reused: bool = False
    """It had passed with the same command, environment and tree, and was not run again."""
    tolerated: bool = False
    """It failed only where the base did, and the person tolerates that."""
    expected_failures: list[str] | None = None
    """Present if it fails because of tests that a `red` step added: those that it names."""
    excerpt: str | None = None
    """The telling part of the output, unless it passed."""
    output_id: str | None = None
    """For `review/output`."""
    tests: TestCounts | None = None
    """Where the output is that of a known test runner."""
