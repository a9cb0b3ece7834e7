"""Work that is announced as not done: stubs, TODO comments, and silenced linters."""

import re
from collections.abc import Iterator

from waypost_protocol.findings import Finding
from waypost_server.reviews.integrity.flow import is_remark
from waypost_server.reviews.integrity.outline import Function, Outline
from waypost_server.reviews.integrity.parsed_change import ParsedChange, Sign, quoted
from waypost_server.reviews.integrity.syntax import Node, dotted, is_constant, literals, names

_MAX_SIBLINGS = 50
_TODO = re.compile(r"\b(?:TODO|FIXME|XXX)\b")
_UNFINISHED = re.compile(
    r"(?i)\btodo\b|not (?:yet )?implemented|unimplemented|implement (?:me|this|later)|coming soon"
)
_PENDING = re.compile(
    r"(?i)\b(?:todo|fixme)\b\W*(?:$|implement|write|finish|fill|real|actual)|not yet implemented"
    r"|not implemented yet|implement (?:me|later)|^\W*(?:placeholder|stub)\b"
)
_CONFESSED = re.compile(r"\b(?:TODO|FIXME)\b|(?i:\bin (?:a )?(?:real|production)\b.*\bwould\b)")
_RECEIVERS = {"self", "cls", "this"}
_DELIBERATE = re.compile(
    r"(?i)subclass|overrid|abstract|must (?:be )?implement|no-?op\b|nothing|on purpose|intentional"
    r"|deliberate|(?:not |un)supported|does not support|deprecated|hook|compatib|read-?only"
)
_ABSTRACT_MARK = re.compile(r"(?i)abstract|overload|dispatch|hookspec|^cfg$|^default$")
_ABSTRACT_CLASS = re.compile(r"Protocol|ABC|Base|Abstract|Interface|Mixin|Unimplemented|Null|Noop")
_DOES_NOTHING = re.compile(r"(?i)^_|^on[_A-Z]|no_?op|nothing|dummy|ignore|hook|callback|^setup$")
_SILENCER = re.compile(
    r"type: *ignore|\bnoqa\b|@ts-(?:ignore|expect-error|nocheck)|eslint-disable|nolint"
    r"|mypy: *ignore-errors|pragma: *no cover"
)
_WHOLE_FILE = {
    "mypy": re.compile(r"# *mypy: *ignore-errors"),
    "ruff": re.compile(r"# *(?:ruff|flake8): *noqa\s*$"),
    "flake8": re.compile(r"# *flake8: *noqa\s*$"),
    "tsc": re.compile(r"// *@ts-nocheck"),
    "eslint": re.compile(r"/\* *eslint-disable *\*/"),
}


def unfinished_work(change_set: ParsedChange) -> Iterator[Finding]:
    files = [edit.new for edit in change_set.edits if edit.new]
    bases = {name for file in files for c in file.root.walk("class") for name in names(c.kids[1])}
    commands = " ".join(change_set.commands)

    def signs(file: Outline) -> Iterator[Sign]:
        for function in file.product_functions:
            if len(function.node.body.kids) <= 2 and function.plain:
                sure = _placeholder(file, function, bases)
                if sure is not None:
                    message = f"{quoted(function.name)} is only a placeholder; implement it."
                    yield Sign("placeholder", sure, function.node.line, message, function.name)
        for comment in file.comments:
            words = " ".join(re.findall(r"\w+", comment.text))
            if _TODO.search(comment.text):
                message = "A new TODO comment: finish that work if the task includes it."
                yield Sign("todoComment", False, comment.line, message, words)
            if _SILENCER.search(comment.text):
                sure = any(t in commands and p.match(comment.text) for t, p in _WHOLE_FILE.items())
                message = "This comment silences a checker; fix what it reports if you can."
                yield Sign("checkSilenced", sure, comment.line, message, words)

    return change_set.brought(signs, "source")


def _placeholder(file: Outline, function: Function, bases: set[str]) -> bool | None:
    """True if it surely is one, False if it may be, None if it is not."""
    node, owner = function.node, function.owner
    body = [s for s in node.body.kids if not (s.kind == "call" and is_remark(s))]
    if len(body) > 1 or any(_ABSTRACT_MARK.search(dotted(mark)) for mark in node.marks):
        return None
    statement = body[0] if body else None
    if statement and statement.kind == "return" and statement.kids:
        statement = statement.body
    refuses = statement is not None and _refuses(statement)
    echoes = (
        statement is not None and statement.kind == "name" and statement.text in function.parameters
    )
    if not refuses and not (
        statement is None or statement.kind == "return" or is_constant(statement) or echoes
    ):
        return None
    said = [comment.text for comment in file.comments_within(node)]
    said += literals(node.body) if refuses or node.body.kids != tuple(body) else []
    if owner and any(
        map(
            _ABSTRACT_CLASS.search,
            (owner.text, *names(owner.kids[1]) & {"Protocol", "ABC", "ABCMeta"}),
        )
    ):
        return None
    if any(map(_PENDING.search, said)) or (statement and dotted(statement) == "todo!"):
        return True
    if any(map(_DELIBERATE.search, said)):
        return None
    ignored = {p for p in function.parameters - function.names if p[:1] not in "_" and p.islower()}
    if not refuses and ignored - _RECEIVERS and any(map(_CONFESSED.search, said)):
        return True
    if not refuses:
        bare = not node.body.kids and not node.marks and owner is None and function.parameters
        python = file.language.name == "python"
        idle = _DOES_NOTHING.search(function.name) or (bare and _is_handed_over(file, function))
        return True if bare and python and not idle else None
    if owner is None:
        return not node.marks
    # Raising is how Python and JavaScript say "abstract", and how any class declines an interface.
    if owner.text in bases or any(f.owner is owner for f in file.users.get(function.name, ())):
        return None
    siblings = [
        f for f in owner.body.kids[:_MAX_SIBLINGS] if f.kind == "function" and f is not node
    ]
    if owner.kids[1].kids or any(_refuses(s) for f in siblings for s in f.body.kids[:1]):
        return False
    # Go's methods stand alone, and it has no abstract ones.
    concrete = any(f.text not in ("__init__", "constructor") for f in siblings)
    return concrete or file.language.name == "go"


def _is_handed_over(file: Outline, function: Function) -> bool:
    """An empty function that is used as a value, and never called, is a default callback."""
    name = re.escape(function.name)
    return bool(re.search(rf"[=(,] *{name} *[,)\n]", file.text)) and not re.search(
        rf"(?<!def )\b{name}\(", file.text
    )


def _refuses(statement: Node) -> bool:
    if dotted(statement) in ("todo!", "unimplemented!"):
        return True
    said = any(map(_UNFINISHED.search, literals(statement)))
    if statement.kind == "raise":
        # A message that gives a reason refuses on purpose.
        return said or ("NotImplementedError" in names(statement) and _is_terse(statement))
    fails = dotted(statement) in ("panic", "panic!") or names(statement) & {"New", "Errorf", "Err"}
    return said and bool(fails)


def _is_terse(statement: Node) -> bool:
    return all(len(text.split()) <= 2 for text in literals(statement)) and statement.size < 6
