"""`waypost guard ...`: messages that were typed into the wrong window."""

from typing import Annotated

import typer

from waypost import Client, connect
from waypost.cli import command_help, guard_view, options, terminal
from waypost.cli.id_options import SameSession, either, full_session_id
from waypost.cli.options import AsJson

commands = command_help.Commands()
guard = commands.group("guard", "Messages that were typed into the wrong window.")

WHICH = "Its id, or the start of it. Optional where only one can be meant."
Token = Annotated[str, typer.Argument(metavar="TOKEN", help="The one that the hold gave you.")]
Session = Annotated[
    str | None,
    typer.Option("--session", metavar="ID", help=WHICH),
]
SessionArgument = Annotated[str | None, typer.Argument(metavar="[SESSION]", help=WHICH)]


def _window(client: Client, session: str | None) -> dict[str, object]:
    return {"sessionId": full_session_id(client, session)} if session else {"cwd": options.here()}


@guard.command()
def status(
    session: SessionArgument = None, same: SameSession = None, as_json: AsJson = False
) -> None:
    """Show what each open window is about, and what waits in it."""
    with connect() as client:
        found = client.call(
            "guard/status", sessionId=full_session_id(client, either(session, same))
        )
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
    terminal.show({"batches": batches}, guard_view.details(batches), as_json)


@guard.command()
def allow(token: Token, session: Session = None, as_json: AsJson = False) -> None:
    """Let what is held go to the agent.

    It goes with the next thing that you type in its window.
    """
    _decide("guard/allow", session, as_json, token=token)


@guard.command()
def cancel(token: Token, session: Session = None, as_json: AsJson = False) -> None:
    """Keep what is held from the agent. Its text stays in the history."""
    _decide("guard/cancel", session, as_json, token=token)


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
    _decide("guard/move", session, as_json, token=token, to=to)


def _decide(method: str, session: str | None, as_json: bool, **params: object) -> None:
    with connect() as client:
        batch = client.call(method, params, sessionId=full_session_id(client, session))
    terminal.show(batch, [guard_view.decision(batch)], as_json)


@guard.command()
def history(
    session: SessionArgument = None, same: SameSession = None, as_json: AsJson = False
) -> None:
    """List what was held in a window, and what became of it."""
    with connect() as client:
        batches = list(
            client.pages("guard/history", "batches", _window(client, either(session, same)))
        )
    terminal.show({"batches": batches}, guard_view.history(batches), as_json)


@guard.command()
def task(
    goal: Annotated[str, typer.Argument(help="The work, in a sentence.")],
    session: Session = None,
    as_json: AsJson = False,
) -> None:
    """Say what a window is about from now on."""
    with connect() as client:
        window = client.call("guard/task", _window(client, session), goal=goal)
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
    """Print a Markdown note on work done in the wrong window."""
    with connect() as client:
        made = client.call(
            "guard/handoff", _window(client, session), containing=words, messageIds=message
        )
    terminal.show(made, [made["note"].rstrip("\n")], as_json)


@guard.command()
def evidence(
    handoff: Annotated[str, typer.Argument(help="Its id, as in the note.")],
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
            "guard/evidence",
            _window(client, session),
            handoffId=handoff,
            entry=entry,
            cursor=cursor,
        )
    terminal.show(page, guard_view.evidence(page), as_json)
