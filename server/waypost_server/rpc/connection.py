"""Serves one JSON-RPC client: takes its role and environment, and cleans up when it leaves."""

import asyncio
import os
from contextlib import ExitStack, suppress
from functools import partial

from lsprotocol import types
from pydantic import ValidationError
from pygls.exceptions import JsonRpcException

from waypost_protocol.base import Model
from waypost_protocol.home import ROLE_VARIABLE
from waypost_protocol.methods import METHODS
from waypost_protocol.methods.daemon import ENVIRONMENT, Environment, Options
from waypost_server.rpc import dispatch, handlers  # noqa: F401 (importing them registers them)
from waypost_server.rpc.lsp.features import EditorFeatures, is_editor
from waypost_server.rpc.pygls_server import INVALID_PARAMS, Route, Server
from waypost_server.services import Services
from waypost_server.workspace.caller import acting_for

# Long enough for a change to reach the disk and its answer the client. A `wait` is cut off.
DRAIN_SECONDS = 5.0


async def serve(
    services: Services, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    server = Server()
    protocol = server.protocol
    has_environment = False
    while_reading = ExitStack()

    async def notify(method: str, params: Model) -> None:
        protocol.publish(method, params)
        await writer.drain()

    caller = dispatch.Caller(services, os.environ, notify)

    def route(name: str) -> Route | None:
        return partial(dispatch.call, caller, METHODS[name]) if name in METHODS else None

    def on_early_notification(method: str, params: object) -> None:
        nonlocal has_environment
        # Only the first counts, which is the relay's: its client cannot talk itself out of a role.
        if method == ENVIRONMENT.name and not has_environment:
            has_environment = True
            with suppress(ValidationError):
                caller.env = Environment.model_validate(params).variables
                # An editor's features start from here, and not from `dispatch.call`.
                while_reading.enter_context(acting_for(caller.env))

    @server.feature(types.INITIALIZE)
    def initialize(params: types.InitializeParams) -> None:
        given = params.initialization_options
        try:
            options = given.get("waypost") if isinstance(given, dict) else None
            caller.role = Options.model_validate(options or {}).role
        except ValidationError:
            caller.role = "agent"
            message = "initializationOptions.waypost.role is human, harness or agent."
            raise JsonRpcException(message, INVALID_PARAMS, {"reason": "invalidParams"}) from None
        if caller.env.get(ROLE_VARIABLE) == "agent":
            caller.role = "agent"
        if is_editor(params):
            EditorFeatures(server, caller).register()

    protocol.stream, protocol.route = writer, route
    protocol.on_early_notification = on_early_notification
    services.clients += 1
    services.connections += 1
    try:
        with while_reading, suppress(asyncio.IncompleteReadError, ConnectionError):
            await protocol.serve(reader)
        # What was asked for just before the client left is still carried out.
        with suppress(TimeoutError):
            async with asyncio.timeout(DRAIN_SECONDS):
                while protocol.calls():
                    await protocol.wait_for_one_call()
    finally:
        services.clients -= 1
        for call in protocol.calls():
            call.cancel()
        writer.close()
        await caller.jobs.close()
        try:
            async with asyncio.timeout(DRAIN_SECONDS):
                await writer.wait_closed()
        except OSError:
            writer.transport.abort()
