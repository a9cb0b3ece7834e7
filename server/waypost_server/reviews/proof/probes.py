"""Puts probes into a source file: calls that write their number to a log when they run.

The log has a line `NUMBER<tab>TEST` for each hit, where the test is as much as the language can
tell: `FILE::NAME`, a file, a package's folder, or nothing. A probe that cannot write the log fails
the program, so that no code is taken for unrun because it ran out of sight, as in a container.
"""

import json
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tree_sitter import Node

from waypost_server.reviews.proof import grammars
from waypost_server.reviews.proof.grammars import child, text_of, unwrapped
from waypost_server.reviews.proof.statements import SourceFile, Statement

LOG_NAME = "hits"
PYTHON_PROBES = "sitecustomize.py"
PYTHON_ALTERATIONS = "waypost_alterations.py"
"""The names of `python_probes.py` and `python_alterations.py` in the log's folder."""


class Edit(NamedTuple):
    """Replaces the bytes from one offset to another."""

    start: int
    end: int
    text: bytes
    order: float = 0
    """Among the edits at one offset."""


_LOG = b"\0log\0"
_FOLDER = b"\0folder\0"
_NAME = b"\0name\0"
_JAVASCRIPT = b"""
;function __waypost__(n) {
  const seen = __waypost__.seen || (__waypost__.seen = {});
  if (seen[n]) return;
  seen[n] = true;
  const { process, expect, __vitest_worker__: vitest } = globalThis;
  const fs = process.getBuiltinModule ? process.getBuiltinModule("fs") : eval("require")("fs");
  const jest = process.env.JEST_WORKER_ID && expect && expect.getState && expect.getState();
  const test = vitest ? vitest.filepath : jest ? jest.testPath
    : process.env.NODE_TEST_CONTEXT && process.argv[1];
  const log = fs.openSync(\0log\0, "a");
  fs.writeSync(log, n + "\\t" + (test || "") + "\\n");
  fs.closeSync(log);
}
"""
_GO = b"""
var waypostSeen@ID [@COUNT]uint32
var waypostFolder@ID, _ = waypostos.Getwd()

func waypost@ID(n int) bool {
	if waypostatomic.LoadUint32(&waypostSeen@ID[n-@ID]) == 0 {
		waypostatomic.StoreUint32(&waypostSeen@ID[n-@ID], 1)
		log, err := waypostos.OpenFile(\0log\0, waypostos.O_WRONLY|waypostos.O_APPEND, 0)
		if err != nil {
			panic(err)
		}
		log.WriteString(wayposttext.Itoa(n) + "\\t" + waypostFolder@ID + "/\\n")
		log.Close()
	}
	return true
}

var _ = waypost@ID(@ID)
"""
_GO_IMPORTS = b'; import (waypostos "os"; wayposttext "strconv"; waypostatomic "sync/atomic")'
_CALLS = {
    "python": b"__waypost_\0name\0__(@N)",
    "javascript": b"__waypost__(@N)",
    "go": b"waypost@ID(@N)",
    "rust": (
        b"{ extern crate std as waypost; static SEEN: waypost::sync::Once = "
        b"waypost::sync::Once::new(); SEEN.call_once(|| { let mut log = "
        b"waypost::fs::OpenOptions::new().append(true).open(\0log\0).unwrap(); "
        b'waypost::io::Write::write_all(&mut log, b"@N\\t\\n").unwrap(); }); }'
    ),
    "java": (
        b'if (System.getProperties().putIfAbsent("waypost.@N", "") == null) try '
        b"(java.io.FileWriter waypostLog = new java.io.FileWriter(\0log\0, true)) { waypostLog"
        b'.write("@N\\t\\n"); } catch (java.io.IOException waypostError) { throw new '
        b"java.io.UncheckedIOException(waypostError); }"
    ),
}
# In Python nothing can go before these on their line, so the probe goes into their heads.
_PYTHON_HEADS = {
    **dict.fromkeys(("if_statement", "elif_clause", "while_statement"), "condition"),
    "for_statement": "right",
    "match_statement": "subject",
}
_LEADING = ("hash_bang_line", "comment")
_CONSTANT_RUST = re.compile(rb"(?:pub\S*\s+)?(?:const|static)\b")


@dataclass(frozen=True)
class ProbedFile:
    """A file with probes, and gaps for the paths that they use."""

    language: str
    template: bytes
    load_probe: int
    """Hit when the file is loaded. In Rust and Java, when any of its functions runs."""
    prelude_at: int = 0
    """Of a Python file, where the line can go that defines the probe."""

    def content(self, folder: Path, *, in_place: bool = False) -> bytes:
        """Returns the text that logs to `folder`. In place, Python's needs no line more."""
        text = self.template
        if self.language == "python" and not in_place:
            call = _CALLS["python"].replace(b"@N", b"%d" % self.load_probe)
            prelude = python_prelude(PYTHON_PROBES, call.partition(b"(")[0]) + call + b"\n"
            text = text[: self.prelude_at] + prelude + text[self.prelude_at :]
        return with_paths(text, folder)


def with_paths(template: bytes, folder: Path) -> bytes:
    """Fills in the paths, as string literals that all the languages read alike.

    Python's probe is named after the folder, since the code under test may be Waypost's own.
    """
    log, top = (
        json.dumps(str(path), ensure_ascii=False).encode(errors="surrogateescape")
        for path in (folder / LOG_NAME, folder)
    )
    return template.replace(_LOG, log).replace(_FOLDER, top).replace(_NAME, folder.name.encode())


def add_probes(file: SourceFile, load_probe: int, numbers: dict[Statement, int]) -> ProbedFile:
    """Returns the file with a probe at each of these statements, which `probed_by` has chosen."""
    ids = b"%d" % load_probe
    call = _CALLS[file.language].replace(b"@ID", ids)
    wanted = list(numbers.items())
    if file.language in ("rust", "java"):
        wanted += [(first, load_probe) for first in function_starts(file)]
    edits = [
        edit
        for statement, number in sorted(wanted, key=lambda each: each[0].node.start_byte)
        for edit in _probe_edits(file.language, statement, call.replace(b"@N", b"%d" % number))
    ]
    if file.language == "javascript":
        edits += javascript_edits(file, _JAVASCRIPT + b"__waypost__(%s);\n" % ids)
    elif file.language == "go":
        count = b"%d" % (max(numbers.values(), default=load_probe) - load_probe + 1)
        edits += go_edits(file, _GO_IMPORTS, _GO.replace(b"@ID", ids).replace(b"@COUNT", count))
    return ProbedFile(file.language, edited(file.content, edits), load_probe, prelude_offset(file))


def probed_by(file: SourceFile, statement: Statement) -> Statement | None:
    """Returns the statement whose probe shows that this one ran. None if no probe can."""
    if file.language == "rust" and _is_constant_rust(statement):
        return None
    takes_probe = statement.kind in ("statement", "body", "value") and not statement.is_declaration
    if takes_probe and file.language == "python" and statement.type in grammars.COMPOUND:
        takes_probe = _python_head(statement.node) is not None
    if takes_probe and not _must_come_first(statement):
        return statement
    parent = statement.parent
    if takes_probe and parent:
        later = parent.children[parent.children.index(statement) + 1 :]
        return probed_by(file, later[0]) if later else None
    inside = (probed_by(file, each) for each in statement.children if not each.is_declaration)
    return next(inside, None)


def function_starts(file: SourceFile) -> list[Statement]:
    functions = (each for each in file.statements if each.kind == "function")
    return [first for function in functions if (first := probed_by(file, function))]


def edited(content: bytes, edits: Iterable[Edit]) -> bytes:
    """Applies edits that do not overlap."""
    pieces, position = [], 0
    for start, end, text, _ in sorted(edits, key=lambda edit: (edit.start, edit.order)):
        pieces += [content[position:start], text]
        position = end
    return b"".join([*pieces, content[position:]])


def around(node: Node, before: bytes, after: bytes) -> list[Edit]:
    """Returns the edits that wrap a node. What was opened last is closed first."""
    return [insert(node.start_byte, before), insert(node.end_byte, after, -1 - node.start_byte)]


def insert(at: int, text: bytes, order: float = 0) -> Edit:
    return Edit(at, at, text, order)


def python_prelude(module: str, function: bytes) -> bytes:
    """Returns a line that runs a module of the log's folder, unless its function is built in."""
    path = b'%s + "/%s"' % (_FOLDER, module.encode())
    source = b'__import__("pathlib").Path(%s).read_bytes()' % path
    run = b'exec(%s, {"__file__": %s, "__name__": "waypost"})' % (source, path)
    return b'\nhasattr(__import__("builtins"), "%s") or %s\n' % (function, run)


def prelude_offset(file: SourceFile) -> int:
    """Returns where the code begins, after any docstring and `from __future__`."""
    return file.statements[0].node.start_byte if file.statements else len(file.content)


def javascript_edits(file: SourceFile, helpers: bytes) -> list[Edit]:
    """Returns the edits that add functions, and keep TypeScript from checking the result."""
    # Jest reads a file's settings from its first comment.
    first = next((n for n in file.root.children if n.type not in _LEADING), file.root)
    unchecked = insert(first.start_byte, b"// @ts-nocheck\n", -math.inf)
    return [unchecked, insert(len(file.content), helpers, math.inf)]


def go_edits(file: SourceFile, imports: bytes, helpers: bytes) -> list[Edit]:
    package = next((n for n in file.root.children if n.type == "package_clause"), None)
    appended = insert(len(file.content), helpers, math.inf)
    return [insert(package.end_byte, imports), appended] if package else []


def _probe_edits(language: str, statement: Statement, call: bytes) -> list[Edit]:
    node = statement.node
    if language == "python" and (head := _python_head(node)):
        return around(head, b"(%s or (" % call, b"))")
    if statement.kind == "value" and language == "javascript":
        return around(node, b"(%s, " % call, b")")
    call += b" " if language == "java" else b"; "
    if statement.kind != "statement":
        return around(node, b"{ " + call, b" }")
    while (above := node.prev_named_sibling) and above.type == "attribute_item":
        node = above
    return [insert(node.start_byte, call)]


def _python_head(node: Node) -> Node | None:
    if node.type != "with_statement":
        return child(node, _PYTHON_HEADS[node.type]) if node.type in _PYTHON_HEADS else None
    clause = next(part for part in node.named_children if part.type == "with_clause")
    manager = child(clause.named_children[0], "value")
    if manager and manager.type == "as_pattern":
        manager = manager.named_children[0]
    is_list = manager and manager.type in ("tuple", "parenthesized_expression")
    return None if is_list else manager


def _must_come_first(statement: Statement) -> bool:
    """Whether it calls a parent's constructor."""
    callee = child(unwrapped(statement.node), "function")
    is_javascript = statement.type == "call_expression" and text_of(callee) == b"super"
    return is_javascript or statement.type == "explicit_constructor_invocation"


def _is_constant_rust(statement: Statement | None) -> bool:
    while statement and not _CONSTANT_RUST.match(text_of(statement.node)[:40]):
        statement = statement.parent
    return statement is not None
