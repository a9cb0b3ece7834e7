"""The guard's record of each session: where it is, what it is about, and whether it is open."""

import asyncio
import time
import zlib
from datetime import UTC, datetime
from pathlib import PurePath

from pydantic import BaseModel, Field

from waypost_protocol.batches import Binding, GuardMode
from waypost_protocol.errors import Refusal
from waypost_server.guard.safe_text import Redact, redacted_prefix, safe_line
from waypost_server.guard.word_classifier.topic import Topic
from waypost_server.redaction import Redactor
from waypost_server.store import Record, Store
from waypost_server.workspace.repository import Repository

KIND = "window"

# A killed terminal never says that it closed, so one that stays idle counts as closed.
MAX_IDLE_SECONDS = 12 * 3600
MAX_SIBLING_IDLE_SECONDS = 2 * 3600
"""The limit on the same repository: whoever kills a terminal often goes on in a new one."""
MAX_COMPARED_WINDOWS = 24

MAX_READ_CHARACTERS = 24_000
MAX_IDENTITY_CHARACTERS = 8_000
MAX_RECENT_CHARACTERS = 1_200
MAX_RECENT_MESSAGES = 4


class GuardWindow(BaseModel):
    """One session that a person can type into, as the guard stores it."""

    session_id: str
    cwd: str | None = None
    harness: str | None = None
    parent_id: str | None = None
    root: str | None = None
    """The top of its checkout, or outside one its folder."""
    repository: str | None = None
    """Identifies its repository, and is equal for all worktrees of one."""
    closed: bool = False
    seen: float = 0
    """When it was last active, by its own clock."""
    lag: float = 0
    """How far that clock is behind the daemon's: 0, except in a replay."""
    mode: GuardMode = "hold"
    denies_tools: bool = False
    """The setting as last read, like `mode`, for the callers that cannot wait to read a file."""
    identity: str = ""
    """What it is about. Redacted, as are `recent` and `topic`."""
    objective: int | None = None
    """The checksum of the last task objective to be taken as the identity."""
    recent: list[str] = []
    topic: Topic = Field(default_factory=Topic)
    binding: Binding | None = None

    @property
    def now(self) -> float:
        return time.time() - self.lag

    @property
    def about(self) -> str:
        return safe_line(self.identity)

    @property
    def name(self) -> str:
        """How a person is told of it, such as `the claude window in shop`."""
        kind = f"the {self.harness} window" if self.harness else "the window"
        return safe_line(f"{kind} in {self.folder}" if self.folder else f"{kind} {self.session_id}")

    @property
    def folder(self) -> str:
        return PurePath(self.root or self.cwd or "").name

    def is_open(self, now: float, max_idle: float = MAX_IDLE_SECONDS) -> bool:
        return not self.closed and abs(now - self.seen) < max_idle

    def mark_active(self, at: datetime | None) -> None:
        now = time.time()
        self.closed = False
        self.seen = at.replace(tzinfo=at.tzinfo or UTC).timestamp() if at else now
        self.lag = now - self.seen

    def add_message(self, text: str, redact: Redact) -> None:
        if not text.strip():
            return
        text = redacted_prefix(text, MAX_READ_CHARACTERS, redact)
        if not self.topic.identity and not self.binding:
            self.identity = text[:MAX_IDENTITY_CHARACTERS]
        self.recent = [*self.recent, text[:MAX_RECENT_CHARACTERS]][-MAX_RECENT_MESSAGES:]
        self.topic = self.topic.with_message(text)

    def add_reply(self, reply: str, redact: Redact) -> None:
        self.topic = self.topic.with_reply(redacted_prefix(reply, MAX_READ_CHARACTERS, redact))

    def set_subject(self, goal: str, redact: Redact) -> None:
        self.identity = redacted_prefix(goal, MAX_IDENTITY_CHARACTERS, redact)
        self.topic = self.topic.with_objective(self.identity)

    def adopt_objective(self, objective: str | None, redact: Redact) -> None:
        """Makes a task's objective the subject, once only, so that a later `/guard task` stands."""
        if not objective or self.binding:
            return
        if (checksum := zlib.crc32(objective.strip().encode())) != self.objective:
            self.objective = checksum
            self.set_subject(objective, redact)


class WindowStore:
    """Stores windows. The open ones stay in memory; the rest are read again on a resume."""

    def __init__(self, store: Store) -> None:
        self.loaded: dict[str, GuardWindow] = {}
        self.redactors: dict[str, Redactor] = {}
        """Redactors for the secrets in each session's environment, which are never stored."""
        self.repositories: dict[str, tuple[str, Repository | None]] = {}
        """The folder that git was last asked about for each session, and what it said."""
        self._store = store

    async def recover(self) -> None:
        self.loaded = {w.session_id: w for w in await self._store.live_records(KIND, GuardWindow)}

    async def load(self, session_id: str) -> GuardWindow | None:
        if session_id not in self.loaded and (
            w := await self._store.get(KIND, session_id, GuardWindow)
        ):
            self.loaded.setdefault(session_id, w)
        return self.loaded.get(session_id)

    async def ensure(self, session_id: str) -> GuardWindow:
        found = await self.load(session_id)
        return found or self.loaded.setdefault(session_id, GuardWindow(session_id=session_id))

    async def get(self, session_id: str) -> GuardWindow:
        if window := await self.load(session_id):
            return window
        raise Refusal(
            "notFound", f"There is no session {session_id!r}. `waypost guard status` lists them."
        )

    async def resolve(self, session_id: str | None, cwd: str | None) -> GuardWindow:
        """Returns the window of a session or, given no id, the only open one that holds `cwd`."""
        if session_id:
            return await self.get(session_id)
        if not cwd:
            raise Refusal("invalidParams", "Give sessionId or cwd.")
        here = [w for w in self.open() if PurePath(cwd).is_relative_to(w.root or w.cwd or "?")]
        return _exactly_one(here, f"in {cwd}")

    def find_by_name(self, name: str, source: GuardWindow) -> GuardWindow:
        """Returns the window that a person names by session id, the start of one, or a folder."""
        # Nobody types into a child's session, so what was moved there would never arrive.
        others = [w for w in self.loaded.values() if not (w is source or w.closed or w.parent_id)]
        exact = [w for w in others if w.session_id == name]
        folder = PurePath(name).name
        partial = [
            window
            for window in self.open(source.now)
            if window is not source
            and (window.session_id.startswith(name) or (folder and window.folder == folder))
        ]
        return _exactly_one(exact or partial, f"called {name!r}, other than this one")

    def open(self, now: float | None = None) -> list[GuardWindow]:
        """Returns the windows that a person may be typing in, the most recently active first."""
        found = [w for w in self.loaded.values() if not w.parent_id and w.is_open(now or w.now)]
        return sorted(found, key=lambda window: -window.seen)

    def other_windows(self, own: GuardWindow) -> list[GuardWindow]:
        """Returns the other open windows. A shared channel sees none, and is never one of them."""
        if own.binding:
            return []
        return [w for w in self.open(own.now) if w.session_id != own.session_id and not w.binding]

    def comparable_windows(self, own: GuardWindow) -> list[GuardWindow]:
        """Returns the other windows that a message typed into `own` could be meant for."""
        now = own.now
        return [
            window
            for window in self.other_windows(own)
            if window.topic.mentions
            if window.repository != own.repository or window.is_open(now, MAX_SIBLING_IDLE_SECONDS)
        ][:MAX_COMPARED_WINDOWS]

    def redactor(self, session_id: str) -> Redactor:
        return self.redactors.get(session_id) or Redactor()

    def save(self, window: GuardWindow, live: bool = True) -> asyncio.Future[None]:
        """Starts to write a window. Its topic is only advice, so a turn need not wait for that."""
        done = self._store.commit(records=[Record(KIND, window.session_id, window, live=live)])
        done.add_done_callback(lambda write: write.cancelled() or write.exception())
        return done

    async def unload(self, windows: list[GuardWindow]) -> None:
        """Writes windows, and then drops from memory those that stayed idle meanwhile."""
        last_seen = [window.seen for window in windows]
        await asyncio.gather(*(self.save(window, live=False) for window in windows))
        for window, seen in zip(windows, last_seen, strict=True):
            if window.seen == seen:
                for table in (self.loaded, self.redactors, self.repositories):
                    table.pop(window.session_id, None)


def _exactly_one(windows: list[GuardWindow], where: str) -> GuardWindow:
    if not windows:
        raise Refusal(
            "notFound", f"There is no open window {where}. `waypost guard status` lists them."
        )
    if len(windows) > 1:
        listed = "".join(f"\n  {w.session_id}  {w.about}" for w in windows[:20])
        raise Refusal("ambiguous", f"Several windows could be meant. Name one:{listed}")
    return windows[0]
