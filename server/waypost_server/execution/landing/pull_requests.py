"""Pushes a task's branch, and opens or updates its one pull request through `gh`.

Nothing is remembered between two calls: each asks the remote and GitHub what is there. So a call
can be repeated, or killed anywhere. Each method raises a Refusal whose message tells a person what
is wrong, and what to do.
"""

import asyncio
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from waypost_protocol.errors import Refusal
from waypost_protocol.reviews import Review
from waypost_server.execution.landing import pull_request_text
from waypost_server.execution.landing.pull_request_gh import Gh, PullRequest
from waypost_server.execution.landing.pull_request_remotes import Commands, Remotes
from waypost_server.tasks.commands.runs import run_of, tip_of
from waypost_server.tasks.record import TaskRecord
from waypost_server.text import counted
from waypost_server.workspace.processes import Env, Processes
from waypost_server.workspace.repository import Repository


@dataclass(frozen=True)
class PullRequests:
    repository: Repository
    target: str
    """The name of the branch that the pull request is for, such as `main`."""
    env: Env
    processes: Processes

    async def require_usable(self) -> None:
        """Refuses, before any work is paid for, if the remote or `gh` cannot be used."""
        remotes = await self._remotes(None)
        gh = await Gh.of(remotes)
        await remotes.target(self.target)
        await gh.require_access()

    async def fetch(self, branch: str) -> str:
        """Fetches the target and any pushed copy of `branch`. Returns the target's commit."""
        remotes = await self._remotes(branch)
        await remotes.fetch_pushed(branch)
        return await remotes.fetch_target(self.target)

    async def is_merged(self, task: TaskRecord) -> bool:
        """Whether its pull request was merged with all its work. Refuses if that can take none."""
        assert task.branch
        remotes = await self._remotes(task.branch)
        gh, base = await Gh.of(remotes), await remotes.target(self.target)
        found = await self._find(remotes, gh, task, base)
        return found is not None and found.state == "MERGED"

    async def publish(self, task: TaskRecord, onto: str, reviews: Sequence[Review]) -> str:
        """Pushes the task's tip, which holds `onto`. Returns the pull request's address."""
        branch, last = task.branch, run_of(task).tip
        assert branch
        assert last
        assert last.commit
        remotes, tip = await self._remotes(branch), last.commit
        gh, base = await Gh.of(remotes), await remotes.target(self.target)
        if branch == base and not gh.fork_owner:
            raise Refusal("invalidState", f"{branch} is the branch that the pull request is for.")
        found = await self._find(remotes, gh, task, base)
        if found and found.state == "MERGED":
            return found.url
        if (pushed := await remotes.fetch_pushed(branch)) != tip:
            await self._require_descent(remotes.head, branch, pushed, tip)
            await self._require_public_start(remotes, task, tip, onto)
            await remotes.push(tip, branch)
            # A hook may have taken minutes, in which a person may have edited the description.
            found = found and _own(await gh.pull_requests(branch), task, base)
        own = ("--reverse", "--topo-order", "--no-merges", "--no-show-signature", tip, f"^{onto}")
        subjects = (await self.repository.git.text("log", "--format=%s", *own, "--")).splitlines()

        async def describe(old: PullRequest | None) -> pull_request_text.Description:
            was = pull_request_text.Description(old.title, old.body) if old else None
            arguments = (task, reviews, subjects, self.env, was)
            return await asyncio.to_thread(pull_request_text.describe, *arguments)

        if not found:
            try:
                return await gh.create(branch, base, await describe(None))
            except Refusal:
                # Its answer was lost, or an earlier request has arrived since the list was made.
                if not (found := _own(await gh.pull_requests(branch), task, base)):
                    raise
        if (text := await describe(found)) != (found.title, found.body):
            await gh.edit(found, text)
        return found.url

    async def _find(
        self, remotes: Remotes, gh: Gh, task: TaskRecord, base: str
    ) -> PullRequest | None:
        """Returns the task's pull request, which is open or was merged with its tip, or refuses."""
        assert task.branch
        if not (found := _own(await gh.pull_requests(task.branch), task, base)):
            return None
        if found.state == "CLOSED" or (
            found.state == "MERGED" and not await self._had(remotes, found, tip_of(task)[0])
        ):
            raise _has_ended(found, remotes.head, task.branch)
        if found.base != base:
            raise _has_other_base(found, base)
        return found

    async def _had(self, remotes: Remotes, merged: PullRequest, tip: str) -> bool:
        """Whether the commit was part of it. Others may have added to it before the merge."""
        if merged.commit == tip:
            return True
        with suppress(Refusal):
            await remotes.fetch_pull_request(merged.number)
        with suppress(Refusal):
            return await self.repository.is_ancestor(tip, merged.commit)
        return False

    async def _remotes(self, branch: str | None) -> Remotes:
        commands = Commands(self.repository, self.env, self.processes)
        return await Remotes.find(commands, self.target, branch)

    async def _require_descent(
        self, remote: str, branch: str, pushed: str | None, tip: str
    ) -> None:
        """Refuses a push that would have to be forced."""
        if not pushed or await self.repository.is_ancestor(pushed, tip):
            return
        count = int(await self.repository.git.text("rev-list", "--count", f"{tip}..{pushed}", "--"))
        merge = shlex.join(["git", "merge", f"{remote}/{branch}"])
        raise Refusal(
            "invalidState",
            f"{remote}/{branch} has {counted(count, 'commit')} that the branch here lacks, and "
            f"Waypost never forces a push. Run `{merge}` on {branch}, and switch away from it "
            "again: the result is then reviewed.",
        )

    async def _require_public_start(
        self, remotes: Remotes, task: TaskRecord, tip: str, onto: str
    ) -> None:
        """Refuses to push along a person's own commits, which the task merely started from."""
        if not task.base.commit or not (private := {*await remotes.unpublished(tip, onto)}):
            return
        start = await self.repository.git.text("rev-list", task.base.commit, f"^{onto}", "--")
        if carried := [commit for commit in start.split() if commit in private]:
            show = ("log", "-1", "--no-show-signature", "--format=%h %s", carried[0], "--")
            raise Refusal(
                "invalidState",
                f"The task started from {counted(len(carried), 'commit')} that you have not "
                f"pushed, up to “{await self.repository.git.text(*show)}”. "
                f"Push {task.base.branch or 'that'} first: the pull request would publish it.",
            )


def _own(found: Sequence[PullRequest], task: TaskRecord, base: str) -> PullRequest | None:
    """Returns the branch's open pull request, or else the task's latest one that has ended.

    One that has ended and is not the task's belongs to an earlier branch of the same name.
    """

    def is_tasks(each: PullRequest) -> bool:
        is_known = task.landing is not None and task.landing.url == each.url
        return is_known or pull_request_text.describes(each.body, task.id)

    return max(
        (each for each in found if each.state == "OPEN" or is_tasks(each)),
        key=lambda each: (each.state == "OPEN", is_tasks(each), each.base == base, each.number),
        default=None,
    )


def _has_other_base(found: PullRequest, base: str) -> Refusal:
    keep = shlex.join(["waypost", "land", "--pr", "--base", found.base])
    if found.state == "MERGED":
        message = f"{found.url} has been merged into {found.base}, not {base}. Run `{keep}`."
        return Refusal("invalidState", message)
    move = shlex.join(["gh", "pr", "edit", found.url, "--base", base])
    return Refusal(
        "invalidState",
        f"{found.url} is for {found.base}, not {base}. "
        f"`{move}` moves it, and `{keep}` updates it where it is.",
    )


def _has_ended(found: PullRequest, remote: str, branch: str) -> Refusal:
    if found.state == "CLOSED":
        return Refusal(
            "invalidState",
            f"{found.url} has been closed, and Waypost opens no second pull request. "
            f"`gh pr reopen {found.url}` reopens it.",
        )
    push = shlex.join(["git", "push", remote, branch])
    return Refusal(
        "invalidState",
        f"{found.url} has been merged without the branch's latest commits, and Waypost opens no "
        f"second pull request. Run `{push}` and open one, which Waypost then keeps up to date.",
    )
