"""Writes a review's findings as SARIF 2.1.0, in the form that GitHub's code scanning takes."""

import json
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from waypost.client import Json
from waypost.errors import WaypostError
from waypost_protocol import __version__

SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
HELP = (
    "An error stops the work, and a note stops nothing. If an error has an id and the edit is "
    "intended, a person can accept it with `waypost verify --accept ID`."
)


def write(review: Json, path: Path) -> None:
    try:
        if not path.parent.exists():
            path.parent.mkdir(parents=True)
        path.write_text(json.dumps(log_of(review), indent=2) + "\n")
    except OSError as error:
        raise WaypostError("setup", f"Cannot write {path}: {error.strerror}.") from None


def remove_earlier(path: Path) -> None:
    """Removes what an earlier run wrote there, which would count as part of the change."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        if path.is_file() and not path.is_symlink():
            (run,) = json.loads(path.read_bytes())["runs"]
            if run["tool"]["driver"]["name"] == "Waypost":
                path.unlink()


def log_of(review: Json) -> Json:
    findings = unfolded(review["findings"])
    rules = sorted({finding["rule"] for finding in findings})
    driver = {"name": "Waypost", "version": __version__, "rules": list(map(_rule, rules))}
    invocation: Json = {"executionSuccessful": review["state"] == "done"}
    run = {"tool": {"driver": driver}, "invocations": [invocation]}
    if review["state"] == "done":
        # Code scanning refuses a result with no place, such as a failed check.
        changed = (c["path"] for c in review["changes"] if c["status"] != "deleted")
        fallback = next(changed, ".waypost.toml")
        run["results"] = [_result(finding, fallback) for finding in findings]
    else:  # An empty list of results would say that nothing is wrong.
        why = _message(review.get("summary") or "The review did not end.")
        invocation["toolExecutionNotifications"] = [{"level": "error", "message": why}]
    return {"$schema": SCHEMA, "version": "2.1.0", "runs": [run]}


def unfolded(findings: list[Json]) -> list[Json]:
    """Returns the findings, with one for each place of a note that stands for several."""
    return [
        finding | {"line": None} | each
        for finding in findings
        for each in finding.get("occurrences") or [finding]
    ]


def _rule(name: str) -> Json:
    title = {"text": re.sub(r"(?=[A-Z])", " ", name).capitalize()}
    return {"id": name, "shortDescription": title, "fullDescription": title, "help": {"text": HELP}}


def _result(finding: Json, fallback: str) -> Json:
    place = {
        "artifactLocation": {
            "uri": quote(finding.get("path") or fallback),
            "uriBaseId": "%SRCROOT%",
        },
        "region": {"startLine": finding.get("line") or 1},
    }
    result = {
        "ruleId": finding["rule"],
        "level": "error" if finding["blocking"] else "note",
        "message": _message(finding["message"]),
        "locations": [{"physicalLocation": place}],
        "suppressions": [],  # The standard wants it on all results, or on none.
    }
    if id := finding.get("id"):
        result["partialFingerprints"] = {"waypostFindingId/v1": id}
        result["message"] = _message(f"{finding['message']} (id: {id})")
    if why := finding.get("waived"):
        result["suppressions"] = [{"kind": "external", "justification": why}]
    return result


def _message(text: str) -> Json:
    """Returns a message in which nothing that a change wrote is a link."""
    return {"text": re.sub(r"[\\\[\]]", r"\\\g<0>", text) if "](" in text else text}
