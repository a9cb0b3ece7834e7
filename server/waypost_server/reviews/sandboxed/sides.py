"""Prepares the two sides on which a sandboxed command runs: the change and the base."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from waypost_server.llm.evidence_packet import EvidencePacket
from waypost_server.llm.withheld_files import holds_credentials
from waypost_server.reviews.change_set import ChangeSet
from waypost_server.reviews.spec import ReviewSpec
from waypost_server.tasks.workdir import Workdir
from waypost_server.workspace.dependencies import active_venv
from waypost_server.workspace.git import escape_path
from waypost_server.workspace.outside_files import VERSION_FILES, is_build_output, on_disk
from waypost_server.workspace.path_mapping import PathMapping
from waypost_server.workspace.sandbox import Sandbox, SandboxedProject, Setting, readable_paths
from waypost_server.workspace.venv_overlays import is_venv, leaks, lent_sites, site_packages

_EXTENSIONS = (".so", ".node")
_COMPILED_SOURCES = (".c", ".cc", ".cpp", ".f90", ".h", ".hpp", ".pxd", ".pyx", ".rs")


@dataclass(frozen=True)
class Sides:
    project: SandboxedProject
    trees: Sequence[str]
    """The change and the base, without credentials files."""
    shared_code: Sequence[str]
    """Names the builds and installs of the project's own code, which both sides have alike."""


async def prepare(
    spec: ReviewSpec,
    workdir: Workdir,
    tree: str,
    change_set: ChangeSet,
    sandbox: Sandbox,
    setting: Setting,
) -> Sides:
    snapshots, changed = workdir.snapshots, [change.path for change in change_set.changes]
    packet = EvidencePacket(workdir.env, snapshots)  # it knows what a model may not be shown
    start = spec.task.base.tree if spec.task else spec.base
    for old, new in ((start, spec.base), (start, tree), (spec.base, tree)):
        await packet.withhold_renamed(old, new)
    renamed = [c.old_path for c in change_set.changes if c.old_path and holds_credentials(c.path)]
    base = await snapshots.with_files_from(spec.base, await snapshots.empty(), renamed)
    trees = [await packet.without_withheld(each) for each in (tree, base)]

    # What is linked is often local secrets, under any name.
    linked = await workdir.provisions.lent_paths() if spec.options.independent else []
    link = [*linked, *_generated_code((await workdir.outside()).ignored, changed)]
    lenders = {snapshots.repository.main, workdir.provisions.checkout} - {workdir.root}
    lent = {
        checkout: await readable_paths(checkout, link, packet.withholds)
        for checkout in (*sorted(lenders), workdir.root)
    }
    project = SandboxedProject(
        sandbox, setting, snapshots, workdir.env, workdir.scratch, lent, packet.withholds
    )
    builds = [f"`{path}`" for path in linked if is_build_output(f"{path}/")]
    installs = await asyncio.to_thread(list, _installs(project, changed))
    return Sides(project, trees, list(dict.fromkeys([*builds, *installs])))


def _generated_code(ignored: Sequence[str], changed: Sequence[str]) -> list[str]:
    """Returns the ignored files that a package needs to be imported, if they suit the base."""
    is_rebuilt = any(path.endswith(_COMPILED_SOURCES) for path in changed)
    return [
        path
        for path in ignored
        if PurePosixPath(path).name in VERSION_FILES
        or (path.endswith(_EXTENSIONS) and not is_rebuilt)
    ]


def _installs(project: SandboxedProject, changed: Sequence[str]) -> Iterator[str]:
    """Names the installs through which Python would load the same code on either side."""
    root = project.snapshots.repository.root
    lent = (on_disk(root, name) for name in project.lent[root])
    venvs = {*filter(is_venv, lent), *filter(None, [active_venv(project.env)])}
    modules = [_module_file(root, path) for path in changed if path.endswith(".py")]
    for venv in sorted(venvs):
        for site in (*site_packages(venv), *lent_sites(venv)):
            copied = (m for m in modules if (site / m).is_file() and not (site / m).is_symlink())
            yield from (f"an installed `{escape_path(module)}`" for module in copied)
        # Under bubblewrap, what leads to the checkout leads to the copy.
        if project.setting and any(leaks(venv, PathMapping.between(root, project.scratch))):
            yield "an editable install that leads to the user's checkout"


def _module_file(root: Path, path: str) -> Path:
    """Returns the path of a Python file as it would be installed: from its outermost package."""
    file = on_disk(root, path)
    above = (folder for folder in file.parents if folder.is_relative_to(root))
    top = next((folder for folder in above if not (folder / "__init__.py").exists()), root)
    return file.relative_to(top)
