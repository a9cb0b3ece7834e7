"""Finds the steps that are ready, and those that depend on others."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from waypost_protocol.plans import PlanNode
from waypost_protocol.tasks import Node


def ready(nodes: Sequence[Node]) -> list[Node]:
    """Returns the steps that can be started now, in the plan's order."""
    passed = {node.id for node in nodes if node.state == "passed"}
    return [
        node
        for node in nodes
        if node.state in ("pending", "needsRevision") and passed.issuperset(node.depends_on)
    ]


def with_descendants(nodes: Sequence[PlanNode], roots: Iterable[str]) -> list[str]:
    children = defaultdict(list)
    for node in nodes:
        for parent in node.depends_on:
            children[parent].append(node.id)
    found, waiting = set(), list(roots)
    while waiting:
        if (node_id := waiting.pop()) not in found:
            found.add(node_id)
            waiting += children[node_id]
    return [node.id for node in nodes if node.id in found]
