"""What is stored about the watching of a session."""

from typing import Literal

from pydantic import Field

from waypost_protocol.base import Model

MAX_TOLD = 200


class News(Model):
    """One thing that the session's work has changed, or that watching cannot see."""

    kind: Literal["failingTest", "failingCheck", "integrity", "testEdit", "untested", "unchecked"]
    key: str
    """The same for as long as it is the same news."""
    text: str
    """A test's name, a place in the code, or for the other kinds a sentence."""
    command: str | None = Field(default=None, exclude=True)
    """What shows the failure, for an agent that is sent back. It is not stored."""

    @property
    def is_problem(self) -> bool:
        return self.kind in ("failingTest", "failingCheck", "integrity")


class WatchedCheckout(Model):
    base: str
    """The tree that changes are counted from."""
    tree: str
    """The files as they were last seen."""
    reflog: str | None = None
    stash: list[str] = []
    """The newest entry of HEAD's reflog, and the newest of the stash, at that moment."""
    is_checked: bool = True
    """Whether all is known of `tree` that will be."""
    checks_pass: bool = False
    passing_tests: list[str] = []
    """The commands of the checks that ran tests, if all checks pass."""
    news: list[News] = []
    """What holds for `tree`."""
    told_problems: list[str] = []
    told_others: list[str] = []
    """The keys of what the person has heard."""
    failed: list[str] = []
    failed_on: str | None = None
    """The tests that failed anew in the last run, and its tree."""

    @property
    def untold(self) -> list[News]:
        told = {*self.told_problems, *self.told_others}
        return [each for each in self.news if each.key not in told]

    def tell(self) -> list[News]:
        """Returns what the person has not heard, and takes it for heard."""
        news = self.untold
        self.told_problems += [each.key for each in news if each.is_problem]
        others = [each.key for each in news if not each.is_problem]
        self.told_others = [*self.told_others, *others][-MAX_TOLD:]
        return news


class WatchRecord(Model):
    checkouts: dict[str, WatchedCheckout] = {}
    """By their top folders."""
    touched: list[str] = []
    """Those that the agent may have changed since they were last seen."""
    send_backs: int = 0
    """Since the person last wrote."""
    obstacle: str | None = None
    """Why a checkout cannot be watched."""
    told_obstacle: str | None = None
    summary: str | None = None
    """How the work stands, in a few words, for a status line."""
    problems: int = 0
    """How many of the things that the person was told still hold."""
    checking: bool = False
