from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def go_cache():
    """One build cache for all tests and workers, since Go takes long to fill one."""
    (folder := Path(__file__).parents[2] / ".tools/go-cache").mkdir(exist_ok=True)
    return folder


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _unskipped((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _unskipped((yield))


def _unskipped(report):
    """A part that is missing must not look like a part that works."""
    if report.skipped:
        report.outcome = "failed"
        report.longrepr = f"An end-to-end test may not be skipped: {report.longrepr}"
        vars(report).pop("wasxfail", None)
    return report
