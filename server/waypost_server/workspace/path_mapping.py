"""Maps paths in a checkout to the same paths in a copy of it."""

import os
import re
import uuid
from dataclasses import dataclass
from pathlib import Path

from waypost_protocol.errors import Refusal
from waypost_server.workspace import editable_installs
from waypost_server.workspace.git import escape_path
from waypost_server.workspace.managed_folders import sidecar_of

# Read now, since the installation may be removed while the daemon runs.
_SITECUSTOMIZE = Path(editable_installs.__file__).read_bytes()


@dataclass(frozen=True)
class PathMapping:
    copy: Path
    origins: tuple[Path, ...]
    """The checkout, then whatever that is itself a copy of."""

    @classmethod
    def between(cls, checkout: Path, copy: Path) -> "PathMapping":
        places = sidecar_of(checkout) / "places"
        earlier = os.fsdecode(places.read_bytes()).split("\0")[1:] if places.exists() else []
        return cls(copy, (checkout, *map(Path, earlier)))

    @property
    def sidecar(self) -> Path:
        return sidecar_of(self.copy)

    @property
    def sitecustomize(self) -> Path:
        return self.sidecar / "sitecustomize.py"

    def install(self) -> None:
        self.sidecar.mkdir(exist_ok=True)
        places = b"\0".join(map(os.fsencode, (self.copy, *self.origins)))
        for file, content in (
            (self.sidecar / "places", places),
            (self.sitecustomize, _SITECUSTOMIZE),
        ):
            draft = self.sidecar / uuid.uuid4().hex  # an interpreter may be starting right now
            draft.write_bytes(content)
            draft.replace(file)

    def map_source(self, path: str) -> str:
        """Moves a path to the project's own files; paths to installed dependencies stay."""
        origins = [str(origin) for origin in self.origins]
        return editable_installs.map_source_path(path, str(self.copy), origins)

    def of(self, path: Path) -> Path:
        """Moves any path in a checkout, and resolves the others."""
        real = Path(os.path.realpath(path))
        for folder in (real, *real.parents):
            if folder == self.copy:
                break
            if folder in self.origins:
                return self.copy / real.relative_to(folder)
        return real

    def map_text(self, text: bytes) -> bytes:
        # The copy comes first and maps to itself, in case it lies inside a checkout.
        places = b"|".join(re.escape(os.fsencode(place)) for place in (self.copy, *self.origins))
        return re.sub(rb"(?:%s)(?![\w.-])" % places, lambda _: os.fsencode(self.copy), text)

    def leak_refusal(self, path: Path) -> Refusal:
        """Returns the refusal of a path through which the copy would run the checkout's code."""
        return Refusal(
            "setup",
            f"{escape_path(path)} leads back to {escape_path(self.origins[-1])}, so checks "
            "would test that code instead of the copy's. Add a `setup` command to .waypost.toml "
            "that installs the project afresh.",
        )
