"""Handles `project/*`."""

from pathlib import Path

from waypost_protocol.methods import project as methods
from waypost_server.rpc.dispatch import Caller, handles
from waypost_server.workspace.repository import Repository


@handles(methods.INIT)
async def init(caller: Caller, params: methods.ProjectParams) -> methods.Project:
    return await caller.services.projects.init(await Repository.find(Path(params.cwd)))


@handles(methods.TRUST)
async def trust(caller: Caller, params: methods.ProjectParams) -> methods.Project:
    return await caller.services.projects.trust(await Repository.find(Path(params.cwd)))


async def repository_of(cwd: str | None) -> str | None:
    """Returns the identity that the tasks and reviews of this folder are listed under."""
    return str((await Repository.find(Path(cwd))).common) if cwd else None
