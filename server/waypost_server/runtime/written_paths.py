"""Which paths a command creates, changes or removes, as far as its words show."""

import posixpath
import re

from waypost_server.shell.commands import Script, resolve
from waypost_server.shell.programs import Words, has_flag, normalise, operands, option_value

SED_IN_PLACE = re.compile(r"-[nErszu]*i|--in-place")
_PERL_IN_PLACE = re.compile(r"-[0-9pnlaw]*i")

# Programs that write every operand, with their options that take a value.
_WRITES_OPERANDS = {
    "rm": (),
    "rmdir": (),
    "unlink": (),
    "tee": (),
    "mkdir": ("-m",),
    "touch": ("-d", "-r", "-t"),
    "truncate": ("-s", "-r"),
}


def written_paths(script: Script, cwd: str = ".") -> list[str]:
    """Returns the paths that the text evidently creates, changes or removes, as seen from `cwd`.

    Globs and `~` stay as written. A path that depends on an expansion is left out.
    """
    paths = (
        resolve(command.folder and resolve(cwd, command.folder), path)
        for command in script.commands
        for path in (*command.redirects, *written_operands(command.words))
        if path and "{}" not in path
    )
    return list(dict.fromkeys(path for path in paths if path and not path.startswith("/dev/")))


def written_operands(words: Words) -> Words:
    """Returns the paths among a command's arguments that it writes."""
    if not words:
        return ()
    program, arguments = posixpath.basename(words[0]), words[1:]
    if program in _WRITES_OPERANDS:
        return operands(arguments, _WRITES_OPERANDS[program])
    match program:
        case "cp" | "mv" | "ln" | "install":
            return _copy_targets(arguments, moves=program == "mv")
        case "chmod" | "chown" | "chgrp":
            mode_is_option = any(word in ("-x", "-w", "-r") for word in arguments)
            return operands(arguments)[0 if mode_is_option else 1 :]
        case "sed" if any(map(SED_IN_PLACE.match, arguments)):
            return _edited_files(arguments, {"-e", "-f", "--expression", "--file"})
        case "perl" if any(map(_PERL_IN_PLACE.match, arguments)):
            return _edited_files(arguments, {"-e", "-E"})
        case "dd":
            return tuple(word[3:] for word in arguments if word.startswith("of="))
        case "uniq":
            return operands(arguments, ("-f", "-s", "-w"))[1:]
        case "sort" | "curl" | "wget":
            short = "-O" if program == "wget" else "-o"
            path = option_value(arguments, short, "--output", "--output-document")
            return (path,) if path and path not in ("-", "/dev/null") else ()
        case "git":
            folder = option_value(words[:3], "-C") or ""
            return tuple(
                posixpath.join(folder, path) for path in _git_written(normalise(words)[1:])
            )
    return ()


def _copy_targets(arguments: Words, moves: bool) -> Words:
    paths = operands(arguments, ("-t", "--target-directory", "-m", "-o", "-g", "-S"))
    target = option_value(arguments, "-t", "--target-directory")
    into_folder = target is not None or len(paths) > 2
    if target is None:
        if len(paths) < 2:
            return ()
        paths, target = paths[:-1], paths[-1]
    written: Words = (target,)
    if into_folder or target.endswith("/") or posixpath.basename(target) in (".", ".."):
        written = tuple(posixpath.join(target, posixpath.basename(path)) for path in paths)
    return (*paths, *written) if moves else written


def _edited_files(arguments: Words, script_options: set[str]) -> Words:
    # BSD sed takes its backup suffix as a word of its own, and it is nearly always empty.
    paths = tuple(filter(None, operands(arguments, script_options)))
    return paths if has_flag(arguments, "", *script_options) else paths[1:]


def _git_written(words: Words) -> Words:
    match words:
        case ("mv", *_):
            return _copy_targets(words[1:], moves=True)
        case ("rm" | "restore", *_) if not {"--cached", "--staged"} & {*words}:
            return operands(words[1:], ("-s", "--source"))
        case ("checkout", *_) if "--" in words:
            return words[words.index("--") + 1 :]
    return ()
