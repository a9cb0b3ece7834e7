"""Tells which of the commits that were made during a task may hold its work.

An agent can commit in any checkout or clone, and a forge squashes and rebases what it pushed. So a
commit is somebody else's only if it was fetched, has another author, and repeats none of the work.
"""

import os
import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from waypost_server.tasks.record import TaskRecord
from waypost_server.workspace.git import Git

MAX_CHECKOUTS = 30
MAX_REFLOG_ENTRIES = 500
MAX_COMPARED = 500

_MAKES_A_COMMIT = re.compile(
    r"commit|cherry-pick|revert|am:|[^:]*\((?:pick|reword|edit|squash|fixup|continue)\):"
    r"|.*: Merge made by"
)
_CHANGED_LINE = re.compile(r"(?!\+\+\+ |--- )[-+].*\w")
_PLAIN_LOG = "log", "--no-show-signature", "--no-color"


async def among(task: TaskRecord, git: Git, commits: Collection[str], head: str) -> set[str]:
    """Returns those of `commits`, which are under `head`, that may be the task's own."""
    start, older = int(task.created_at.timestamp()), task.internal.commits_at_start
    unpublished = await git.text("rev-list", f"--max-age={start}", head, "--not", "--remotes", "--")
    local = {*unpublished.split(), *await _made_locally(git, start)}.difference(older)
    fetched = {*commits}.difference(local, older)
    if not fetched or len(fetched | local) > MAX_COMPARED:
        return {*commits}.difference(older)
    configured = await git.text("config", "--get-regexp", r"^user\.(name|email)$", ok=(0, 1))
    names = {line.partition(" ")[2].lower() for line in configured.splitlines()}
    names = names.union(*(await _people(git, local, "%cn%x00%ce")).values()) - {""}
    authors, changes = await _people(git, fetched, "%an%x00%ae"), await _changes(git, fetched)
    work = set[tuple[str, str]]().union(*(await _changes(git, local)).values())
    return local | {each for each in fetched if authors[each] & names or changes[each] & work}


async def _made_locally(git: Git, start: int) -> set[str]:
    """Returns the commits that the reflogs show were made since `start`, in any checkout."""
    roots = re.findall(r"(?m)^worktree (.*)", await git.text("worktree", "list", "--porcelain"))
    present = list(filter(os.path.isdir, roots))[:MAX_CHECKOUTS]
    # A worktree that was removed has left only its branch's log.
    logs = [(git, "--branches"), *((Git.at(Path(root)), "HEAD") for root in present)]
    options = "-g", "--date=unix", "--format=%H %gd %gs", f"--max-count={MAX_REFLOG_ENTRIES}"
    made = set[str]()
    for checkout, refs in logs:
        log = await checkout.text(*_PLAIN_LOG, *options, refs, "--", ok=(0, 128))
        for commit, at, action in re.findall(r"(?m)^(\w+) \S*@\{(\d+)\} (.*)", log):
            if int(at) >= start and _MAKES_A_COMMIT.match(action):
                made.add(commit)
    return made


async def _people(git: Git, commits: set[str], fields: str) -> dict[str, set[str]]:
    log = await _show(git, commits, f"--format=%H%x00{fields}")
    rows = (line.lower().split("\0") for line in log)
    return {commit: {*names} for commit, *names in rows}


async def _changes(git: Git, commits: set[str]) -> dict[str, set[tuple[str, str]]]:
    """Returns, by file, the lines that each commit adds or removes, and the blobs it leaves."""
    options = "--patch", "--unified=0", "--full-index", "--no-renames", "--no-textconv"
    changes, commit, file = defaultdict[str, set[tuple[str, str]]](set), "", ""
    for line in await _show(git, commits, "--format=commit %H", "--no-ext-diff", *options):
        if line.startswith("commit "):
            commit = line.removeprefix("commit ")
        elif line.startswith("diff "):
            file = line
        elif line.startswith("index "):
            changes[commit].add((file, line.partition("..")[2]))
        elif _CHANGED_LINE.match(line):
            changes[commit].add((file, line))
    return changes


async def _show(git: Git, commits: set[str], *options: str) -> list[str]:
    if not commits:
        return []
    output = await git.run(*_PLAIN_LOG, "--no-walk", *options, *sorted(commits), "--")
    return output.decode(errors="replace").split("\n")
