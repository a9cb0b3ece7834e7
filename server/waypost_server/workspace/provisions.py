"""What a worktree or a clean copy gets besides its tree: what is lent, and what `setup` adds."""

import asyncio
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from waypost_protocol.errors import Refusal
from waypost_server.redaction import Redactor
from waypost_server.workspace import manifests
from waypost_server.workspace.dependencies import share_dependencies
from waypost_server.workspace.git import Git, escape_path
from waypost_server.workspace.outside_files import is_under, list_outside
from waypost_server.workspace.process_output import Excerpt
from waypost_server.workspace.processes import Env, Processes, shell
from waypost_server.workspace.venv_overlays import is_venv

INCLUDE_FILE = ".worktreeinclude"
SETUP_SECONDS = 1800
SETUP_OUTPUT_BYTES = 4000


class SetupFailed(Refusal):
    def __init__(self, summary: str, output: str) -> None:
        super().__init__("setup", f"{summary} Mend `setup` in .waypost.toml.\n{output}")
        self.summary, self.output = summary, output


@dataclass(frozen=True)
class Provisions:
    checkout: Path
    """The lender."""
    link: Sequence[str] = ()
    setup: str | None = None
    private: bool = True
    """Whether all is copied. Otherwise dependencies are shared, and a write may reach them."""
    afresh: bool = False
    """Lend no packages of the kind that `setup` installs, since the manifests may drop some."""

    async def lent_paths(self) -> list[str]:
        """Returns the files and folders that `link` and .worktreeinclude name."""
        if not self.link and not (self.checkout / INCLUDE_FILE).is_file():
            return []
        outside, paths = await list_outside(self.checkout), []
        for name in self.link:
            # Of a folder that also holds tracked files, those come from the tree alone.
            paths += [path for path in outside.ignored if is_under(path, name)] or [name]
        if (self.checkout / INCLUDE_FILE).is_file():
            named = ("ls-files", "-z", "--others", "--ignored", f"--exclude-from={INCLUDE_FILE}")
            ignored = {*outside.ignored}
            for path in map(escape_path, await Git.at(self.checkout).records(*named)):
                if path in ignored or any(f"{up}/" in ignored for up in Path(path).parents):
                    paths.append(path)
        return paths

    def digest(self) -> str:
        """Returns what differs once the person has changed what is provided, or tried to."""
        include = self.checkout / INCLUDE_FILE
        terms = self.link, self.setup, include.is_file() and include.read_bytes()
        return hashlib.sha256(repr(terms).encode()).hexdigest()

    async def lend(self, copy: Path, env: Env, *, before_setup: bool = False) -> dict[str, str]:
        """Gives the copy what it lacks, and returns the environment for commands that run there.

        Before the set-up, it is not given what that would only replace.
        """
        return await share_dependencies(
            self.checkout,
            copy,
            env,
            link=await self.lent_paths(),
            skip=self._replaced() if before_setup or self.afresh else (),
            private=self.private,
            allow_leaks=bool(self.setup),  # that installs the project afresh
        )

    async def set_up(self, copy: Path, env: Env, processes: Processes) -> dict[str, str]:
        """Lends, runs any `setup`, and returns the environment. Raises SetupFailed."""
        if "venv" in self._replaced() - manifests.installed_by(self.setup):
            name = next(
                (name for name in ("venv", "env") if is_venv(self.checkout / name)), ".venv"
            )
            empty = ["python3", "-m", "venv", name]
            await processes.run(empty, cwd=copy, env=env, timeout=SETUP_SECONDS)
        lent = await self.lend(copy, env, before_setup=True)
        if not self.setup:
            return lent
        done = await processes.run(shell(self.setup), cwd=copy, env=lent, timeout=SETUP_SECONDS)
        if done.exit_code != 0:
            ending = "ran out of time" if done.timed_out else f"exited with {done.exit_code}"
            output = await asyncio.to_thread(Redactor(lent), done.output)
            summary = f"The set-up command `{self.setup}` {ending}."
            (excerpt := Excerpt(SETUP_OUTPUT_BYTES)).feed(output.encode(errors="replace"))
            raise SetupFailed(summary, excerpt.text().strip())
        return await self.lend(copy, env)

    def _replaced(self) -> set[str]:
        """Returns the kinds of dependency folder that the set-up is to fill from nothing."""
        by_pip = self.afresh and manifests.PIP_INSTALL.search(self.setup or "")
        return manifests.installed_by(self.setup) | ({"venv"} if by_pip else set())
