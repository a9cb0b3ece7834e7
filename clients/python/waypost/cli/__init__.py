"""The `waypost` command. It shows what the daemon says, and decides nothing."""

import gc
import sys


def main() -> None:
    # An editor waits for this one, and it needs no parser.
    if sys.argv[1:] in (["serve"], ["serve", "--standalone"]):
        from waypost.relay import serve

        sys.exit(serve(standalone=len(sys.argv) == 3))
    # And Codex waits only a second for this one.
    if sys.argv[1:] == ["mcp"]:
        from waypost import mcp_server

        sys.exit(mcp_server.serve())
    # What is imported lives to the end, so collecting it, now or at exit, would only cost time.
    gc.disable()
    from waypost.cli.app import run

    gc.freeze()
    gc.enable()
    run()
