"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from waypost import WaypostError

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON value instead.")]
TaskArgument = Annotated[
    str | None,
    typer.Argument(metavar="[TASK]", help="Optional where only one task can be meant."),
]
TaskOption = Annotated[
    str | None, typer.Option("--task", metavar="ID", help="Optional where only one can be meant.")
]
Checks = Annotated[
    list[str] | None,
    typer.Option(
        "--check",
        metavar="CMD",
        help="A command that must pass; repeat for more. Default: those of .waypost.toml.",
    ),
]
Checklist = Annotated[
    list[str] | None,
    typer.Option("--item", metavar="TEXT", help="A point of the checklist; repeat for more."),
]
PlanFile = Annotated[
    Path | None, typer.Option("--plan", metavar="FILE", help="A TOML file of [[steps]].")
]
Reviewer = Annotated[
    str | None,
    typer.Option(
        "--reviewer", metavar="NAME", help="An agent CLI, a model of your config, or none."
    ),
]
Independent = Annotated[
    bool | None,
    typer.Option(
        "--independent/--no-independent",
        help="Have the reviewer run checks of its own, in a sandbox.",
        show_default=False,
    ),
]
TolerateFailing = Annotated[
    bool | None, typer.Option("--tolerate-failing", help="Let failures pass that the base had too.")
]
MaxSteps = Annotated[
    int | None,
    typer.Option("--max-steps", metavar="N", min=1, help="Pause after N accepted steps in all."),
]


def here() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:
        raise WaypostError("setup", "The current folder no longer exists.") from None


def which_task(task_id: str | None) -> dict[str, object]:
    return {"taskId": task_id} if task_id else {"cwd": here()}
