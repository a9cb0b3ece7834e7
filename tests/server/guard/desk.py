"""A person's open windows, on a real daemon."""

from itertools import count

import pytest

from waypost import WaypostError

LOGIN = (
    "Build a login form with email and password validation",
    "I added LoginForm.tsx, which validates both fields and shows an error under each.",
)
BILLING = (
    "Move the billing invoices from the legacy ledger to the new Stripe subscriptions schema",
    "I wrote a migration that backfills invoices into the subscriptions table in Postgres.",
)
STRAY = "Run the billing migration and backfill the Stripe invoices in Postgres"
RELATED = "Show the password validation error under the email field of the login form"

_numbers = count()


class Pane:
    """One session, as its harness reports it."""

    def __init__(self, client, cwd, exchange=None, **opening):
        cwd.mkdir(exist_ok=True)
        self.client, self.cwd, self.id = client, cwd, f"{cwd.name}-{next(_numbers)}."
        self.call("session/open", cwd=cwd, harness="claude", **opening)
        if exchange:
            assert self.say(exchange[0], **opening)["decision"] == "admit"
            self.call("session/turnEnd", lastMessage=exchange[1], **opening)

    def call(self, method, given=None, /, **params):
        return self.client.call(method, given, sessionId=self.id, **params)

    def say(self, text, **params):
        return self.call("session/prompt", text=text, **params)

    def hold(self, text=STRAY, **params):
        """The token."""
        answer = self.say(text, **params)
        assert answer["decision"] == "hold", answer
        return answer["batch"]["token"]

    def use(self, call_id, command, output="", **result):
        answer = self.start(call_id, command)
        self.call("session/afterTool", {"status": "ok"} | result, callId=call_id, output=output)
        return answer

    def start(self, call_id, command, **tool):
        tool = {"name": "Bash", "kind": "shell", "command": command, **tool}
        return self.call("session/beforeTool", callId=call_id, tool=tool)

    def status(self):
        return self.call("guard/status")["windows"][0]

    def history(self):
        return self.call("guard/history")["batches"]


def refusal(call, *arguments, **params):
    with pytest.raises(WaypostError) as caught:
        call(*arguments, **params)
    return caught.value
