"""Finds Go modules and their checks."""

import re
from collections.abc import Callable, Iterator

from waypost_server.config.check_discovery.ci_commands import own_command
from waypost_server.config.check_discovery.folders import Folder
from waypost_server.config.check_discovery.packages import Candidate, Package

_GOLANGCI_FILES = [f".golangci.{kind}" for kind in ("yml", "yaml", "toml", "json")]


def find(root: Folder, installed: Callable[[str], bool]) -> Iterator[Package]:
    """Yields every module, since `./...` stops where another begins."""
    modules = root.packages(r"go\.mod")
    for module in modules:
        if modules != [root] and not _has_code(module):
            continue
        commands = {}
        around = module.upwards()
        if any(folder.has(*_GOLANGCI_FILES) for folder in around) and installed("golangci-lint"):
            commands["golangci-lint"] = "golangci-lint run"  # which includes `go vet`
        elif vet := own_command(module, "go vet"):
            commands["go vet"] = vet
        elif own_command(root, "go vet"):
            commands["go vet"] = "go vet ./..."
        prefix = "GOWORK=off " if _is_left_out_of_workspace(module) else ""
        lint = [Candidate("lint", module, prefix + run, tool) for tool, run in commands.items()]
        test = Candidate("test", module, f"{prefix}go test ./...", "go test")
        yield Package("go", module, [*lint, test])


def _has_code(module: Folder) -> bool:
    """Whether `./...` matches anything. A `tools.go` only pins versions."""
    inner = [folder for folder in module.holding(r"go\.mod") if folder != module]
    sources = module.holding(r"(?<![^/])(?!tools\.go)[^/]+\.go")
    return any(not any(other.contains(folder) for other in inner) for folder in sources)


def _is_left_out_of_workspace(module: Folder) -> bool:
    workspace = next((folder for folder in module.upwards() if folder.has("go.work")), None)
    if not workspace:
        return False
    used = re.findall(r'(?m)^\s*(?:use[\s(]+)?(?:"(.+)"|([^\s)]+))', workspace.read("go.work"))
    return module not in [workspace.at(quoted or plain) for quoted, plain in used]
