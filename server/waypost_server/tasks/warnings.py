"""The warnings that speak of work going on. They go when the task is finished."""

UNBOUNDED = (
    "No spend, token or time limit binds this run, and no sandbox confines its agent. "
    "--max-minutes or --max-cost sets one."
)
WAITING = "Waiting for background work: "


def lasting(warnings: list[str]) -> list[str]:
    return [text for text in warnings if not text.startswith((UNBOUNDED, WAITING))]
