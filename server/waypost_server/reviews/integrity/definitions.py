"""Lists what a file defines for others to use, and which of that a change took away."""

import builtins
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from waypost_server.reviews.integrity.class_bases import bases_of
from waypost_server.reviews.integrity.mentions import CLASS, CodeFile, class_name, text_of
from waypost_server.reviews.integrity.parsed_change import ChangedFile
from waypost_server.reviews.integrity.tree_conversion import Raw

_MAX_REMOVED = 300
_MAX_DEPTH = 6
_WRAPPER = re.compile(
    r"decorated_definition|expression_statement|export_statement|enum_body_declarations"
    r"|(?:lexical|variable|var|const|type|field)_declaration|var_spec_list"
)
_DEFINITION = re.compile(
    r"\w*(?:function|method|class|field)_definition|\w*(?:function|method|class|interface|enum"
    r"|record|type_alias)_declaration|(?:function|struct|enum|trait|type|const|static)_item"
    r"|(?:var|const|type)_spec|type_alias|variable_declarator|assignment|enum_constant"
)
_WILDCARD = re.compile(
    r"(?m)^\s*(?:from \S+ import \*|export \* .*|(?:pub\S* )?use [^;]*\*.*|import [^;\n]*\.\*;"
    r"""|(?:import )?\. ".*)|\.\.\.\w[^,}\n]*|Object\.assign\(.*|exports = (?!\{).*"""
)
_DYNAMIC = re.compile(r"__getattr(?:ibute)?__|\b(?:globals|setattr|exec)\(|new Proxy\(|\bDeref\b")
_PRIVATE = re.compile(r"(?m)^[ \t]*private [^=(;\n]{0,200}?(\w+) ?[=(;]")
_COMMON_JS_EXPORT = re.compile(r"(?:module\.)?exports(?:\.(\w+))?")
# What the language provides once a definition of that name is gone.
_PROVIDED = {
    "python": " ".join(dir(builtins)) + " WindowsError unicode basestring long xrange",
    "go": "min max clear any comparable error new len cap copy close print init",
    "rust": "Result Option Box Vec String Default Iterator Ok Err Some None drop",
    "java": "Record Module Process Object String Error Exception Math System",
    "javascript": """fetch structuredClone queueMicrotask setImmediate atob btoa crypto performance
        process Buffer URL URLSearchParams TextEncoder TextDecoder AbortController AbortSignal Blob
        File FormData Headers Request Response Event EventTarget WebSocket Promise Map Set WeakMap
        Symbol AggregateError DOMException ReadableStream isNaN isFinite parseInt parseFloat escape
        window document navigator globalThis __dirname __filename require Awaited Omit Partial
        Record Pick NoInfer Required Readonly""",
}
_INHERITED = re.compile(
    r"__\w+__|to_?[sS]tring|equals|hashCode|clone|default|from|into|valueOf|values|name|constructor"
    r"|ne|lt|le|gt|ge|min|max|clamp|source|description"
)


@dataclass(frozen=True)
class Removed:
    """A definition that the change took out of a file."""

    word: str
    owner: str
    """The class that had it, if any."""
    path: str
    content: bytes
    """Of that file, as it is now."""
    moved: bool
    """Whether a changed file now defines something of that name."""
    only_unexported: bool = False
    was_private: bool = False
    """Whether the language kept it from overriding a member of a base."""
    classes: tuple[str, ...] = ()
    """The owner and its bases, as far as other files define them."""


def removed_definitions(edits: Sequence[ChangedFile]) -> list[Removed]:
    edits = [edit for edit in edits if edit.old or edit.new]
    if not any(edit.old for edit in edits):
        return []
    now = {e.path: CodeFile(e.path, e.change.after or b"") for e in edits if e.new}
    defined = {path: set(_definitions(file)) for path, file in now.items()}
    anywhere = {name for pairs in defined.values() for _, name in pairs}
    found = (
        removed
        for edit in edits
        if edit.old and not (edit.new and edit.new.has_syntax_error)
        for removed in _removed_from(
            CodeFile(edit.old_path, edit.change.before or b""),
            now.get(edit.old_path) or CodeFile(edit.old_path, b""),
            defined.get(edit.old_path, set()),
            anywhere,
        )
    )
    return list(islice(found, _MAX_REMOVED))


def _removed_from(
    old: CodeFile, new: CodeFile, kept: set[tuple[str, str]], anywhere: set[str]
) -> Iterator[Removed]:
    before = list(dict.fromkeys(_definitions(old)))
    gone = [pair for pair in before if pair not in kept]
    if not gone or _DYNAMIC.search(new.text):
        return
    wildcards = set(_WILDCARD.findall(new.text))
    takes_more = bool(wildcards - set(_WILDCARD.findall(old.text)))
    owners = {name for owner, name in kept if not owner} | {owner for owner, _ in kept}
    had, provided = set(before), set(_PROVIDED[old.language.name].split())
    # Go's and Rust's methods may stand in another file than their type.
    apart = {o for o, _ in gone if ("", o) not in had and new.language.name in ("go", "rust")}
    imported = {name for statement in old.root.named_children for name in _imported(statement)}
    private = set(_PRIVATE.findall(old.text))
    for owner, name in gone:
        removed = Removed(name, "", old.path, new.content, name in anywhere)
        if owner not in ("", "export"):
            if (owner in owners or owner in apart) and not _INHERITED.fullmatch(name):
                classes = {owner} if owner in apart else bases_of(owner, new) or set()
                was_private = name.startswith(("#", "__")) or name in private
                yield replace(
                    removed, owner=owner, was_private=was_private, classes=tuple(sorted(classes))
                )
        elif name in provided or takes_more or (wildcards and removed.moved):
            continue
        elif owner == "export":
            yield replace(removed, only_unexported=True)
        elif name in imported and len(old.mentions(name)) > 1 and not new.mentions(name):
            continue  # an import that went with its uses, and was not there for others
        elif not _binds_for_module(new, name):
            yield removed


def _binds_for_module(file: CodeFile, name: str) -> bool:
    """Whether the name is still bound, as by an import or under a condition."""
    for mention in file.mentions(name):
        if mention.kind in ("definition", "import"):
            is_global = mention.node.parent and mention.node.parent.type == "global_statement"
            is_own = mention.function and mention.node.parent == mention.function
            if is_global or (not mention.owner and (is_own or not mention.function)):
                return True
    return False


def _definitions(file: CodeFile) -> Iterator[tuple[str, str]]:
    """Yields each owner and name. JavaScript's exports come again, with the owner `export`."""
    for statement in file.root.named_children:
        found = list(_defined_by(statement, "", 0))
        yield from found
        yield from (("", name) for name in _imported(statement))
        if file.language.name == "javascript":
            yield from (("export", name) for name in _exports(statement, found))


def _imported(statement: Raw) -> Iterator[str]:
    """Yields the names that a Python module takes from another, and so passes on."""
    if statement.type == "import_from_statement":
        for part in statement.children_by_field_name("name"):
            yield text_of(part.child_by_field_name("alias") or part)


def _defined_by(node: Raw, owner: str, depth: int) -> Iterator[tuple[str, str]]:
    if depth > _MAX_DEPTH:
        return
    if _WRAPPER.fullmatch(node.type):
        for child in node.named_children:
            yield from _defined_by(child, owner, depth + 1)
        return
    if receiver := node.child_by_field_name("receiver"):
        owner = (re.findall(r"\w+", text_of(receiver).partition("[")[0]) or [""])[-1]
    if _DEFINITION.fullmatch(node.type):
        fields = ("name", "left", "property")
        for named in (each for field in fields for each in node.children_by_field_name(field)):
            if named.type.endswith("identifier") and text_of(named) != "_":
                yield owner, text_of(named)
    body = node.child_by_field_name("body")
    if body and CLASS.fullmatch(node.type) and not node.child_by_field_name("trait"):
        for member in body.named_children:
            yield from _defined_by(member, class_name(node), depth + 1)


def _exports(statement: Raw, defined: list[tuple[str, str]]) -> Iterator[str]:
    first = statement.named_children[0] if statement.named_children else statement
    if statement.type == "export_statement":
        if all(child.type != "default" for child in statement.children):
            yield from (name for owner, name in defined if not owner)
        if first.type in ("export_clause", "namespace_export"):
            specifiers = (each for each in first.named_children if each.type != "comment")
            yield from (text_of(each).split()[-1] for each in specifiers)
        elif pattern := re.match(r"export \w+ \{([^}]*)\} =", text_of(statement)):
            yield from re.findall(r"\w+", pattern[1])
        return
    while first.type == "assignment_expression":
        target = _COMMON_JS_EXPORT.fullmatch(text_of(first.child_by_field_name("left")))
        first = first.child_by_field_name("right") or statement
        if target and target[1]:
            yield target[1]
        elif target and first.type == "object":
            keys = (
                re.match(r"""(?:async |get |["'])?([\w$]+)""", text_of(p)) for p in first.children
            )
            yield from (key[1] for key in keys if key)
