"""Runs `waypost verify` with the base's configuration, and shows the review in the job."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from waypost.cli import review_view, terminal
from waypost.client import Json
from waypost.errors import WaypostError
from waypost.github_action import workflow
from waypost.github_action.overrides import COMMAND
from waypost.sarif import unfolded
from waypost_protocol.home import HOME_VARIABLE

MAX_REPORT_BYTES = 900_000
"""GitHub drops a summary of over 1 MiB."""
WITHHELD = (
    *("WAYPOST_", "ACTIONS_", "GITHUB_TOKEN", "GH_TOKEN"),
    *("GITHUB_ENV", "GITHUB_PATH", "GITHUB_OUTPUT", "GITHUB_STATE", "GITHUB_STEP_SUMMARY"),
)
"""How the names begin of the variables that checks do not get: tokens, and the runner's files."""


def run(base: str, config_from: str, accept: Sequence[str]) -> int:
    options = ["--json", "--base", base, "--config-from", config_from]
    options += [f"--accept={id}" for id in accept]
    for name in ("sarif", "reviewer", "reviewer-command"):
        if value := os.environ.get(f"WAYPOST_{name.upper().replace('-', '_')}"):
            options.append(f"--{name}={value}")
    # In a new home, no earlier job's pass, trust or waiver counts.
    with tempfile.TemporaryDirectory(prefix="waypost-", ignore_cleanup_errors=True) as home:
        try:
            code, review = _verify(home, options)
            report = _waypost(home, "report", review["id"]).communicate()[0]
        finally:
            _waypost(home, "daemon", "stop").communicate()
    workflow.log("\n".join(map(str, review_view.outcome(review))))
    _annotate(review)
    workflow.add_to_summary(report.encode()[:MAX_REPORT_BYTES].decode(errors="ignore"))
    if ids := [f["id"] for f in review["findings"] if f["blocking"] and "id" in f]:
        workflow.add_to_summary(
            f"If {'these edits are' if ids[1:] else 'this edit is'} intended, someone who may "
            "merge can post this as a comment on the pull request, and run the job again:\n\n"
            + workflow.fenced("\n".join(f"{COMMAND} {id}" for id in ids))
        )
    if not review["checks"] and code != terminal.DONE:
        message = (
            f"No check ran. They are taken from .waypost.toml at {config_from[:12]}, "
            "so merge that file first: `waypost init` writes it."
        )
        workflow.annotate("error", message)
        workflow.add_to_summary(message)
    return code


def _verify(home: str, options: Sequence[str]) -> tuple[int, Json]:
    """Returns the exit code and the review, and prints the progress as it comes."""
    output, said = Path(home) / "review.json", []
    with output.open("w") as file, workflow.commands_off():
        process = _waypost(home, "verify", *options, stdout=file.fileno())
        for line in process.stderr or ():
            print(line, end="", flush=True)
            said.append(line)
        code = process.wait()
    if code not in (terminal.DONE, terminal.NOT_ACCEPTED) or not output.stat().st_size:
        why = "".join(said).split("waypost: ", 1)[-1].strip()
        raise WaypostError("setup", why or f"`waypost verify` ended with the code {code}.")
    return code, json.loads(output.read_text())


def _waypost(home: str, *arguments: str, stdout: int = subprocess.PIPE) -> subprocess.Popen[str]:
    env = {name: value for name, value in os.environ.items() if not name.startswith(WITHHELD)}
    return subprocess.Popen(
        # With -I, no module of the change can stand in for one of Waypost's.
        [sys.executable, "-I", "-X", "utf8", "-m", "waypost", *arguments],
        env=env | {HOME_VARIABLE: home},
        stdin=subprocess.DEVNULL,
        stdout=stdout,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
    )


def _annotate(review: Json) -> None:
    for finding in unfolded(review["findings"]):
        parts = [finding["message"], finding.get("waived")]
        if finding["blocking"] and "id" in finding:
            parts.append(f"To accept it, comment: {COMMAND} {finding['id']}")
        workflow.annotate(
            "error" if finding["blocking"] else "notice",
            "\n".join(filter(None, parts)),
            title="Waypost",
            file=finding.get("path"),
            line=finding.get("line"),
        )
