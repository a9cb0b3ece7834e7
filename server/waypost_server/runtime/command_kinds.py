"""Whether a command reads, watches, checks or changes things, as far as its words show.

One that is not known here, or as a check in `runners`, may change anything.
"""

import re
from typing import Literal

from waypost_server.runners.recognition import recognise
from waypost_server.runtime.written_paths import SED_IN_PLACE, written_operands
from waypost_server.shell.commands import SimpleCommand
from waypost_server.shell.programs import Words, has_flag, normalise, operands, option_value

CommandKind = Literal["reads", "watches", "checks", "changes"]
"""`reads` looks at files, and `watches` at what moves by itself: processes, logs and servers.
`checks` runs tests or a build, which can write anything but is not how an agent changes things."""


def _command_table(text: str) -> set[Words]:
    """Reads `git log|show, ls` as `git log`, `git show` and `ls`."""
    entries = (entry.split() for entry in text.split(","))
    return {(*entry[:-1], last) for entry in entries for last in entry[-1].split("|")}


_READS = _command_table(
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
_WATCHES = _command_table(
    """sleep|wait|ps|pgrep|jobs|top|lsof|ss|netstat|df|free|date|uptime|ping|dig|nslookup|curl,
    nvidia-smi|squeue|journalctl|pg_isready, git ls-remote, npm view, systemctl status|is-active,
    gh api|status|search, gh pr view|list|checks|diff|status, gh run view|list|watch,
    gh issue view|list, gh release view|list, gh repo view, helm list|status,
    kubectl get|describe|logs|top|wait, kubectl rollout status, docker ps|logs|inspect|images,
    docker compose ps|logs, tmux capture-pane"""
)
_KNOWN: dict[Words, CommandKind] = {
    **dict.fromkeys(_READS, "reads"),
    **dict.fromkeys(_WATCHES, "watches"),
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
_AWK_WRITES = re.compile(r"system\s*\(|printf?\b[^;}]{0,200}[>|]")


def kind_of(command: SimpleCommand) -> CommandKind:
    words = normalise(command.words)
    if command.redirects and not words:
        return "changes"
    kind = _kind_by_words(words)
    # A test run that keeps its log is still only a test run.
    return "changes" if command.redirects and kind != "checks" else kind


def http_method(words: Words) -> str | None:
    """Returns the method of a request that `curl` or `gh api` makes."""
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


def _kind_by_words(words: Words) -> CommandKind:
    if not words or words[1:] in (("--version",), ("--help",)):
        return "reads"
    if words[0] == "git" and (len(words) == 1 or words[1] in _GIT_LISTINGS):
        listing = has_flag(words[2:], "l", *_GIT_LISTING_OPTIONS) or not operands(words[2:])
        changes = any(word.startswith(("--set", "--unset", "--edit")) for word in words)
        return "reads" if listing and not changes else "changes"
    kind = _KNOWN.get(words[:1]) or _KNOWN.get(words[:2]) or _KNOWN.get(words[:3])
    if kind is None and recognise(words):
        kind = "checks"
    if kind is None or _has_changing_arguments(words):
        return "changes"
    return "watches" if words[0] == "tail" else kind


def _has_changing_arguments(words: Words) -> bool:
    program = words[0]
    return bool(
        not _CHANGING_OPTIONS.isdisjoint(words)
        or written_operands(words)
        or http_method(words) not in (None, "GET", "HEAD")
        or (program == "sed" and any(map(SED_IN_PLACE.match, words)))
        or (program == "awk" and ("inplace" in words or any(map(_AWK_WRITES.search, words))))
        or (program == "curl" and has_flag(words, "O", "--remote-name"))
        or (program == "fd" and has_flag(words, "xX", "--exec", "--exec-batch"))
    )
