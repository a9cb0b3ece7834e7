"""`waypost sessions` and `session ...`: seeing what the runtime does, and steering it."""

from collections import deque
from contextlib import suppress
from typing import Annotated

import typer

from waypost import connect
from waypost.cli import command_help, options, session_view, terminal
from waypost.cli.id_options import SameSession, either
from waypost.cli.options import AsJson
from waypost.client import Json

commands = command_help.Commands()
session_commands = commands.group("session", "Look into one session, or steer it.")

WHICH = "Its id, or the start of it. Absent: the latest one here."
SessionArgument = Annotated[str | None, typer.Argument(metavar="[SESSION]", help=WHICH)]
SessionOption = Annotated[str | None, typer.Option("--session", metavar="ID", help=WHICH)]


@commands.command()
def sessions(
    closed: Annotated[bool, typer.Option("--all", help="Closed ones too.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the agent sessions that Waypost is in, newest first."""
    with connect() as client:
        found = list(client.pages("session/list", "sessions", closed=closed))
    terminal.show({"sessions": found}, session_view.listing(found), as_json)


@session_commands.command()
def show(
    session: SessionArgument = None, same: SameSession = None, as_json: AsJson = False
) -> None:
    """Show a session's mode, progress, facts and unsettled calls."""
    with connect() as client:
        found = client.call("session/get", _which(either(session, same)))
        facts = client.call("runtime/listFacts", sessionId=found["id"])["facts"]
        progress = client.call("runtime/getProgress", sessionId=found["id"])
    value = found | {"facts": facts, "progress": progress}
    terminal.show(value, session_view.details(found, facts, progress), as_json)


@session_commands.command()
def log(
    session: SessionArgument = None,
    same: SameSession = None,
    last: Annotated[
        int | None, typer.Option("--last", metavar="N", min=1, help="Only the last N events.")
    ] = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on as events arrive.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show a session's timeline, oldest first."""
    if follow and as_json:
        raise typer.BadParameter("--json prints one value, so it cannot --follow.")
    with connect() as client:
        found = client.call("session/get", _which(either(session, same)))
        subject = f"session:{found['id']}"
        events = deque(client.pages("events/list", "events", subject=subject, limit=1000), last)
        terminal.show({"events": list(events)}, map(session_view.event_line, events), as_json)
        if follow:
            client.call("events/subscribe", subject=subject, since=events[-1]["seq"])
            with suppress(KeyboardInterrupt):
                while event := client.next_event():
                    terminal.say(session_view.event_line(event))


@session_commands.command()
def why(session: SessionArgument = None, same: SameSession = None, as_json: AsJson = False) -> None:
    """Explain the latest denial of a call. `log` has the earlier ones."""
    with connect() as client:
        denial = client.call("session/get", _which(either(session, same))).get("denial")
    lines = session_view.denial_lines(denial) if denial else ["No call of this session was denied."]
    terminal.show({"denial": denial}, lines, as_json)


@session_commands.command()
def settle(
    effect: Annotated[str, typer.Argument(metavar="ID", help="As in the denial, or in `show`.")],
    saw: Annotated[
        str | None,
        typer.Option("--saw", metavar="CMD", help="For an agent: the later command that looked."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Let a call whose outcome is unknown be run again."""
    with connect() as client:
        settled = client.call("runtime/settle", effectId=effect, saw=saw)
    terminal.show(settled, [f"{settled['call']} may be run again."], as_json)


@session_commands.command()
def mode(
    name: Annotated[
        str | None,
        typer.Argument(metavar="[MODE]", help="off, minimal, balanced or strict. Absent: show it."),
    ] = None,
    preset: Annotated[
        str | None,
        typer.Option("--preset", metavar="NAME", help="creative, coding, external or safe."),
    ] = None,
    switches: Annotated[
        list[str] | None,
        typer.Option("--only", metavar="SWITCH", help="Turn on only this; repeat for more."),
    ] = None,
    follow_up: Annotated[
        bool | None, typer.Option("--follow-up/--no-follow-up", help="Run obvious next steps.")
    ] = None,
    reset: Annotated[bool, typer.Option("--reset", help="Back to the configured mode.")] = False,
    session: SessionOption = None,
    as_json: AsJson = False,
) -> None:
    """Switch what the runtime does in one session. `mode` in .waypost.toml sets it for all."""
    setting = {
        "mode": name and name.lower(),
        "preset": preset and preset.lower(),
        "switches": switches or None,
        "followUp": follow_up,
    }
    changes = any(value is not None for value in setting.values())
    if reset and changes:
        raise typer.BadParameter("--reset takes no setting.")
    with connect() as client:
        method = "runtime/setMode" if changes or reset else "session/get"
        found = client.call(method, _which(session) | setting)
    terminal.show(found, [*session_view.listing([found]), session_view.mode(found)], as_json)


@session_commands.command()
def contracts(as_json: AsJson = False) -> None:
    """List the contracts that are in effect here."""
    with connect() as client:
        found = client.call("runtime/listContracts", cwd=options.here())
    lines = list(map(session_view.contract, found["contracts"])) or [terminal.Line("No contracts.")]
    if "warning" in found:
        lines.append(terminal.Line(found["warning"], "yellow"))
    terminal.show(found, lines, as_json)


def _which(session_id: str | None) -> Json:
    return {"sessionId": session_id} if session_id else {"cwd": options.here()}
