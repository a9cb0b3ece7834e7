"""Test tools: which commands run them, how to run fewer files, and what their output says."""

from waypost_server.runners.excerpt import failure_excerpt
from waypost_server.runners.launch_errors import cannot_start
from waypost_server.runners.narrowing import narrow
from waypost_server.runners.output import Outcome
from waypost_server.runners.recognition import may_run_tests, only_builds, runs_tests
from waypost_server.runners.results import (
    Results,
    may_pass_with_failures,
    read_results,
    report_files,
)
from waypost_server.runners.trimming import tests_only

__all__ = [
    "Outcome",
    "Results",
    "cannot_start",
    "failure_excerpt",
    "may_pass_with_failures",
    "may_run_tests",
    "narrow",
    "only_builds",
    "read_results",
    "report_files",
    "runs_tests",
    "tests_only",
]
