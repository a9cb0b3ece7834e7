"""A task's work together with newer commits of its target, as it is stored."""

from waypost_protocol.base import Model
from waypost_protocol.tasks import Base


class Combination(Model):
    """The task's work on top of newer commits of its target, which its branch does not have yet.

    It lies in the worktree as uncommitted work. The branch moves once a review has passed it.
    """

    onto: Base
    """The target's commit."""
    tip: str
    """The branch's commit that it was made from."""
    fork: str
    """The commit after which the branch's own begin."""
    tree: str
    """What git made of the two, with any conflict markers."""
    conflicts: list[str] = []
    unmarked: list[str] = []
    """Conflicts that no marker shows. Where both sides have the file, it is the target's."""
    partly_merged: list[str] = []
    """Conflicts in files where other changes of the target's did merge."""
    put_back: list[str] = []
    """Files in which an agent has undone the target's changes once."""
    in_question: list[str] = []
    """Those whose undoing the person was last asked about."""
    agreed: list[str] = []
    """Those in which the person has agreed to it."""
    notes: int = 0
    """How many things the person had told the task before this, or before its landing."""
    earlier_base: Base
    """The task's base before this."""
    new_commits: int
    subjects: list[str]
    """Of the latest of those."""
    is_in_worktree: bool = False
    is_to_be_renewed: bool = False
    """A person has asked for the landing again, and the target may have moved since."""
