"""JUnit XML reports."""

from collections.abc import Sequence
from xml.etree import ElementTree

from waypost_server.runners.tally import Tally


def read_junit(reports: Sequence[bytes]) -> Tally:
    tally = Tally("junit")
    for report in reports:
        try:
            root = ElementTree.fromstring(report)
        except (ElementTree.ParseError, ValueError, LookupError):
            tally.stopped = True
            continue
        if root.tag not in ("testsuite", "testsuites"):
            continue
        tally.add()
        for case in root.iter("testcase"):
            name = ".".join(filter(None, (case.get("classname"), case.get("name"))))
            outcomes = {child.tag for child in case}
            if outcomes & {"failure", "error"}:
                tally.add(failed=1)
                tally.failing.append(name)
            elif "skipped" in outcomes:
                tally.add(skipped=1)
            else:
                tally.add(passed=1)
                tally.passing.append(name)
    return tally
