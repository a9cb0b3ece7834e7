"""What a tool call may discard, as far as its words show. Nothing is run.

A guess that is too wide costs only a copy, since what really went is found out afterwards.
"""

import os
import posixpath
import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from string import Template
from typing import Literal, NamedTuple

from waypost_protocol.tools import Tool
from waypost_server.runtime.call_identity import folder_of, script_of
from waypost_server.runtime.command_kinds import kind_of
from waypost_server.sessions.edit_scope import within
from waypost_server.shell.commands import SimpleCommand, resolve
from waypost_server.shell.programs import Words, has_flag, normalise, operands, option_value
from waypost_server.shell.unparsed import search_commands

Kind = Literal["removed", "overwritten", "tracked", "untracked", "stash"]
"""`removed` and `overwritten` may take any file, and `stash` takes entries of the stash."""

_REMOVERS = frozenset({"rm", "unlink", "shred", "rimraf"})
_PROGRAMS = _REMOVERS | {"git", "gh", "find"}
_SEQUENCERS = frozenset({"merge", "rebase", "cherry-pick", "revert", "am"})
_EXPANDS = re.compile(r"[*?\[{$`]")
# Stands for a path that `mktemp` has yet to make, and that so holds nothing.
_TEMPORARY = "/dev/null/new"
_STASH_ENTRY = re.compile(r"(?:stash@\{)?(\d{1,9})\}?")
_DELETED_BY_PATCH = re.compile(r"(?m)^[ \t]*\*\*\* Delete File: (.+)$")


class Discard(NamedTuple):
    kind: Kind
    path: str
    """Absolute: a file, or a folder with all that it holds."""
    whole: bool = False
    """It reaches all of the checkout that the path is in."""
    exact: bool = True
    """False where only some of those files are meant, as by a glob or a variable."""
    nested: bool = False
    """It reaches into submodules and other repositories."""
    follows_change: bool = False
    """An earlier command of the call may change which files are tracked or ignored."""
    worktree: str | None = None
    """The word that names a worktree, which may be only the end of its path."""
    entry: int | None = None
    """The one entry of the stash that is dropped, where that is known."""
    label: str = ""
    """The command, as a person would name it."""


def find_discards(tool: Tool, cwd: str, env: Mapping[str, str]) -> list[Discard]:
    """Returns what a call that starts in `cwd` may discard."""
    if tool.command is None:
        paths = (posixpath.join(cwd, path) for path in _deleted_by_edit(tool))
        return [Discard("removed", path, label=tool.name) for path in paths]
    script = script_of(tool)
    commands = script.commands
    if not script.complete and ("git" in tool.command or "rm" in tool.command):
        commands = (*commands, *search_commands(tool.command, "(?:git|rm)"))
    if not any(command.program in _PROGRAMS for command in commands):
        return []
    start = posixpath.join(cwd, folder_of(tool, cwd))
    variables = {"HOME": env.get("HOME", "$HOME")}
    found: list[Discard] = []
    moves: list[tuple[Discard, str]] = []
    stashed = changed = False
    # Where the shell is instead, by the folder that a `cd` fails to reach.
    instead: dict[str | None, _Place] = {}
    for command in commands:
        words, place = normalise(command.words), _Place(start, variables).enter(command.folder)
        if not words or words[0] == "export":
            for assignment in (*command.assignments, *words[1:]):
                name, _, value = assignment.partition("=")
                value = _TEMPORARY if value.startswith("$(mktemp") else value
                variables[name] = Template(value).safe_substitute(variables)
        elif words[0] in ("cd", "pushd") and (named := operands(words[1:])):
            before = instead.get(command.folder, place)
            after = before.enter(named[0])
            exists = os.path.isdir(after.folder)  # noqa: PTH112
            if (folder := resolve(command.folder, named[0])) and (before != place or not exists):
                instead[folder] = after if exists else before
        elif words[0] == "mv" and len(named := operands(words[1:])) > 1:
            *sources, target = (place.path("removed", word) for word in named)
            moves += [
                (source._replace(exact=False), posixpath.normpath(target.path))
                for source in sources
            ]
        elif words[0] in _PROGRAMS and "--help" not in words:
            reached = list(_read(command, place, stashed))
            if other := instead.get(command.folder):
                reached += [each._replace(exact=False) for each in _read(command, other, stashed)]
            # What the same call moves there is still under its old name.
            reached += [
                source
                for source, target in moves
                if any(
                    d.kind == "removed" and within(target, posixpath.normpath(d.path))
                    for d in reached
                )
            ]
            found += [
                each._replace(label=" ".join(words), follows_change=changed) for each in reached
            ]
            stashed |= words[:2] == ("git", "stash") and words[2:3] not in (("list",), ("show",))
        changed |= kind_of(command) == "changes"
    return found


class _Place(NamedTuple):
    """The folder that a command runs in, and the variables that are known there."""

    folder: str
    variables: Mapping[str, str]
    known: bool = True
    """False after `cd $X`. The folder is then the last one that was known."""

    def expand(self, word: str) -> str:
        word = re.sub(r"^~(?=/|$)", "$HOME", word.replace("$(pwd)", "$PWD"))
        return Template(word).safe_substitute(self.variables, PWD=self.folder)

    def enter(self, word: str | None) -> "_Place":
        if word is None or {"$", "`"} & {*(folder := self.expand(word))}:
            return self._replace(known=False)
        known = self.known or folder.startswith("/")
        return self._replace(folder=posixpath.join(self.folder, folder), known=known)

    def checkout(self, kind: Kind, *, exact: bool = True) -> Discard:
        return Discard(kind, self.folder, whole=True, exact=exact and self.known)

    def path(self, kind: Kind, word: str) -> Discard:
        """Returns the discard of a path, or of the folder in which its expansions begin."""
        word = self.expand(word)
        if word.startswith(("$", "`", ":")) or not (self.known or word.startswith("/")):
            return self.checkout(kind, exact=False)
        if expansion := _EXPANDS.search(word):
            word = word[: word.rfind("/", 0, expansion.start()) + 1]
        return Discard(kind, posixpath.join(self.folder, word), exact=not expansion)


def _read(command: SimpleCommand, place: _Place, stashed: bool) -> Iterator[Discard]:
    words = normalise(command.words)
    # What `xargs` hands over is not in the text.
    fed = any(normalise(wrapper)[0] == "xargs" for wrapper in command.wrappers)
    if words[0] in _REMOVERS:
        removed = [place.path("removed", word) for word in operands(words[1:]) if word]
        if fed:
            removed.append(place.checkout("removed", exact=False))
        yield from (each._replace(nested=not each.whole) for each in removed)
    elif words[0] == "find" and "-delete" in words:
        end = next(at for at, word in enumerate(words) if word[:1] in ("-", "(", "!"))
        for word in words[1:end] or (".",):
            yield place.path("removed", word)._replace(exact=False)
    elif words[:3] == ("gh", "pr", "checkout") and has_flag(words, "f", "--force"):
        yield place.checkout("overwritten")
    elif words[0] == "git" and len(words) > 1:
        if words[1] in ("show", "cat-file"):
            yield from (place.path("overwritten", word) for word in command.redirects)
        options = command.words[1 : len(command.words) - len(words) + 1]
        for option, value in pairwise(options):
            place = place.enter(value) if option == "-C" else place
        place = place.enter(option_value(options, "--work-tree") or ".")
        nested = words[1] == "submodule" or "--recurse-submodules" in words
        for each in _git(words[1], (*words[2:], *(("$fed",) * fed)), place, stashed):
            yield each._replace(nested=each.nested or nested)


def _git(verb: str, arguments: Words, place: _Place, stashed: bool) -> list[Discard]:
    forced = has_flag(arguments, "f", "--force", "--discard-changes")
    named = operands(arguments, ("-b", "-B", "-s", "--source", "-e", "--exclude", "--orphan"))
    match verb:
        case "reset" if {"--hard", "--merge"} & {*arguments}:
            return [place.checkout("tracked" if named in ((), ("HEAD",)) else "overwritten")]
        case "checkout" | "restore":
            return _checkout(verb, arguments, named, place, forced)
        case "switch" | "checkout-index" if forced:
            return [place.checkout("overwritten", exact=verb == "switch")]
        case "read-tree" if "--reset" in arguments and "-u" in arguments:
            return [place.checkout("overwritten")]
        case "clean" if not has_flag(arguments, "n", "--dry-run") and "-X" not in arguments:
            twice = sum(word.count("f") for word in arguments if word[:1] == "-") > 1
            return [place.path("untracked", w)._replace(nested=twice) for w in named or (".",)]
        case "rm" if forced:
            return [place.path("tracked", word)._replace(nested=True) for word in named]
        case "stash" if named[:1] in (("drop",), ("clear",)):
            if stashed:  # entries may have moved, and what goes into one is still in the files
                return [place.checkout("stash"), place.checkout("overwritten", exact=False)]
            entry = named[0] == "drop" and _STASH_ENTRY.fullmatch(named[1] if named[1:] else "0")
            return [place.checkout("stash")._replace(entry=int(entry[1]) if entry else None)]
        case "worktree" if named[:1] == ("remove",) and forced:
            paths = ((word, place.path("removed", word)) for word in named[1:])
            return [path._replace(nested=True, worktree=word) for word, path in paths]
        case "submodule" if forced or re.search("reset|clean|checkout|restore", " ".join(named)):
            return [place.checkout("overwritten", exact=False)]
        case "apply" if has_flag(arguments, "R", "--reverse"):
            return [place.checkout("tracked", exact=False)]
        case _ if verb in _SEQUENCERS and {"--abort", "--skip"} & {*arguments}:
            return [place.checkout("tracked", exact=False)]
    return []


def _checkout(
    verb: str, arguments: Words, named: Words, place: _Place, forced: bool
) -> list[Discard]:
    if verb == "restore":
        if has_flag(arguments, "S", "--staged") and not has_flag(arguments, "W", "--worktree"):
            return []
    elif forced and "--" not in arguments:
        return [place.checkout("overwritten")]
    elif has_flag(arguments, "bB", "--orphan", "--detach"):
        return []
    if has_flag(arguments, "p", "--patch", "--pathspec-from-file"):
        return [place.checkout("overwritten", exact=False)]
    # A branch's name is taken for a path too. As a rule there is no such file.
    from_index = arguments[:1] == ("--",) or len(arguments) == 1
    return [place.path("tracked" if from_index else "overwritten", word) for word in named]


def _deleted_by_edit(tool: Tool) -> list[str]:
    if tool.kind != "edit":
        return []
    name = tool.name.lower()
    if "patch" not in name:
        return tool.paths or [] if name == "delete" else []
    texts = tool.input.values() if isinstance(tool.input, dict) else [tool.input]
    patch = "\n".join(text for text in texts if isinstance(text, str))
    return [path.strip() for path in _DELETED_BY_PATCH.findall(patch)]
