"""How programs read their arguments: which ones run another, and where a subcommand starts."""

import re
from collections.abc import Container, Iterator
from typing import NamedTuple

Words = tuple[str, ...]

SHELLS = frozenset({"sh", "bash", "zsh", "dash", "ksh"})


class _Wrapper(NamedTuple):
    valued: str = ""
    """Its options that take the next word."""
    operands: int = 0
    """Words of its own between its options and the command."""
    runs_nothing: str = ""
    """Options with which it runs nothing."""


_UV = (
    "--with --with-editable --with-requirements --python -p --project --directory --package "
    "--extra --group --env-file --from --index"
)
_NPX = _Wrapper("-p --package -w --workspace")
_WRAPPERS: dict[Words, _Wrapper] = {
    ("sudo",): _Wrapper(
        "-u -g -h -p -C -D -R -T -U --user --group --chdir", runs_nothing="-l -v -e"
    ),
    ("doas",): _Wrapper("-u -C"),
    ("env",): _Wrapper("-u -C --unset --chdir"),
    ("time",): _Wrapper("-f -o --format --output"),
    ("timeout",): _Wrapper("-s -k --signal --kill-after", operands=1),
    ("gtimeout",): _Wrapper("-s -k --signal --kill-after", operands=1),
    ("nohup",): _Wrapper(),
    ("setsid",): _Wrapper(),
    ("nice",): _Wrapper("-n --adjustment"),
    ("stdbuf",): _Wrapper("-i -o -e"),
    ("command",): _Wrapper(runs_nothing="-v -V"),
    ("builtin",): _Wrapper(),
    ("exec",): _Wrapper("-a"),
    ("xargs",): _Wrapper("-a -d -E -I -L -n -P -s --max-args --max-procs --delimiter --arg-file"),
    ("npx",): _NPX,
    ("bunx",): _NPX,
    ("npm", "exec"): _NPX,
    ("pnpm", "exec"): _NPX,
    ("pnpm", "dlx"): _NPX,
    ("yarn", "dlx"): _NPX,
    ("yarn", "exec"): _NPX,
    ("npm", "x"): _NPX,
    ("bun", "x"): _NPX,
    ("corepack",): _NPX,
    ("cross-env",): _Wrapper(),
    ("uvx",): _Wrapper(_UV),
    ("uv", "run"): _Wrapper(_UV),
    ("pipx", "run"): _Wrapper("--spec --python"),
    ("poetry", "run"): _Wrapper(),
    ("pipenv", "run"): _Wrapper(),
    ("pdm", "run"): _Wrapper(),
    ("conda", "run"): _Wrapper("-n -p --name --prefix"),
    ("bundle", "exec"): _Wrapper(),
}
_WRAPPER_PROGRAMS = frozenset(key[0] for key in _WRAPPERS)

# These change how long or how politely a command runs, and never what it does.
NEUTRAL_WRAPPERS = SHELLS | {
    *("env", "time", "timeout", "gtimeout", "nohup", "setsid", "nice", "stdbuf"),
    *("command", "builtin", "exec", "eval"),
}

# The options that may stand before a subcommand and take the next word.
GLOBAL_OPTIONS = {
    program: frozenset(options.split())
    for program, options in {
        "git": "-C -c --git-dir --work-tree --namespace",
        "gh": "-R --repo",
        "docker": "-H -c -l --host --context --config --log-level",
        "podman": "-c --connection --url",
        "kubectl": "-n -s --namespace --context --kubeconfig --cluster --server --user",
        "helm": "-n --namespace --kube-context --kubeconfig",
        "npm": "-w --workspace --prefix --registry",
        "pnpm": "-C -F --dir --filter --reporter --workspace-concurrency",
        "yarn": "--cwd --from --include --exclude",
        "bun": "-F --cwd --filter",
        "cargo": "-C -Z --config --color",
        "go": "-C",
        "make": "-C -f --directory --file",
        "gmake": "-C -f --directory --file",
        "just": "-d -f --working-directory --justfile",
        "uv": "--directory --project",
        "poetry": "-C --directory",
        "aws": "--profile --region --output --endpoint-url",
        "gcloud": "--project --account --configuration",
        "pulumi": "-C -s --cwd --stack",
        "terraform": "",
        "tofu": "",
        "systemctl": "",
        "waypost": "",
    }.items()
}

FOLDER_OPTIONS = ("-C", "--dir", "--directory", "--prefix", "--cwd", "--working-directory")
_WORKSPACE_OPTIONS = frozenset(
    {"-r", "-w", "-ws", "-F", "--recursive", "--workspace", "--workspaces", "--filter"}
    | {"recursive", "workspace", "workspaces"}
)

# Any other program, such as `xvfb-run` or a project's `with-db.sh`, may run its arguments.
UTILITY = re.compile(
    r"echo|printf|which|whereis|type|command|hash|export|unset|test|\[|cd|pushd|rm|mkdir|touch|cp|mv"
    r"|ln|chmod|ls|cat|head|tail|wc|tee|[efp]?grep|rg|sed|awk|find|diff|man|p?kill(?:all)?|pip[\dx]?"
    r"|true|false|:|exit|set|sleep|cmp|sort|date"
)
_INSTALLING = frozenset({"install", "uninstall", "add", "remove", "upgrade", "update"})
_CONTAINER_TOOLS = frozenset({"docker", "podman", "kubectl"})
_MAX_LAUNCHER_WORDS = 24

_PYTHON = re.compile(r"python[\d.]*|pypy3?")
INTERPRETER = re.compile(rf"{_PYTHON.pattern}|node")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")


class Unwrapped(NamedTuple):
    words: Words
    assignments: Words = ()
    folder: str | None = None


def program_of(word: str) -> str:
    return word.rpartition("/")[2]


def after_options(arguments: Words, valued: Container[str]) -> Words:
    """Returns the arguments from the first one that is neither an option nor an option's value."""
    index = 0
    while index < len(arguments) and arguments[index].startswith(("-", "+")):
        if arguments[index] == "--":
            return arguments[index + 1 :]
        index += 2 if arguments[index] in valued else 1
    return arguments[index:]


def operands(arguments: Words, valued: Container[str] = ()) -> Words:
    """Returns the arguments that are not options, for a program that takes options anywhere."""
    found: list[str] = []
    rest = iter(arguments)
    for word in rest:
        if word == "--":
            found.extend(rest)
        elif word in valued:
            next(rest, None)
        elif not word.startswith("-"):
            found.append(word)
    return tuple(found)


def option_value(arguments: Words, *names: str) -> str | None:
    """Returns the value in `-X POST`, `-XPOST`, `-sX POST` or `--request=POST`."""
    for index, word in enumerate(arguments):
        for name in names:
            short = len(name) == 2
            bundled = short and word[:1] == "-" and word[1:].isalpha() and word[-1] == name[1]
            attached = name if short else f"{name}="
            if word != name and word.startswith(attached):
                return word[len(attached) :]
            if (word == name or bundled) and index + 1 < len(arguments):
                return arguments[index + 1]
    return None


def has_flag(arguments: Words, letters: str, *names: str) -> bool:
    """Whether one of the short options, alone or bundled, or one of the long ones is given."""
    return any(
        word.partition("=")[0] in names
        or (word[:1] == "-" and word[1:2] != "-" and any(letter in word for letter in letters))
        for word in arguments
    )


def normalise(words: Words) -> Words:
    """Drops the path and any options before a subcommand: `/bin/git -C a push` is `git push`."""
    if not words:
        return words
    program = program_of(words[0])
    valued = GLOBAL_OPTIONS.get(program)
    return (program, *(words[1:] if valued is None else after_options(words[1:], valued)))


def has_subcommands(program: str) -> bool:
    return program in GLOBAL_OPTIONS


def launched_commands(words: Words) -> Iterator[Words]:
    """Yields a command, then each tail of it that an unknown launcher may be running."""
    for at, word in enumerate(words[:_MAX_LAUNCHER_WORDS]):
        program = program_of(word)
        if word in _INSTALLING:
            return
        if word.startswith("-"):
            continue
        yield words[at:]
        if program in _CONTAINER_TOOLS and not {"run", "exec"}.isdisjoint(words):
            continue
        if (has_subcommands(program) or UTILITY.fullmatch(program)) and not at:
            return


def is_transparent(wrapper: Words, wrapped: Words) -> bool:
    """Whether a wrapper hands its last words on as they are, to one run in its own folder."""
    own = wrapper[: len(wrapper) - len(wrapped)]
    moves = has_flag(own, "", *_WORKSPACE_OPTIONS) or option_value(own, *FOLDER_OPTIONS)
    return not moves and program_of(wrapper[0]) not in {*SHELLS, "eval", "xargs", "find"}


def unwrap(words: Words) -> Unwrapped | None:
    """Returns the command that a wrapper runs, or None when these words wrap nothing."""
    program = program_of(words[0])
    if program in SHELLS:
        options, rest = _shell_arguments(words)
        return Unwrapped(rest) if rest and not has_flag(options, "cns") else None
    if _PYTHON.fullmatch(program):
        rest = after_options(words[1:], ("-W", "-X", "-c"))
        return Unwrapped(rest) if rest and words[-len(rest) - 1] == "-m" else None
    if program not in _WRAPPER_PROGRAMS:
        return None
    key = (program,) if (program,) in _WRAPPERS else normalise(words)[:2]
    if (wrapper := _WRAPPERS.get(key)) is None:
        return None
    rest = after_options(normalise(words)[len(key) :], wrapper.valued.split())
    options = words[1 : len(words) - len(rest)]
    rest = rest[wrapper.operands :]
    assigned = next((i for i, word in enumerate(rest) if not _ASSIGNMENT.match(word)), len(rest))
    if assigned == len(rest) or {"--help", "--version", *wrapper.runs_nothing.split()} & {*options}:
        return None
    short = ["-C"] if program in ("env", "pnpm") else []
    folder = option_value(options, "--chdir", "--directory", "--dir", *short)
    name = rest[assigned]
    if wrapper is _NPX and name.rfind("@") > 0:
        name = name.rpartition("@")[0]
    return Unwrapped((name, *rest[assigned + 1 :]), rest[:assigned], folder)


def inline_script(words: Words, stdin: str | None) -> str | None:
    """Returns the shell text that `eval`, `sh -c` or a shell fed by a here-document runs."""
    program = program_of(words[0])
    if program == "eval":
        return " ".join(words[1:])
    if program not in SHELLS:
        return None
    options, rest = _shell_arguments(words)
    if has_flag(options, "n"):
        return None
    if has_flag(options, "c"):
        return next(iter(rest), None)
    return stdin if stdin and not stdin.startswith("<") else None


def shell_options(words: Words) -> Words:
    return _shell_arguments(words)[0] if program_of(words[0]) in SHELLS else ()


def find_exec_commands(words: Words) -> list[Words]:
    """Returns the commands that `find` runs on what it finds."""
    commands: list[Words] = []
    start = None
    for index, word in enumerate(words):
        if start is None and word in ("-exec", "-execdir", "-ok", "-okdir"):
            start = index + 1
        elif start is not None and (word == ";" or (word == "+" and words[index - 1] == "{}")):
            commands.append(words[start:index])
            start = None
    return commands


def _shell_arguments(words: Words) -> tuple[Words, Words]:
    # `-o` takes a value even at the end of a bundle, as in `-euo pipefail`.
    valued = {word for word in words if word[:1] in "-+" and word[-1:] in "oO"}
    rest = after_options(words[1:], valued)
    return words[1 : len(words) - len(rest)], rest
