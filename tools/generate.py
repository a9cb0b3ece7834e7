"""Writes the files that follow from the source. With --check, names those that have drifted."""

import json
import sys
from pathlib import Path

from tools import pages, schema, surface, typescript

ROOT = Path(__file__).parents[1]


def generated():
    openrpc = schema.openrpc()
    return {
        "protocol/openrpc.json": json.dumps(openrpc, indent=1) + "\n",
        "clients/vscode/src/protocol.ts": typescript.module(openrpc),
        "docs/reference/protocol.md": pages.protocol(openrpc),
        "docs/reference/configuration.md": pages.configuration(),
        "docs/reference/commands.md": pages.commands(),
        "docs/reference/lifecycle.md": pages.lifecycle(),
        "tests/compatibility/surface.txt": surface.record(),
    }


def drifted():
    return [
        name
        for name, text in generated().items()
        if not (ROOT / name).exists() or (ROOT / name).read_text("utf-8") != text
    ]


if __name__ == "__main__":
    if "--check" in sys.argv:
        sys.exit(f"Run `make generate` for: {stale}" if (stale := drifted()) else 0)
    for name, text in generated().items():
        (ROOT / name).write_text(text, "utf-8")
