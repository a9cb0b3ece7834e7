"""How much time a proof may take, given how long the checks themselves took."""

from collections.abc import Iterator
from contextlib import contextmanager

from waypost_server.reviews.time_budget import TimeBudget

LONG_SUITE_SECONDS = 55
MAX_HINT_SECONDS = 20
MIN_DECIDING_SECONDS = 15
REQUIRED_EXTRA_SECONDS = 60
MAX_COMPILE_SECONDS = 10


def without_compiling(seconds: float) -> float:
    """Estimates the bare time of a Go check that had to compile its packages anew, with probes."""
    return max(seconds / 3, seconds - MAX_COMPILE_SECONDS)


def _review_seconds(check_seconds: float) -> tuple[float, float]:
    """Returns how long a review may go on deciding the level, and how long adding hints.

    Hints leave a margin, since probes may have made the checks slower than they are bare.
    """
    if check_seconds >= LONG_SUITE_SECONDS:
        return 1.4 * check_seconds, 1.15 * check_seconds
    # A check that cannot be narrowed needs three runs: as it is, with probes, and on the base.
    return 3 * check_seconds + 3, 2.7 * check_seconds + 2


class Allowance:
    """Runs that decide the level get more time than those that can only add hints."""

    def __init__(
        self, budget: TimeBudget, began: float, check_seconds: float, *, is_required: bool
    ) -> None:
        self._budget = budget
        deciding, hints = _review_seconds(check_seconds)
        floor = max(MIN_DECIDING_SECONDS, check_seconds * (check_seconds < LONG_SUITE_SECONDS))
        if is_required:
            floor = 3 * check_seconds + REQUIRED_EXTRA_SECONDS
        self._deciding_end = max(began + deciding, budget.used + floor)
        self._hints_end = began + hints

    @property
    def for_deciding(self) -> float:
        return max(self._deciding_end - self._budget.used, 0)

    @property
    def for_hints(self) -> float:
        return max(self._hints_end - self._budget.used, 0)

    def begin_hints(self) -> None:
        self._hints_end = min(self._hints_end, self._budget.used + MAX_HINT_SECONDS)

    @contextmanager
    def stopped(self) -> Iterator[None]:
        """Leaves out the time that passes inside, such as a wait for another review."""
        began = self._budget.used
        yield
        self._deciding_end += self._budget.used - began
        self._hints_end += self._budget.used - began
