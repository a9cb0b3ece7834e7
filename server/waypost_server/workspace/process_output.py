"""What is kept of a child's output, in bounded memory however much it writes."""

import re

MAX_LINE_BYTES = 16 * 1024 * 1024

_WORD = re.compile(rb"[!-~]{0,1000}")


class Excerpt:
    """The head and the tail of a stream, `keep` bytes in all."""

    def __init__(self, keep: int) -> None:
        self._head_size = keep // 2
        self._tail_size = keep - self._head_size
        self._head = bytearray()
        self._tail = bytearray()
        self._omitted = 0

    def feed(self, data: bytes) -> None:
        room = self._head_size - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        excess = max(0, len(self._tail) - self._tail_size)
        del self._tail[:excess]
        self._omitted += excess

    def text(self) -> str:
        if not self._omitted:
            return (self._head + self._tail).decode(errors="replace")
        # A word that is cut goes whole, since half of a key could not be told for one.
        head, tail = _drop_first_word(self._head[::-1])[::-1], _drop_first_word(self._tail)
        omitted = self._omitted + len(self._head) + len(self._tail) - len(head) - len(tail)
        marker = f"\n[... {omitted} bytes left out ...]\n"
        return (head + marker.encode() + tail).decode(errors="replace")


def _drop_first_word(data: bytearray) -> bytes:
    return _WORD.sub(b"", data, count=1)


class LineSplitter:
    """Splits a stream into whole lines, without their ends. Overlong lines are dropped."""

    def __init__(self) -> None:
        self._pending: bytearray | None = bytearray()  # None while a line is being dropped

    def feed(self, data: bytes) -> list[str]:
        lines = []
        *ended, rest = data.split(b"\n")
        for piece in ended:
            self._extend(piece)
            if self._pending is not None:
                lines.append(self._pending.removesuffix(b"\r").decode(errors="replace"))
            self._pending = bytearray()
        self._extend(rest)
        return lines

    def finish(self) -> list[str]:
        return self.feed(b"\n") if self._pending else []

    def _extend(self, piece: bytes) -> None:
        if self._pending is not None:
            self._pending += piece
            if len(self._pending) > MAX_LINE_BYTES:
                self._pending = None
