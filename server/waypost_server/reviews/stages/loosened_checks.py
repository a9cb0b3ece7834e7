"""The stage that finds a lint rule, type check or coverage floor that was loosened to pass.

new code, the loosening undone     passes: the check does not need it
new code, the base's settings      passes: it only tempers what the same change made stricter
new code, as it is                 fails: copies differ from the checkout, so nothing is known
"""

from functools import partial

from waypost_protocol.findings import Finding
from waypost_server.reviews.change_set import paths_of
from waypost_server.reviews.check_results import CheckRun
from waypost_server.reviews.context import Context
from waypost_server.reviews.evidence import Evidence, blocker
from waypost_server.reviews.integrity.loosened import (
    Loosened,
    find_loosened,
    may_loosen,
    shadowed_paths,
)
from waypost_server.reviews.integrity.parsed_change import quoted
from waypost_server.reviews.integrity.settings import holds_settings
from waypost_server.text import listed
from waypost_server.workspace.cpu_offload import offload

MAX_CONVENTIONS = 10
MIN_USES_OF_A_CONVENTION = 3


def applies(context: Context) -> bool:
    return any(map(may_loosen, context.change_set.files))


async def run(context: Context, evidence: Evidence) -> Evidence:
    passed = [result for result in evidence.checks if result.status == "passed"]
    if not passed or not (loosened := await _loosened(context)):
        return Evidence()
    snapshots, base = context.workdir.snapshots, context.spec.base
    undone = {each.path: each.undone for each in loosened if each.undone is not None}
    tree = await snapshots.amend(context.tree, undone)
    tree = await snapshots.with_files_from(
        tree, base, [e.path for e in loosened if e.undone is None]
    )
    settings = [path for path in paths_of(context.change_set.files) if holds_settings(path)]
    trees = list(dict.fromkeys((tree, await snapshots.with_files_from(tree, base, settings))))
    for result in passed:
        if failure := await _failure_in_all(context, result, trees):
            return Evidence(waivable=[_finding(loosened, failure)])
    return Evidence()


async def _loosened(context: Context) -> list[Loosened]:
    files, snapshots = context.change_set.files, context.workdir.snapshots
    shadowed = await snapshots.read(context.tree, shadowed_paths(files))
    size = sum(len(side or b"") for file in files for side in (file.before, file.after))
    found = await offload(
        partial(find_loosened, files, shadowed, context.spec.objective or ""), size
    )
    # A new file may begin as the project's other files do.
    added = {file.path for file in files if file.before is None}
    pragmas = {
        what for each in found if each.is_pragma and each.path in added for what in each.what
    }
    usual = set()
    for pragma in sorted(pragmas)[:MAX_CONVENTIONS]:
        uses = await snapshots.search(context.spec.base, pragma, MIN_USES_OF_A_CONVENTION)
        if len(uses) == MIN_USES_OF_A_CONVENTION:
            usual.add(pragma)
    return [each for each in found if each.path not in added or not usual.issuperset(each.what)]


async def _failure_in_all(context: Context, result: CheckRun, trees: list[str]) -> CheckRun | None:
    """Returns the check's failure in the first tree, if it fails in each, and not as it is."""
    check, failures = result.check, []
    summary = f"Running `{check.run}` with the base's settings"
    await context.progress.emit("crossCheck", summary, check.timeout)
    for tree in trees:
        failures.append(await context.run_in_copy(check, tree))
        if failures[-1].status != "failed":
            return None
    as_it_is = await context.run_in_copy(check, context.tree)
    return failures[0] if as_it_is.status == "passed" else None


def _finding(loosened: list[Loosened], failure: CheckRun) -> Finding:
    what = listed([quoted(what) for each in loosened for what in each.what])
    message = (
        f"`{failure.check.run}` passes only because it was loosened ({what}). "
        "Undo that, and mend what it reports."
    )
    first = loosened[0]
    return blocker(
        "checkLoosened", message, path=first.path, line=first.line, evidence=failure.excerpt
    )
