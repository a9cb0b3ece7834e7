"""`waypost export`: a task with all that its outcome rests on, as one JSON file."""

import asyncio
import json
from pathlib import Path
from typing import Any

from waypost_protocol import __version__
from waypost_protocol.base import Model
from waypost_protocol.errors import Refusal
from waypost_protocol.methods.daemon import Exported, ExportParams
from waypost_protocol.methods.review import Output
from waypost_protocol.reviews import Review
from waypost_protocol.tasks import Task
from waypost_server.llm import evidence_packet
from waypost_server.redaction import Redactor
from waypost_server.reviews import record, reports
from waypost_server.services import Services
from waypost_server.store import Store
from waypost_server.tasks.environments import Env
from waypost_server.tasks.lifecycle import subject
from waypost_server.tasks.origins import origin_of
from waypost_server.tasks.public_view import public_event, public_task
from waypost_server.workspace.git import GitError

FORMAT = 1
MAX_DIFF_BYTES = 8 * 2**20


async def export(services: Services, params: ExportParams, env: Env) -> Exported:
    store, task = services.store, await services.tasks.get(params.task_id)
    events = await store.whole_log(subject(task.id))
    ids = [event.data["reviewId"] for event in events if "reviewId" in event.data]
    found = [
        await store.get(record.KIND, id, Review)
        for id in dict.fromkeys([*ids, *reports.decisive_review_ids(task)])
    ]
    reviews = [review for review in found if review]
    document = {
        "format": FORMAT,
        "waypost": __version__,
        "task": _to_json(public_task(task)),
        "events": [_to_json(public_event(event)) for event in events],
        "reviews": [await _review_with_evidence(store, review) for review in reviews],
        "diff": await _diff(services, task, reviews),
    }
    await asyncio.to_thread(_write, Path(params.path), document, env)
    return Exported(path=params.path, events=len(events), reviews=len(reviews))


async def _review_with_evidence(store: Store, review: Review) -> dict[str, Any]:
    plain = _to_json(review) | _to_json(await evidence_packet.stored_packet(store, review.id))
    for result in plain["checks"]:
        if output := await store.get("output", result.get("outputId", ""), Output):
            result["output"] = output.text
    return plain


async def _diff(services: Services, task: Task, reviews: list[Review]) -> str | None:
    """Returns the diff that was accepted, or else reviewed last. None if the repository is gone."""
    trees = [review.tree for review in reviews if review.tree]
    if not (tree := task.acceptance.tree if task.acceptance else next(reversed(trees), None)):
        return None
    try:
        snapshots = services.snapshots.of(await origin_of(task))
        diff = await snapshots.diff(task.base.tree, tree, MAX_DIFF_BYTES)
    except (Refusal, GitError):
        return None
    return "".join(evidence_packet.split_diff_by_file(diff).values())


def _to_json(model: Model) -> dict[str, Any]:
    return model.model_dump(mode="json", exclude_none=True)


def _write(path: Path, document: dict[str, Any], env: Env) -> None:
    text = json.dumps(Redactor(env).within(document), indent=1, ensure_ascii=False)
    created = False
    try:
        with path.open("x", encoding="utf-8") as file:
            created = True
            file.write(f"{text}\n")
    except OSError as error:
        if created:
            path.unlink()
        raise Refusal(
            "setup", f"Cannot write {path}: {error.strerror}. Name another file."
        ) from error
