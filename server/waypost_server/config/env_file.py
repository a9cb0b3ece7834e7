"""Reads the user's `env_file`, which keeps variables for queued tasks over a restart."""

from io import StringIO
from pathlib import Path

from dotenv import dotenv_values

from waypost_protocol.errors import Refusal
from waypost_server.config import toml_files


def read_env_file(path: Path) -> dict[str, str]:
    """Returns the variables of an env file. Nothing is expanded, and no error quotes a value."""
    found = {}
    text = toml_files.read(path, "invalidConfig").decode("utf-8-sig", errors="replace")
    # A line at a time, since dotenv skips a malformed one and tells only its logger which.
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if not line or line.startswith("#"):
            continue
        parsed = dotenv_values(stream=StringIO(line), interpolate=False)
        name, value = next(iter(parsed.items()), ("", None))
        if value is None or "\0" in line or not name.isidentifier():
            raise Refusal("invalidConfig", f"Line {number} of {path} is not NAME=value.")
        if value.count("\\") != line.count("\\"):
            cause = "has a backslash in quotes, which a shell and dotenv read differently"
            raise Refusal("invalidConfig", f"Line {number} of {path} {cause}. Drop the quotes.")
        found[name] = value
    return found
