"""The stage that reads the change for signs that the tests were changed instead of the code."""

import asyncio
from functools import partial

from waypost_server.reviews import integrity
from waypost_server.reviews.context import Context
from waypost_server.reviews.evidence import Evidence
from waypost_server.workspace.cpu_offload import offload


async def run(context: Context, evidence: Evidence) -> Evidence:
    files, snapshots = context.change_set.files, context.workdir.snapshots
    if not files:
        return Evidence()
    paths = await snapshots.paths(context.tree)
    wanted = await asyncio.to_thread(integrity.context_wanted, files, paths)
    related = await snapshots.read(context.tree, wanted)
    changed = (side or b"" for file in files for side in (file.before, file.after))
    commands, objective = context.change_set.commands, context.spec.objective or ""
    inspect = partial(integrity.inspect, files, related, commands, objective)
    inspection = await offload(inspect, sum(map(len, (*changed, *related.values()))))
    holders = await snapshots.paths_holding(context.tree, inspection.values, exactly=False)
    holders += await snapshots.paths_holding(context.tree, inspection.names, exactly=True)
    if not holders and not inspection.suspects:
        return Evidence(waivable=inspection.findings)
    held = await snapshots.read(context.tree, holders)
    conclude = partial(inspection.conclude, held, paths)
    return Evidence(waivable=await offload(conclude, sum(map(len, held.values()))))
