"""Reads JUnit XML reports."""

from collections.abc import Sequence
from xml.etree import ElementTree

from waypost_server.runners.output import ParsedOutput


def read_junit(reports: Sequence[bytes]) -> ParsedOutput:
    parsed = ParsedOutput("junit", is_prose=False)
    for report in reports:
        try:
            root = ElementTree.fromstring(report)
        except (ElementTree.ParseError, ValueError, LookupError):
            parsed.stopped_early = True
            continue
        if root.tag not in ("testsuite", "testsuites"):
            continue
        parsed.count()
        for case in root.iter("testcase"):
            name = ".".join(filter(None, (case.get("classname"), case.get("name"))))
            outcomes = {child.tag for child in case}
            if outcomes & {"failure", "error"}:
                parsed.count(failed=1)
                parsed.failing.append(name)
            elif "skipped" in outcomes:
                parsed.count(skipped=1)
                parsed.skipping.append(name)
            else:
                parsed.count(passed=1)
                parsed.passing.append(name)
    return parsed
