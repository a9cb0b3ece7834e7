"""`waypost install` and `uninstall`."""

from pathlib import Path

from waypost_protocol.errors import Refusal
from waypost_protocol.methods.harness import Installed, InstallParams
from waypost_server.harnesses import adapters
from waypost_server.harnesses.adapters.base import Adapter, InstallTarget
from waypost_server.harnesses.settings import files, installation
from waypost_server.harnesses.settings.parts import OwnFile
from waypost_server.store import Store
from waypost_server.tasks.environments import Env
from waypost_server.workspace.repository import Repository


async def install(params: InstallParams, env: Env, store: Store) -> Installed:
    adapter, (root, repository) = adapters.named(params.harness), await locate(params.cwd)
    site = InstallTarget(root if params.scope == "project" else None, env)
    changed = await installation.install(adapter.parts(site), store)
    result = _result(adapter, params, changed)
    result.steps, result.notes = steps(adapter, site, root), notes(adapter, site)
    if site.project and not repository:
        result.notes.append(
            "This is not a git repository, so no task can start here. "
            "With --user, Waypost is attached in all your projects."
        )
    return result


async def uninstall(params: InstallParams, env: Env, store: Store) -> Installed:
    adapter, (root, _) = adapters.named(params.harness), await locate(params.cwd)
    site = InstallTarget(root if params.scope == "project" else None, env)
    changed = await installation.uninstall(adapter.parts(site), store, site.project)
    return _result(adapter, params, changed)


def steps(adapter: Adapter, site: InstallTarget, checkout: Path) -> list[str]:
    file = adapter.parts(site)[0].file
    unread = (
        f"{adapter.title} does not read a settings file that has {habit}. Save {file} without."
        for habit in adapter.stumbles_on
        if habit in files.habits(file)
    )
    return [*unread, *adapter.steps(site, checkout)]


def notes(adapter: Adapter, site: InstallTarget) -> list[str]:
    taken = (
        f"{part.file} is not Waypost's, and was left as it is."
        for part in adapter.parts(site)
        if isinstance(part, OwnFile) and part.file.exists() and not installation.is_installed(part)
    )
    return [*adapter.notes(site), *taken]


async def locate(cwd: str) -> tuple[Path, Repository | None]:
    """Returns the project's root and its repository. Outside one, the root is `cwd` itself."""
    if not Path(cwd).is_dir():
        raise Refusal("notFound", f"There is no folder {cwd}.")
    try:
        repository = await Repository.find(Path(cwd))
    except Refusal:
        return Path(cwd), None
    return repository.root, repository


def _result(adapter: Adapter, params: InstallParams, changed: list[Path]) -> Installed:
    names = [str(file) for file in changed]
    return Installed(harness=adapter.name, title=adapter.title, scope=params.scope, changed=names)
