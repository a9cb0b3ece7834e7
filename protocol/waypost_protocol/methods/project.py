"""`project/*`: a repository's `.waypost.toml`."""

from waypost_protocol.base import AbsolutePath, Model
from waypost_protocol.checks import Check
from waypost_protocol.methods.table import HUMAN, Method


class ProjectParams(Model):
    cwd: AbsolutePath


class Project(Model):
    path: str
    checks: list[Check]
    commands: list[str]
    """Every command that the file lets Waypost run."""


INIT = Method(
    "project/init",
    ProjectParams,
    Project,
    HUMAN,
    "Writes `.waypost.toml` with the checks that it finds, and trusts it.",
    ("setup", "invalidState"),
)
TRUST = Method(
    "project/trust",
    ProjectParams,
    Project,
    HUMAN,
    "Trusts the present content of `.waypost.toml`, in all worktrees of the repository.",
    ("setup", "notFound", "invalidConfig"),
)
