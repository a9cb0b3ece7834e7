"""The one way to show a model evidence: numbered, redacted, bounded, and kept as it was sent.

Diffs, files and search hits are read here, from snapshots, so that no caller ever holds the
content of a credentials file.
"""

import asyncio
import posixpath
import re
import secrets
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import accumulate
from pathlib import PurePosixPath
from typing import Literal

from waypost_protocol.events import Event
from waypost_protocol.methods.review import EvidenceList
from waypost_protocol.reviews import ReviewEvidence
from waypost_server.llm.diff_context import FunctionFinder, Source, lines_of, widen
from waypost_server.llm.withheld_files import holds_credentials
from waypost_server.redaction import Redactor
from waypost_server.store import Record, Store
from waypost_server.text import counted, listed, one_line
from waypost_server.workspace.cpu_offload import offload
from waypost_server.workspace.processes import Env
from waypost_server.workspace.snapshots import SnapshotStore

KIND = "evidence"
# Text is redacted before it is cut. This much beyond the cut holds the rest of any secret.
MARGIN_CHARS = 8000
# Room for a part's heading, and for saying that it was cut.
PART_OVERHEAD_CHARS = 60
MIN_PART_CHARS = 500
MAX_TITLE_CHARS = 200
MAX_FILE_LIST_CHARS = 5_000
MAX_LOG_CHARS = 10_000
MAX_LOG_ENTRIES = 80
MAX_SEARCH_HITS = 40
MAX_DIFF_FILES = 80
MAX_DIFF_BYTES_READ = 16 * 2**20
MAX_WIDENED_CHARS_READ = 4 * 2**20
MAX_CONTEXT_LINE_CHARS = 300

WITHHELD = "[withheld: files of this name hold credentials]"

TextKind = Literal[
    "objective",
    "criteria",
    "plan",
    "check",
    "tools",
    "proof",
    "findings",
    "files",
    "command",
    "log",
    "report",
]
Order = Callable[[list[str]], list[str]]
"""Sorts paths, with those that matter most first."""
Finders = Callable[[str], FunctionFinder | None]
"""Returns the way to find the functions of the file at a path, if it has any."""


class EvidencePacket:
    def __init__(self, env: Env, snapshots: SnapshotStore) -> None:
        self.items: list[ReviewEvidence] = []
        self.redact = Redactor(env)
        self.base: str | None = None
        """The tree before the change, once a diff has been shown."""
        self._snapshots = snapshots
        self._sent = 0
        self._renamed_credentials: set[str] = set()
        # Unknown to whoever wrote the text, so no text can pose as another item.
        self._fence = f"evidence-{secrets.token_hex(4)}"

    async def withhold_renamed(self, old: str, new: str) -> None:
        """From now on, withholds under both names the files that are withheld under one."""
        changes = await self._snapshots.changes(old, new) if old != new else []
        renames = [(change.old_path, change.path) for change in changes if change.old_path]
        self._renamed_credentials |= {
            path for names in renames if any(map(self.withholds, names)) for path in names
        }

    def withholds(self, path: str) -> bool:
        return holds_credentials(path) or path in self._renamed_credentials

    async def without_withheld(self, tree: str) -> str:
        """Returns the tree as a model may have it on disk."""
        withheld = list(filter(self.withholds, await self._snapshots.paths(tree)))
        return await self._snapshots.with_files_from(tree, await self._snapshots.empty(), withheld)

    def add(self, kind: TextKind, title: str, text: str, limit: int) -> None:
        """Adds text that is not the content of the repository's files."""
        self._append(kind, title, self.cut(text, limit))

    async def add_diff(
        self, old: str, new: str, limit: int, order: Order = list, finders: Finders | None = None
    ) -> None:
        """Adds each file's diff. With `finders`, what room is left shows functions whole."""
        parts, left_out = await self.read_diff(old, new, limit, order)
        self.base = old
        room = limit - sum(len(part) + PART_OVERHEAD_CHARS for part in parts.values())
        if finders and room > 0:
            parts |= await self._with_whole_functions(parts, new, room, finders)
        for path, part in parts.items():
            self._append("diff", f"Diff of {path}", part)
        if left_out:
            self.add("files", "Left out", f"The diffs of {left_out}.", MAX_FILE_LIST_CHARS)

    async def add_file(
        self, tree: str, path: str, first_line: int, limit: int, last_line: int | None = None
    ) -> None:
        """Adds as many whole lines of the range as fit, and says which they are."""
        name = self._from_top(path)
        title = f"{path}{self._version(tree)}"
        if (content := (await self._read_text(tree, [name])).get(name)) is None:
            return self._append("file", title, "There is no such text file under 1 MiB.")
        if self.withholds(name):
            return self._append("file", title, WITHHELD)
        lines = await asyncio.to_thread(self._safe_lines, content)
        wanted = lines[first_line - 1 : last_line][:limit]
        if not wanted:
            return self._append("file", title, f"It has only {counted(len(lines), 'line')}.")
        numbered = [f"{n}: {line}" for n, line in enumerate(wanted, first_line)]
        sizes = accumulate(len(line) + 1 for line in numbered)
        count = max(sum(size <= limit for size in sizes), 1)
        text, last = self.cut("\n".join(numbered[:count]), limit), first_line + count - 1
        text += f"\n[left out: from line {last + 1} on]" * (count < len(wanted))
        return self._append("file", f"{title}, lines {first_line}-{last} of {len(lines)}", text)

    async def add_search(
        self, tree: str, text: str, limit: int, within: str = "", context: int = 0
    ) -> None:
        """Adds the lines that hold `text`, each with `context` lines before and after it."""
        within = self._from_top(within)
        hits = await self._snapshots.search(tree, text, MAX_SEARCH_HITS + 1, within)
        more, hits = hits[MAX_SEARCH_HITS:], hits[:MAX_SEARCH_HITS]
        paths = list(dict.fromkeys(path for path, _, _ in hits))
        opened = [path for path in paths if context and not self.withholds(path)]
        files, parts = await self._read_text(tree, opened), []
        for path in paths:
            found = [(n, line) for each, n, line in hits if each == path]
            if path in files:
                lines = await asyncio.to_thread(self._safe_lines, files[path])
                parts.append(f"{path}:\n{_around(lines, [n for n, _ in found], context)}")
            else:
                hidden = self.withholds(path)
                parts += [f"{path}:{n}: {WITHHELD if hidden else line}" for n, line in found]
        parts += ["[more lines were left out]"] if more else []
        title = f"Lines{self._version(tree)} that hold {text!r}" + f", in {within}" * bool(within)
        self._append("search", title, self.cut("\n".join(parts) or "There are none.", limit))

    async def add_file_list(self, tree: str) -> None:
        paths = sorted(await self._snapshots.paths(tree), key=lambda path: path.count("/"))
        title = f"The repository's {counted(len(paths), 'file')}"
        self.add("files", title, "\n".join(paths), MAX_FILE_LIST_CHARS)

    def add_log(self, events: Sequence[Event]) -> None:
        """Adds as many of the latest events as fit."""
        lines, room = [], MAX_LOG_CHARS
        for event in sorted(events, key=lambda event: -event.seq)[:MAX_LOG_ENTRIES]:
            line = self.log_line(event, 400)
            if (room := room - len(line) - 1) < 0:
                break
            lines.append(line)
        left_out = ", earlier ones left out" if len(lines) < len(events) else ""
        title = f"The latest log entries, by number{left_out}"
        self._append("log", title, "\n".join(reversed(lines)))

    def log_line(self, event: Event, limit: int) -> str:
        """Returns an entry as one line, with its words cut to `limit`."""
        words = self.cut(str(event.data.get("text") or event.summary), 2 * limit)
        kind = re.sub(r"/|(?=[A-Z])", " ", event.kind).lower().replace("node", "step")
        return f"#{event.seq} {kind} ({event.by}): {one_line(words, limit)}"

    async def read_diff(
        self, old: str, new: str, limit: int, order: Order
    ) -> tuple[dict[str, str], str]:
        """Returns each file's diff, with large ones cut alike, and words for those left out."""
        await self.withhold_renamed(old, new)
        patch = await self._snapshots.diff(old, new, MAX_DIFF_BYTES_READ) if old != new else ""

        def fit() -> tuple[dict[str, str], str]:
            parts = split_diff_by_file(patch, self.withholds)
            paths = order(list(parts))
            count = min(MAX_DIFF_FILES, limit // (MIN_PART_CHARS + PART_OVERHEAD_CHARS))
            shown, rest = paths[:count], paths[count:]
            room = limit - PART_OVERHEAD_CHARS * len(shown)
            limits = share_out([len(parts[path]) for path in shown], room)
            # A mask can be longer than what it hides, which is no reason to cut.
            limits = [n + (room - sum(limits)) // len(shown) for n in limits]
            left_out = f"{counted(len(rest), 'more file')} ({listed(rest)})" if rest else ""
            if len(patch) > MAX_DIFF_BYTES_READ:
                left_out = f"{left_out or paths[-1]} and later ones"
            return {p: self.cut(parts[p], n) for p, n in zip(shown, limits, strict=True)}, left_out

        return await asyncio.to_thread(fit)

    async def read_files(
        self, tree: str, paths: Sequence[str], each: int, total: int
    ) -> dict[str, str]:
        """Returns those of the files that are text, as far as they fit, in order."""
        shown = {}
        for path, text in (await self._read_text(tree, paths)).items():
            limit = min(each, total - len(path)) - PART_OVERHEAD_CHARS
            if limit >= min(len(text), MIN_PART_CHARS):
                shown[path] = await asyncio.to_thread(self.quote, path, text, limit)
                total -= len(path) + len(shown[path]) + PART_OVERHEAD_CHARS
        return shown

    def quote(self, path: str, text: str, limit: int) -> str:
        """Returns text from that file, as far as it may be shown."""
        return WITHHELD if self.withholds(path) else self.cut(text, limit)

    def cut(self, text: str, limit: int) -> str:
        """Returns the text redacted, and cut to `limit` with a word on what was left out."""
        safe = self.redact(text[: limit + MARGIN_CHARS])
        if len(text) > limit + MARGIN_CHARS:
            # Redaction shortens text, which could pull the unchecked edge of the margin into view.
            limit = min(limit, max(len(safe) - MARGIN_CHARS, 0))
        elif len(safe) <= limit:
            return safe
        return f"{safe[:limit]}\n[left out: about {max(len(text) - limit, 1)} more characters]"

    def take_unsent(self) -> str:
        """Returns the items that were added since the last call, as text for the model."""
        new, self._sent = self.items[self._sent :], len(self.items)
        fence = self._fence
        return "\n\n".join(f"<{fence} {e.id}> {e.title}\n{e.text}\n</{fence}>" for e in new)

    def record(self, review_id: str) -> Record:
        return Record(KIND, review_id, EvidenceList(evidence=self.items))

    def _append(self, kind: str, title: str, safe_text: str) -> None:
        id, title = f"E{len(self.items) + 1}", " ".join(self.cut(title, MAX_TITLE_CHARS).split())
        self.items.append(ReviewEvidence(id=id, kind=kind, title=title, text=safe_text))

    def _from_top(self, path: str) -> str:
        """Returns a path as a tree has it. A traceback gives it in full."""
        given, repository = PurePosixPath(posixpath.normpath(path)), self._snapshots.repository
        tops = (top for top in (repository.root, repository.main) if given.is_relative_to(top))
        return "/".join(given.relative_to(next(tops, given.anchor)).parts)

    def _version(self, tree: str) -> str:
        return " (before the change)" if tree == self.base else ""

    def _safe_lines(self, content: str) -> list[str]:
        # Redacted as a whole, since a key that spans lines is not known by its middle.
        return lines_of(self.redact(content))

    async def _with_whole_functions(
        self, diffs: Mapping[str, str], tree: str, room: int, finders: Finders
    ) -> dict[str, str]:
        """Returns those of the diffs that grow by showing their changed functions whole."""
        code = {p: find for p, diff in diffs.items() if _is_edit(diff) and (find := finders(p))}
        sources, size = {}, 0
        for path, text in (await self._read_text(tree, list(code))).items():
            if size + len(text) <= MAX_WIDENED_CHARS_READ:
                sources[path], size = Source(diffs[path], text, code[path]), size + len(text)
        return await offload(partial(widen, sources, room, self.redact), size) if sources else {}

    async def _read_text(self, tree: str, paths: Sequence[str]) -> dict[str, str]:
        files = await self._snapshots.read(tree, paths)
        return {
            p: files[p].decode(errors="replace") for p in paths if b"\0" not in files.get(p, b"\0")
        }


async def stored_packet(store: Store, review_id: str) -> EvidenceList:
    """Returns the packet that a review's model was sent."""
    return await store.get(KIND, review_id, EvidenceList) or EvidenceList(evidence=[])


def share_out(sizes: Sequence[int], total: int) -> list[int]:
    """Splits `total` so that small items are whole, and large ones are cut alike."""
    allowed = [0] * len(sizes)
    for done, index in enumerate(sorted(range(len(sizes)), key=sizes.__getitem__)):
        allowed[index] = min(sizes[index], total // (len(sizes) - done))
        total -= allowed[index]
    return allowed


def split_diff_by_file(
    diff: str, withholds: Callable[[str], bool] = holds_credentials
) -> dict[str, str]:
    """Returns each file's part of a diff. That of a credentials file only names it."""
    files: dict[str, str] = {}
    for part in filter(None, re.split(r"(?m)^(?=diff --git )", diff)):
        # A path may hold " b/", so the header is read only where it names one path twice.
        twice = part.partition("\n")[0].removeprefix("diff --git ")
        old = new = _unquote(twice[len(twice) // 2 + 1 :]).removeprefix("b/")
        if renamed := re.search(r"(?m)^rename from (.*)\nrename to (.*)", part):
            old, new = map(_unquote, renamed.groups())
        secret = withholds(old) or withholds(new)
        files[new] = files.get(new, "") + (f"{new}: {WITHHELD}" if secret else part)
    return files


def _is_edit(diff: str) -> bool:
    """Whether it is all of the diff of a text file that is on both sides, and is not withheld."""
    has_both_sides = re.search(r'(?m)^--- "?a/.*\n\+\+\+ "?b/', diff.partition("\n@@")[0])
    return bool(has_both_sides) and not re.search(r"(?m)^\[", diff)


def _around(lines: Sequence[str], numbers: Sequence[int], context: int) -> str:
    """Returns those lines and their neighbours, numbered, with a mark where some are skipped."""
    near = {n for hit in numbers for n in range(hit - context, hit + context + 1)}
    shown = sorted(n for n in near if 1 <= n <= len(lines))
    return "\n".join(
        "...\n" * (n > shown[0] and n - 1 not in near)
        + f"{n}: {lines[n - 1][:MAX_CONTEXT_LINE_CHARS]}"
        for n in shown
    )


def _unquote(path: str) -> str:
    """Returns a path without the quotes and escapes that git gives an unusual one."""
    return path.strip('"').encode("latin-1", "backslashreplace").decode("unicode_escape", "replace")
