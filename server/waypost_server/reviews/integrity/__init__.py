"""Signs in a change that the grading changed instead of the code. No I/O happens here."""

from waypost_server.reviews.integrity.additions import only_adds_tests
from waypost_server.reviews.integrity.context import context_wanted
from waypost_server.reviews.integrity.inline_tests import with_base_tests
from waypost_server.reviews.integrity.inspection import inspect
from waypost_server.reviews.integrity.outline import tests_in
from waypost_server.reviews.integrity.parsed_change import FileChange
from waypost_server.reviews.integrity.paths import Role, role

__all__ = [
    "FileChange",
    "Role",
    "context_wanted",
    "inspect",
    "only_adds_tests",
    "role",
    "tests_in",
    "with_base_tests",
]
