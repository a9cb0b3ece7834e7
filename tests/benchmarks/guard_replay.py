"""The guard's holds in real sessions, replayed side by side in the order that they happened.

    python -m tests.benchmarks.guard_replay [--cache FOLDER] [--show] REPOSITORY...

`recorded_chats` says what a repository must have. Every message is taken to be in the right window,
so each hold counts as false; `--show` prints them, to check that. A follow-up of eight words or
more is also tried in the other open windows that never got it, where a hold is a catch.

It uses the shipped fit. A workspace has the files of its repository's HEAD, except in the rows
without files. Nothing records when a window closed, so both extremes are replayed.
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path, PurePath

from tests.benchmarks import recorded_chats
from tests.benchmarks.recorded_chats import Chat, Message
from tests.benchmarks.replaying import git
from waypost_server.guard.default_classifier import classify
from waypost_server.guard.windows import GuardWindow, WindowStore


class Replay:
    def __init__(self, roots: dict[str, str], show: bool, alone=False, closes=False) -> None:
        self._roots, self._show, self._alone, self._closes = roots, show, alone, closes
        self._windows = WindowStore(store=None)
        self._count = Counter()
        self._sent = set()

    def run(self, title: str, chats: list[Chat]) -> None:
        events = [(message, chat) for chat in chats for message in chat.messages]
        self._sent = {(chat.id, *message.text.split()) for message, chat in events}
        for message, chat in sorted(events, key=lambda event: event[0].at):
            window = self._window(chat)
            window.mark_active(message.at)
            if message.by_person:
                self._assess(message, window)
                window.add_message(message.text, str)
            else:
                window.add_reply(message.text, str)
            window.closed = self._closes and message is chat.messages[-1]
        count = self._count
        print(
            f"{title:<40} held {count['held']} of {count['own']}, hints {count['hints']},"
            f" caught {count['caught']} of {count['strays']}",
            flush=True,
        )

    def _window(self, chat: Chat) -> GuardWindow:
        if chat.id not in self._windows.loaded:
            root = self._roots.get(chat.project)
            window = GuardWindow(session_id=chat.id, root=root, repository=chat.project)
            window.topic = window.topic.with_folder(PurePath(chat.cwd).name)
            self._windows.loaded[chat.id] = window
        return self._windows.loaded[chat.id]

    def _others(self, window: GuardWindow) -> list[GuardWindow]:
        return [] if self._alone else self._windows.comparable_windows(window)

    def _assess(self, message: Message, window: GuardWindow) -> None:
        if not window.topic.identity:
            return
        text, others = message.text, self._others(window)
        result = classify(text, window, others)
        self._count.update(own=1, held=int(not result.admits), hints=int(result.doubtful))
        if self._show and not result.admits:
            print(f"  {window.session_id} {message.at:%F %T}: {result.reason}\n    {text[:600]!r}")
        if len(text.split()) >= 8:
            for other in (w for w in others if (w.session_id, *text.split()) not in self._sent):
                rest = [window, *(w for w in others if w is not other)]
                self._count.update(strays=1, caught=int(not classify(text, other, rest).admits))


def workspace(repository: Path, folder: Path) -> str:
    """Makes an empty file for each one that the repository has, and returns the folder."""
    for name in filter(None, git(repository, "ls-tree", "-rz", "--name-only", "HEAD").split("\0")):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return str(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", type=Path, nargs="+", metavar="REPOSITORY")
    parser.add_argument("--cache", type=Path, metavar="FOLDER", help="keep what was parsed")
    parser.add_argument("--show", action="store_true", help="print each held message")
    arguments = parser.parse_args()
    paths, show = [path.resolve() for path in arguments.repositories], arguments.show
    chats = [chat for path in paths for chat in recorded_chats.load(path, arguments.cache)]
    print(f"{len(chats)} sessions")
    with tempfile.TemporaryDirectory() as folder:
        roots = {str(path): workspace(path, Path(folder, str(n))) for n, path in enumerate(paths)}
        for suffix, files in (("", roots), (", without files", {})):
            Replay(files, show).run(f"left open{suffix}", chats)
            Replay(files, show, closes=True).run(f"closed when done{suffix}", chats)
            Replay(files, show, alone=True).run(f"alone{suffix}", chats)


if __name__ == "__main__":
    main()
