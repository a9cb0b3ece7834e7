"""Says how one run of a sandboxed command ended, and what it printed. Pure."""

import textwrap
from collections.abc import Callable

from waypost_server.reviews.sandboxed.limits import MAX_OUTPUT_CHARS
from waypost_server.runners import failure_excerpt
from waypost_server.workspace.sandbox import Finished

MIN_ERROR_CHARS = MAX_OUTPUT_CHARS // 4


def outcome(done: Finished, redact: Callable[[str], str]) -> str:
    """Returns the ending, then standard output, then standard error, which is cut first.

    A command prints the values that it is run for, and warnings must not crowd those out.
    """
    ending = "It ran out of time." if done.exit_code is None else f"Exit code {done.exit_code}."
    output, errors = redact(done.output), redact(done.errors)
    output = _quoted(output, MAX_OUTPUT_CHARS - len(_quoted(errors, MIN_ERROR_CHARS)))
    printed = "\n".join(filter(None, (output, _quoted(errors, MAX_OUTPUT_CHARS - len(output)))))
    return f"{ending}\n{printed}" if printed else f"{ending} No output."


def _quoted(text: str, limit: int) -> str:
    """Returns the text within the limit, and indented so that it cannot pose as the other side."""
    if len(text := text.removesuffix("\n")) > limit:
        text = failure_excerpt(text, limit)
    text = textwrap.indent(text, "  ")
    return failure_excerpt(text, limit) if len(text) > limit else text
