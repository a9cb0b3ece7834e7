"""Handles `harness/*`."""

import asyncio

from waypost_protocol.methods import harness as methods
from waypost_server.harnesses import install_command
from waypost_server.harnesses.doctor import Doctor
from waypost_server.harnesses.hooks import mcp_sessions
from waypost_server.redaction import Redactor
from waypost_server.rpc.dispatch import Caller, handles


@handles(methods.INSTALL)
async def install_hooks(caller: Caller, params: methods.InstallParams) -> methods.Installed:
    return await asyncio.shield(install_command.install(params, caller.env, caller.services.store))


@handles(methods.UNINSTALL)
async def uninstall(caller: Caller, params: methods.InstallParams) -> methods.Installed:
    return await asyncio.shield(
        install_command.uninstall(params, caller.env, caller.services.store)
    )


@handles(methods.DOCTOR)
async def doctor(caller: Caller, params: methods.DoctorParams) -> methods.Diagnosis:
    services = caller.services
    parts = services.hooks, services.store, services.projects, services.sandbox
    return await Doctor(*parts, caller.env).examine(params.cwd)


@handles(methods.LOCATE)
async def locate(caller: Caller, params: methods.LocateParams) -> methods.Located:
    services, hooks = caller.services, caller.services.hooks
    found = await mcp_sessions.locate(hooks, params)
    # A harness may start its MCP servers with hardly any environment.
    if cached := hooks.cache.get(found.session_id or ""):
        caller.env = cached.env
        if task := services.tasks.of_session(found.owner_id or ""):
            services.environments.remember(task.id, cached.env)
    redact = Redactor(caller.env)
    found.brief, found.verdict = redact(found.brief), redact(found.verdict)
    return found
