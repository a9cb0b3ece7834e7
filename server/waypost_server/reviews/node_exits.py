"""Finds test files whose process exited partway under `node --test`.

Node runs each file in a process of its own. If one exits with 0, its remaining tests are left out
of a summary that looks complete. So the tests that a file declares are held against those reported.
"""

import asyncio
import re
from collections import Counter
from collections.abc import Mapping

from waypost_server.reviews.check_results import CheckRun
from waypost_server.reviews.context import Context
from waypost_server.reviews.locate_tests import locations_in

MAX_MENTIONS = 1000
# At the top level, a test is declared under no condition. Node escapes `#` and `\` in titles.
DECLARATION = re.compile(
    r"""(?m)^(?:await )?(?:test|it|describe|suite|require\(.node:test.\))"""
    r"""\((["'`])(\w[^"'`#$\\\n]{0,200}?)(?<! )\1,"""
)


async def files_cut_short(context: Context, result: CheckRun) -> list[str]:
    """Returns the files that began to run, and never reported their last test."""
    if "node:test" not in result.summaries:
        return []
    snapshots = context.workdir.snapshots
    hits = await snapshots.search(context.tree, "node:test", MAX_MENTIONS)
    files = await snapshots.read(context.tree, sorted({hit[0] for hit in hits}))
    return await asyncio.to_thread(_cut_short, files, result)


def _cut_short(files: Mapping[str, bytes], result: CheckRun) -> list[str]:
    reported = {test.partition(" > ")[0] for test in result.outcomes} | result.outcomes.keys()
    # A file that reports no test at all is counted as one, under its own path.
    passed = [f"/{test}" for test, outcome in result.outcomes.items() if outcome == "passed"]
    declared = {path: _titles(content) for path, content in files.items()}
    uses = Counter(title for titles in declared.values() for title in set(titles))
    found = []
    for path, titles in declared.items():
        if not titles or (titles[-1] in reported and uses[titles[-1]] == 1):
            continue
        inside = "/" + path.removeprefix(f"{result.check.cwd}/")
        stands_for_tests = any(test.endswith(inside) for test in passed)
        began = result.names_every_test and any(t in reported and uses[t] == 1 for t in titles)
        last = _last_title(path, files[path]) if stands_for_tests or began else None
        if last and (stands_for_tests or last not in reported):
            found.append(path)
    return found


def _titles(content: bytes) -> list[str]:
    return [title for _, title in DECLARATION.findall(content.decode(errors="replace"))]


def _last_title(path: str, content: bytes) -> str | None:
    """Returns the title of the last declaration that is in no comment or string."""
    text = content.decode(errors="replace")
    lines = {at.line for at in locations_in(path, content)}
    for found in reversed(list(DECLARATION.finditer(text))):
        before = text[: found.start()]
        is_plain = before.count("`") % 2 == 0 and before.rfind("/*") <= before.rfind("*/")
        if is_plain or before.count("\n") + 1 in lines:
            return found[2]
    return None
