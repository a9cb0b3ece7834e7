"""Prefers a Makefile's test target, which is how the project itself runs its suites."""

import re
from collections.abc import Callable

from waypost_server.config.check_discovery import scripts
from waypost_server.config.check_discovery.folders import Folder
from waypost_server.config.check_discovery.packages import Candidate, Package
from waypost_server.runners.recognition import recognise

_NEEDS_MORE = re.compile(
    r"(?:docker|podman|sudo|curl|wget|tox|nox)\b.*|.*\b(?:pip3?|go) install .*"
)
_INSTALLED_APART = ("golangci-lint", "staticcheck", "golint", "shellcheck")


def prefer_target(
    folder: Folder, packages: list[Package], installed: Callable[[str], bool]
) -> Package:
    """Returns the folder's test target, and takes from the packages the tests that it replaces."""
    here = [package for package in packages if package.folder == folder]
    has_tests = any(each.purpose == "test" for package in here for each in package.candidates)
    activation = "".join(package.activation for package in here if package.candidates)
    targets = scripts.make_targets(folder)
    for run in (f"make {name}" for name in ("test", "check") if name in targets):
        calls = scripts.calls(folder, run)
        lacks_tool = any(
            c.words[0] in _INSTALLED_APART and not installed(c.words[0]) for c in calls
        )
        needs_more = any(_NEEDS_MORE.fullmatch(" ".join(call.words)) for call in calls)
        known = [recognise(call.words) for call in calls]
        only_lints = known and all(each and each.purpose != "test" for each in known)
        if not scripts.is_fit(folder, run) or (has_tests and (lacks_tool or needs_more)):
            continue
        if only_lints:
            return Package("make", folder, [Candidate("lint", folder, activation + run)])
        tested = {
            call.folder
            for call, each in zip(calls, known, strict=True)
            if each and each.purpose == "test"
        }
        inside = [each for each in packages if folder.contains(each.folder) and each.candidates]
        if has_tests and not tested and len(inside) > len(here):
            continue  # There is no telling which of the packages it tests.
        for package in packages:
            package.candidates = [
                each
                for each in package.candidates
                if each.purpose != "test" or each.folder not in (tested or {folder})
            ]
        return Package("make", folder, [Candidate("test", folder, activation + run)])
    return Package("make", folder)
