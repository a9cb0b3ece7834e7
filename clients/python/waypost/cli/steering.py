"""A person's decisions about a task: `waypost approve`, `pause`, `cancel` and `task ...`."""

from pathlib import Path
from typing import Annotated

import typer

from waypost import connect
from waypost.cli import options, runs, task_view, terminal
from waypost.cli.options import AsJson, TaskArgument, TaskOption

commands = typer.Typer()
task_commands = typer.Typer(no_args_is_help=True, help="Every other step of a task's life.")
commands.add_typer(task_commands, name="task")

NodeArgument = Annotated[
    str | None, typer.Argument(metavar="[NODE]", help="Optional where only one can be meant.")
]
Report = Annotated[str | None, typer.Option(metavar="TEXT", help="An account of the work.")]


def change(verb: str, task: str | None, as_json: bool, **params: object) -> None:
    with connect() as client:
        changed = client.call(f"task/{verb}", options.which_task(task) | params)
    terminal.show(changed, task_view.in_full(changed), as_json)


def _proceed(verb: str, task: str | None, as_json: bool, **params: object) -> None:
    raise typer.Exit(runs.proceed(f"task/{verb}", options.which_task(task) | params, as_json))


@commands.command()
def approve(task: TaskArgument = None, as_json: AsJson = False) -> None:
    """Approve a task's plan and the commands in it, or in advance the plan to come."""
    _proceed("approve", task, as_json)


@commands.command()
def pause(
    task: TaskArgument = None,
    now: Annotated[
        bool, typer.Option("--now", help="End the agent, instead of letting it finish its attempt.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Stop Waypost's own turns and reviews of a task."""
    change("pause", task, as_json, interrupt=now)


@commands.command()
def cancel(task: TaskArgument = None, as_json: AsJson = False) -> None:
    """End a task for good. Its branch and its files stay."""
    change("cancel", task, as_json)


@task_commands.command()
def create(
    objective: str,
    check: options.Checks = None,
    item: options.Checklist = None,
    plan: options.PlanFile = None,
    planned: Annotated[bool, typer.Option("--planned", help="Ask the agent for a plan.")] = False,
    session: Annotated[str | None, typer.Option(metavar="ID", help="Attach it here.")] = None,
    reviewer: options.Reviewer = None,
    independent: options.Independent = None,
    tolerate_failing: options.TolerateFailing = None,
    max_cost: options.MaxCost = None,
    max_tokens: options.MaxTokens = None,
    max_minutes: options.MaxMinutes = None,
    as_json: AsJson = False,
) -> None:
    """Create a task, and start nothing."""
    change(
        "create",
        None,
        as_json,
        objective=objective,
        checks=check,
        checklist=item,
        planFile=plan and options.here() / plan,
        planned=planned,
        sessionId=session,
        reviewer=reviewer,
        independent=independent,
        tolerateFailing=tolerate_failing,
        maxCost=max_cost,
        maxTokens=max_tokens,
        maxMinutes=max_minutes,
    )


@task_commands.command()
def edit(
    objective: Annotated[str | None, typer.Argument(help="The new objective.")] = None,
    check: Annotated[
        list[str] | None, typer.Option(metavar="CMD", help="Replaces the checks; repeat for more.")
    ] = None,
    item: options.Checklist = None,
    task: TaskOption = None,
    as_json: AsJson = False,
) -> None:
    """Change the requirements. That voids approval and every pending verdict."""
    change("edit", task, as_json, objective=objective, checks=check, checklist=item)


@task_commands.command()
def plan(file: Path, task: TaskOption = None, as_json: AsJson = False) -> None:
    """Give a planned task its plan. Unchanged steps that have passed stay passed."""
    change("submitPlan", task, as_json, planFile=options.here() / file)


@task_commands.command()
def start(
    node: NodeArgument = None,
    worker: Annotated[str | None, typer.Option(metavar="NAME", help="Delegate it.")] = None,
    task: TaskOption = None,
    as_json: AsJson = False,
) -> None:
    """Start a node that is ready."""
    change("startNode", task, as_json, nodeId=node, worker=worker)


@task_commands.command()
def submit(
    node: NodeArgument = None,
    report: Report = None,
    task: TaskOption = None,
    as_json: AsJson = False,
) -> None:
    """Have the work on a node reviewed, and wait for the verdict."""
    _proceed("submitNode", task, as_json, nodeId=node, report=report)


@task_commands.command()
def complete(report: Report = None, task: TaskOption = None, as_json: AsJson = False) -> None:
    """Have the whole reviewed against the objective, and wait for the verdict."""
    _proceed("requestCompletion", task, as_json, report=report)


@task_commands.command()
def rework(
    reason: str, node: NodeArgument = None, task: TaskOption = None, as_json: AsJson = False
) -> None:
    """Reopen a node that has passed, and all that depend on it."""
    change("reworkNode", task, as_json, nodeId=node, reason=reason)


@task_commands.command()
def answer(text: str, task: TaskOption = None, as_json: AsJson = False) -> None:
    """Answer a review's question, and send the work back with your answer."""
    _proceed("answer", task, as_json, text=text)


@task_commands.command()
def accept(node: NodeArgument = None, task: TaskOption = None, as_json: AsJson = False) -> None:
    """Accept the reviewed work over the review's objection. The record says that you did."""
    _proceed("accept", task, as_json, nodeId=node)


@task_commands.command()
def repair(
    reason: str,
    node: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="A node at fault. Default: all.")
    ] = None,
    task: TaskOption = None,
    as_json: AsJson = False,
) -> None:
    """Propose to reopen a completed task, and see what that would affect."""
    change("proposeRepair", task, as_json, reason=reason, nodeIds=node)


@task_commands.command()
def confirm(task: TaskOption = None, as_json: AsJson = False) -> None:
    """Confirm a proposed repair."""
    _proceed("confirmRepair", task, as_json)


@task_commands.command()
def dismiss(task: TaskOption = None, as_json: AsJson = False) -> None:
    """Drop a proposed repair."""
    change("dismissRepair", task, as_json)


@task_commands.command()
def rebase(task: TaskOption = None, as_json: AsJson = False) -> None:
    """Count the task's changes from the present commit, after a switch of branch or a rebase."""
    change("rebase", task, as_json)


@task_commands.command()
def attach(session: str, task: TaskOption = None, as_json: AsJson = False) -> None:
    """Hand the task to an agent session."""
    change("attach", task, as_json, sessionId=session)
