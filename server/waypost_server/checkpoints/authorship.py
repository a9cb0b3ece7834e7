"""Tells an agent's own changes from the person's, by what it saw around the agent's calls.

A file that a call names is read before and after it. Any other file is known only by its time.
All of this is in memory, and whatever is not known is taken for the person's. So is what the
agent handed over in an earlier turn, or has been working on for long.
"""

import os
import re
import time
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from waypost_protocol.tools import Tool
from waypost_server.checkpoints.contents import file_status, version_of
from waypost_server.runtime.call_identity import folder_of, script_of
from waypost_server.runtime.command_kinds import kind_of
from waypost_server.sessions.edit_scope import changed_paths
from waypost_server.shell import commands as shell
from waypost_server.shell.programs import INTERPRETER, normalise

RECENT_SECONDS = 1800
MAX_READ_BYTES = 256 * 1024
MAX_NAMED = 20
MAX_FILES = 2000
MAX_VERSIONS = 50
MAX_CALLS = 200
# A file's time may come from a coarse clock: it is never late, but can be early by this much.
CLOCK_TICK_SECONDS = 0.01

_ABSENT = ""
_QUOTED_FILE = re.compile(r"""["']([\w./-]{1,200}\.\w{1,8})["']""")
_BACKUPS = (".bak", ".orig", "~")
_REWRITES = re.compile(
    r"(?:^|[ :/])(?:\w*fmt|(?:clang-)?format|prettier|black|isort|goimports|sed|perl|--fix|--write)"
    r"(?:$|[ :])"
)
_MERGES = frozenset({"merge", "rebase", "cherry-pick", "revert", "pull", "am"})


@dataclass
class _History:
    """One file, since someone else last changed it."""

    turn: int
    since: float
    versions: list[str]
    """As it was before each of the agent's edits in that turn."""
    latest: str
    created: bool
    merged: bool = False
    """What the agent started from was the result of its own merge."""


class _Call(NamedTuple):
    turn: int
    start: float
    end: float
    command: str
    paths: list[str]

    def merges(self) -> bool:
        """Whether it merged, with no stash to bring the person's work into the same files."""
        commands = [normalise(each.words) for each in shell.parse(self.command).commands]
        verbs = {words[1] for words in commands if words[:1] == ("git",) and words[1:]}
        return bool(verbs & _MERGES) and "stash" not in self.command

    def changes(self) -> bool:
        return any(kind_of(each) == "changes" for each in shell.parse(self.command).commands)

    def may_create(self) -> bool:
        """Whether it may make new files, which a formatter does not."""
        return any(
            kind_of(each) in ("changes", "checks")
            and (each.redirects or not _REWRITES.search(" ".join(each.words)))
            for each in shell.parse(self.command).commands
        )


@dataclass
class Authorship:
    """What one session and its subagents have written."""

    turn: int = 0
    _turn_start: float = 0
    _message_ids: list[str] = field(default_factory=list)
    _files: dict[str, _History] = field(default_factory=dict)
    _running: dict[str, _Call] = field(default_factory=dict)
    _ended: deque[_Call] = field(default_factory=lambda: deque(maxlen=MAX_CALLS))

    def enter_turn(self, turn: int, message_ids: list[str]) -> None:
        """A send-back begins no turn here, since the person has not been handed anything."""
        if turn != self.turn and not (message_ids and message_ids == self._message_ids):
            self.turn, self._turn_start = turn, time.time()
        self._message_ids = message_ids

    def before(self, call: str, tool: Tool, cwd: str, user_home: str | None) -> None:
        if call in self._running:
            return
        now = time.time()
        paths = [*changed_paths(tool, cwd, user_home), *_named_in_scripts(tool, cwd)][:MAX_NAMED]
        for path in paths:
            self._note(path, now)
        command = (tool.command or "")[: shell.MAX_TEXT_CHARS + 1]
        self._running[call] = _Call(self.turn, now - CLOCK_TICK_SECONDS, now, command, paths)
        if len(self._running) > MAX_CALLS:
            del self._running[next(iter(self._running))]

    def after(self, call: str, *, refused: bool) -> None:
        if not (running := self._running.pop(call, None)) or refused:
            return
        if running.command:
            self._ended.append(running._replace(end=time.time()))
        for path in running.paths:
            if history := self._files.get(path):
                history.latest = _blob(path)
                status = file_status(Path(path))
                if history.versions == [_ABSENT] and status:
                    # An old file under a new name is no new file.
                    history.created = status.st_mtime >= self._turn_start - CLOCK_TICK_SECONDS

    def origins(
        self, path: Path, *, tracked: bool, by_name: bool, existed: bool
    ) -> list[str] | None:
        """Returns None if the file on disk is the person's, and no versions if it is the agent's.

        If the agent only edited it, returns the versions that it started from: the person's work
        is safe if one of those is committed. A file that the agent created and now removes
        `by_name` stays its own, however old. Otherwise no command can have created a file that
        `existed` when the turn began.
        """
        if not (status := file_status(path)):
            return None
        history = self._files.get(str(path))
        if history and (_blob(str(path)) == history.latest or self._changed_by_call(status)):
            return self._origins(history, by_name)
        # Renaming a file, as for a backup, leaves its modification time as it was.
        is_backup = path.name.endswith(_BACKUPS)
        call = self._call_at(status.st_ctime if is_backup else status.st_mtime)
        if history or not call or not (by_name or self._is_recent(call.turn, call.start)):
            return None
        if tracked:
            # Git merges only into files that are clean.
            return [] if call.merges() else None
        may_be_new = (by_name or not existed) and path.parent.stat().st_mtime >= call.start
        return [] if may_be_new and (call.may_create() or (is_backup and call.changes())) else None

    def wrote(self, path: Path, blob: str, committed: str) -> bool:
        """Whether the agent alone made that version of a file out of the committed one."""
        history = self._files.get(str(path))
        if not history or blob not in (*history.versions[1:], history.latest):
            return False
        origins = self._origins(history, by_name=False)
        return origins is not None and (not origins or committed in origins)

    def _origins(self, history: _History, by_name: bool) -> list[str] | None:
        recent = self._is_recent(history.turn, history.since)
        if history.created and (by_name or (recent and history.versions[0] == _ABSENT)):
            return []
        return None if not recent else [] if history.merged else history.versions

    def _note(self, path: str, now: float) -> None:
        blob, history = _blob(path), self._files.pop(path, None)
        status = file_status(Path(path)) if not history or blob != history.latest else None
        if not history or (blob != history.latest and not self._changed_by_call(status)):
            call = self._call_at(status.st_mtime) if status else None
            merged = call is not None and call.turn == self.turn and call.merges()
            history = _History(self.turn, now, [], blob, created=False, merged=merged)
        elif history.turn != self.turn or blob == _ABSENT:
            history = _History(self.turn, now, [], blob, history.created)
        if blob not in history.versions:
            history.versions.append(blob)
            del history.versions[1:-MAX_VERSIONS]
        history.latest = blob
        self._files[path] = history
        if len(self._files) > MAX_FILES:
            del self._files[next(iter(self._files))]

    def _changed_by_call(self, status: os.stat_result | None) -> bool:
        call = self._call_at(status.st_mtime) if status else None
        return call is not None and call.changes()

    def _call_at(self, moment: float) -> _Call | None:
        return next((call for call in self._ended if call.start <= moment <= call.end), None)

    def _is_recent(self, turn: int, moment: float) -> bool:
        return turn == self.turn and time.time() - moment < RECENT_SECONDS


def _blob(path: str) -> str:
    version = version_of(Path(path), MAX_READ_BYTES)
    return version.blob if version else _ABSENT


def _named_in_scripts(tool: Tool, cwd: str) -> list[str]:
    """Returns the files that an inline script quotes, since agents often edit with one."""
    found: list[str] = []
    for command in script_of(tool).commands:
        if command.folder and INTERPRETER.fullmatch(command.program):
            names = _QUOTED_FILE.findall(command.stdin or command.words[-1])[:MAX_NAMED]
            folder = Path(cwd, folder_of(tool, cwd), command.folder)
            found += (os.path.realpath(folder / name) for name in dict.fromkeys(names))
    return found
