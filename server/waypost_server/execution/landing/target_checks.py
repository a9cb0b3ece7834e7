"""Keeps a task's checks in step with those of its target's `.waypost.toml`."""

from contextlib import suppress
from functools import partial

from waypost_protocol.checks import Check
from waypost_protocol.errors import Refusal
from waypost_server.config.loader import FILE_NAME, ConfigLoader
from waypost_server.tasks.commands import landings
from waypost_server.tasks.lifecycle import Command
from waypost_server.tasks.record import TaskRecord
from waypost_server.text import listed
from waypost_server.workspace.repository import Repository


async def commands_to_follow(
    task: TaskRecord, projects: ConfigLoader, repository: Repository, onto: str
) -> list[Command]:
    """Returns the command that follows the target's changes to its checks, if it has made any.

    Raises a Refusal if its file has changed, and cannot be read or is not trusted.
    """
    since = task.internal.checks_as_of or task.base.commit or onto
    if await _blob_at(repository, since) == await _blob_at(repository, onto):
        return []
    then: list[Check] = []
    with suppress(Refusal):  # a file that could not be read named no checks
        then = (await projects.config_at(repository, since)).checks
    now = (await projects.config_at(repository, onto, task.target)).checks
    gained, dropped = _changes(task, then, now)
    if not gained and not dropped:
        return []
    if await _are_trusted(projects, repository, onto, now):
        return [partial(landings.follow_checks, commit=onto, gained=gained, dropped=dropped)]
    commands = listed(list({f"`{check.run}`": None for check in (*gained, *dropped)}))
    where = "" if await repository.branch() == task.target else f" with {task.target} checked out"
    raise Refusal(
        "untrusted",
        f"{task.target} has changed its checks in a {FILE_NAME} that you have not trusted: "
        f"{commands}. Read it, then run `waypost trust`{where}.",
    )


async def _blob_at(repository: Repository, commit: str) -> str:
    return await repository.git.text(
        "rev-parse", "--verify", "-q", f"{commit}:{FILE_NAME}", ok=(0, 1)
    )


def _changes(
    task: TaskRecord, then: list[Check], now: list[Check]
) -> tuple[list[Check], list[Check]]:
    """Returns the checks that the task gains, and those that it drops.

    What a person named stays, and what they left out stays out. No task is left with no check.
    """
    may_drop = now and not task.internal.checks_are_chosen
    dropped = [check for check in then if may_drop and check not in now and check in task.checks]
    settled = {*map(_identity, (*then, *task.checks))} - {*map(_identity, dropped)}
    gained = [check for check in now if _identity(check) not in settled]
    return [check for check in gained if check not in task.checks], dropped


def _identity(check: Check) -> tuple[str, str | None]:
    return check.run, check.cwd


async def _are_trusted(
    projects: ConfigLoader, repository: Repository, onto: str, checks: list[Check]
) -> bool:
    with suppress(Refusal):  # the checkout's file may differ from git's in its line ends alone
        if (await projects.config(repository)).checks == checks:
            return True
    return await projects.was_trusted(repository, onto)
