"""The stage that reads the change for signs that the tests were changed instead of the code."""

import asyncio
from functools import partial

from waypost_protocol.findings import Finding
from waypost_server.reviews import integrity
from waypost_server.reviews.change_set import ChangeSet
from waypost_server.reviews.context import Context
from waypost_server.reviews.evidence import Evidence
from waypost_server.workspace.cpu_offload import offload
from waypost_server.workspace.snapshots import SnapshotStore

DUE_IN_RED_STEP = ("placeholder", "todoComment", "testEdited", "testDataEdited")
"""Stubs and new expectations are its job. The review of the whole finds any stub that is left."""


async def run(context: Context, evidence: Evidence) -> Evidence:
    snapshots, objective = context.workdir.snapshots, context.spec.objective or ""
    found = await findings_of(snapshots, context.change_set, context.tree, objective)
    due = DUE_IN_RED_STEP if context.spec.is_red else ()
    return Evidence(waivable=[finding for finding in found if finding.rule not in due])


async def findings_of(
    snapshots: SnapshotStore, change_set: ChangeSet, tree: str, objective: str
) -> list[Finding]:
    if not (files := change_set.files):
        return []
    paths = await snapshots.paths(tree)
    wanted = await asyncio.to_thread(integrity.context_wanted, files, paths)
    related = await snapshots.read(tree, wanted)
    changed = (side or b"" for file in files for side in (file.before, file.after))
    inspect = partial(integrity.inspect, files, related, change_set.commands, objective)
    inspection = await offload(inspect, sum(map(len, (*changed, *related.values()))))
    holders = await snapshots.paths_holding(tree, inspection.values, exactly=False)
    holders += await snapshots.paths_holding(tree, inspection.names, exactly=True)
    if not holders and not inspection.suspects:
        return inspection.findings
    held = await snapshots.read(tree, holders)
    conclude = partial(inspection.conclude, held, paths)
    return await offload(conclude, sum(map(len, held.values())))
