"""What a command does to the world, as far as its words show. One not known here may change it."""

import posixpath
import re
from typing import Literal

from waypost_server.shell.commands import Script, SimpleCommand, resolve
from waypost_server.shell.programs import Words, has_flag, operands, option_value, plain

Access = Literal["reads", "watches", "checks", "changes"]
"""`reads` looks at files, and `watches` at what moves by itself: processes, logs and servers.
`checks` runs tests or a build, which can write anything but is not how an agent changes things."""


def _phrases(text: str) -> set[Words]:
    """`git log|show, ls` is `git log`, `git show` and `ls`."""
    entries = (entry.split() for entry in text.split(","))
    return {(*entry[:-1], last) for entry in entries for last in entry[-1].split("|")}


_READS = _phrases(
    """cat|head|tail|less|more|nl|wc|grep|egrep|fgrep|rg|ag|ls|tree|stat|file|du|pwd|which|type,
    whereis|echo|printf|true|false|:|test|[|cd|pushd|popd|set|exit|read|command|env|printenv,
    sort|uniq|cut|tr|column|paste|comm|diff|cmp|jq|xxd|od|hexdump|strings|tac|rev|fold|seq|sed,
    awk|find|fd|tee|basename|dirname|realpath|readlink|whoami|id|uname|hostname|base64|md5sum,
    sha1sum|sha256sum|shasum|man|bat,
    git status|log|show|diff|blame|grep|ls-files|ls-tree|rev-parse|rev-list|describe|shortlog,
    git cat-file|merge-base|show-ref|for-each-ref|check-ignore|diff-tree, git stash list|show,
    git worktree list, git remote show|get-url, pip list|show|freeze, pip3 list|show|freeze,
    npm ls|list, go list|doc|version"""
)
_WATCHES = _phrases(
    """sleep|wait|ps|pgrep|jobs|top|lsof|ss|netstat|df|free|date|uptime|ping|dig|nslookup|curl,
    nvidia-smi|squeue|journalctl|pg_isready, git ls-remote, npm view, systemctl status|is-active,
    gh api|status|search, gh pr view|list|checks|diff|status, gh run view|list|watch,
    gh issue view|list, gh release view|list, gh repo view, helm list|status,
    kubectl get|describe|logs|top|wait, kubectl rollout status, docker ps|logs|inspect|images,
    docker compose ps|logs, tmux capture-pane"""
)
_CHECKS = _phrases(
    """pytest|py.test|unittest|tox|nox|mypy|pyright|flake8|pylint|jest|vitest|mocha|tsc|eslint,
    rspec|phpunit|ctest|shellcheck, ruff check, go test|vet|build, golangci-lint run,
    cargo test|check|clippy|build, make test|check|lint, mvn test|verify, gradle test|check,
    gradlew test|check, dotnet test|build, npm test, pnpm test|lint, yarn test|lint, bun test,
    npm run test|lint|typecheck, pnpm run test|lint|typecheck, bun run test|lint|typecheck"""
)
_KNOWN: dict[Words, Access] = {
    **dict.fromkeys(_READS, "reads"),
    **dict.fromkeys(_WATCHES, "watches"),
    **dict.fromkeys(_CHECKS, "checks"),
}

# Given one of these, a program that otherwise looks or checks changes something.
_CHANGING_OPTIONS = frozenset(
    {"--fix", "--write", "--update", "--updateSnapshot", "--snapshot-update", "-delete", "-fprint"}
)
_GIT_LISTINGS = frozenset({"branch", "tag", "remote", "config", "reflog"})
_GIT_LISTING_OPTIONS = ("--list", "--get", "--get-all", "--contains", "--merged", "--points-at")
_CURL_BODIES = (
    *("--data", "--data-raw", "--data-binary", "--data-urlencode", "--json"),
    *("--form", "--upload-file"),
)
_CURL_BODY = re.compile(r"-[sSLkfiv]*[dFT]")
_AWK_ACTS = re.compile(r"system\s*\(|printf?\b[^;}]{0,200}[>|]")
_SED_IN_PLACE = re.compile(r"-[nErszu]*i|--in-place")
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


def access_of(command: SimpleCommand) -> Access:
    words = plain(command.words)
    if command.redirects and not words:
        return "changes"
    access = _by_words(words)
    # A test run that keeps its log is still only a test run.
    return "changes" if command.redirects and access != "checks" else access


def written_paths(script: Script, cwd: str = ".") -> list[str]:
    """The paths that the text evidently creates, changes or removes, as seen from `cwd`.

    Globs and `~` stay as written. A path that depends on an expansion is left out.
    """
    paths = (
        resolve(command.folder and resolve(cwd, command.folder), path)
        for command in script.commands
        for path in (*command.redirects, *_targets(command.words))
        if path and "{}" not in path
    )
    return list(dict.fromkeys(path for path in paths if path and not path.startswith("/dev/")))


def http_method(words: Words) -> str | None:
    """The method of a request that `curl` or `gh api` makes."""
    if words[0] == "curl":
        body = has_flag(words, "", *_CURL_BODIES) or any(map(_CURL_BODY.match, words))
        implied = "POST" if body and not {"-G", "--get"} & {*words} else "GET"
        if {"-T", "--upload-file"} & {*words}:
            implied = "PUT"
        return (option_value(words, "-X", "--request") or implied).upper()
    if words[:2] == ("gh", "api"):
        body = has_flag(words, "", "-f", "-F", "--field", "--raw-field", "--input")
        implied = "POST" if body else "GET"
        return (option_value(words, "-X", "--method") or implied).upper()
    return None


def _by_words(words: Words) -> Access:
    if not words or words[1:] in (("--version",), ("--help",)):
        return "reads"
    if words[0] == "git" and (len(words) == 1 or words[1] in _GIT_LISTINGS):
        listing = has_flag(words[2:], "l", *_GIT_LISTING_OPTIONS) or not operands(words[2:])
        acts = any(word.startswith(("--set", "--unset", "--edit")) for word in words)
        return "reads" if listing and not acts else "changes"
    access = _KNOWN.get(words[:1]) or _KNOWN.get(words[:2]) or _KNOWN.get(words[:3])
    if access is None or _acts(words):
        return "changes"
    return "watches" if words[0] == "tail" else access


def _acts(words: Words) -> bool:
    program = words[0]
    return bool(
        not _CHANGING_OPTIONS.isdisjoint(words)
        or _targets(words)
        or http_method(words) not in (None, "GET", "HEAD")
        or (program == "sed" and any(map(_SED_IN_PLACE.match, words)))
        or (program == "awk" and ("inplace" in words or any(map(_AWK_ACTS.search, words))))
        or (program == "curl" and has_flag(words, "O", "--remote-name"))
        or (program == "fd" and has_flag(words, "xX", "--exec", "--exec-batch"))
    )


def _targets(words: Words) -> Words:
    if not words:
        return ()
    program, arguments = posixpath.basename(words[0]), words[1:]
    if program in _WRITES_OPERANDS:
        return operands(arguments, _WRITES_OPERANDS[program])
    match program:
        case "cp" | "mv" | "ln" | "install":
            return _copied(arguments, moves=program == "mv")
        case "chmod" | "chown" | "chgrp":
            mode_is_option = any(word in ("-x", "-w", "-r") for word in arguments)
            return operands(arguments)[0 if mode_is_option else 1 :]
        case "sed" if any(map(_SED_IN_PLACE.match, arguments)):
            return _edited(arguments, {"-e", "-f", "--expression", "--file"})
        case "perl" if any(map(_PERL_IN_PLACE.match, arguments)):
            return _edited(arguments, {"-e", "-E"})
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
            return tuple(posixpath.join(folder, path) for path in _git_targets(plain(words)[1:]))
    return ()


def _copied(arguments: Words, moves: bool) -> Words:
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


def _edited(arguments: Words, script_options: set[str]) -> Words:
    # BSD sed takes its backup suffix as a word of its own, and it is nearly always empty.
    paths = tuple(filter(None, operands(arguments, script_options)))
    return paths if has_flag(arguments, "", *script_options) else paths[1:]


def _git_targets(words: Words) -> Words:
    match words:
        case ("mv", *_):
            return _copied(words[1:], moves=True)
        case ("rm" | "restore", *_) if not {"--cached", "--staged"} & {*words}:
            return operands(words[1:], ("-s", "--source"))
        case ("checkout", *_) if "--" in words:
            return words[words.index("--") + 1 :]
    return ()
