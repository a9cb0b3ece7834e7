"""Formats a proof for the terminal. Its line is the daemon's own."""

from collections.abc import Iterator

from waypost.cli.terminal import Line, field
from waypost.client import Json

COLOURS = {"proven": "green", "unexercised": "yellow", "unknown": "yellow"}
MAX_RANGES_IN_SHORT = 4


def line(proof: Json, indent: str = "") -> Line:
    return Line(f"{indent}{proof['summary']}", COLOURS.get(proof["level"]))


def beside_verdict(review: Json) -> Iterator[Line]:
    """Yields the proof's line, unless it would add nothing to the verdict."""
    said = [review.get("summary", ""), *(finding["message"] for finding in review["findings"])]
    if (proof := _measured(review)) and not any(tells(text, proof) for text in said):
        yield line(proof, "  ")


def tells(text: str, proof: Json) -> bool:
    """Whether the text has the proof's line already, or why there is no proof."""
    why_not = proof.get("reason") if proof["level"] == "unknown" else None
    return (why_not or proof["summary"]) in text


def pointer(review: Json) -> Iterator[Line]:
    """Yields the first of the lines that nothing ran and, short of a proof, of the survivors."""
    if not (proof := _measured(review)):
        return
    if unrun := proof["unrun"]:
        places = "; ".join(_by_file(unrun[:MAX_RANGES_IN_SHORT]))
        more = f"; more in `waypost review {review['id']}`" if unrun[MAX_RANGES_IN_SHORT:] else ""
        yield Line(f"  Not run: {places}{more}", "dim")
    if proof["level"] != "proven" and (survivors := proof["survivors"][:MAX_RANGES_IN_SHORT]):
        places = "; ".join(_by_file([each | {"endLine": each["line"]} for each in survivors]))
        yield Line(f"  No test notices a fault at: {places}", "dim")


def details(review: Json) -> Iterator[Line]:
    """Yields the proving tests, the lines that nothing ran, and the mutants."""
    if not (proof := _measured(review)):
        return
    if proof["tests"]:
        yield field("Proven by", "\n".join(proof["tests"]))
    if proof["unrun"]:
        yield field("Not run", "\n".join(_by_file(proof["unrun"])))
    if tried := proof["mutantsTried"]:
        survivors = [f"{m['path']}:{m['line']}: {m['description']}" for m in proof["survivors"]]
        count = f"{tried} tried, {len(survivors) or 'none'} unnoticed by the tests"
        yield field("Mutants", "\n".join([count, *survivors]))
    if (reason := proof.get("reason")) and reason not in proof["summary"]:
        yield field("Given up", reason)


def _measured(review: Json) -> Json | None:
    """Returns the proof. That nothing is known of work that was sent back goes without saying."""
    proof: Json | None = review.get("proof") if review["state"] == "done" else None
    is_noise = proof and proof["level"] == "unknown" and review.get("verdict") == "revise"
    return None if is_noise else proof


def _by_file(ranges: list[Json]) -> list[str]:
    spans: dict[str, list[str]] = {}
    for lines in ranges:
        first, last = lines["line"], lines["endLine"]
        spans.setdefault(lines["path"], []).append(
            f"{first}-{last}" if last > first else str(first)
        )
    return [f"{path}:{', '.join(each)}" for path, each in spans.items()]
