"""Fills in a plan's default ids and dependencies, and refuses cycles and other faults."""

import graphlib
from collections import Counter
from collections.abc import Iterable, Sequence

from waypost_protocol.errors import Refusal
from waypost_protocol.plans import Criterion, Plan, PlanNode, Step, Work
from waypost_server.tasks.plan_graph import with_descendants
from waypost_server.tasks.red_steps import is_red

MAX_FAULTS_LISTED = 50


def validated(plan: Plan) -> Plan:
    """Returns the plan as criteria and nodes, or refuses it with a list of every fault."""
    if plan.steps and (plan.nodes or plan.criteria):
        raise Refusal("invalidPlan", "A plan has `steps`, or `criteria` and `nodes`, not both.")
    graph = _from_steps(plan.steps) if plan.steps else plan
    faults = _node_faults(graph.nodes) + ([] if plan.steps else _criterion_faults(graph))
    if faults := faults or _red_step_faults(graph.nodes):
        listed = "".join(f"\n- {fault}" for fault in faults[:MAX_FAULTS_LISTED])
        if len(faults) > MAX_FAULTS_LISTED:
            listed += f"\n- and {len(faults) - MAX_FAULTS_LISTED} more"
        raise Refusal("invalidPlan", f"The plan cannot be used until this is mended:{listed}")
    return graph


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
    faults = _repeated("step", (node.id for node in nodes))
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


def _red_step_faults(nodes: Sequence[PlanNode]) -> list[str]:
    red = [node.id for node in nodes if is_red(node)]
    return [
        f'{id!r} adds failing tests (expect = "red"), and no later step makes them pass. '
        "Put it before a step that does, and that depends on it"
        for id in red
        if set(with_descendants(nodes, [id])).issubset(red)
    ]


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
    return faults + [f"no step meets criterion {id!r}" for id in sorted(known - used)]
