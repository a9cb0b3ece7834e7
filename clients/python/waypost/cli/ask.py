"""`waypost ask`: a consultation with the reviewer's model."""

from collections.abc import Iterator
from typing import Annotated

import typer

from waypost import Client, WaypostError, connect
from waypost.cli import command_help, options, task_view, terminal
from waypost.cli.terminal import Line
from waypost.client import Json

commands = command_help.Commands()


@commands.command()
def ask(
    question: Annotated[
        str | None, typer.Argument(help="Absent: show the conversation so far.")
    ] = None,
    task: Annotated[
        str | None, typer.Option(metavar="ID", help="Default: the one unfinished task, if any.")
    ] = None,
    new: Annotated[
        bool, typer.Option("--new", help="Talk about work that is no task yet.")
    ] = False,
    reviewer: options.Reviewer = None,
    reviewer_command: options.ReviewerCommand = None,
    apply: Annotated[
        str | None, typer.Option(metavar="EXCHANGE", help="Confirm what an answer proposed.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Ask the reviewer's model about a task.

    It can say how the task stands or why a review failed, or draft an idea as an objective.
    """
    with connect() as client:
        if apply:
            changed = client.call("consult/apply", exchangeId=apply)
            terminal.show(changed, task_view.details(changed), as_json)
            return
        about = options.which_task(None if new else task or _unfinished(client))
        if not question:
            exchanges = list(client.pages("consult/list", "exchanges", about))
            lines = [
                line
                for exchange in reversed(exchanges)
                for line in (Line(f"> {exchange['question']}", "bold"), *_answer(exchange))
            ]
            terminal.show({"exchanges": exchanges}, lines or ["Nothing was asked yet."], as_json)
            return
        who = {"reviewer": reviewer, "reviewerCommand": reviewer_command}
        exchange = client.call("consult/ask", about | who, text=question)
        terminal.say(Line(f"Asking {exchange['reviewer']}…", "dim"), to_stderr=True)
        while exchange["state"] == "running":
            exchange = client.call("consult/wait", exchangeId=exchange["id"])
    if exchange["state"] == "fault":
        raise WaypostError("unavailable", exchange["answer"])
    terminal.show(exchange, _answer(exchange), as_json)


def _unfinished(client: Client) -> str | None:
    if not client.call("task/list", cwd=options.here(), unfinished=True, limit=1)["tasks"]:
        return None
    return str(client.call("task/get", cwd=options.here())["id"])


def _answer(exchange: Json) -> Iterator[Line]:
    yield Line(exchange.get("answer", "No answer yet."))
    if (proposal := exchange.get("proposal")) and "appliedTo" not in exchange:
        yield terminal.field(
            "Proposed", "\n- ".join([proposal["objective"], *proposal["checklist"]])
        )
        effect = "changes the task" if "taskId" in exchange else "creates that task"
        yield Line(f"`waypost ask --apply {exchange['id']}` {effect}.")
