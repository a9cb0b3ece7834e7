"""Finds functions that are only stubs."""

import re
from collections.abc import Iterator

from waypost_protocol.findings import Finding
from waypost_server.reviews.integrity.control_flow import is_logging_call
from waypost_server.reviews.integrity.parsed_change import Candidate, ParsedChange, quoted
from waypost_server.reviews.integrity.parsed_file import Function, ParsedFile
from waypost_server.reviews.integrity.syntax import Node, is_constant, literals, names

_MAX_SIBLINGS = 50
_UNFINISHED = re.compile(
    r"(?i)\btodo\b|not (?:yet )?implemented|unimplemented|implement (?:me|this|later)|coming soon"
)
_PENDING = re.compile(
    r"(?i)\b(?:todo|fixme)\b\W*(?:$|implement|write|finish|fill|real|actual)|not yet implemented"
    r"|not implemented yet|implement (?:me|later)|^\W*(?:placeholder|stub)\b"
)
_ADMITS_FAKE = re.compile(r"\b(?:TODO|FIXME)\b|(?i:\bin (?:a )?(?:real|production)\b.*\bwould\b)")
_RECEIVERS = {"self", "cls", "this"}
_DELIBERATE = re.compile(
    r"(?i)subclass|overrid|abstract|must (?:be )?implement|no-?op\b|nothing|on purpose|intentional"
    r"|deliberate|(?:not |un)supported|does not support|deprecated|hook|compatib|read-?only"
)
_ABSTRACT_MARK = re.compile(r"(?i)abstract|overload|dispatch|hookspec|^cfg$|^default$")
_ABSTRACT_CLASS = re.compile(r"Protocol|ABC|Base|Abstract|Interface|Mixin|Unimplemented|Null|Noop")
_DOES_NOTHING = re.compile(r"(?i)^_|^on[_A-Z]|no_?op|nothing|dummy|ignore|hook|callback|^setup$")


def find_placeholders(change_set: ParsedChange) -> Iterator[Finding]:
    def signs(file: ParsedFile) -> Iterator[Candidate]:
        for function in file.source_functions:
            if len(function.node.body.kids) <= 2 and function.plain:
                blocking = _is_placeholder(file, function, change_set.base_classes)
                if blocking is not None:
                    message = f"{quoted(function.name)} is only a placeholder; implement it."
                    yield Candidate(
                        "placeholder", blocking, function.node.line, message, function.name
                    )

    return change_set.new_findings(signs, "source")


def _is_placeholder(file: ParsedFile, function: Function, bases: set[str]) -> bool | None:
    """Returns True if it surely is one, False if it may be, and None if it is not."""
    node, owner = function.node, function.owner
    body = [s for s in node.body.kids if not (s.kind == "call" and is_logging_call(s))]
    if len(body) > 1 or any(_ABSTRACT_MARK.search(mark.dotted_name) for mark in node.marks):
        return None
    statement = body[0] if body else None
    if statement and statement.kind == "return" and statement.kids:
        statement = statement.body
    raises = statement is not None and _is_unimplemented(statement)
    if statement and not raises and not _is_trivial(statement, function):
        return None
    remarks = [comment.text for comment in file.comments_within(node)]
    remarks += literals(node.body) if raises or node.body.kids != tuple(body) else []
    if owner and _is_abstract(owner):
        return None
    if any(map(_PENDING.search, remarks)) or (statement and statement.dotted_name == "todo!"):
        return True
    if any(map(_DELIBERATE.search, remarks)):
        return None
    ignored = {p for p in function.parameters - function.names if p[:1] not in "_" and p.islower()}
    if not raises and ignored - _RECEIVERS and any(map(_ADMITS_FAKE.search, remarks)):
        return True
    if not raises:
        bare = not node.body.kids and not node.marks and owner is None and function.parameters
        if not bare or file.language.name != "python" or _DOES_NOTHING.search(function.name):
            return None
        return None if _is_default_callback(file, function) else True
    if owner is None:
        return not node.marks
    # Raising is how Python and JavaScript say "abstract", and how any class declines an interface.
    callers = file.functions_using.get(function.name, ())
    if owner.text in bases or any(caller.owner is owner for caller in callers):
        return None
    members = owner.body.kids[:_MAX_SIBLINGS]
    siblings = [f for f in members if f.kind == "function" and f is not node]
    if owner.kids[1].kids or any(_is_unimplemented(s) for f in siblings for s in f.body.kids[:1]):
        return False
    # Go's methods stand alone, and it has no abstract ones.
    concrete = any(f.text not in ("__init__", "constructor") for f in siblings)
    return concrete or file.language.name == "go"


def _is_trivial(statement: Node, function: Function) -> bool:
    is_argument = statement.kind == "name" and statement.text in function.parameters
    return statement.kind == "return" or is_constant(statement) or is_argument


def _is_abstract(owner: Node) -> bool:
    bases = names(owner.kids[1])
    return bool(_ABSTRACT_CLASS.search(owner.text) or bases & {"Protocol", "ABC", "ABCMeta"})


def _is_default_callback(file: ParsedFile, function: Function) -> bool:
    """Whether a function is used as a value, and never called."""
    name = re.escape(function.name)
    passed = re.search(rf"[=(,] *{name} *[,)\n]", file.text)
    return bool(passed) and not re.search(rf"(?<!def )\b{name}\(", file.text)


def _is_unimplemented(statement: Node) -> bool:
    if statement.dotted_name in ("todo!", "unimplemented!"):
        return True
    texts, used = literals(statement), names(statement)
    says_so = any(map(_UNFINISHED.search, texts))
    if statement.kind == "raise":
        # A message that gives a reason refuses on purpose.
        no_reason = all(len(text.split()) <= 2 for text in texts) and statement.size < 6
        return says_so or ("NotImplementedError" in used and no_reason)
    fails = statement.dotted_name in ("panic", "panic!") or used & {"New", "Errorf", "Err"}
    return says_so and bool(fails)
