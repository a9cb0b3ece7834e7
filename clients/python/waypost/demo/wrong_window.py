"""The demo's second scene. The typing is scripted; the guard's answers are its own."""

from pathlib import Path

from waypost import connect
from waypost.cli import terminal
from waypost.cli.terminal import Line
from waypost.client import Json

WINDOWS = {
    "storefront": (
        "Build a login form with email and password validation",
        "I added LoginForm.tsx, which validates both fields and shows an error under each.",
    ),
    "billing": (
        "Move the invoices from the legacy ledger to Stripe subscriptions",
        "I wrote a migration that backfills the invoices into Postgres.",
    ),
}
STRAY = "Run the migration and backfill the Stripe invoices from the ledger"


def play(folder: Path) -> None:
    terminal.say("", "Later, two agent windows are open, and you type into the wrong one.", "")
    with connect(role="harness") as client:

        def type_into(window: str, text: str) -> Json:
            terminal.say(Line(f"{window}> {text}", "bold"))
            answer = client.call("session/prompt", sessionId=window, text=text)
            if "message" in answer:
                terminal.say(Line(terminal.indented(answer["message"], 2), "yellow"))
            return answer

        for window, (request, reply) in WINDOWS.items():
            (folder / window).mkdir()
            client.call("session/open", sessionId=window, cwd=folder / window)
            type_into(window, request)
            terminal.say(f"  (scripted) {reply}")
            client.call("session/turnEnd", sessionId=window, lastMessage=reply)
        if batch := type_into("storefront", STRAY).get("batch"):
            type_into("storefront", f"/guard move {batch['token']}")
            type_into("billing", "go")
