"""The `waypost` command. It shows what the daemon says, and decides nothing."""

import sys


def main() -> None:
    # An editor waits for this one, and it needs no parser.
    if sys.argv[1:] in (["serve"], ["serve", "--standalone"]):
        from waypost.relay import serve

        sys.exit(serve(standalone=len(sys.argv) == 3))
    from waypost.cli.app import run

    run()
