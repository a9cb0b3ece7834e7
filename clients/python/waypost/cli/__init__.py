"""The `waypost` command. It shows what the daemon says, and decides nothing."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


def main() -> None:
    # An editor waits for this one, and it needs no parser.
    if sys.argv[1:] in (["serve"], ["serve", "--standalone"]):
        from waypost.relay import serve

        sys.exit(serve(standalone=len(sys.argv) == 3))
    # And Codex waits only a second for this one.
    if sys.argv[1:] == ["mcp"]:
        with _permanent_objects():
            from waypost import mcp_server

        sys.exit(mcp_server.serve())
    with _permanent_objects():
        from waypost.cli.app import run

    run()


@contextmanager
def _permanent_objects() -> Iterator[None]:
    """Keeps the garbage collector off what is imported here, which lives to the end."""
    gc.disable()
    yield
    gc.freeze()
    gc.enable()
