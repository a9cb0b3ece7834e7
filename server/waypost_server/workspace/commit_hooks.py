"""Runs git through the person's hooks, and tells which one stopped it, and how.

Git exits with 1 whichever hook fails, and says nothing. Its trace has each hook's own exit code.
"""

import asyncio
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from waypost_server.workspace import commit_settings
from waypost_server.workspace.git import without_git_variables
from waypost_server.workspace.managed_folders import sidecar_of
from waypost_server.workspace.processes import Env, Processes, ProcessResult
from waypost_server.workspace.repository import Repository

COMMIT_SECONDS = 600.0
MAX_HOOK_OUTPUT_BYTES = 8000

MESSAGE_HOOKS = ("prepare-commit-msg", "commit-msg")
_HOOKS_THAT_MAY_OBJECT = ("pre-commit", *MESSAGE_HOOKS)
_CANNOT_EXECUTE = 126
"""From here on, exit codes are the shell's: no permission, no such program, or a signal."""

# How shells, pre-commit and lint-staged say that something is missing. They exit with 1 or 2.
_CANNOT_START = re.compile(
    r"^[^\n:]+: (?:line )?\d+: (?:[^\s:]+: (?:command )?not found|\.: cannot open .*)$"
    r"|/dev/tty: No such device or address$"
    r"|^`pre-commit` not found|: No module named pre_commit$|^Executable `.*` not found$"
    r"|^No \.pre-commit-config\.yaml file was found|^Check the log at .*pre-commit\.log$"
    r"|failed without output \(ENOENT\)|Task failed to spawn: ",
    re.MULTILINE,
)
_HOOK_SETTINGS = re.compile(
    r"^\.(?:husky|githooks|git-hooks)/"
    r"|(?:^|/)(?:\.pre-commit-config\.|\.?lefthook\.|\.(?:lintstaged|commitlint)rc"
    r"|(?:lint-staged|commitlint)\.config\.)"
)


@dataclass(frozen=True)
class FailedHook:
    name: str
    could_run: bool


@dataclass
class HookObjected(Exception):
    hook: str
    output: str


@dataclass
class HookRewrote(Exception):
    tree: str
    """What the hooks made of the tree that was to be committed."""


@dataclass(frozen=True)
class GitWithHooks:
    worktree: Repository
    checkout: Path
    processes: Processes
    action: str
    """Begins the entries that it makes in the reflog."""

    async def run(
        self, command: Sequence[str], env: Env, stdin: str = "", has_hooks: bool = True
    ) -> tuple[ProcessResult, FailedHook | None]:
        """Runs git as the person would. Also returns the hook that stopped it, if one did."""
        root, own = self.worktree.root, self.worktree.git.variables
        env = {**without_git_variables(env), **own, "GIT_TERMINAL_PROMPT": "0"}
        env.pop("GPG_TTY", None)
        env["GIT_REFLOG_ACTION"] = self.action
        identity, hooks = await asyncio.gather(
            commit_settings.fallback_identity(self.worktree, env),
            commit_settings.borrowed_hooks(self.worktree, self.checkout),
        )
        # Housekeeping would go to the background, and be killed with the rest of the process tree.
        argv = ["git", "-C", str(root), "-c", "gc.auto=0", "-c", "maintenance.auto=false"]
        if hooks:
            argv += ["-c", f"core.hooksPath={hooks}"]
        trace = sidecar_of(root) / "commit.trace"
        if has_hooks:
            trace.parent.mkdir(exist_ok=True)
            trace.write_bytes(b"")
            env["GIT_TRACE2_EVENT"] = str(trace)
        finished = await self.processes.run(
            [*argv, *command],
            # With no hook it changes no file, and so does not count as a use of the worktree.
            cwd=root if has_hooks else root.parent,
            env=env | identity,
            timeout=COMMIT_SECONDS,
            stdin=stdin,
            keep=MAX_HOOK_OUTPUT_BYTES,
        )
        if not has_hooks or not finished.exit_code:
            return finished, None
        return finished, await asyncio.to_thread(_failed_hook, trace, finished.output)


def _failed_hook(trace: Path, output: str) -> FailedHook | None:
    """Reads the file that `GIT_TRACE2_EVENT` named. Any git that a hook runs writes there too."""
    hooks: dict[int, str] = {}
    outermost = None
    with suppress(OSError, ValueError), trace.open(errors="replace") as lines:
        for line in lines:
            if outermost and f'"{outermost}"' not in line:
                continue
            event = json.loads(line)
            outermost, child = event["sid"], event.get("child_id")
            if event.get("hook_name") in _HOOKS_THAT_MAY_OBJECT:
                hooks[child] = event["hook_name"]
            elif event["event"] == "child_exit" and child in hooks and (code := event["code"]):
                could_run = 0 < code < _CANNOT_EXECUTE and not _CANNOT_START.search(output)
                return FailedHook(hooks[child], could_run)
    return None


def is_hook_setting(path: str) -> bool:
    """Whether a file of the repository is one of those that usually say what its hooks do."""
    return _HOOK_SETTINGS.search(path) is not None
