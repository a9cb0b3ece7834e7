import asyncio

from waypost_protocol.methods import harness as methods
from waypost_server.harnesses import setup
from waypost_server.harnesses.doctor import Doctor
from waypost_server.harnesses.hooks import ties
from waypost_server.redaction import Redactor
from waypost_server.rpc.dispatch import Caller, handles
from waypost_server.workspace.sandbox import Sandbox


@handles(methods.INSTALL)
async def install(caller: Caller, params: methods.InstallParams) -> methods.Installed:
    return await asyncio.shield(setup.install(params, caller.env, caller.services.store))


@handles(methods.UNINSTALL)
async def uninstall(caller: Caller, params: methods.InstallParams) -> methods.Installed:
    return await asyncio.shield(setup.uninstall(params, caller.env, caller.services.store))


@handles(methods.DOCTOR)
async def doctor(caller: Caller, params: methods.DoctorParams) -> methods.Diagnosis:
    services = caller.services
    sandbox = Sandbox(services.home.path, services.processes)
    return await Doctor(services.hooks, services.intake, sandbox, caller.env).examine(params.cwd)


@handles(methods.LOCATE)
async def locate(caller: Caller, params: methods.LocateParams) -> methods.Located:
    services, hooks = caller.services, caller.services.hooks
    found = await ties.locate(hooks, params)
    # A harness may start its MCP servers with hardly any environment.
    if presence := hooks.presences.get(found.session_id or ""):
        caller.env = presence.env
        if task := services.tasks.of_session(found.owner_id or ""):
            services.intake.environments.remember(task.id, presence.env)
    redact = Redactor(caller.env)
    found.brief, found.verdict = redact(found.brief), redact(found.verdict)
    return found
