"""Finds Cargo packages and workspaces, and their checks."""

from collections.abc import Callable, Iterator

from waypost_server.config.check_discovery.ci_commands import own_command
from waypost_server.config.check_discovery.folders import Folder, table
from waypost_server.config.check_discovery.packages import Candidate, Package


def find(root: Folder, installed: Callable[[str], bool]) -> Iterator[Package]:
    for folder in root.packages(r"Cargo\.toml"):
        manifest = folder.toml("Cargo.toml")
        workspace = table(manifest, "workspace")
        enclosed = any("workspace" in outer.toml("Cargo.toml") for outer in folder.upwards()[1:])
        if enclosed and "workspace" not in manifest:
            continue
        # `default-members` is the project's own choice of what a plain `cargo test` covers.
        scope = " --workspace" if "workspace" in manifest else ""
        scope = "" if "default-members" in workspace else scope
        package = Package("rust", folder)
        configured = folder.has("clippy.toml", ".clippy.toml") or any(
            table(each, "lints", "clippy") for each in (manifest, workspace)
        )
        own = own_command(folder, "cargo clippy")
        if (own or configured) and installed("cargo-clippy"):
            run = own or f"cargo clippy{scope}"
            package.candidates.append(Candidate("lint", folder, run, "cargo clippy"))
        package.candidates.append(Candidate("test", folder, f"cargo test{scope}", "cargo test"))
        yield package
