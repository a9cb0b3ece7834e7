"""Validates a plan's graph, finds the steps that are ready, and compares their scopes."""

import graphlib
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import pathspec

from waypost_protocol.errors import Refusal
from waypost_protocol.plans import Criterion, Plan, PlanNode, Step, Work
from waypost_protocol.tasks import Node

MAX_FAULTS_LISTED = 50


def validated(plan: Plan) -> Plan:
    """Returns the plan as criteria and nodes, or refuses it with a list of every fault."""
    if plan.steps and (plan.nodes or plan.criteria):
        raise Refusal("invalidPlan", "A plan has `steps`, or `criteria` and `nodes`, not both.")
    graph = _from_steps(plan.steps) if plan.steps else plan
    faults = _node_faults(graph.nodes) + ([] if plan.steps else _criterion_faults(graph))
    if faults:
        listed = "".join(f"\n- {fault}" for fault in faults[:MAX_FAULTS_LISTED])
        if len(faults) > MAX_FAULTS_LISTED:
            listed += f"\n- and {len(faults) - MAX_FAULTS_LISTED} more"
        raise Refusal("invalidPlan", f"The plan cannot be used until this is mended:{listed}")
    return graph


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


def matching(globs: Sequence[str], paths: Iterable[str]) -> list[str]:
    """Returns the paths that the globs cover. Globs are read as in `.gitignore`."""
    spec = pathspec.GitIgnoreSpec.from_lines(glob.removeprefix("./") for glob in globs)
    return [path for path in paths if spec.match_file(path)]


def may_overlap(first: Sequence[str] | None, second: Sequence[str] | None) -> bool:
    """Whether some path might be in both scopes."""
    if first is None or second is None:
        return True
    return any(_globs_may_overlap(a, b) for a, b in itertools.product(first, second))


def _globs_may_overlap(first: str, second: str) -> bool:
    a, b = (glob.removeprefix("./").rstrip("/").split("/") for glob in (first, second))
    if len(a) == 1 or len(b) == 1:
        # A glob with no slash matches at any depth, so also inside any folder the other covers.
        return not (_is_file_name(a[-1]) and _is_file_name(b[-1])) or _may_equal(a[-1], b[-1])
    for left, right in zip(a, b, strict=False):
        if "**" in (left, right):
            return True
        if not _may_equal(left, right):
            return False
    return True


def _is_file_name(part: str) -> bool:
    return re.search(r"\.\w+$", part) is not None


def _may_equal(first: str, second: str) -> bool:
    a, b = (re.split(r"[*?]|\[.*\]", part) for part in (first, second))
    if len(a) == len(b) == 1:
        return first == second
    starts = a[0].startswith(b[0]) or b[0].startswith(a[0])
    return starts and (a[-1].endswith(b[-1]) or b[-1].endswith(a[-1]))


def _from_steps(steps: Sequence[Step]) -> Plan:
    plan = Plan()
    for number, step in enumerate(steps, 1):
        step_id = step.id or f"step{number}"
        before = [plan.nodes[-1].id] if plan.nodes else []
        text = step.acceptance or step.objective or step.title
        plan.criteria.append(Criterion(id=step_id, text=text, source="user", check=step.check))
        plan.nodes.append(
            PlanNode(
                **{name: getattr(step, name) for name in Work.model_fields},
                id=step_id,
                criteria=[step_id],
                depends_on=before if step.depends_on is None else step.depends_on,
            )
        )
    return plan


def _repeated(what: str, ids: Iterable[str]) -> list[str]:
    return [f"{what} id {id!r} is used {n} times" for id, n in Counter(ids).items() if n > 1]


def _node_faults(nodes: Sequence[PlanNode]) -> list[str]:
    if not nodes:
        return ["it has no steps"]
    faults = _repeated("node", (node.id for node in nodes))
    edges = {node.id: set(node.depends_on) for node in nodes}
    for node in nodes:
        faults += [
            f"{node.id!r} depends on {other!r}, which is not in the plan"
            for other in node.depends_on
            if other not in edges
        ]
    while len(faults) <= MAX_FAULTS_LISTED:
        try:
            graphlib.TopologicalSorter(edges).prepare()
            break
        except graphlib.CycleError as error:
            cycle = error.args[1][::-1]
            faults.append(f"dependencies form a cycle: {' -> '.join(cycle)}")
            edges[cycle[0]].remove(cycle[1])
    return faults


def _criterion_faults(plan: Plan) -> list[str]:
    known = {criterion.id for criterion in plan.criteria}
    used = {criterion for node in plan.nodes for criterion in node.criteria}
    faults = _repeated("criterion", (criterion.id for criterion in plan.criteria))
    for node in plan.nodes:
        if not node.criteria:
            faults.append(f"{node.id!r} has no criterion")
        faults += [
            f"{node.id!r} names criterion {criterion!r}, which is not in the plan"
            for criterion in node.criteria
            if criterion not in known
        ]
    return faults + [f"no node meets criterion {id!r}" for id in sorted(known - used)]
