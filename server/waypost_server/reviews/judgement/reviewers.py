"""From a reviewer's name to a model that can be asked."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from waypost_server import models
from waypost_server.config.projects import Projects
from waypost_server.models import LanguageModel
from waypost_server.tasks.sites import Site
from waypost_server.workspace.processes import Env, Processes


class CliReviewers(Protocol):
    def __call__(
        self, name: str, model: str | None, *, cwd: Path, env: Env, processes: Processes
    ) -> LanguageModel: ...


@dataclass(frozen=True)
class Reviewers:
    projects: Projects
    processes: Processes
    clis: CliReviewers

    def open(self, name: str, site: Site) -> LanguageModel:
        """Addresses and key names come from the user's config alone."""
        route, _, model = name.partition(":")
        if endpoint := self.projects.user().models.get(route):
            chosen = endpoint.model_copy(update={"model": model}) if model else endpoint
            return models.connect(chosen, site.env)
        return self.clis(
            route, model or None, cwd=site.root, env=site.env, processes=self.processes
        )
