"""Whether a change to a test file leaves the tests that were there alone. In doubt, it does not."""

import re
from collections import Counter
from collections.abc import Sequence

from waypost_server.reviews.integrity.languages import language_of
from waypost_server.reviews.integrity.languages.rust import is_test_only
from waypost_server.reviews.integrity.outline import Outline, outline_of
from waypost_server.reviews.integrity.parsed_change import FileChange
from waypost_server.reviews.integrity.paths import is_test_data, role
from waypost_server.reviews.integrity.syntax import Node, dotted, last_name, literals, names

# Names that a runner acts on without any test asking for them.
_IMPLICIT = re.compile(
    r"(?i:(?:async)?(?:set_?up|tear_?down)(?:_?(?:class|method|module|function))?)|pytest\w+"
    r"|__\w+__|init|TestMain|load_tests|run|failureException|assert[A-Z]\w*|fail|collect_ignore\w*"
)
_IMPLICIT_MARKS = re.compile(r"autouse|(?:Before|After)\w*|Rule|ClassRule|RegisterExtension")
_TAMPERS = re.compile(
    r"(?:.*\.)?(?:_?exit|Exit|setattr|defineProperty|register|exec|eval|start|mock|doMock|spyOn"
    r"|stub|extend|chdir|putenv|Setenv)"
)
_ENDS_RUN = re.compile(r"(?:os|process|System|pytest|std\.process)\.(?:_?exit|Exit)")
_SUITE = re.compile(r"(?:test\.)?(?:describe|suite|context)\b.*")
_DECLARES = re.compile(r"(?:it|test|specify|describe|suite|context)(?:\.(?!before|after|use)\w+)*")


def only_adds_tests(change: FileChange) -> bool:
    if change.after is None:
        return False
    old_path = change.old_path or change.path
    if language_of(change.path) is None or is_test_data(change.path):
        return change.before is None or (change.before, old_path) == (change.after, change.path)
    old, new = outline_of(old_path, change.before or b""), outline_of(change.path, change.after)
    if old is None or new is None or new.broken or "__mocks__/" in change.path:
        return False
    if _standing(old) - _standing(new) or _leaks(new) - _leaks(old):
        return False
    if old.language.name == "rust" and role(change.path, ()) == "source":
        before, after = ([n for n in file.root.kids if is_test_only(n)] for file in (old, new))
    else:
        before, after = list(old.root.kids), list(new.root.kids)
    if any(new.module.imports.get(name, at) != at for name, at in old.module.imports.items()):
        return False
    taken = {name for node in before for name in names(node)} | old.module.imports.keys()
    return _Comparison(taken, fresh=change.before is None).extends(before, after)


def _standing(file: Outline) -> Counter[tuple[str, int, int]]:
    return Counter((test.name, test.digest, len(test.declared.skips)) for test in file.tests)


def _leaks(file: Outline) -> Counter[int]:
    """What outlives the test that does it, and so can reach the others."""
    shared = file.module.imports.keys() | {"global", "globalThis"}
    found = Counter(
        node.digest
        for node in file.root.walk("assign", "call")
        if (node.kind == "call" and _ENDS_RUN.fullmatch(dotted(node)))
        or (node.kind == "assign" and _root_of(node.kids[0]) in shared)
    )
    found.update(0 for test in file.tests for s in test.declared.skips if s.kind == "focus")
    return found


def _root_of(target: Node) -> str | None:
    if target.kind not in ("member", "index"):
        return None
    while target.kind in ("member", "index") and target.kids:
        target = target.kids[0]
    return target.text


class _Comparison:
    def __init__(self, taken: set[str], *, fresh: bool) -> None:
        self._taken = taken
        # A new file's set-up applies to its own tests alone.
        self._fresh = fresh

    def extends(self, before: Sequence[Node], after: Sequence[Node]) -> bool:
        gone, added = _unmatched(before, after), _unmatched(after, before)
        imported = {word for node in after if _is_import(node) for word in _words(node)}
        defined = {node.text for node in before if node.kind in ("function", "class")}
        for node in gone:
            if _is_import(node):
                if _words(node) - imported:
                    return False
                continue
            twin = next((other for other in added if _head(other) == _head(node)), None)
            if twin is None or _head(node) is None:
                return False
            added.remove(twin)
            if not self.extends(_members(node), _members(twin)):
                return False
        previous = {word for node in before if _is_import(node) for word in _words(node)}
        return all(self._is_harmless(node, defined, previous) for node in added)

    def _is_harmless(self, node: Node, defined: set[str], imported: set[str]) -> bool:
        if _is_import(node):
            bound = {n.text for n in node.walk("import")} - imported
            return not bound & self._taken
        if node.kind == "class":
            # Go's methods each stand in a class of their own.
            return node.text not in self._taken and node.text not in defined
        if node.kind == "function":
            marks = names(node.kids[0])
            if self._fresh:
                wide = literals(node.kids[0]) & {"session", "package"} and "autouse" in marks
                return not wide and node.text not in ("init", "TestMain")
            implicit = _IMPLICIT.fullmatch(node.text) or any(map(_IMPLICIT_MARKS.fullmatch, marks))
            return not implicit and node.text not in self._taken and node.text not in defined
        if node.kind == "call" and _DECLARES.fullmatch(dotted(node)):
            return True
        if node.kind == "if" and "__name__" in names(node.kids[0]):
            return self._fresh
        if any(_TAMPERS.fullmatch(dotted(call)) for call in _eager_calls(node)):
            return self._fresh and not dotted(node).endswith(("setattr", "start", "register"))
        if self._fresh:
            return True
        bound = {n for a in node.walk("assign") for n in names(a.kids[0])}
        declares = node.kind == "assign" or _is_declaration(node)
        return declares and not bound & self._taken and not any(map(_IMPLICIT.fullmatch, bound))


def _is_declaration(node: Node) -> bool:
    """A type, a field or an export, as opposed to a bare import, a `del` or a `+=`."""
    if node.kind != "other" or not node.kids or node.text == "del":
        return False
    return "type" in node.text.split() or not node.text.endswith("=")


def _eager_calls(node: Node) -> list[Node]:
    if node.kind == "function":
        return []
    inner = [call for kid in node.kids for call in _eager_calls(kid)]
    return [node, *inner] if node.kind == "call" else inner


def _unmatched(nodes: Sequence[Node], others: Sequence[Node]) -> list[Node]:
    available = Counter(node.digest for node in others)
    found = []
    for node in nodes:
        available[node.digest] -= 1
        if available[node.digest] < 0:
            found.append(node)
    return found


def _is_import(node: Node) -> bool:
    if node.kind == "assign":
        return dotted(node.body).partition(".")[0] == "require"
    if node.kind != "other" or not node.kids:
        return False
    return node.kids[0].kind == "import" or node.text.partition(" ")[0] in ("import", "use")


def _words(node: Node) -> set[str]:
    return {found.text for found in node.walk() if found.kind != "other" or not found.kids}


def _head(node: Node) -> tuple[object, ...] | None:
    """What identifies a class, module or suite apart from its members."""
    if node.kind == "class":
        return node.text, node.kids[0].digest, node.kids[1].digest
    if node.kind == "call" and node.body.kind == "function" and _SUITE.fullmatch(dotted(node)):
        return last_name(node), *(kid.digest for kid in node.kids[:-1])
    return None


def _members(node: Node) -> Sequence[Node]:
    return node.body.kids if node.kind == "class" else node.body.body.kids
