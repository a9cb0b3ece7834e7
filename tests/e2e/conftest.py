import pytest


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
