"""The bounds on the sandboxed commands of one review."""

from dataclasses import dataclass

MAX_COMMAND_CHARS = 4_000
MAX_OUTPUT_CHARS = 3_000
"""For each side."""
# Of the review's time. What the second leaves over is kept for the verdict.
SHARE_OF_ONE_RUN, SHARE_OF_ALL_RUNS = 1 / 5, 2 / 3


@dataclass(frozen=True)
class Limits:
    seconds: float
    """For the whole review, unless the user has set `review_timeout`."""
    rounds: int
    commands: int

    @property
    def seconds_of_one_run(self) -> float:
        return self.seconds * SHARE_OF_ONE_RUN

    @property
    def seconds_for_verdict(self) -> float:
        return self.seconds * (1 - SHARE_OF_ALL_RUNS)


USUAL = Limits(seconds=600, rounds=5, commands=12)
INDEPENDENT = Limits(seconds=1800, rounds=8, commands=40)
