"""Compares the hooks' settings before a call with how the call would leave them, and then has."""

import os
import posixpath
from collections import OrderedDict
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from waypost_protocol.tools import Tool
from waypost_server.runtime.call_identity import folder_of
from waypost_server.runtime.contracts import Veto
from waypost_server.sessions.edit_scope import within
from waypost_server.sessions.hook_protection.edit_tools import after_edit
from waypost_server.sessions.hook_protection.forecast import Forecast, read_file
from waypost_server.sessions.hook_protection.hook_settings import (
    HookSettings,
    HookState,
    hook_settings,
)
from waypost_server.sessions.hook_protection.shell_commands import after_shell
from waypost_server.sessions.session_config import find_repository
from waypost_server.sessions.session_log import Entry
from waypost_server.tasks.environments import Env
from waypost_server.text import one_line

MAX_SESSIONS = 256


@dataclass
class _Layout:
    """The settings files of one session, which are found once, since that takes time."""

    folders: tuple[str, str]
    """Where it began, and where it is now."""
    roots: list[str]
    settings: list[HookSettings]
    real_paths: dict[str, str]
    known: set[str]
    """Those files and the folders above them, apart from the project's own and those above it."""
    own: HookSettings | None
    """That of the session's harness."""
    stamps: list[object] | None = None
    state: HookState = field(default_factory=HookState)

    def shorten(self, harm: str) -> str:
        return one_line(harm.removeprefix(f"{self.roots[0]}/"), 200)

    def refresh(self) -> None:
        """Reads its own harness's files, if one has changed."""
        if self.own and (stamps := list(map(_stamp, self.own.files))) != self.stamps:
            self.stamps, self.state = stamps, self.own.state(_texts(self.own))


class HookProtection:
    def __init__(self) -> None:
        self._layouts: OrderedDict[str, _Layout] = OrderedDict()

    async def veto(self, entry: Entry, tool: Tool, cwd: str) -> Veto | None:
        """Denies a call that would evidently turn hooks off, and notes how they are before it."""
        if tool.kind in ("read", "poll") or not cwd.startswith("/") or "\0" in cwd:
            return None
        layout = self._layout(entry, cwd)
        layout.refresh()
        if tool.command is not None:
            files = after_shell(tool.command, folder_of(tool, cwd), entry.env, layout.known)
        else:
            files = after_edit(tool, cwd) if tool.kind == "edit" else Forecast()
        if not (changed := layout.known.intersection(files.changed_paths())):
            return None
        for settings in layout.settings:
            if harm := await _harm(layout, settings, files, changed):
                return Veto(
                    "ownControls",
                    f"This would turn Waypost's hooks off: {layout.shorten(harm)}. "
                    "Only the user does that. "
                    "Other edits are allowed, if the file stays valid and keeps those hooks.",
                )
        return None

    def after_tool(self, session_id: str) -> str | None:
        """Returns a line for the person, if the hooks were turned off while the last call ran."""
        if not (layout := self._layouts.get(session_id)) or not layout.own:
            return None
        before = layout.state
        layout.refresh()
        harm = before is not layout.state and before.harm(layout.state)
        # A worktree that has been removed takes its settings along.
        if not harm or not all(map(os.path.isdir, layout.roots)):
            return None
        return (
            f"The agent's last call turned Waypost's hooks off: {layout.shorten(harm)}. "
            f"`waypost install {layout.own.harness}` puts them back, or says how to."
        )

    def _layout(self, entry: Entry, cwd: str) -> _Layout:
        state = entry.state
        folders = state.cwd or cwd, cwd
        layout = self._layouts.pop(state.id, None)
        if not layout or layout.folders != folders:
            layout = _find_layout(folders, state.harness, entry.env)
        self._layouts[state.id] = layout
        if len(self._layouts) > MAX_SESSIONS:
            self._layouts.popitem(last=False)
        return layout


def _find_layout(folders: tuple[str, str], harness: str | None, env: Env) -> _Layout:
    """Leaves out other projects, and the settings files that this one has as fixtures."""
    first, present = map(find_repository, folders)
    paths = [os.path.realpath(folders[0])]
    if first:
        same = present if present and present.common == first.common else first
        paths += map(str, (first.root, first.main, same.root))
    roots = list(dict.fromkeys(paths))
    settings = hook_settings(roots, env)
    real_paths = {file: os.path.realpath(file) for each in settings for file in each.files}
    files = [PurePosixPath(path) for pair in real_paths.items() for path in pair]
    above = {str(folder) for file in files for folder in (file, *file.parents)}
    known = {path for path in above if not any(within(root, path) for root in roots)}
    # A worktree may lie in a harness's folder.
    known |= {posixpath.dirname(path) for path in real_paths.values()} - {*roots}
    own = next((each for each in settings if each.harness == harness), None)
    return _Layout(folders, roots, settings, real_paths, known, own)


async def _harm(
    layout: _Layout, settings: HookSettings, files: Forecast, changed: set[str]
) -> str | None:
    paths = {file: layout.real_paths[file] for file in settings.files}
    touched = [file for file in paths if any(within(paths[file], each) for each in changed)]
    if not touched:
        return None
    now = _texts(settings)
    before, later = settings.state(now), dict(now)
    if not before.needed and settings is not layout.own:
        return None
    for file in touched:
        text = await files.read(paths[file])
        if text is not None or settings.is_ours_alone:
            later[file] = text or ""
    return before.harm(settings.state(later))


def _texts(settings: HookSettings) -> dict[str, str]:
    return {file: read_file(file) or "" for file in settings.files}


def _stamp(path: str) -> object:
    try:
        status = os.stat(path)  # noqa: PTH116 (a Path costs more than the call)
    except (OSError, ValueError):
        return None
    return status.st_ctime_ns, status.st_size, status.st_ino
