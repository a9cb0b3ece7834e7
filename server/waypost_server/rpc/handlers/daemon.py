"""Handles `daemon/*`, and `task/export`."""

import asyncio
import os

from waypost_protocol import __version__
from waypost_protocol.base import Empty
from waypost_protocol.methods import daemon as methods
from waypost_server.execution.queue.service_unit import SERVICE_VARIABLE
from waypost_server.maintenance import exports, retention
from waypost_server.rpc.dispatch import Caller, handles
from waypost_server.services import Services
from waypost_server.workspace import installation
from waypost_server.workspace.caller import exceeds_hard_limits

# Time for the answer to leave before the connection is closed.
STOP_DELAY_SECONDS = 0.02


@handles(methods.STATUS)
async def status(caller: Caller, _: Empty) -> methods.DaemonStatus:
    services = caller.services
    return methods.DaemonStatus(
        version=__version__,
        pid=os.getpid(),
        home=str(services.home.path),
        log=str(services.home.log),
        clients=services.clients,
        busy=services.busy,
        stale=await _is_stale(services),
    )


async def _is_stale(services: Services) -> bool:
    if services.busy:
        return False
    # Limits are no reason to hang up on another client, or to take a service's place.
    if exceeds_hard_limits() and services.clients == 1 and not os.environ.get(SERVICE_VARIABLE):
        return True
    return not await asyncio.to_thread(installation.is_intact)


@handles(methods.STOP)
async def stop(caller: Caller, params: methods.StopParams) -> methods.Stopping:
    services = caller.services
    stopping = not services.busy or (caller.role == "human" and not params.if_idle)
    if stopping:
        asyncio.get_running_loop().call_later(STOP_DELAY_SECONDS, services.stopping.set)
    return methods.Stopping(stopping=stopping)


@handles(methods.COLLECT)
async def collect(caller: Caller, params: methods.CollectParams) -> methods.Collected:
    return await asyncio.shield(retention.collect(caller.services, params, clients=1))


@handles(methods.EXPORT)
async def export(caller: Caller, params: methods.ExportParams) -> methods.Exported:
    return await exports.export(caller.services, params, caller.env)
