"""Handles `task/overview`."""

from waypost_protocol.errors import Refusal
from waypost_protocol.methods import daemon as methods
from waypost_protocol.overview import Overview
from waypost_server.rpc.dispatch import Caller, handles
from waypost_server.rpc.handlers.task import task_repository


@handles(methods.OVERVIEW)
async def overview(caller: Caller, params: methods.OverviewParams) -> Overview:
    try:
        repository = await task_repository(caller, params.cwd)
    except Refusal as refusal:
        # A repository that git cannot read is a fault, and not a reason to show all others.
        if "not a git repository (or any" not in str(refusal.__cause__):
            raise
        repository = None
    return await caller.services.overviews.of(repository, params.limit)
