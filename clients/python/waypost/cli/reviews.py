"""`waypost verify`, `review` and `report`."""

from pathlib import Path
from typing import Annotated

import typer

from waypost import Client, WaypostError, connect, sarif
from waypost.cli import (
    command_help,
    hidden_view,
    options,
    progress,
    proof_view,
    review_view,
    reviewer_hint,
    terminal,
)
from waypost.cli.id_options import SameTask, either
from waypost.cli.terminal import Line
from waypost.client import Json

commands = command_help.Commands()


@commands.command()
def verify(
    base: Annotated[
        str, typer.Option(metavar="REV", help="What to compare with. Default: HEAD.")
    ] = "HEAD",
    check: options.Checks = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Reuse no earlier pass.")] = False,
    objective: Annotated[
        str | None, typer.Option(metavar="TEXT", help="What the change is for, for the reviewer.")
    ] = None,
    reviewer: options.Reviewer = None,
    reviewer_command: options.ReviewerCommand = None,
    independent: options.Independent = None,
    tolerate_failing: options.TolerateFailing = None,
    require: options.Require = None,
    must_pass: options.MustPass = None,
    accept: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Accept the finding with this id. Repeatable."),
    ] = None,
    config_from: Annotated[
        str | None,
        typer.Option(metavar="REV", help="Use that revision's .waypost.toml, and not this one."),
    ] = None,
    sarif_file: Annotated[
        Path | None,
        typer.Option("--sarif", metavar="FILE", help="Also write the findings there, as SARIF."),
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Review the working tree now. It needs no agent and no task."""
    if sarif_file:
        sarif.remove_earlier(sarif_file)
    with connect() as client:
        progress.watch(client)
        review = client.call(
            "review/verify",
            cwd=options.here(),
            base=base,
            checks=check,
            objective=objective,
            reviewer=reviewer,
            reviewerCommand=reviewer_command,
            independent=independent,
            tolerateFailing=tolerate_failing,
            require=require,
            mustPass=must_pass,
            fresh=fresh or None,
            accept=accept or None,
            configFrom=config_from,
        )
        id = review["id"]
        try:
            if Path(review["cwd"]) != options.here().resolve():
                terminal.say(Line(f"  Checks run in {review['cwd']}", "dim"), to_stderr=as_json)
            if review["state"] == "running":
                progress.follow(
                    client,
                    f"review:{id}",
                    lambda _, e: e["kind"] == "review/ended",
                    to_stderr=as_json,
                )
                review = client.call("review/get", reviewId=id)
        except KeyboardInterrupt:
            with connect() as other:
                review = other.call("review/cancel", reviewId=id)
    if as_json:
        terminal.dump(review)
    elif "fault" not in review:
        terminal.say(*review_view.outcome(review, max_lines=40), *proof_view.pointer(review))
        terminal.say(*review_view.how_to_accept(review))
        if review.get("verdict") in ("pass", "needsUser") and review["changeCount"]:
            reviewer_hint.show(review)
    terminal.say(*review_view.unmatched(review, accept or []), to_stderr=True)
    if sarif_file:
        sarif.write(review, sarif_file)
    if fault := review.get("fault"):
        terminal.print_error(fault["message"])
        raise typer.Exit(terminal.BAD_INPUT if fault["setup"] else terminal.FAULT)
    accepted = review.get("verdict") == "pass" or "acceptedAt" in review
    raise typer.Exit(terminal.DONE if accepted else terminal.NOT_ACCEPTED)


@commands.command()
def review(
    id: Annotated[
        str | None,
        typer.Argument(
            metavar="[TASK|REVIEW]",
            autocompletion=options.task_ids,
            help="Of a task, its latest. Absent: the latest here.",
        ),
    ] = None,
    same: SameTask = None,
    output: Annotated[
        bool, typer.Option("--check-output", help="Add all that each check printed.")
    ] = False,
    evidence: Annotated[
        bool, typer.Option("--evidence", help="Add all that the reviewer was shown.")
    ] = False,
    accept: Annotated[
        bool,
        typer.Option("--accept", help="Accept its findings, so that they are not raised again."),
    ] = False,
    hidden: Annotated[
        bool, typer.Option("--hidden", help="Show instead what is kept from the task's agent.")
    ] = False,
    as_json: options.AsJson = False,
) -> None:
    """Show a review in full."""
    if hidden and (accept or evidence):
        raise WaypostError("invalidParams", "--hidden goes with neither --accept nor --evidence.")
    if hidden:
        with connect() as client:
            found = client.call("review/hidden", _task_or_review(either(id, same)))
        terminal.show(found, hidden_view.details(found, with_output=output), as_json)
        return
    with connect() as client:
        found = _review(client, either(id, same))
        if accept:
            found = client.call("review/accept", reviewId=found["id"])
        lines = list(review_view.accepted(found) if accept else review_view.details(found))
        if evidence:
            found |= client.call("review/evidence", reviewId=found["id"])
            for item in found["evidence"]:
                lines += [Line(f"\n{item['id']}  {item['title']}", "bold"), Line(item["text"])]
        results: list[Json] = found["checks"] if output else []
        for result in (result for result in results if "outputId" in result):
            result["output"] = client.call("review/output", outputId=result["outputId"])["text"]
            lines += [Line(f"\n$ {result['check']['run']}", "bold"), Line(result["output"])]
    terminal.show(found, lines, as_json)


@commands.command()
def report(
    id: Annotated[
        str | None,
        typer.Argument(
            metavar="[TASK|REVIEW]",
            autocompletion=options.task_ids,
            help="Absent: what was reviewed last here.",
        ),
    ] = None,
    same: SameTask = None,
    as_json: options.AsJson = False,
) -> None:
    """Print a task or a review as Markdown, for a pull request."""
    with connect() as client:
        found = client.call("review/report", _task_or_review(either(id, same)))
    terminal.show(found, [found["markdown"].rstrip()], as_json)


def _task_or_review(id: str | None) -> Json:
    return {"reviewId": id} if id and id.startswith("r-") else options.which_task(id)


def _review(client: Client, id: str | None) -> Json:
    if not id or id.startswith("r-"):
        return client.call("review/get", {"reviewId": id} if id else {"cwd": options.here()})
    client.call("task/get", taskId=id)
    events = client.pages("events/list", "events", subject=f"task:{id}", limit=1000)
    ids = [event["data"]["reviewId"] for event in events if "reviewId" in event["data"]]
    if not ids:
        raise WaypostError("notFound", f"Task {id} has no review yet.")
    return client.call("review/get", reviewId=ids[-1])
