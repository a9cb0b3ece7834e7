"""The stage that says when a change edits the script that is to review it."""

from waypost_server.reviews.context import Context
from waypost_server.reviews.evidence import Evidence, note
from waypost_server.reviews.reviewer.reviewer_command import named_files
from waypost_server.text import listed


def applies(context: Context) -> bool:
    return bool(_edited(context))


async def run(context: Context, evidence: Evidence) -> Evidence:
    paths = _edited(context)
    message = f"The reviewer command runs without this change's edits to {listed(paths)}."
    return Evidence([note("reviewerEdited", message, path=paths[0])])


def _edited(context: Context) -> list[str]:
    command = context.spec.options.reviewer_command
    named = named_files(command.run, context.workdir) if command else ()
    before = (c.old_path or c.path for c in context.change_set.changes if c.status != "added")
    return [path for path in before if path in named]
