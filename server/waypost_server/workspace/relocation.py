"""The correspondence between a checkout and a copy of it."""

import os
import re
import uuid
from dataclasses import dataclass
from pathlib import Path

from waypost_server.workspace import redirect
from waypost_server.workspace.folders import annex


@dataclass(frozen=True)
class Relocation:
    copy: Path
    origins: tuple[Path, ...]
    """The checkout, then whatever that is itself a copy of."""

    @classmethod
    def between(cls, checkout: Path, copy: Path) -> "Relocation":
        places = annex(checkout) / "places"
        earlier = os.fsdecode(places.read_bytes()).split("\0")[1:] if places.exists() else []
        return cls(copy, (checkout, *map(Path, earlier)))

    @property
    def annex(self) -> Path:
        return annex(self.copy)

    @property
    def hook(self) -> Path:
        return self.annex / "sitecustomize.py"

    def install(self) -> None:
        self.annex.mkdir(exist_ok=True)
        places = b"\0".join(map(os.fsencode, (self.copy, *self.origins)))
        for file, content in (
            (self.annex / "places", places),
            (self.hook, Path(redirect.__file__).read_bytes()),
        ):
            draft = self.annex / uuid.uuid4().hex  # an interpreter may be starting right now
            draft.write_bytes(content)
            draft.replace(file)

    def of_source(self, path: str) -> str:
        """Moves a path to the project's own files; paths to installed dependencies stay."""
        return redirect.relocated(path, str(self.copy), [str(origin) for origin in self.origins])

    def of(self, path: Path) -> Path:
        """Moves any path in a checkout, and resolves the others."""
        real = Path(os.path.realpath(path))
        for folder in (real, *real.parents):
            if folder == self.copy:
                break
            if folder in self.origins:
                return self.copy / real.relative_to(folder)
        return real

    def in_text(self, text: bytes) -> bytes:
        # The copy comes first and maps to itself, in case it lies inside a checkout.
        places = b"|".join(re.escape(os.fsencode(place)) for place in (self.copy, *self.origins))
        return re.sub(rb"(?:%s)(?![\w.-])" % places, lambda _: os.fsencode(self.copy), text)
