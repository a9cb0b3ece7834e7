"""What to compare with while a merge is being committed."""

import re

from waypost_protocol.errors import Refusal
from waypost_server.tasks.workdir import Workdir
from waypost_server.workspace.replays import replay_in

# Git runs `pre-merge-commit` before it writes MERGE_HEAD, and names the commit in a variable.
_MERGED_COMMIT = re.compile(r"GITHEAD_([0-9a-f]{40,64})")


async def automatic_merge(workdir: Workdir) -> str | None:
    """Returns the tree that git makes of a merge in progress, so that only hand edits differ.

    A file that conflicts is the merged branch's, whose edits are not the committer's to answer for.
    """
    repository = workdir.snapshots.repository
    named = (found[1] for name in workdir.env if (found := _MERGED_COMMIT.fullmatch(name)))
    try:
        theirs = await repository.resolve(next(named, "MERGE_HEAD"))
        ours = await repository.resolve("HEAD")
    except Refusal:
        return None
    if not (fork := await repository.git.text("merge-base", ours, theirs, ok=(0, 1))):
        return None
    tree = await repository.tree_of(theirs)
    async with replay_in(workdir.scratch, repository) as replay:
        merged = await replay.merge(fork, ours, tree, "Merge")
    return await workdir.snapshots.with_files_from(merged.tree, tree, merged.conflicts)
