"""What a command is for: to run tests, to build, to commit or to push, as far as its words show."""

import re
from typing import Literal

from waypost_server.runners.recognition import recognise, runs_no_tests
from waypost_server.runtime.command_kinds import kind_of
from waypost_server.shell.commands import SimpleCommand
from waypost_server.shell.programs import Words, has_flag, normalise, operands
from waypost_server.shell.script_runners import script_call

Work = Literal["tests", "build", "commit", "push"]
Purpose = Work | Literal["checks", "restores", "unknown", "other"]
"""
- `checks`: a project's script that may run tests among other things, as `make ci` does.
- `restores`: it may put other files in place of those that were tested, as `git stash pop` does.
- `unknown`: it may do any of the rest unseen.
"""

_TASK_RUNNERS = frozenset({"mise", "task", "rake", "nx", "poe", "composer", "mix", "swift"})
_BUILD_TOOLS = frozenset({"mvn", "mvnw", "gradle", "gradlew", "vite", "next", "cmake", "ng"})
_COMPILERS = frozenset({"tsc", "vue-tsc", "tsgo", "webpack", "ninja", "javac", "gcc", "g++"})
_TEST_TASK = re.compile(r"(?:\w+[-_:])?(?:tests?|spec)(?:[-_:].*)?")
_BUILD_TASK = re.compile(r"(?:build|compile|assemble|type-?check|check-types)(?:[-_:].*)?|--build")
_CHECK_TASK = re.compile(r"(?:.*[-_:])?(?:checks?|ci|verify|validate|tests?|all)(?:[-_:.].*)?")
_HARMLESS_TASK = re.compile(r"(?:lint|fmt|format|install|add|mod|get|sync|ci|i)(?:[-_:].*)?")
_LEFTOVER = re.compile(r"cache|coverage|\.(?:log|out|pyc)$")
_TEST_FOLDERS = ("test", "tests", "spec", "src", "__tests__")
_FILTERS = r"-k|-m|-t|-g|--?run|-Dtest|--(?:tests|grep|filter|testNamePattern)"
_RESTORING = frozenset(
    {"stash", "checkout", "switch", "restore", "reset", "revert", "apply", "clean", "bisect"}
    | {"worktree", "cp", "mv", "rm", "patch"}
)


def purpose_of(command: SimpleCommand) -> Purpose:
    words = _without_launcher(normalise(command.words))
    if not words or kind_of(command) in ("reads", "watches"):
        return "other"
    if words[0] == "git":
        return _git_purpose(words)
    if words[:2] in (("gh", "pr"), ("gh", "issue")):
        return "restores" if "checkout" in words else "other"
    if words[0] in _RESTORING:
        return "other" if all(map(_LEFTOVER.search, operands(words[1:]))) else "restores"
    found, tasks = recognise(words), _task_names(words)
    if (found and found.purpose == "test") or any(map(_TEST_TASK.fullmatch, tasks)):
        runs_none = found and runs_no_tests(command._replace(words=words))
        return "build" if runs_none else "tests"
    compiles = found and (found.purpose == "build" or found.tool in ("tsc", "go vet"))
    if compiles or words[0] in _COMPILERS or any(map(_BUILD_TASK.fullmatch, tasks)):
        return "build"
    if words[0] in ("make", "gmake") and tasks in ((), ("all",)):
        return "build"
    if any(map(_CHECK_TASK.fullmatch, (*tasks, words[0]))):
        return "checks"
    harmless = any(map(_HARMLESS_TASK.fullmatch, tasks or words[1:2]))
    return "other" if found or harmless or runs_no_tests(command) else "unknown"


def selection_of(command: SimpleCommand) -> list[str]:
    """Returns the words with which a test command picks some tests. With none, it runs them all."""
    words = _without_launcher(normalise(command.words))
    found, tasks = recognise(words), _task_names(words)
    suites = [name for name in tasks if _TEST_TASK.fullmatch(name) and name != "test"]
    arguments = found.arguments if found else words[1:]
    narrowing = found.runner.narrowing if found and found.runner else None
    picked = []
    for before, word in zip(("", *arguments), arguments, strict=False):
        option, _, value = word.rpartition("=") if word.startswith("-") else (before, "", word)
        is_setting = word.startswith("-") or (narrowing and re.fullmatch(narrowing.valued, option))
        if re.fullmatch(_FILTERS, option) or not is_setting:
            picked.append(value.removeprefix("./").removesuffix("...").strip("/^$"))
    whole = ("run", "discover", *tasks, *_TEST_FOLDERS)
    return suites + [word for word in picked if word not in whole and re.search("[A-Za-z]", word)]


def tests_as_it_builds(command: SimpleCommand) -> bool:
    """Whether a test command is a build as well, as `mvn package` is."""
    goals = {"build", "package", "install", "verify"}
    return command.program in _BUILD_TOOLS and not goals.isdisjoint(command.words)


def _git_purpose(words: Words) -> Purpose:
    verb, options = words[1] if words[1:] else "", words[2:]
    if verb == "commit" and "--dry-run" not in options:
        return "commit"
    if verb == "push" and not has_flag(options, "nd", "--dry-run", "--delete"):
        return "push"
    new_branch = options[:1] in (("-b",), ("-c",)) and len(options) == 2
    return "restores" if verb in _RESTORING and not new_branch else "other"


def _without_launcher(words: Words) -> Words:
    if words[:2] in (("mise", "exec"), ("mise", "x")) and "--" in words:
        return normalise(words[words.index("--") + 1 :])
    return normalise(words[1:]) if words[:1] == ("rtk",) else words


def _task_names(words: Words) -> Words:
    if words[0] in _BUILD_TOOLS:
        return tuple(word.rpartition(":")[2] for word in words[1:])
    if words[0] in _TASK_RUNNERS:
        return tuple(word for word in operands(words[1:]) if word != "run")[:1]
    call = script_call(words)
    return call.names if call else ()
