"""`waypost verify` and `review`."""

from typing import Annotated

import typer

from waypost import connect
from waypost.cli import options, progress, review_view, terminal
from waypost.cli.terminal import Line
from waypost.client import Json

commands = typer.Typer()


@commands.command()
def verify(
    base: Annotated[str, typer.Option(metavar="REV", help="What to compare with.")] = "HEAD",
    check: options.Checks = None,
    reviewer: options.Reviewer = None,
    as_json: options.AsJson = False,
) -> None:
    """Review the working tree now. It needs no agent and no task."""
    with connect() as client:
        progress.watch(client)
        params = {"cwd": options.here(), "base": base, "checks": check, "reviewer": reviewer}
        id = client.call("review/verify", params)["id"]
        try:
            progress.follow(
                client, f"review:{id}", lambda _, e: e["kind"] == "review/ended", aside=as_json
            )
            review = client.call("review/get", reviewId=id)
        except KeyboardInterrupt:
            with connect() as other:
                review = other.call("review/cancel", reviewId=id)
    if as_json:
        terminal.dump(review)
    if fault := review.get("fault"):
        terminal.complain(fault["message"])
        raise typer.Exit(terminal.BAD_INPUT if fault["setup"] else terminal.FAULT)
    if not as_json:
        terminal.say(*review_view.findings(review, most_lines=40), review_view.verdict(review))
    raise typer.Exit(terminal.DONE if review.get("verdict") == "pass" else terminal.NOT_ACCEPTED)


@commands.command()
def review(
    review: Annotated[
        str | None, typer.Argument(metavar="[REVIEW]", help="Absent: the latest here.")
    ] = None,
    output: Annotated[
        bool, typer.Option("--output", help="Add all that each check printed.")
    ] = False,
    as_json: options.AsJson = False,
) -> None:
    """Show a review in full."""
    with connect() as client:
        found = client.call(
            "review/get", {"reviewId": review} if review else {"cwd": options.here()}
        )
        lines = list(review_view.in_full(found))
        results: list[Json] = found["checks"] if output else []
        for result in (result for result in results if "outputId" in result):
            result["output"] = client.call("review/output", outputId=result["outputId"])["text"]
            lines += [Line(f"\n$ {result['check']['run']}", "bold"), Line(result["output"])]
    terminal.show(found, lines, as_json)
