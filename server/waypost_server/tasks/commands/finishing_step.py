"""The step that a conducted plan gets for work that belongs to none of its own."""

from waypost_protocol.plans import Criterion
from waypost_protocol.tasks import Node, Objection, Task
from waypost_server.tasks.commands.requirements import void_completion
from waypost_server.tasks.commands.submissions import reopen
from waypost_server.tasks.lifecycle import FINISH_STEP, node_named


def open_finishing_step(task: Task, title: str, reason: str) -> Node:
    """Adds it after all other steps, or reopens it. It must pass all of the task's checks."""
    if any(node.id == FINISH_STEP for node in task.nodes):
        reopen(task, [FINISH_STEP], reason)
    else:
        task.criteria.append(Criterion(id=FINISH_STEP, text=task.objective, source="user"))
        parents = {parent for node in task.nodes for parent in node.depends_on}
        last = [node.id for node in task.nodes if node.id not in parents]
        task.nodes.append(
            Node(id=FINISH_STEP, title=title, criteria=[FINISH_STEP], depends_on=last)
        )
        void_completion(task)
    node = node_named(task, FINISH_STEP)
    node.title, node.objection = title, Objection(text=reason)
    return node
