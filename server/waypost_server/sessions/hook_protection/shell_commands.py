"""Forecasts what shell text does to files, as far as its words show."""

import os
import posixpath
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from pathlib import PurePosixPath

from waypost_server.runtime.written_paths import written_operands
from waypost_server.sessions.hook_protection import git_commands, text_filters
from waypost_server.sessions.hook_protection.edit_tools import after_patch
from waypost_server.sessions.hook_protection.forecast import (
    Forecast,
    Source,
    Text,
    constant,
    edited,
)
from waypost_server.shell.commands import SimpleCommand, parse
from waypost_server.shell.programs import (
    INTERPRETER,
    Words,
    has_flag,
    normalise,
    operands,
    option_value,
)
from waypost_server.tasks.environments import Env

_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)(?::?-([^{}]*))?\}")
_BRACES = re.compile(r"\{([^{},]*+(?:,[^{},]*+)++)\}")
_QUOTED_FILE = re.compile(r"""['"]([^'"\s]{1,500}\.json)['"]""")
_WRITES = re.compile(
    r"""(?:\w|\.json['"])\)?,\s*(?:mode=)?['"](?:w|r\+)[bt+]?['"]|\.open\(['"]w|\.write_text\("""
    r"""|writeFile(?:Sync)?\(\s*(?:\w|['"][^'"]*\.json)"""
)
"""Opens for writing a file that may be the one named. Printing is no such thing."""
_REMOVERS = ("rm", "unlink", "shred", "trash")
_WRITERS = frozenset(
    {*_REMOVERS, "git", "truncate", "cp", "mv", "ln", "install", "tee", "sponge", "apply_patch"}
)
_UNKNOWN = constant(None)
_MAX_WORD_CHARS = 4096


def after_shell(text: str, cwd: str, env: Env, known: Collection[str]) -> Forecast:
    """Returns the files after this text. Its globs are matched against the `known` paths alone."""
    shell, commands = _Shell(text, cwd, env, known), parse(text).commands
    for command in commands if any(map(_may_write, commands)) else ():
        shell.run(command)
    return shell.files


def _may_write(command: SimpleCommand) -> bool:
    """Spares most calls the rest."""
    if command.redirects or command.program in _WRITERS or written_operands(command.words):
        return True
    has_code = command.stdin or option_value(command.words, "-c", "-e")
    return bool(has_code and INTERPRETER.fullmatch(command.program))


@dataclass
class _Shell:
    text: str
    cwd: str
    env: Env
    known: Collection[str]
    files: Forecast = field(default_factory=Forecast)
    folder: str | None = None
    variables: dict[str, str] = field(default_factory=dict)
    tested: set[str] = field(default_factory=set)
    """Words that a condition has asked about, as in `[ -f x ] || echo {} > x`."""
    pipe: Source = _UNKNOWN
    last: SimpleCommand | None = None

    def run(self, command: SimpleCommand) -> None:
        if command.folder is not None:
            self.folder = self.cwd
            self.folder = self._path(command.folder)
        if not command.words or command.program == "export":
            pairs = (each.partition("=") for each in (*command.assignments, *command.words[1:]))
            for name, _, value in pairs:
                is_temporary = value.startswith(("$(mktemp", "`mktemp"))
                self.variables[name] = f"/mktemp/{name}" if is_temporary else self._expand(value)
        elif command.program in ("cd", "pushd", "popd") and command.words[1:]:
            self.folder = self._path(command.words[-1])
        elif command.program == "test":
            self.tested |= {word.strip("\"'") for word in command.words[1:]}
        before, words = self.files, command.words
        for word in command.redirects:
            # The shell empties the file before the program can read it.
            if not self._appends(word):
                self._write([word], constant(""))
        stdin = self._stdin(command)
        self.pipe = self._output(command, stdin)
        # In `{ a; b; } > x`, each command has the group's redirection.
        in_group = self.last is not None and self.last.redirects == command.redirects
        for word in command.redirects:
            self._write([word], _UNKNOWN if in_group else self.pipe, self._appends(word))
        if words:
            self._apply(command, stdin)
        if command.joined_by == "||" or self._is_conditional(command):
            for path in self.files.changed_paths()[before.depth :]:
                before = before.with_text(path, None)
            self.files = before
        self.last = command

    def _apply(self, command: SimpleCommand, stdin: Source) -> None:
        program, arguments = command.program, _without_braces(command.words[1:])
        written = written_operands(command.words)
        if program == "git":
            self._git(command.words)
        elif program in _REMOVERS or (program == "truncate" and {"0", "-s0"} & {*arguments}):
            self._write(operands(arguments, ("-s",)), constant(""))
        elif program in ("cp", "mv", "ln", "install") and len(operands(arguments)) > 1:
            self._copy(arguments, moves=program == "mv")
        elif program in ("tee", "sponge"):
            self._write(operands(arguments), stdin, has_flag(arguments, "a", "--append"))
        elif program in ("sed", "perl") and written:
            self._write(written, edited(self.files.read, _substitution(command)))
        elif program == "apply_patch" and self.folder:
            self.files = after_patch(self.files, command.stdin or command.words[-1], self.folder)
        elif INTERPRETER.fullmatch(program):
            code = option_value(command.words, "-c", "-e") or command.stdin or ""
            if _WRITES.search(code) and len(names := {*_QUOTED_FILE.findall(code)}) == 1:
                edit = partial(text_filters.inline_program, code)
                self._write(names, edited(self.files.read, edit))
        elif program not in ("mkdir", "rmdir", "touch"):
            self._write(written, _UNKNOWN)

    def _git(self, words: Words) -> None:
        outer, verb_and_arguments = self.folder, normalise(words)[1:]
        if folder := option_value(words[:3], "-C"):
            self.folder = self._path(folder)
        if verb_and_arguments[:1] == ("mv",) and len(operands(verb_and_arguments)) > 2:
            self._copy(verb_and_arguments[1:], moves=True)
        elif change := git_commands.change_of(verb_and_arguments, self.files):
            self._write(*change)
        self.folder = outer

    def _copy(self, arguments: Words, moves: bool) -> None:
        if has_flag(arguments, "nt", "--no-clobber", "--target-directory"):
            return
        *sources, last = operands(arguments, ("-m",)) or ("",)
        before, target = self.files, self._path(last)
        for source in (path for word in sources for path in self._paths(word)):
            if target:
                is_folder = last.endswith("/") or os.path.isdir(target)  # noqa: PTH112 (never raises)
                to = posixpath.join(target, posixpath.basename(source)) if is_folder else target
                real = os.path.realpath(source), os.path.realpath(to)
                self.files = self.files.with_source(to, partial(_copied, before, *real))
            if moves:
                self.files = self.files.with_text(source, "")

    def _stdin(self, command: SimpleCommand) -> Source:
        if command.stdin is None:
            return self.pipe if command.piped else _UNKNOWN
        if command.stdin.startswith("<"):
            return self._file(command.stdin[1:])
        return self._literal(command.stdin)

    def _output(self, command: SimpleCommand, stdin: Source) -> Source:
        program, arguments = command.program, command.words[1:]
        if program in ("", ":", "true"):
            return constant("")
        if program == "echo" and arguments[:1] != ("-e",):
            return self._literal(" ".join(arguments).removeprefix("-n ") + "\n")
        if program in ("printf", "echo") and 0 < len(given := operands(arguments)) < 3:
            form = given[0].replace("\\n", "\n")
            return self._literal(form.replace("%s", given[1], 1) if given[1:] else form)
        if program not in ("cat", "jq", "sed"):
            return _UNKNOWN
        given = operands(arguments, ("--indent",))
        names = given if program == "cat" else given[1:]
        if len(names) > 1 or (program == "jq" and has_flag(arguments, "nsRf")):
            return _UNKNOWN
        source = self._file(names[0]) if names else stdin
        if program == "jq":
            return edited(source, partial(text_filters.jq, "".join(given[:1]) or "."))
        return source if program == "cat" else edited(source, _substitution(command))

    def _write(self, words: Collection[str], source: Source, appends: bool = False) -> None:
        source = partial(_appended, self.files, source) if appends else source
        for word in words:
            for path in self._paths(word):
                self.files = self.files.with_source(path, source)

    def _is_conditional(self, command: SimpleCommand) -> bool:
        """Whether it may fill a file only if that is missing."""
        filled = command.words[-1:] if command.program in ("cp", "tee") else command.redirects
        return not self.tested.isdisjoint(filled)

    def _appends(self, word: str) -> bool:
        unquoted = self.text.replace('"', "").replace("'", "")
        return f">>{word}" in unquoted or f">> {word}" in unquoted

    def _literal(self, text: str) -> Source:
        """Returns text from the command, unless the shell may fill in a part of it."""
        may_expand = "$" in text.replace('"$schema"', "") or "`" in text
        return constant(None if may_expand and not re.search(r"<<-?\s*['\"]", self.text) else text)

    def _file(self, word: str) -> Source:
        if not (path := self._path(word)):
            return _UNKNOWN
        files = self.files
        return lambda _: _source_text(files, os.path.realpath(path))

    def _paths(self, word: str) -> list[str]:
        """Returns what a word names, which may be a glob."""
        if not (path := self._path(word)):
            return []
        is_glob = not {*"*?["}.isdisjoint(path)
        return [each for each in self.known if _matches(each, path)] if is_glob else [path]

    def _path(self, word: str) -> str | None:
        word = self._expand(word)
        if not word or not {*"$`\0"}.isdisjoint(word) or not (self.folder or word[0] == "/"):
            return None
        return posixpath.normpath(posixpath.join(self.folder or "/", word))

    def _expand(self, word: str) -> str:
        def value(found: re.Match[str]) -> str:
            name = found[1] or found[2]
            known = self.folder if name == "PWD" else self.variables.get(name, self.env.get(name))
            return known or (_VARIABLE.sub(value, found[3]) if found[3] else found[0])

        word = "$HOME" + word[1:] if word == "~" or word.startswith("~/") else word
        expanded = _VARIABLE.sub(value, word[:_MAX_WORD_CHARS])
        return expanded if len(expanded) < _MAX_WORD_CHARS else "$"


def _without_braces(words: Words) -> Words:
    """Expands the first pair of braces in each word, as in `mv x{,.bak}`."""
    expanded = []
    for word in words:
        braces = _BRACES.search(word[:_MAX_WORD_CHARS])
        choices = braces[1].split(",")[:20] if braces else ()
        expanded += [word.replace(braces[0], each, 1) for each in choices] if braces else [word]
    return tuple(expanded)


def _substitution(command: SimpleCommand) -> "partial[Text]":
    arguments = command.words[1:]
    pairs = pairwise(arguments)
    scripts = [script for option, script in pairs if re.fullmatch("-[a-zE]*e", option)]
    program = ";".join(scripts or [*filter(None, operands(arguments))][:1])
    # With these, it does not print each line as it comes.
    if not program or any(re.match("-[a-hj-zE]*[n0z]", word) for word in arguments):
        program = "?"
    return partial(text_filters.sed, program)


async def _copied(before: Forecast, source: str, target: str, path: str) -> Text:
    return await _source_text(before, source + path.removeprefix(target))


async def _source_text(files: Forecast, path: str) -> Text:
    """Returns the text of a file that is read. One that is missing may be made by some program."""
    if path == os.devnull:
        return ""
    text = await files.read(path)
    return text if text or path in files.changed_paths() else None


async def _appended(before: Forecast, source: Source, path: str) -> Text:
    old, new = await before.read(path), await source(path)
    return None if old is None or new is None else old + new


def _matches(path: str, glob: str) -> bool:
    """Matches as a shell does, where a wildcard passes over names that begin with a dot."""
    pairs = zip(path.split("/"), glob.split("/"), strict=False)
    hidden = any(name.startswith(".") and not part.startswith(".") for name, part in pairs)
    return not hidden and PurePosixPath(path).match(glob)
