"""Finds the uses that are left of definitions which the change removed.

A use counts only if it can mean nothing else. What a type, a base class from elsewhere or code
that runs at import might supply gets the benefit of the doubt.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from pathlib import PurePosixPath

from waypost_protocol.findings import Finding
from waypost_server.reviews.integrity.class_bases import defines_class, family_of
from waypost_server.reviews.integrity.definitions import Removed
from waypost_server.reviews.integrity.file_roles import is_test_data, role
from waypost_server.reviews.integrity.imports import is_module, module_name, modules_behind
from waypost_server.reviews.integrity.languages import language_of
from waypost_server.reviews.integrity.mentions import (
    CLASS,
    WORD,
    CodeFile,
    Mention,
    ancestors,
    text_of,
)
from waypost_server.reviews.integrity.parsed_change import finding, quoted

_MAX_FILES_PER_NAME = 100
_SELF = ("self", "cls", "this", "Self")


def find_remaining_uses(
    removed: Sequence[Removed], files: Mapping[str, bytes], paths: Set[str]
) -> Iterator[Finding]:
    """`files` are those of the new tree that hold any of the names, and `paths` all that it has."""
    wanted = {word.encode() for each in removed for word in (each.word, *each.classes)}
    code = {
        path: CodeFile(path, content)
        for path, content in files.items()
        if language_of(path) and role(path, ()) != "other" and not is_test_data(path)
    }
    holders: dict[tuple[str, str], list[CodeFile]] = defaultdict(list)
    for file in code.values() if wanted else ():
        for word in wanted.intersection(WORD.findall(file.content)):
            holders[word.decode(), file.language.name].append(file)
    seen = set()
    for each in removed:
        home = code.setdefault(each.path, CodeFile(each.path, each.content))
        others = holders[each.word, home.language.name]
        if not others:
            continue
        if each.owner:
            near = [file for name in each.classes for file in holders[name, home.language.name]]
            family = family_of(each.owner, home, near, paths)
            if each.was_private and not each.moved:
                family = family or {each.owner}
            uses = _member_uses(each, home, others, family) if family else iter(())
        else:
            uses = _uses(each, home, others, paths)
        name = f"{each.owner}.{each.word}".lstrip(".")
        if (each.path, name) not in seen and (use := next(uses, None)):
            seen.add((each.path, name))
            message = (
                f"{quoted(name)} is gone from {quoted(each.path)}, but is still used here; "
                "restore it, or update what uses it."
            )
            yield finding("removedStillUsed", True, use[0].path, use[1].line, message)


def _uses(
    removed: Removed, home: CodeFile, files: Sequence[CodeFile], paths: Set[str]
) -> Iterator[tuple[CodeFile, Mention]]:
    name, language = removed.word, home.language.name
    package = [f for f in files if f.folder == home.folder and language in ("go", "java")]
    if any(_defines_for_package(file, name) for file in package[:_MAX_FILES_PER_NAME]):
        return
    submodule = f"{home.folder}/{name}"
    if (
        home.path.endswith("__init__.py")
        and {f"{submodule}.py", f"{submodule}/__init__.py"} & paths
    ):
        return
    if language == "java" and any(file.path.endswith(f"/{name}.java") for file in files):
        return
    if removed.only_unexported:
        yield from _uses_through_an_index(name, home, files[:_MAX_FILES_PER_NAME], paths)
    stem = module_name(home.path).encode()
    near = [file for file in files if file is home or file in package or stem in file.content]
    for file in sorted(near, key=lambda file: file is not home)[:_MAX_FILES_PER_NAME]:
        # Scripts that are not modules share their names, wherever those are defined.
        is_script = language == "javascript" and not re.search("import|export|require", file.text)
        in_scope = (file is home or file in package) and not removed.only_unexported
        in_scope &= not (is_script and removed.moved)
        if language == "python" and not removed.moved:
            starred = re.findall(r"(?m)^from (\S+) import \*", file.text)
            in_scope |= len(starred) == 1 and is_module(starred[0], file, home.path, paths)
        for mention in file.mentions(name):
            modules = [mention.qualifier] if mention.kind == "import" else []
            if mention.kind == "member":
                modules = modules_behind(mention.qualifier, file)
            refers = bool(modules) and all(is_module(m, file, home.path, paths) for m in modules)
            if (
                refers or (mention.kind == "bare" and in_scope and file.is_unbound(mention))
            ) and not _is_guarded(file, mention):
                yield file, mention


def _uses_through_an_index(
    name: str, home: CodeFile, files: Sequence[CodeFile], paths: Set[str]
) -> Iterator[tuple[CodeFile, Mention]]:
    """Yields imports from a folder around the file, whose index may have had `export *`."""
    folders = PurePosixPath(home.path).parents
    indexes = {str(folder / f"index.{end}") for folder in folders for end in ("js", "ts")} & paths
    if not indexes or any(file.path in indexes for file in files):
        return
    mentions = [(file, mention) for file in files for mention in file.mentions(name)]
    if all(mention.kind != "definition" for _, mention in mentions):
        for file, mention in mentions:
            module = mention.qualifier if mention.kind == "import" else ""
            if any(is_module(module, file, index, paths) for index in indexes):
                yield file, mention


def _defines_for_package(file: CodeFile, name: str) -> bool:
    return any(
        each.kind == "definition"
        and (not each.function or each.node.parent == each.function)
        and not (each.function and each.function.child_by_field_name("receiver"))
        and not any(outer.type == "field_declaration" for outer in ancestors(each.node))
        for each in file.mentions(name)
    )


def _is_guarded(file: CodeFile, mention: Mention) -> bool:
    """Whether the code allows for the name's absence, or asserts it."""
    name = re.escape(text_of(mention.node))
    if re.search(rf"""(?:has|get)attr\([^()]*["']{name}["']|typeof [\w.]*{name}\b""", file.text):
        return True
    for outer in ancestors(mention.node):
        if outer.type in ("try_statement", "with_statement"):
            if re.search(r"(?:Import|ModuleNotFound|Attribute|Name)Error", text_of(outer)):
                return True
        elif outer.type == "expression_statement" and re.search(r"[uU]ndefined", text_of(outer)):
            return True
    return False


def _member_uses(
    removed: Removed, home: CodeFile, files: Sequence[CodeFile], family: set[str]
) -> Iterator[tuple[CodeFile, Mention]]:
    name, owner = removed.word, removed.owner
    if len(files) > _MAX_FILES_PER_NAME:
        return
    uses = [
        (f, m) for f in files for m in f.mentions(name) if m.kind in ("member", "bare", "import")
    ]
    if not uses:
        return
    defined = [(f, m) for f in files for m in f.mentions(name) if _may_define_member(m)]
    if any(_may_supply(file, mention, family, home) for file, mention in defined):
        return
    is_java = home.language.name == "java"
    if is_java and any(file.path.endswith(f"/{name}.java") for file in files):
        return
    for file, mention in uses:
        inside = file is home and mention.owner == owner
        if mention.kind == "import":
            refers = is_java and mention.qualifier.endswith(f".{owner}")
        elif mention.kind == "bare":
            refers = is_java and inside and file.is_unbound(mention) and ".*;" not in file.text
        elif mention.qualifier in _SELF:
            refers = inside
        elif file is not home and defines_class(file, owner):
            refers = False
        else:
            receiver = mention.qualifier.rpartition(".")[2].replace("_", "").lower()
            refers = _has_type(file, mention, owner) or (not defined and receiver == owner.lower())
        if refers and not _is_guarded(file, mention):
            yield file, mention


def _may_define_member(mention: Mention) -> bool:
    """Whether it defines something other than a parameter or a local variable."""
    is_local = mention.function and mention.node.parent != mention.function
    is_key = mention.node.type.endswith("property_identifier")
    return mention.kind == "definition" and bool(mention.qualifier or is_key or not is_local)


def _may_supply(file: CodeFile, definition: Mention, family: set[str], home: CodeFile) -> bool:
    """Whether a definition may be that of the class, of its base or of a class derived from it."""
    if definition.qualifier and definition.qualifier not in _SELF:
        return True
    around = next((a for a in ancestors(definition.node) if CLASS.fullmatch(a.type)), None)
    if around is None:
        receiver = definition.function and definition.function.child_by_field_name("receiver")
        if receiver:
            return not family.isdisjoint(re.findall(r"\w+", text_of(receiver)))
        return file is home or home.language.name in ("go", "rust")
    head = re.split(r"[{\n]", text_of(around)[:500], maxsplit=1)[0]
    return not family.isdisjoint(re.findall(r"\w+", head)) or "impl<" in head


def _has_type(file: CodeFile, mention: Mention, owner: str) -> bool:
    """Whether what the member is taken from is the class, or is declared or made as one."""
    kind = rf"(?:\w+(?:\.|::))*(?:New)?{re.escape(owner)}\b"
    made = rf"(?:new )?{kind}(?:::(?:new|default))?(?:\([^()]*\)| ?\{{[^{{}}]*\}})"
    if re.fullmatch(rf"{kind}|\(?&?{made}\)?", mention.qualifier):
        return True
    if not re.fullmatch(r"(?:(?:self|this)\.)?\w+", mention.qualifier):
        return False
    variable = re.escape(mention.qualifier)
    declared = re.compile(
        rf"(?<![\w.]){variable}(?: :?= &?{made}(?!\.)|:? [&*]?(?:mut )?{kind}(?![.\[(]))"
        rf"|\b{kind} {variable}\b"
    )
    function = text_of(mention.function)
    is_local = "." not in mention.qualifier and any(
        each.kind == "definition" and each.function == mention.function
        for each in file.mentions(mention.qualifier)
    )
    return bool(declared.search(function if function and is_local else file.text))
