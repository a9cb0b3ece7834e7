"""The stage that refuses an empty change, and one that leaves the step's scope."""

from waypost_server.reviews.change_set import paths_of
from waypost_server.reviews.context import Context
from waypost_server.reviews.evidence import Evidence, blocker
from waypost_server.tasks import scope_globs
from waypost_server.text import listed


async def run(context: Context, evidence: Evidence) -> Evidence:
    spec, workdir, findings = context.spec, context.workdir, []
    if spec.must_differ_from:
        changes = context.change_set.changes
        if spec.must_differ_from != spec.base:
            changes = await workdir.snapshots.changes(spec.must_differ_from, context.tree)
        if all(change.path in workdir.artifacts for change in changes):
            message = "No file was changed, so there is no work to accept."
            findings.append(blocker("emptyDiff", message))
    if spec.scope is not None:
        touched = paths_of(context.change_set.files)
        inside = set(scope_globs.matching(spec.scope, touched))
        if outside := [path for path in touched if path not in inside]:
            message = f"This step may change only {listed(spec.scope)}: undo {listed(outside)}."
            findings.append(blocker("outOfScope", message, path=outside[0]))
    return Evidence(findings)
