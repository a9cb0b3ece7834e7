"""The time that one review has used, and has left."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta


class TimeBudget:
    """Gives each run its timeout. Outside `limit`, a run is bound by its own limit alone."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._start, self._end = clock(), math.inf

    @property
    def used(self) -> float:
        return self._clock() - self._start

    @property
    def left(self) -> float:
        return max(self._end - self._clock(), 0)

    def timeout(self, own_limit: float) -> float:
        """Returns the seconds that a run which starts now may take."""
        return min(own_limit, self.left)

    def deadline(self, own_limit: float) -> datetime:
        return datetime.now(UTC) + timedelta(seconds=self.timeout(own_limit))

    @contextmanager
    def limit(self, seconds: float) -> Iterator[None]:
        """Makes all that runs inside share these seconds, or as many as are left."""
        outer, self._end = self._end, min(self._end, self._clock() + seconds)
        try:
            yield
        finally:
            self._end = outer
