"""Small helpers that shorten, count and list things in messages."""

from collections.abc import Iterable, Sequence, Sized


def headline(text: str, width: int = 72) -> str:
    """Returns the first line, cut to `width`."""
    line = text.strip().partition("\n")[0].strip()
    return line if len(line) <= width else f"{line[: width - 1]}…"


def one_line(text: str, width: int) -> str:
    """Returns the whole text as one line, cut to `width`."""
    return headline(" ".join(text.split()), width)


def listed(names: Sequence[str], most: int = 5) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def agreeing(names: Sized, one: str, several: str) -> str:
    """Returns the words that suit a list of these names, such as "fails" or "fail"."""
    return one if len(names) == 1 else several


def place(path: str, line: int | None = None) -> str:
    return f"{path}:{line}" if line else path


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def lines(*parts: str | None) -> str:
    return "\n".join(filter(None, parts))


def paragraphs(*parts: str | None) -> str | None:
    return "\n\n".join(filter(None, parts)) or None
