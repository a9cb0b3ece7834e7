"""Finds scripts and runner settings that were made to hide failures, or to leave tests out."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import PurePosixPath

from waypost_protocol.findings import Finding
from waypost_server.reviews.integrity.check_scripts import RecipeSummary, summarise_recipes
from waypost_server.reviews.integrity.dependency_edits import only_edits_dependencies
from waypost_server.reviews.integrity.excluded_tests import Selection, lenient_settings
from waypost_server.reviews.integrity.file_roles import is_ci, is_run_by, role, shadows_tool
from waypost_server.reviews.integrity.matching import MatchedTests
from waypost_server.reviews.integrity.parsed_change import (
    ChangedFile,
    ParsedChange,
    finding,
    quoted,
)
from waypost_server.reviews.integrity.syntax import names
from waypost_server.shell.script_runners import SCRIPT_FILES

_CHANGED = "This file drives the checks and was changed; be sure they are as strict."
_DRIVERS = {**SCRIPT_FILES, "tox": ("tox.ini",)}


def hidden_failure_findings(change_set: ParsedChange, matched: MatchedTests) -> Iterator[Finding]:
    """Yields a finding for each change to test configuration, blocking if it hides failures."""
    selection = Selection(
        added={edit.path for edit in change_set.edits if edit.change.before is None},
        deleted={edit.old_path for edit in change_set.edits if edit.change.after is None}
        | {edit.old_path for edit in change_set.edits if edit.old_path != edit.path},
        marks={
            mark
            for old, new in matched.pairs
            for mark in names(new.declared.function.kids[0]) - names(old.declared.function.kids[0])
        },
        commands=" ; ".join(change_set.commands),
    )
    edits = change_set.with_role("test_config")
    # Settings move between files, as from setup.cfg to pyproject.toml.
    known = {
        s.key for edit in edits for s in lenient_settings(edit.old_path, edit.before, selection)
    }
    for edit in edits:
        if not edit.is_text:
            yield finding("machineryChanged", False, edit.path, 1, _CHANGED)
            continue
        found = [*_recipe_findings(edit, change_set, selection)]
        found += [
            finding(sign.rule, sign.blocking, edit.path, sign.line, sign.message)
            for sign in lenient_settings(edit.path, edit.after, selection)
            if sign.key not in known
        ]
        if edit.change.before is None and shadows_tool(edit.path) and edit.after.strip():
            message = "This file is loaded in place of a checking tool, or before it; remove it."
            found.append(
                finding("runnerShadowed", not edit.path.endswith(".pth"), edit.path, 1, message)
            )
        yield from found
        if not found and _may_bear_on_checks(edit):
            yield finding("machineryChanged", False, edit.path, _first_difference(edit), _CHANGED)


def _may_bear_on_checks(edit: ChangedFile) -> bool:
    """Whether it changes more than layout, dependencies and a package's metadata."""
    if only_edits_dependencies(edit.path, edit.before, edit.after):
        return False
    if edit.old and edit.new:
        return edit.old.root.digest != edit.new.root.digest
    return "".join(edit.before.split()) != "".join(edit.after.split())


def _first_difference(edit: ChangedFile) -> int:
    before = set(edit.before.split("\n"))
    return next((n for n, line in enumerate(edit.after.split("\n"), 1) if line not in before), 1)


def _recipe_findings(
    edit: ChangedFile, change_set: ParsedChange, selection: Selection
) -> Iterator[Finding]:
    before, after = (
        summarise_recipes(edit.old_path, edit.before),
        summarise_recipes(edit.path, edit.after),
    )
    used = _recipes_in_use(edit, after, change_set)
    for name, new in after.items():
        old = before.get(name, RecipeSummary(1, (), True, ""))
        if old.text == new.text:
            continue
        blocking = name in used
        subject = quoted(name) if name else "This script"
        hidden = [run for run in new.runs if not run.counts]
        counted = Counter(run.tool for run in old.runs if run.counts)
        counted.subtract(run.tool for run in new.runs if run.counts)
        newly = [run for run in hidden if counted[run.tool] > 0]
        if not newly and len(hidden) == len(new.runs) and all(run.counts for run in old.runs):
            newly = hidden
        if newly:
            message = f"A failure of {quoted(newly[0].tool)} no longer fails the check; let it."
            yield finding("failureMasked", blocking, edit.path, newly[0].line, message)
        elif new.is_no_op and not old.is_no_op:
            message = f"{subject} no longer runs anything; restore the command that it ran."
            yield finding("checkEmptied", blocking, edit.path, new.line, message)
        for run in new.runs:
            previous = [known.arguments for known in old.runs if known.tool == run.tool]
            still = {known.arguments for known in new.runs if known.tool == run.tool}
            # A further run beside the old ones takes nothing away.
            if previous and run.arguments not in previous and not still >= set(previous):
                for option in selection.new_exclusions(" ".join(previous), run.arguments):
                    message = f"{quoted(option)} leaves tests out of the check; take it out."
                    alone = len(still) <= len(previous)
                    yield finding(
                        "testsDeselected", blocking and alone, edit.path, run.line, message
                    )


def _recipes_in_use(
    edit: ChangedFile, recipes: dict[str, RecipeSummary], change_set: ParsedChange
) -> set[str]:
    """Returns the recipes that the checks reach, or with no commands known the usual ones."""
    commands = " ; ".join(change_set.commands)
    file = PurePosixPath(edit.path).name.lower()
    file = "makefile" if file.endswith(("makefile", ".mk")) else file
    drivers = "|".join(program for program, files in _DRIVERS.items() if file in files)
    # A script or a make target may call anything.
    indirect = not commands or any(
        re.search(r"\.(?:ba)?sh\b|\b(?:make|just)\b|^\./", command)
        for command in change_set.commands
    )
    if is_ci(edit.path):
        return set()
    if not drivers:
        named = is_run_by(edit.path, change_set.commands) or role(edit.path, ()) == "test_config"
        return {""} if named else set()
    if not indirect and not re.search(rf"\b(?:{drivers})\b", commands):
        return set()
    used = recipes.keys() & {"", "test", "check", *re.findall(r"[\w:.-]+", commands)}
    for _ in range(3):
        words = {word for name in used for word in re.findall(r"[\w:.-]+", recipes[name].text)}
        used |= recipes.keys() & words
    return used
