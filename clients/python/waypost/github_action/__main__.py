"""`python -m waypost.github_action prepare|verify`. Whatever goes wrong fails the job."""

import json
import os
import sys

from waypost.cli import terminal
from waypost.errors import WaypostError
from waypost.github_action import overrides, verification, workflow
from waypost.github_action.base_commit import Checkout, find_base
from waypost.github_action.event import Event


def prepare() -> int:
    event, token = Event.read(), os.environ.get("WAYPOST_TOKEN", "")
    checkout = Checkout(os.environ["GITHUB_SERVER_URL"], token)
    if event.name != "push":
        checkout.require_no_stored_token()
    base = find_base(event, checkout)
    accept = overrides.accepted_ids(event, token)
    workflow.set_output("request", json.dumps({**base._asdict(), "accept": accept}))
    return terminal.DONE


def verify() -> int:
    return verification.run(**json.loads(os.environ["WAYPOST_REQUEST"]))


def main() -> int:
    try:
        return {"prepare": prepare, "verify": verify}[sys.argv[1]]()
    except WaypostError as error:
        workflow.annotate("error", error.message, title="Waypost reached no verdict")
        workflow.add_to_summary(
            f"## Waypost reached no verdict\n\n{workflow.fenced(error.message)}"
        )
        return terminal.BAD_INPUT


if __name__ == "__main__":
    sys.exit(main())
