"""Turns a reviewer's name into a model that can be asked."""

from dataclasses import dataclass, replace
from functools import partial

from waypost_protocol.tasks import Task
from waypost_server import agents, llm
from waypost_server.agents.command_reviewer import COMMAND_REVIEWER, CommandReviewer
from waypost_server.config.loader import ConfigLoader
from waypost_server.llm import LanguageModel
from waypost_server.reviews.reviewer import reviewer_command
from waypost_server.tasks.review_options import ReviewerCommand
from waypost_server.tasks.workdir import Workdir
from waypost_server.workspace.processes import Processes


@dataclass(frozen=True)
class Reviewers:
    projects: ConfigLoader
    processes: Processes
    command: ReviewerCommand | None = None

    def with_command(self, command: ReviewerCommand | None) -> "Reviewers":
        """Returns reviewers among which `COMMAND_REVIEWER` stands for this command."""
        return replace(self, command=command)

    def advisor(self, task: Task) -> str | None:
        """Returns who gives the task's advisory reviews. With checks only, that is nobody."""
        name = task.reviewer and (self.projects.user().advisor or task.reviewer)
        return None if name == "none" else name

    def open(self, name: str, workdir: Workdir) -> LanguageModel:
        """Returns the model. Addresses and key names come from the user's config alone."""
        if self.command and name == COMMAND_REVIEWER:
            return CommandReviewer(
                partial(reviewer_command.place, self.command, workdir), self.processes
            )
        route, _, model = name.partition(":")
        if endpoint := self.projects.user().models.get(route):
            chosen = endpoint.model_copy(update={"model": model}) if model else endpoint
            return llm.connect(chosen, workdir.env)
        return agents.reviewer(
            route, model or None, cwd=workdir.root, env=workdir.env, processes=self.processes
        )
