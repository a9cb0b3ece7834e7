"""Compares the lines that a proof says nothing ran with another tool's LCOV report.

A proof counts statements and the report counts lines, so a line is compared only if one statement
begins it and nothing else starts there. Definitions, and `try`, which does nothing, are left aside.
"""

import re
from collections import Counter, defaultdict
from pathlib import Path, PurePosixPath

import tree_sitter_javascript
import tree_sitter_python
import tree_sitter_typescript
from tree_sitter import Language, Parser

from tests.benchmarks.replaying import git

GRAMMARS = {
    ".py": tree_sitter_python.language,
    ".ts": tree_sitter_typescript.language_typescript,
    ".tsx": tree_sitter_typescript.language_tsx,
    **dict.fromkeys([".js", ".cjs", ".mjs", ".jsx"], tree_sitter_javascript.language),
}
FUNCTIONS = {
    "function_definition",
    "function_declaration",
    "function_expression",
    "generator_function",
    "generator_function_declaration",
    "arrow_function",
    "method_definition",
}
DECLARATIONS = {"lexical_declaration", "variable_declaration"}
INERT = {"try_statement", "empty_statement", "global_statement", "nonlocal_statement"}
MOST_RANGES = 200

BOTH_RAN, NEITHER_RAN = "run for both", "unrun for both"
ONLY_OURS_UNRUN, ONLY_THEIRS_UNRUN = "unrun only for Waypost", "unrun only for the other tool"
KINDS = [BOTH_RAN, NEITHER_RAN, ONLY_OURS_UNRUN, ONLY_THEIRS_UNRUN]


def is_comparable(proof):
    """Whether `unrun` lists every changed line that nothing ran."""
    return proof.get("statementsRun") is not None and len(proof.get("unrun", [])) < MOST_RANGES


def compare(checkout, sources, proof, lcov):
    """Count the last commit's lines by `KINDS`, and describe each disagreement.

    The lines are those that the proof has as unrun, and those added inside a function.
    """
    unrun = defaultdict(set)
    for lines in proof.get("unrun", []):
        unrun[lines["path"]].update(range(lines["line"], lines["endLine"] + 1))
    counts, disagreements = Counter(), []
    changed = git(checkout, "diff", "--name-only", "-z", "HEAD^", "HEAD", "--", *sources)
    for path, hits in hits_by_file(lcov, checkout).items():
        if path not in changed.split("\0") or PurePosixPath(path).suffix not in GRAMMARS:
            continue
        source, added = (checkout / path).read_bytes(), added_lines(checkout, path)
        for line, in_function in sorted(statement_lines(path, source).items()):
            ours_unrun = line in unrun[path]
            if line not in hits or not (ours_unrun or (in_function and line in added)):
                continue
            if ours_unrun:
                kind = ONLY_OURS_UNRUN if hits[line] else NEITHER_RAN
            else:
                kind = BOTH_RAN if hits[line] else ONLY_THEIRS_UNRUN
            counts[kind] += 1
            if kind in (ONLY_OURS_UNRUN, ONLY_THEIRS_UNRUN):
                text = source.splitlines()[line - 1].decode(errors="replace").strip()
                disagreements.append(f"{kind}: {path}:{line}: {text}")
    return counts, disagreements


def hits_by_file(lcov, checkout):
    """How often each line ran, by path in the checkout."""
    root, files = checkout.resolve(), {}
    for name, record in re.findall(r"^SF:(.*?)\n(.*?)^end_of_record", lcov, re.M | re.S):
        if (path := Path(root, name).resolve()).is_relative_to(root):
            lines = re.findall(r"^DA:(\d+),(\d+)", record, re.M)
            files[path.relative_to(root).as_posix()] = {int(n): int(hits) for n, hits in lines}
    return files


def added_lines(checkout, path):
    diff = git(checkout, "diff", "-U0", "HEAD^", "HEAD", "--", path)
    hunks = re.findall(r"^@@ \S+ \+(\d+)(?:,(\d+))?", diff, re.M)
    return {int(start) + offset for start, count in hunks for offset in range(int(count or 1))}


def statement_lines(path, source):
    """The lines that can be compared, and whether each is inside a function."""
    tree = Parser(Language(GRAMMARS[PurePosixPath(path).suffix]())).parse(source)
    texts, starts = source.split(b"\n"), defaultdict(list)
    pending = [(tree.root_node, False)]
    while pending:
        node, in_function = pending.pop()
        if node.type in DECLARATIONS or (
            node.type.endswith("_statement") and node.type not in INERT
        ):
            row, column = node.start_point
            starts[row + 1].append((not texts[row][:column].strip(), in_function))
        inside = in_function or node.type in FUNCTIONS
        pending += [(child, inside) for child in node.named_children]
    return {line: found[0][1] for line, found in starts.items() if len(found) == 1 and found[0][0]}
