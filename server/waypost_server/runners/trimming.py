"""Rewrites a check so that it only runs its tests, and whatever those need."""

import re
import shlex
from fnmatch import fnmatchcase
from pathlib import Path

from waypost_server.runners import script_files
from waypost_server.runners.coverage_options import REPORTS, without_coverage
from waypost_server.runners.expansion import expand
from waypost_server.runners.recognition import is_other_linter, only_builds, recognise
from waypost_server.runners.steps import Step, split
from waypost_server.shell import programs, recipes
from waypost_server.shell.commands import SimpleCommand, parse
from waypost_server.shell.script_runners import PACKAGE_MANAGERS, script_call

_MAX_DEPTH = 6
_MAX_TEXTS = 200
_MAX_LINE_CHARS = 1900
_LINT_NAME = re.compile(
    r"(?:(?:test|check)[-_:])?(?:lint|format|fmt|type-?check|vet|(?<=[-_:])style)(?:[-_:.](?!.*test).*)?"
)
_SETS_STATE = re.compile(r"(?:cd|pushd|popd|export|unset|set|umask|source|\.|exec|exit|trap)\b")
_SHELL_OPTIONS = re.compile(r"set(?: +-[euxv]*(?:o +(?:errexit|nounset|xtrace|pipefail))?)+")
_OWN_FOLDER = re.compile(r"""\$\(dirname (?:-- )?"?(?:\$0|\$\{0\}|\$\{BASH_SOURCE\[0\]\})"?\)""")
_NEEDS_OWN_SHELL = re.compile(
    r"\$\{?[\d@*#?!]|BASH|\[\[|\b(?:source|pushd|shopt|trap)\b|&>|<\(|\$'"
)
_INVOLVED_MAKEFILE = re.compile(
    r"(?m)^ *(?:-?include|export|override|define|ifn?(?:eq|def)|\.ONESHELL|\.EXPORT_ALL_VARIABLES"
    r"|\.?SHELL\w*|MAKEFLAGS|\w*PATH|GOFLAGS|NODE_\w+)\b|^[^\t#\n]*(?:[+!]=|::|%)"
    r"|^[\w./ -]+:[^=\n]+=|^\w+[ \t]*[:?]?=(?:.{200}|.*[\\#])"
)
_SCRIPT_LISTS = ("npm-run-all", "run-s")
_QUIET_OPTIONS = {"-s", "--silent", "--if-present", "--no-print-directory"}


def tests_only(command: str, cwd: Path) -> str:
    """Returns the check without its linters, formatters, type checkers and coverage.

    Package scripts, and simple make targets and shell scripts, are written out. What builds or
    generates stays, and so does any part that is not understood. The result names no absolute path
    of its own, so it can run in the same folder of any copy.
    """
    trimmer = _Trimmer(drops_coverage=True)
    steps = trimmer.text(command, cwd, 0)
    if trimmer.reads_coverage:
        steps = _Trimmer(drops_coverage=False).text(command, cwd, 0)
    trimmed = " && ".join(steps or ())
    if steps and len(steps) == 1 and trimmed.startswith("{ ") and not command.startswith("{"):
        trimmed = trimmed[2:-3]
    return trimmed if any(call.may_run_tests for call in expand(trimmed, cwd)) else command


class _Trimmer:
    """Its methods return steps to be joined by `&&`, or None for what has to stay as it is."""

    def __init__(self, *, drops_coverage: bool) -> None:
        self.reads_coverage = False
        """Whether a step that stays may need the figures."""
        self._drops_coverage = drops_coverage
        self._texts = 0
        self._tested = False

    def text(self, text: str, folder: Path, depth: int) -> list[str] | None:
        self._texts += 1
        lists = split(text)
        if lists is None or "$?" in text or depth > _MAX_DEPTH or self._texts > _MAX_TEXTS:
            return None
        place: Path | None = folder
        strict, trimmed = False, []
        for steps in lists:
            if _SHELL_OPTIONS.fullmatch(steps[0].text) and "|" not in text:
                strict |= bool(re.search(r" -[uxv]*e|errexit", steps[0].text))
                steps = steps[1:]
            parts = []
            for step in steps:
                parts.append(self._step(step, place, depth, alone=len(steps) == 1))
                moved = parse(f"{step.text}\n:").commands[-1].folder
                place = place / moved if place and moved else None
            if any(parts):
                trimmed.append((_joined(parts), len(steps) == 1 and "||" not in steps[0].text))
        if all(
            (strict and single) or all(map(_sets_state, steps)) for steps, single in trimmed[:-1]
        ):
            return _joined([steps for steps, _ in trimmed])
        if strict:
            return None
        lines = [" && ".join(_joined([steps, [":"]])[:-1]) for steps, _ in trimmed]
        return [f"{{ {'; '.join(lines)}; }}"]

    def _step(self, step: Step, folder: Path | None, depth: int, *, alone: bool) -> list[str]:
        commands = [each for each in parse(step.text).commands if each.words]
        rest = [each for each in commands if not self._only_judges(each, folder)]
        if rest != commands and all(_is_idle(each) for each in rest):
            return []
        if len(commands) == 1 and folder and step.words:
            command = commands[0]
            values = tuple(word.value for word in step.words)
            if self._drops_coverage and values[-len(command.words) :] == command.words:
                words = without_coverage(step.words, command, folder)
                if words != list(step.words):
                    text = " ".join(word.written for word in words)
                    return self.text(text, folder, depth + 1) or [text]
            if (inner := self._follow(step, command, folder, depth + 1)) is not None:
                return _Script(inner)
        group = re.fullmatch(r"\(([^()]*)\)", step.text)
        if folder and group and (inner := self.text(group[1], folder, depth + 1)) is not None:
            return _Script(inner)
        tests = any(
            (found := recognise(each.words)) and found.purpose == "test" for each in commands
        )
        self.reads_coverage |= self._tested and not tests and "cov" in step.text.lower()
        self._tested |= tests
        return [f"{{ {step.text}; }}" if "||" in step.text and (depth or not alone) else step.text]

    def _only_judges(self, command: SimpleCommand, folder: Path | None) -> bool:
        """Whether it is a linter, a formatter, a type checker or a report on coverage."""
        words, text = command.words, " ".join(programs.normalise(command.words))
        call = script_call(words)
        if call and call.names and all(map(_LINT_NAME.fullmatch, call.names)):
            calls = expand(shlex.join(words), folder)
            return not any(c.kind == "test" or only_builds(c.text) for c in calls)
        if command.program in ("tsc", "vue-tsc"):
            name = programs.option_value(words[1:], "-p", "--project") or "tsconfig.json"
            settings = script_files.read(folder / name) if folder else ""
            if "--noEmit" in words or "--outDir" in words:
                return "--noEmit" in words and "false" not in words
            return bool(re.search(r'(?m)^[^/\n]*"noEmit"\s*:\s*true', settings))
        found = recognise(words)
        is_linter = found and found.purpose == "lint" and found.tool.split()[0] == command.program
        is_linter = (is_linter and not call) or command.program == "pre-commit"
        return bool(is_linter or is_other_linter(words) or REPORTS.match(text))

    def _follow(
        self, step: Step, command: SimpleCommand, folder: Path, depth: int
    ) -> list[str] | None:
        """Returns the steps of the script or the targets that a command runs."""
        own = step.words[len(command.assignments) :]
        expands = r"[$`]" if command.program in _SCRIPT_LISTS else r"[$`*?~]"
        if any(re.search(expands, word.written) for word in own if word.written[0] != "'"):
            return None
        if source := script_files.shell_script(command, folder):
            by_shell = all(programs.program_of(w[0]) in programs.SHELLS for w in command.wrappers)
            steps = self._shell_script(source, command, folder, depth) if by_shell else None
        elif command.wrappers:
            return None
        elif command.program in PACKAGE_MANAGERS:
            steps = self._package_script(command.words, folder, depth)
        elif command.program in _SCRIPT_LISTS:
            steps = self._script_list(command.words[1:], folder, depth)
        elif command.program in ("make", "gmake"):
            steps = self._make(command.words, folder, depth)
        else:
            return None
        variables = [f"export {word.written}" for word in step.words[: len(command.assignments)]]
        return steps and variables + steps

    def _shell_script(
        self, source: str, command: SimpleCommand, folder: Path, depth: int
    ) -> list[str] | None:
        path, arguments = command.words[0], shlex.join(command.words[1:])
        if not re.fullmatch(r"[\w.][\w./-]*", path):
            return None
        if len(_OWN_FOLDER.findall(source)) == 1:
            source = _OWN_FOLDER.sub(str(Path(path).parent), source)
        source = source.replace('"$@"', arguments)
        source = re.sub(r"(?m)^exec (?=\w.*\s*\Z)", "", source)
        if _NEEDS_OWN_SHELL.search(source) or re.search(r"pipefail(?s:.*)\||=\(|\(\)", source):
            return None
        return self.text(source, folder, depth)

    def _package_script(self, words: programs.Words, folder: Path, depth: int) -> list[str] | None:
        script = script_files.package_script(words, folder)
        own = words[: words.index("--")] if "--" in words else words
        options = {word for word in own if word.startswith("-")} - _QUIET_OPTIONS
        if not script or options or words[1] in ("it", "cit", "install-test", "install-ci-test"):
            return None
        texts = script.before, f"{script.text} {shlex.join(script.arguments)}", script.after
        above = _package_folders(folder)
        settings = "".join(script_files.read(each / ".npmrc") for each in above)
        if (
            any("npm_" in t or "INIT_CWD" in t or len(t) > _MAX_LINE_CHARS for t in texts)
            or re.search(r"node-options|script-shell|ignore-scripts|shell-emulator", settings)
            or any((each / ".pnp.cjs").exists() for each in above)
        ):
            return None
        before, steps, after = (self.text(text, folder, depth) for text in texts)
        if before is None or steps is None or after is None:
            return None
        if (before or after) and programs.program_of(words[0]) != "npm":
            return None
        tools = "".join(
            f"$PWD/{'../' * up}node_modules/.bin:"
            for up, each in enumerate(above)
            if not up or (each / "node_modules/.bin").is_dir()
        )
        path = f'export PATH="{tools}$PATH"'
        parts = (
            _Script([step for step in part if step != path]) for part in (before, steps, after)
        )
        steps = _joined(list(parts))
        return steps and [path, *steps]

    def _script_list(self, names: programs.Words, folder: Path, depth: int) -> list[str] | None:
        scripts = recipes.package_scripts(script_files.read(folder / "package.json"))
        found = [
            [s for s in scripts if fnmatchcase(s, name) and s.count(":") == name.count(":")]
            for name in names
            if name not in ("-s", "--serial", "--sequential", "--silent")
        ]
        calls = (shlex.join(("npm", "run", name)) for each in found for name in each)
        return self.text(" && ".join(calls), folder, depth) if all(found) else None

    def _make(self, words: programs.Words, folder: Path, depth: int) -> list[str] | None:
        makefile = script_files.makefile(words, folder)
        if not makefile or {w for w in words[1:] if w[:1] == "-" or "=" in w} - _QUIET_OPTIONS:
            return None
        source, made = makefile.source, set()
        names = re.findall(r"(?m)^(\w+[ \t]*[:?]?=|\w[\w./-]*[ \t]*:)", source)
        names = [re.sub(r"[\s:?]", "", name) for name in names]

        def make(name: str) -> list[str] | None:
            target = makefile.targets.get(name)
            if name in made or (not target and (folder / name).exists()):
                return []
            made.add(name)
            if self._only_judges(SimpleCommand((words[0], name)), folder):
                return []
            if not target or not makefile.is_always_made(name) or re.search(r"[./]", name):
                return [shlex.join((words[0], name))] if target else None
            if any(line.ignores_errors or "$" in line.text for line in target.lines):
                return None
            parts = [make(each) for each in target.prerequisites]
            parts += [self.text(line.text, folder, depth) for line in target.lines]
            return None if None in parts else _joined([_Script(part or []) for part in parts])

        if not _INVOLVED_MAKEFILE.search(source) and len(names) == len(set(names)):
            parts = [make(goal) for goal in makefile.goals]
            if None not in parts:
                return _joined([_Script(part or []) for part in parts])
        goals = [
            g for g in makefile.goals if not self._only_judges(SimpleCommand(("make", g)), folder)
        ]
        return [shlex.join((words[0], *goals))] if goals != makefile.goals else None


class _Script(list[str]):
    """Steps that had a shell of their own, so that their `cd` or `export` ends with them."""


def _joined(parts: list[list[str]]) -> list[str]:
    parts = [part for part in parts if part]
    steps: list[str] = []
    for part in parts:
        leaks = isinstance(part, _Script) and any(map(_changes_shell, part))
        if leaks and part is not parts[-1]:
            steps.append(f"({' && '.join(part)})")
        else:
            steps += part
    return _Script(steps) if parts and isinstance(parts[-1], _Script) else steps


def _sets_state(step: str) -> bool:
    """Whether it only prepares the shell or prints, so that it may as well be joined by `&&`."""
    commands = parse(step).commands
    return "$(" not in step and all(c.program in ("", "cd", "export", "echo") for c in commands)


def _changes_shell(step: str) -> bool:
    commands = () if step.startswith("(") else parse(step).commands
    return any(not each.words or _SETS_STATE.match(each.words[0]) for each in commands)


def _is_idle(command: SimpleCommand) -> bool:
    """Whether it can only be feeding a linter, or passing on its verdict."""
    idle = ("test", "[", "echo", "printf", "true", "exit", "cat", "grep", "find", "tee", "wc")
    return command.program in idle or command.words[:2] == ("git", "ls-files")


def _package_folders(folder: Path) -> list[Path]:
    """Returns the folder, and those above it up to the repository's top."""
    folder = folder.resolve()
    above = [folder, *folder.parents]
    top = next((at for at, each in enumerate(above) if (each / ".git").exists()), None)
    if top is None:  # a quick copy is no repository
        top = max((at for at, each in enumerate(above) if (each / "package.json").exists()))
    return above[: top + 1]
