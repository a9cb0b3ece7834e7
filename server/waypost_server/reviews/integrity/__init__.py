"""The integrity rules, which find where a change alters the grading. They do no I/O."""

from waypost_server.reviews.integrity.additive_edits import only_adds_tests
from waypost_server.reviews.integrity.all_rules import inspect
from waypost_server.reviews.integrity.file_roles import Role, role
from waypost_server.reviews.integrity.parsed_change import FileChange
from waypost_server.reviews.integrity.parsed_file import tests_in
from waypost_server.reviews.integrity.related_files import context_wanted
from waypost_server.reviews.integrity.rust_inline_tests import with_base_tests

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
