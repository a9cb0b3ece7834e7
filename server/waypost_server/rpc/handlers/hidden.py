"""The `review/hidden` method."""

from waypost_protocol.errors import Refusal
from waypost_protocol.methods import hidden as methods
from waypost_server.reviews import hidden_runs
from waypost_server.rpc.dispatch import Caller, handles
from waypost_server.rpc.handlers.task import resolve_task


@handles(methods.HIDDEN)
async def hidden(caller: Caller, params: methods.HiddenParams) -> methods.Hidden:
    services = caller.services
    if params.review_id:
        review = await services.reviews.get(params.review_id)
        if not review.task_id:
            raise Refusal("notFound", f"Review {review.id} is of no task, so it hides nothing.")
        task = await services.tasks.get(review.task_id)
    else:
        task = await services.tasks.get((await resolve_task(caller, params)).id)
    results = await hidden_runs.load(services.store, task, params.review_id)
    return methods.Hidden(task_id=task.id, review_id=results.review_id, checks=results.checks)
