"""`waypost guard ...`: messages that were typed into the wrong window."""

from typing import Annotated

import typer

from waypost import connect
from waypost.cli import guard_view, options, terminal
from waypost.cli.options import AsJson

commands = typer.Typer()
guard = typer.Typer(no_args_is_help=True, help="Messages that were typed into the wrong window.")
commands.add_typer(guard, name="guard")

Token = Annotated[str, typer.Argument(metavar="TOKEN", help="The one that the hold gave you.")]
Session = Annotated[
    str | None,
    typer.Option("--session", metavar="ID", help="Optional where only one can be meant."),
]


def _window(session: str | None) -> dict[str, object]:
    return {"sessionId": session} if session else {"cwd": options.here()}


@guard.command()
def status(session: Session = None, as_json: AsJson = False) -> None:
    """Show what each open window is about, and what waits in it."""
    with connect() as client:
        found = client.call("guard/status", sessionId=session)
    terminal.show(found, guard_view.windows(found["windows"]), as_json)


@guard.command()
def review(
    batch: Annotated[
        str | None, typer.Argument(metavar="[BATCH]", help="Absent: all that are held.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show held messages in full, with their tokens."""
    with connect() as client:
        if batch:
            batches = [client.call("guard/review", batchId=batch)]
        else:
            batches = list(client.pages("guard/pending", "batches"))
    terminal.show({"batches": batches}, guard_view.in_full(batches), as_json)


@guard.command()
def allow(token: Token, session: Session = None, as_json: AsJson = False) -> None:
    """Let what is held go to the agent, with the next thing that you type in its window."""
    _decide("guard/allow", as_json, token=token, sessionId=session)


@guard.command()
def cancel(token: Token, session: Session = None, as_json: AsJson = False) -> None:
    """Keep what is held from the agent. Its text stays in the history."""
    _decide("guard/cancel", as_json, token=token, sessionId=session)


@guard.command()
def move(
    token: Token,
    to: Annotated[
        str | None,
        typer.Argument(metavar="[WINDOW]", help="A folder's name or a session. Absent: best fit."),
    ] = None,
    session: Session = None,
    as_json: AsJson = False,
) -> None:
    """Send what is held to the window where it belongs."""
    _decide("guard/move", as_json, token=token, to=to, sessionId=session)


def _decide(method: str, as_json: bool, **params: object) -> None:
    with connect() as client:
        batch = client.call(method, params)
    terminal.show(batch, [guard_view.decision(batch)], as_json)


@guard.command()
def history(session: Session = None, as_json: AsJson = False) -> None:
    """List what was held in a window, and what became of it."""
    with connect() as client:
        batches = list(client.pages("guard/history", "batches", _window(session)))
    terminal.show({"batches": batches}, guard_view.history(batches), as_json)


@guard.command()
def task(goal: str, session: Session = None, as_json: AsJson = False) -> None:
    """Say what a window is about from now on."""
    with connect() as client:
        window = client.call("guard/task", _window(session), goal=goal)
    terminal.show(window, guard_view.windows([window]), as_json)


@guard.command()
def handoff(
    words: Annotated[
        str | None,
        typer.Argument(metavar="[WORDS]", help="Some words of the request. Absent: the latest."),
    ] = None,
    message: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="A request by its id instead; repeat for more."),
    ] = None,
    session: Session = None,
    as_json: AsJson = False,
) -> None:
    """Print a Markdown note on work that was done in the wrong window."""
    with connect() as client:
        made = client.call("guard/handoff", _window(session), containing=words, messageIds=message)
    terminal.show(made, [made["note"].rstrip("\n")], as_json)


@guard.command()
def evidence(
    handoff: str,
    entry: Annotated[
        int | None, typer.Argument(metavar="[ENTRY]", min=1, help="Absent: the index.")
    ] = None,
    cursor: Annotated[int, typer.Option(metavar="N", min=0, help="Where a page left off.")] = 0,
    session: Session = None,
    as_json: AsJson = False,
) -> None:
    """Read a page of the records behind a handoff."""
    with connect() as client:
        page = client.call(
            "guard/evidence", _window(session), handoffId=handoff, entry=entry, cursor=cursor
        )
    terminal.show(page, guard_view.evidence(page), as_json)
