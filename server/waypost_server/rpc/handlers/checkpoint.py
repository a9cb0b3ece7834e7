"""Handles `checkpoint/*`."""

import asyncio

from waypost_protocol.methods import checkpoint as methods
from waypost_server.rpc.dispatch import Caller, handles


@handles(methods.LIST)
async def list_checkpoints(caller: Caller, params: methods.ListParams) -> methods.CheckpointList:
    return await caller.services.checkpoints.catalogue.page(params)


@handles(methods.RESTORE)
async def restore(caller: Caller, params: methods.RestoreParams) -> methods.Restored:
    return await asyncio.shield(caller.services.checkpoints.catalogue.restore(params))
