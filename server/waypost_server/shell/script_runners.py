"""Programs that run a project's named scripts: package managers, make and just."""

from typing import NamedTuple

from waypost_server.shell import programs
from waypost_server.shell.programs import Words

PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun")
_SCRIPT_LISTS = ("npm-run-all", "run-s", "run-p", "turbo", "lerna")
SCRIPT_FILES = {
    **dict.fromkeys((*PACKAGE_MANAGERS, *_SCRIPT_LISTS), ("package.json",)),
    **dict.fromkeys(("make", "gmake"), ("GNUmakefile", "makefile", "Makefile")),
    "just": ("justfile", "Justfile", ".justfile"),
}
_BEFORE_NAME = frozenset({"run", "run-script", "recursive", "workspaces", "foreach"})
_TEST_ALIASES = frozenset({"test", "t", "tst", "it", "install-test", "cit", "install-ci-test"})


class ScriptCall(NamedTuple):
    names: Words
    """Empty for the first target."""
    arguments: Words


def script_call(words: Words) -> ScriptCall | None:
    """Returns the scripts or targets that a command asks for, or None if it asks for none."""
    program, arguments = programs.program_of(words[0]), words[1:]
    if program not in SCRIPT_FILES:
        return None
    own = arguments[: arguments.index("--")] if "--" in arguments else arguments
    valued = programs.GLOBAL_OPTIONS.get(program, frozenset())
    if program not in PACKAGE_MANAGERS:
        names = tuple(name for name in programs.operands(own, valued) if "=" not in name)
        return ScriptCall(names, tuple(word for word in arguments if word not in names))
    rest = programs.after_options(arguments, valued)
    while rest and (rest[0] in _BEFORE_NAME or rest[0] == "workspace"):
        rest = programs.after_options(rest[2 if rest[0] == "workspace" else 1 :], valued)
    explicit = not {"run", "run-script"}.isdisjoint(arguments[: len(arguments) - len(rest)])
    if not rest or (program == "npm" and not explicit and rest[0] not in _TEST_ALIASES):
        return None
    name = "test" if not explicit and rest[0] in _TEST_ALIASES else rest[0]
    return ScriptCall((name,), rest[1:])
