"""The `review/hidden` method."""

from waypost_protocol.errors import Refusal
from waypost_protocol.methods import hidden as methods
from waypost_protocol.tasks import Task
from waypost_server.reviews import hidden_runs
from waypost_server.rpc.dispatch import Caller, handles
from waypost_server.rpc.handlers.task import resolve_task, task_repository
from waypost_server.tasks import blind_tests

MAX_SEARCHED = 20


@handles(methods.HIDDEN)
async def hidden(caller: Caller, params: methods.HiddenParams) -> methods.Hidden:
    services = caller.services
    task: Task
    if params.review_id:
        review = await services.reviews.get(params.review_id)
        if not review.task_id:
            raise Refusal("notFound", f"Review {review.id} is of no task, so it hides nothing.")
        task = await services.tasks.get(review.task_id)
    else:
        task = await _latest_that_hides(caller, params) or await resolve_task(caller, params)
    results = await hidden_runs.load(services.store, task, params.review_id)
    found = methods.Hidden(task_id=task.id, review_id=results.review_id, checks=results.checks)
    if written := blind_tests.current(task):
        fields = set(methods.RevealedBlindTest.model_fields)
        found.blind_test_files = written.files
        found.blind_tests = [
            methods.RevealedBlindTest.model_validate(test.model_dump(include=fields))
            for test in written.tests
        ]
    return found


async def _latest_that_hides(caller: Caller, params: methods.HiddenParams) -> Task | None:
    if params.task_id or not (repository := await task_repository(caller, params.cwd)):
        return None
    tasks, _ = await caller.services.tasks.page(repository, False, None, MAX_SEARCHED)
    hiding = (task for task in tasks if task.blind_tests or task.hidden_check_count)
    return max(hiding, key=lambda task: task.updated_at, default=None)
