"""Edits the pending steps of a plan, and says which edits need a person. Pure."""

import difflib
import hashlib
import itertools
from collections.abc import Collection, Iterator, Sequence

import tomlkit

from waypost_protocol.errors import Refusal
from waypost_protocol.plans import Criterion, Plan, PlanNode, Step, StepEdit, Work
from waypost_protocol.tasks import Node, Task
from waypost_server.tasks import plan_validation
from waypost_server.tasks.red_steps import is_red


def pending(task: Task) -> list[Node]:
    """Returns the steps that may be changed: not under way, and not passed."""
    return [node for node in task.nodes if node.state in ("pending", "needsRevision")]


def plan_in(task: Task) -> Plan:
    nodes = [PlanNode(**{f: getattr(n, f) for f in PlanNode.model_fields}) for n in task.nodes]
    return Plan(criteria=task.criteria, nodes=nodes)


def digest(plan: Plan) -> str:
    return hashlib.sha256(plan.model_dump_json().encode()).hexdigest()[:16]


def with_edits(plan: Plan, open: Collection[str], edits: Sequence[StepEdit], source: str) -> Plan:
    """Returns the plan with `edits`, in their order, in the place of the `open` steps.

    Steps that simply follow one another go on doing so in the new order. In any other graph the
    dependencies stay, and what depended on a dropped step inherits that step's own.
    """
    plan = plan.model_copy(deep=True)
    old = {node.id: node for node in plan.nodes if node.id in open}
    settled = [node for node in plan.nodes if node.id not in open]
    in_line = all(b.depends_on == [a.id] for a, b in itertools.pairwise(old.values()))
    parents = {node.id for node in settled} - {id for node in settled for id in node.depends_on}
    previous = next((node.depends_on for node in old.values()), sorted(parents))
    dropped = {id: n.depends_on for id, n in old.items() if all(e.id != id for e in edits)}
    taken = {node.id for node in plan.nodes} | {edit.id for edit in edits if edit.id}
    nodes: list[PlanNode] = []
    for edit in edits:
        if any(node.id == edit.id for node in settled):
            raise Refusal("invalidPlan", f"Step {edit.id!r} is done or under way, and stays as is.")
        node = old.get(edit.id or "") or _new_step(edit, taken)
        _apply(plan, node, edit, source)
        if edit.depends_on is not None:
            node.depends_on = edit.depends_on
        elif in_line or node.id not in old:
            node.depends_on = previous
        node.depends_on = _without_dropped(node.depends_on, dropped)
        nodes.append(node)
        previous = [node.id]
    used = {id for node in (*settled, *nodes) for id in node.criteria}
    criteria = [criterion for criterion in plan.criteria if criterion.id in used]
    in_order = plan.nodes if [node.id for node in nodes] == list(old) else [*settled, *nodes]
    return plan_validation.validated(Plan(criteria=criteria, nodes=in_order))


def order_conflict(plan: Plan, ids: Collection[str]) -> str | None:
    """Describes an order of steps that their dependencies would silently overrule."""
    place = {node.id: index for index, node in enumerate(plan.nodes)}
    for node, parent in ((n, p) for n in plan.nodes for p in n.depends_on):
        if (node.id in ids or parent in ids) and place[parent] > place[node.id]:
            return f"{node.id!r} depends on {parent!r}, so it cannot come before it."
    return None


def changes_needing_person(task: Task, plan: Plan) -> list[str]:
    """Lists the changes that a model may only propose. Any rewording may ask less, so counts."""
    old, new = _with_criteria(plan_in(task)), _with_criteria(plan)
    found = [f"It adds step {id!r}." for id in new if id not in old]
    for node in task.nodes:
        if node.id not in new:
            found += [f"It drops your step {node.id!r}."] * node.from_person
            continue
        (was, had), (now, has) = old[node.id], new[node.id]
        checks = [[c.check for c in criteria if c.check] for criteria in (had, has)]
        if checks[0] != checks[1] or was.scope != now.scope:
            found.append(f"It changes the check or scope of {node.id!r}.")
        elif is_red(was) != is_red(now):
            found.append(f"It changes whether {node.id!r} adds failing tests.")
        elif node.from_person and (had != has or was.title != now.title or not _extends(now, was)):
            found.append(f"It rewords your step {node.id!r}.")
    return found


def as_steps(plan: Plan, ids: Collection[str] | None = None) -> Iterator[Step]:
    previous: list[str] = []
    for node, criteria in _with_criteria(plan).values():
        if ids is None or node.id in ids:
            acceptance = "\n".join(c.text for c in criteria if c.text != _description(node))
            yield Step(
                **{name: getattr(node, name) for name in Work.model_fields},
                id=node.id,
                acceptance=acceptance or None,
                check=next((c.check for c in reversed(criteria) if c.check), None),
                depends_on=None if node.depends_on == previous else node.depends_on,
            )
        previous = [node.id]


def as_text(plan: Plan, ids: Collection[str] | None = None) -> str:
    """Returns the steps as the text of a plan file."""
    words = ("id", "title", "objective", "acceptance")
    order = (*words, "expect", "check", "files", "scope", "depends_on")
    tables = []
    for step in as_steps(plan, ids):
        fields = step.model_dump(exclude_defaults=True, by_alias=False)
        if step.check:
            fields["check"] = step.check.run
            if len(check := step.check.model_dump(exclude_defaults=True)) > 1:
                fields["check"] = tomlkit.inline_table()
                fields["check"].update(check)
        tables.append("[[steps]]\n" + tomlkit.dumps({k: fields[k] for k in order if k in fields}))
    return "\n".join(tables)


def difference(old: Plan, new: Plan, open: Collection[str]) -> str:
    added = {node.id for node in new.nodes} - {node.id for node in old.nodes}
    before, after = (as_text(plan, {*open, *added}).splitlines() for plan in (old, new))
    return "\n".join(difflib.unified_diff(before, after, "now", "proposed", lineterm=""))


def _new_step(edit: StepEdit, taken: set[str]) -> PlanNode:
    if not edit.title:
        raise Refusal("invalidPlan", f"The new step {edit.id or ''} needs a title.")
    id = edit.id or _unused_id(taken, "step")
    taken.add(id)
    return PlanNode(id=id, title=edit.title)


def _apply(plan: Plan, node: PlanNode, edit: StepEdit, source: str) -> None:
    was = node.model_copy()
    node.title, node.objective = edit.title or node.title, edit.objective or node.objective
    node.files = node.files if edit.files is None else edit.files
    if "scope" in edit.model_fields_set:
        node.scope = edit.scope
    if edit.expect:
        node.expect = "red" if edit.expect == "red" else None
    shared = {id for other in plan.nodes if other is not node for id in other.criteria}
    own = [c for c in plan.criteria if c.id in node.criteria and c.id not in shared]
    if len(own) != 1:
        if node.criteria and not (edit.acceptance or edit.check):
            return
        ids = {criterion.id for criterion in plan.criteria}
        id = _unused_id(ids, "criterion") if node.id in ids else node.id
        own = [Criterion.model_validate({"id": id, "text": _description(node), "source": source})]
        plan.criteria += own
        node.criteria = [*node.criteria, id]
    elif own[0].text == _description(was) and not _extends(node, was):
        own[0].text = _description(node)
    own[0].text = edit.acceptance or own[0].text
    if "check" in edit.model_fields_set:
        own[0].check = edit.check


def _description(node: Work) -> str:
    return node.objective or node.title


def _extends(now: Work, was: Work) -> bool:
    """Whether it says the same, with at most further paragraphs."""
    return f"{_description(now)}\n\n".startswith(f"{_description(was)}\n\n")


def _with_criteria(plan: Plan) -> dict[str, tuple[PlanNode, list[Criterion]]]:
    criteria = {criterion.id: criterion for criterion in plan.criteria}
    return {node.id: (node, [criteria[id] for id in node.criteria]) for node in plan.nodes}


def _without_dropped(ids: Sequence[str], dropped: dict[str, list[str]]) -> list[str]:
    found, waiting = dict[str, None](), list(ids)
    while waiting:
        if (id := waiting.pop(0)) not in found:
            found[id] = None
            waiting += dropped.get(id, [])
    return [id for id in found if id not in dropped]


def _unused_id(taken: Collection[str], stem: str) -> str:
    return next(id for n in itertools.count(len(taken) + 1) if (id := f"{stem}{n}") not in taken)
