"""Follows a class's bases, to learn whether it may inherit what it no longer defines."""

import re
from collections.abc import Sequence, Set

from waypost_server.reviews.integrity.imports import is_module
from waypost_server.reviews.integrity.mentions import CodeFile

_MAX_DEPTH = 5
_EMPTY = {"object", "ABC", "Protocol", "Generic", "extends", "implements"}
_PLAIN_TRAITS = re.compile(
    r"Display|Debug|Default|From(?:Str)?|Drop|Clone|(?:Partial)?(?:Eq|Ord)|Hash|Error|Send|Sync"
)


def defines_class(file: CodeFile, name: str) -> bool:
    return bool(re.search(rf"\b(?:class|struct|type|enum) {re.escape(name)}\b", file.text))


def bases_of(owner: str, file: CodeFile) -> set[str] | None:
    """Returns the bases that the file gives a class, or None if members may come from elsewhere."""
    name = re.escape(owner)
    if file.language.name == "rust":
        traits = re.findall(rf"\bimpl\b[^{{;]*?(\w+)(?:<[^{{]*>)? for {name}\b", file.text)
        return None if not all(map(_PLAIN_TRAITS.fullmatch, traits)) else set()
    if file.language.name == "go":
        struct = re.search(rf"\b{name}(?:\[.*\])? struct ?\{{([^}}]*)", file.text)
        embeds = struct and re.search(r"(?m)(?:^|;)\s*\*?[\w.\[\]]+\s*(?://.*|`.*)?$", struct[1])
        return None if embeds else set()
    heads = re.findall(rf"(?m)^[\w \t]*\b(?:class|enum) {name}\b([^{{:]*)", file.text)
    if len(heads) != 1 or "lombok" in file.text:
        return None
    bases = heads[0] if file.language.name == "java" else heads[0].partition("implements")[0]
    for _ in range(_MAX_DEPTH):
        bases = re.sub(r"<[^<>]*>|\[[^][]*\]|\b(?:t|typing|abc)\.", " ", bases)
    return set(re.findall(r"\w+", bases)) - _EMPTY


def family_of(
    owner: str, file: CodeFile, files: Sequence[CodeFile], paths: Set[str], depth: int = 0
) -> set[str] | None:
    """Returns the class and all its bases, or None if one of them is not in these files."""
    home = _home_of(owner, file, files, paths)
    if home is None or depth > _MAX_DEPTH or (bases := bases_of(owner, home)) is None:
        return None
    family = {owner}
    for base in bases:
        if (inherited := family_of(base, home, files, paths, depth + 1)) is None:
            return None
        family |= inherited
    return family


def _home_of(
    name: str, user: CodeFile, files: Sequence[CodeFile], paths: Set[str]
) -> CodeFile | None:
    if defines_class(user, name):
        return user
    modules = [each.qualifier for each in user.mentions(name) if each.kind == "import"]
    shares_package = not modules and user.language.name in ("go", "java")
    for file in files:
        is_near = shares_package and file.folder == user.folder
        is_imported = any(is_module(module, user, file.path, paths) for module in modules)
        if (is_near or is_imported) and defines_class(file, name):
            return file
    return None
