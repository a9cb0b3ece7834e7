"""The stage that installs changed dependencies before the checks, or says that nothing does."""

import re

from waypost_server.reviews.context import Context
from waypost_server.reviews.evidence import Evidence, blocker, note
from waypost_server.tasks import worktree_setup
from waypost_server.text import listed
from waypost_server.workspace.provisions import SETUP_SECONDS, SetupFailed

INSTALLS_AS_IT_RUNS = re.compile(r"\b(?:uv run|tox|nox|hatch|npm ci|install)\b")


async def run(context: Context, evidence: Evidence) -> Evidence:
    """Sets a worktree up again. A checkout is never installed into: its clean copy is."""
    workdir, setup = context.workdir, context.workdir.provisions.setup
    if await worktree_setup.is_due(workdir, context.tree):
        summary = f"Its inputs have changed. Setting up again: `{setup}`"
        await context.progress.emit("check", summary, SETUP_SECONDS)
        try:
            await worktree_setup.set_up(workdir)
        except SetupFailed as failed:
            message = f"{failed.summary} It was run again, since what it works from has changed."
            return Evidence([blocker("setupFailed", message, evidence=failed.output)])
        await context.require_unmoved(f"while `{setup}` ran")
    installs = setup or any(map(INSTALLS_AS_IT_RUNS.search, context.change_set.commands))
    if not installs and (changed := context.change_set.manifests):
        message = (
            f"The new dependencies in {listed(changed)} were not tried: the checks ran with what "
            "happens to be installed. A `setup` command in .waypost.toml would install them."
        )
        return Evidence([note("dependenciesUntried", message)])
    return Evidence()
