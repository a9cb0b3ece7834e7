"""Probes for the check's own run, which so need no second one. No file of the workdir is touched.

Python imports the changed files from their versions with probes, and `go test` is given those as
an overlay. Other languages are probed in a copy.
"""

import asyncio
import json
import logging
import os
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from waypost_protocol.checks import Check
from waypost_server import runners
from waypost_server.reviews.change_set import ChangeSet
from waypost_server.reviews.check_results import CheckRun
from waypost_server.reviews.check_runner import WorkdirRunner
from waypost_server.reviews.proof.changed_code import MAX_BYTES, ChangedCode, read_changed_code
from waypost_server.reviews.proof.hits import Hits, log_folder
from waypost_server.runners.go_shim import OVERLAY_VARIABLE
from waypost_server.workspace.cpu_offload import offload
from waypost_server.workspace.outside_files import on_disk

log = logging.getLogger(__name__)

LANGUAGES = ("python", "go")
# Parsing for probes is several times quicker than for the rules, so more is done in a thread.
_OFFLOAD_DIVISOR = 8


@dataclass
class InPlaceProbes:
    """One review's changed code, and what each of its checks hit."""

    runner: WorkdirRunner
    change_set: ChangeSet
    is_on: bool
    _code: ChangedCode | None = None
    _hits: dict[str, Hits] = field(default_factory=dict)

    async def changed_code(self) -> ChangedCode:
        if self._code is None:
            files, roles = self.change_set.files, self.change_set.roles
            size = min(sum(len(file.after or b"") for file in files), MAX_BYTES)
            read = partial(read_changed_code, files, roles)
            try:
                self._code = await offload(read, size // _OFFLOAD_DIVISOR)
            except Exception:  # the checks have to run all the same
                log.exception("The changed code cannot be read for its proof")
                sources = self.change_set.having("source")
                self._code = ChangedCode(unmeasured=[file.path for file in sources])
        return self._code

    def hits(self, check: Check) -> Hits:
        return self._hits.get(check.model_dump_json(), Hits())

    def were_loaded(self, check: Check) -> bool:
        hits = self.hits(check)
        return bool(hits.tests or hits.watched)

    def turn_off(self) -> None:
        self.is_on = False
        self._hits.clear()

    async def run(self, check: Check, *, keep_going: bool = False) -> CheckRun:
        """Runs the check in the workdir, with probes if it may load a file that can have them."""
        workdir = self.runner.workdir
        code = (
            await self.changed_code() if self.is_on and runners.may_run_tests(check.run) else None
        )
        if not code or not self._can_probe(code):
            return await self.runner.run_in_place(check, keep_going=keep_going)
        with log_folder(workdir.scratch) as folder:
            env = {**workdir.env, **await asyncio.to_thread(self._write_overlay, code, folder)}
            result = await self.runner.run(check, workdir.root, env, keep_going=keep_going)
            hits = await asyncio.to_thread(Hits.read, folder, workdir.root)
        self._hits[check.model_dump_json()] = hits
        return result

    def _can_probe(self, code: ChangedCode) -> bool:
        """Python's probes come through PYTHONPATH, which could make code that reads it pass."""
        files = (file for file in self.change_set.files if file.path in code.probed)
        if any(b"PYTHONPATH" in (file.after or b"") for file in files):
            return False
        return any(file.language in LANGUAGES for file in code.probed.values())

    def _write_overlay(self, code: ChangedCode, folder: Path) -> dict[str, str]:
        """Writes the files with probes, and returns the variables that put them to use."""
        workdir, variables = self.runner.workdir, {}
        python: list[str] = []
        go: dict[str, str] = {}
        for path, file in code.probed.items():
            original = on_disk(workdir.root, path)
            if file.language in LANGUAGES and not original.is_symlink():
                probed = folder / f"{file.load_probe}{original.suffix}"
                probed.write_bytes(file.content(folder, in_place=True))
                if file.language == "go":
                    go[str(original)] = str(probed)
                else:
                    python += [str(original.resolve()), str(file.load_probe)]
        if python:
            (folder / "overlay").write_bytes(os.fsencode("\0".join(python)))
            imports = filter(None, (str(folder), workdir.env.get("PYTHONPATH")))
            variables["PYTHONPATH"] = os.pathsep.join(imports)
        if go:
            (folder / "overlay.json").write_text(json.dumps({"Replace": go}))
            variables[OVERLAY_VARIABLE] = str(folder / "overlay.json")
        return variables
