"""From accepted to merged: a task's changes, and landing them."""

from waypost_protocol.base import Id, Model
from waypost_protocol.methods.table import ANYONE, HUMAN, Method
from waypost_protocol.methods.task import FINDING, ChangeParams, TaskParams, task_change
from waypost_protocol.tasks import Ending


class TaskDiff(Model):
    task_id: str
    base: str
    tree: str
    patch: str
    """From `base` to `tree`, as git writes it. Past 4 MiB it is cut, and its last line says so."""


class LandParams(ChangeParams):
    ending: Ending = "land"
    base: Id | None = None
    """The branch to land on, instead of the task's target."""


DIFF = Method("task/diff", TaskParams, TaskDiff, ANYONE, "Gives a task's changes.", FINDING)
LAND = task_change(
    "land",
    LandParams,
    HUMAN,
    "Starts or continues a landing, and returns at once.",
)
