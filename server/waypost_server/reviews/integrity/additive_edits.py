"""Decides whether an edit to a test file only adds tests. In doubt, it does not."""

import re
from collections import Counter
from collections.abc import Sequence

from waypost_server.reviews.integrity.file_roles import is_test_data, role
from waypost_server.reviews.integrity.languages import language_of
from waypost_server.reviews.integrity.languages.rust import is_test_only
from waypost_server.reviews.integrity.parsed_change import FileChange
from waypost_server.reviews.integrity.parsed_file import ParsedFile, parse_file
from waypost_server.reviews.integrity.syntax import Node, literals, names

# Names that a runner acts on without any test asking for them.
_IMPLICIT = re.compile(
    r"(?i:(?:async)?(?:set_?up|tear_?down)(?:_?(?:class|method|module|function))?)|pytest\w+"
    r"|__\w+__|init|TestMain|load_tests|run|failureException|assert[A-Z]\w*|fail|collect_ignore\w*"
)
_IMPLICIT_MARKS = re.compile(r"autouse|(?:Before|After)\w*|Rule|ClassRule|RegisterExtension")
_SIDE_EFFECTS = re.compile(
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
    old, new = parse_file(old_path, change.before or b""), parse_file(change.path, change.after)
    if old is None or new is None or new.has_syntax_error or "__mocks__/" in change.path:
        return False
    if _signatures(old) - _signatures(new) or _global_effects(new) - _global_effects(old):
        return False
    if old.language.name == "rust" and role(change.path, ()) == "source":
        before, after = ([n for n in file.root.kids if is_test_only(n)] for file in (old, new))
    else:
        before, after = list(old.root.kids), list(new.root.kids)
    if any(new.module.imports.get(name, at) != at for name, at in old.module.imports.items()):
        return False
    used_names = {name for node in before for name in names(node)} | old.module.imports.keys()
    return _AdditionCheck(used_names, is_new_file=change.before is None).only_adds(before, after)


def _signatures(file: ParsedFile) -> Counter[tuple[str, int, int]]:
    return Counter((test.name, test.digest, len(test.declared.skips)) for test in file.tests)


def _global_effects(file: ParsedFile) -> Counter[int]:
    """Counts the effects that outlive the test that has them, and so can reach the others."""
    shared = file.module.imports.keys() | {"global", "globalThis"}
    found = Counter(
        node.digest
        for node in file.root.walk("assign", "call")
        if (node.kind == "call" and _ENDS_RUN.fullmatch(node.dotted_name))
        or (node.kind == "assign" and _root_name(node.kids[0]) in shared)
    )
    found.update(0 for _ in file.focus_lines)
    return found


def _root_name(target: Node) -> str | None:
    if target.kind not in ("member", "index"):
        return None
    while target.kind in ("member", "index") and target.kids:
        target = target.kids[0]
    return target.text


class _AdditionCheck:
    def __init__(self, used_names: set[str], *, is_new_file: bool) -> None:
        self._used_names = used_names
        # A new file's set-up applies to its own tests alone.
        self._is_new_file = is_new_file

    def only_adds(self, before: Sequence[Node], after: Sequence[Node]) -> bool:
        removed, added = _unmatched(before, after), _unmatched(after, before)
        imported = _imported_words(after)
        defined = {node.text for node in before if node.kind in ("function", "class")}
        for node in removed:
            if _is_import(node):
                if _imported_words([node]) - imported:
                    return False
                continue
            key = _container_key(node)
            counterpart = next((other for other in added if _container_key(other) == key), None)
            if counterpart is None or key is None:
                return False
            added.remove(counterpart)
            if not self.only_adds(_members(node), _members(counterpart)):
                return False
        previous = _imported_words(before)
        return all(self._is_harmless(node, defined, previous) for node in added)

    def _is_harmless(self, node: Node, defined: set[str], imported: set[str]) -> bool:
        if _is_import(node):
            bound = {n.text for n in node.walk("import")} - imported
            return not bound & self._used_names
        if node.kind == "class":
            # Go's methods each stand in a class of their own.
            return node.text not in self._used_names and node.text not in defined
        if node.kind == "function":
            marks = names(node.kids[0])
            if self._is_new_file:
                wide = literals(node.kids[0]) & {"session", "package"} and "autouse" in marks
                return not wide and node.text not in ("init", "TestMain")
            implicit = _IMPLICIT.fullmatch(node.text) or any(map(_IMPLICIT_MARKS.fullmatch, marks))
            return not implicit and node.text not in self._used_names and node.text not in defined
        if node.kind == "call" and _DECLARES.fullmatch(node.dotted_name):
            return True
        if node.kind == "if" and "__name__" in names(node.kids[0]):
            return self._is_new_file
        if any(_SIDE_EFFECTS.fullmatch(call.dotted_name) for call in _eager_calls(node)):
            lasting = node.dotted_name.endswith(("setattr", "start", "register"))
            return self._is_new_file and not lasting
        if self._is_new_file:
            return True
        bound = {n for a in node.walk("assign") for n in names(a.kids[0])}
        declares = node.kind == "assign" or _is_declaration(node)
        clashes = bound & self._used_names or any(map(_IMPLICIT.fullmatch, bound))
        return declares and not clashes


def _is_declaration(node: Node) -> bool:
    """Whether it is a type, a field or an export, and not a bare import, a `del` or a `+=`."""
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
        return node.body.dotted_name.partition(".")[0] == "require"
    if node.kind != "other" or not node.kids:
        return False
    return node.kids[0].kind == "import" or node.text.partition(" ")[0] in ("import", "use")


def _imported_words(nodes: Sequence[Node]) -> set[str]:
    parts = (part for node in nodes if _is_import(node) for part in node.walk())
    return {part.text for part in parts if part.kind != "other" or not part.kids}


def _container_key(node: Node) -> tuple[object, ...] | None:
    """Returns what identifies a class, module or suite apart from its members."""
    if node.kind == "class":
        return node.text, node.kids[0].digest, node.kids[1].digest
    if node.kind == "call" and node.body.kind == "function" and _SUITE.fullmatch(node.dotted_name):
        return node.last_name, *(kid.digest for kid in node.kids[:-1])
    return None


def _members(node: Node) -> Sequence[Node]:
    return node.body.kids if node.kind == "class" else node.body.body.kids
