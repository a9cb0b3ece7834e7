"""Output as a person saw it on a terminal."""

import re

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]*+(?:\x07|\x1b\\)|\([A-Z])")


def visible_lines(output: str) -> list[str]:
    """Without colour, and with only the last state of a line that was redrawn."""
    return [line.rstrip().rpartition("\r")[2] for line in _ESCAPE.sub("", output).split("\n")]
