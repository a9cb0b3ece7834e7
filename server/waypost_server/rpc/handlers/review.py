"""The `review/*` methods."""

import asyncio
from contextlib import suppress
from pathlib import Path

from waypost_protocol.errors import Refusal
from waypost_protocol.methods import review as methods
from waypost_protocol.reviews import Review
from waypost_server.llm import evidence_packet
from waypost_server.reviews import file_versions, reports, staleness
from waypost_server.rpc.dispatch import Caller, handles
from waypost_server.rpc.handlers.project import repository_of
from waypost_server.workspace.repository import Repository


@handles(methods.VERIFY)
async def verify(caller: Caller, params: methods.VerifyParams) -> Review:
    return await caller.services.verification.start(params, caller.role, caller.env)


@handles(methods.GET)
async def get(caller: Caller, params: methods.ReviewParams) -> Review:
    reviews = caller.services.reviews
    if params.review_id:
        return await reviews.get(params.review_id)
    if not params.cwd:
        raise Refusal("invalidParams", "Give `reviewId`, or `cwd` for the latest review there.")
    latest, _ = await reviews.page(await repository_of(params.cwd), None, 1)
    if not latest:
        raise Refusal("notFound", "Nothing was reviewed here yet. `waypost verify` reviews now.")
    return latest[0]


@handles(methods.WAIT)
async def wait(caller: Caller, params: methods.WaitParams) -> Review:
    review = await get(caller, params)
    with suppress(TimeoutError):
        async with asyncio.timeout(params.wait_ms / 1000):
            return await caller.services.reviews.ended(review.id)
    return await caller.services.reviews.get(review.id)


@handles(methods.LIST)
async def list_reviews(caller: Caller, params: methods.ListParams) -> methods.ReviewList:
    repository = await repository_of(params.cwd)
    reviews, cursor = await caller.services.reviews.page(repository, params.cursor, params.limit)
    return methods.ReviewList(reviews=reviews, next_cursor=cursor)


@handles(methods.OUTPUT)
async def output(caller: Caller, params: methods.OutputParams) -> methods.Output:
    if found := await caller.services.store.get("output", params.output_id, methods.Output):
        return found
    raise Refusal("notFound", f"There is no output {params.output_id!r}.")


@handles(methods.CANCEL)
async def cancel(caller: Caller, params: methods.ReviewParams) -> Review:
    return await caller.services.reviews.cancel((await get(caller, params)).id)


@handles(methods.EVIDENCE)
async def get_evidence(caller: Caller, params: methods.ReviewParams) -> methods.EvidenceList:
    return await evidence_packet.stored_packet(
        caller.services.store, (await get(caller, params)).id
    )


@handles(methods.FILE)
async def file(caller: Caller, params: methods.FileParams) -> methods.FileVersions:
    services, review = caller.services, await get(caller, params)
    # A task's worktree may be gone, but all checkouts of a repository share their snapshots.
    cwd = (await services.tasks.get(review.task_id)).cwd if review.task_id else review.cwd
    snapshots = services.snapshots.of(await Repository.find(Path(cwd)))
    return await file_versions.read_versions(snapshots, review, params.path)


@handles(methods.ACCEPT)
async def accept(caller: Caller, params: methods.AcceptParams) -> Review:
    review = await get(caller, params)
    return await caller.services.reviews.waivers.accept(review, params.finding_ids)


@handles(methods.REPORT)
async def report(caller: Caller, params: methods.ReportParams) -> methods.Report:
    services, task_id = caller.services, params.task_id
    if not task_id:
        review = await get(caller, params)
        if params.review_id or not review.task_id:
            owner = await services.tasks.get(review.task_id) if review.task_id else None
            stale = await staleness.of_review(review, owner, services.workdirs)
            return await asyncio.to_thread(reports.report, None, [review], caller.env, stale)
        task_id = review.task_id
    task = await services.tasks.get(task_id)
    reviews = [await services.reviews.get(id) for id in reports.decisive_review_ids(task)]
    stale = await staleness.of_task(task, services.workdirs)
    return await asyncio.to_thread(reports.report, task, reviews, caller.env, stale)
