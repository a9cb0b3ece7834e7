"""What each ecosystem finds: packages, and the commands that could check them."""

from dataclasses import dataclass, field

from waypost_server.config.check_discovery.folders import Folder
from waypost_server.runners.recognition import Purpose


@dataclass(frozen=True)
class Candidate:
    purpose: Purpose
    folder: Folder
    run: str
    tool: str | None = None
    """The tool that it calls directly, such as `go vet`. None for a script of the project's."""


@dataclass
class Package:
    """A package or a whole workspace: what is installed as one."""

    ecosystem: str
    folder: Folder
    candidates: list[Candidate] = field(default_factory=list)
    setup: str | None = None
    activation: str = ""
    """What goes before a command so that it finds the package's installed tools."""
