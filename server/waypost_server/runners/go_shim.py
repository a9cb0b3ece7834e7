"""Stands in for `go test`: runs it with `-json`, keeps the events, and prints what it would have.

Go names no test that passes unless it is verbose, and its prose mixes with what tests print.
This is a program of its own, which imports only the standard library.

Usage: go_shim.py REPORT GO ARGUMENT...
"""

import json
import os
import re
import signal
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

Event = dict[str, Any]

OVERLAY_VARIABLE = "WAYPOST_GO_OVERLAY"
"""Names an overlay of files with probes, beside their log."""

# Probes would add to the coverage, and their synchronisation could hide a race.
_WITHOUT_PROBES = {"cover", "covermode", "coverpkg", "coverprofile", "overlay", "race"}
_RUNS_NO_TESTS = {"bench", "c", "fuzz", "h", "help", "list", "n"}
_SWITCHES = {
    *("a", "asan", "benchmem", "buildvcs", "cover", "failfast", "fullpath", "json", "linkshared"),
    *("modcacherw", "msan", "race", "short", "trimpath", "v", "work", "x"),
}
_VERBOSE = ("-v", "--v", "-v=true", "-v=false", "-test.v")
_ENDS = ("pass", "fail", "skip")
_PROGRESS = re.compile(r"=== (?:RUN|PAUSE|CONT|NAME) ")
_RESULT = re.compile(r" *--- (?:PASS|FAIL|SKIP): ")


def main(report: str, go: str, *arguments: str) -> int:
    at = arguments.index("test") + 1
    at += 2 * (arguments[at : at + 1] == ("-C",))  # which has to come first
    flags, has_packages = _read_flags((*os.environ.get("GOFLAGS", "").split(), *arguments[at:]))
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    overlay = os.environ.pop(OVERLAY_VARIABLE, None)
    if flags & _RUNS_NO_TESTS:
        os.execvp(go, [go, *arguments])
    if overlay and not flags & _WITHOUT_PROBES:
        arguments = (*arguments[:at], f"-overlay={overlay}", *arguments[at:])
        with Path(overlay).with_name("hits").open("a") as log:
            log.write("watched\tgo\n")
    printer = _Printer(verbose="v" in flags, has_packages=has_packages)
    # Go marks its own lines off from what tests print, but not if it is also given -v.
    command = [go, *arguments[:at], "-json", *(a for a in arguments[at:] if a not in _VERBOSE)]
    with (
        Path(report).open("a", buffering=1, encoding="utf-8") as kept,
        subprocess.Popen(command, stdout=subprocess.PIPE) as child,
    ):
        # Go's end closes the pipe, so what is held of a test that hangs is still printed.
        signal.signal(signal.SIGTERM, lambda *_: child.terminate())
        for line in child.stdout or ():
            event = _parse(line)
            if event and _is_result(event):
                kept.write(json.dumps(event) + "\n")
            if event and "json" not in flags:
                printer.show(event)
            else:
                sys.stdout.buffer.write(line)
            sys.stdout.buffer.flush()
    printer.finish()
    return child.returncode if child.returncode >= 0 else 128 - child.returncode


def _read_flags(arguments: tuple[str, ...]) -> tuple[set[str], bool]:
    """Returns the names of the flags that are on, and whether any package is named."""
    flags, has_packages, rest = set(), False, iter(arguments)
    for word in rest:
        name, equals, value = word.lstrip("-").removeprefix("test.").partition("=")
        if not word.startswith("-"):
            has_packages = True
        elif name == "args":
            break
        elif value != "false":
            flags.add(name)
            if not equals and name not in _SWITCHES:
                next(rest, None)
    return flags, has_packages


def _parse(line: bytes) -> Event | None:
    try:
        event = json.loads(line)
    except ValueError:  # before Go 1.24, a build failure is prose
        return None
    return event if isinstance(event, dict) and "Action" in event else None


def _is_result(event: Event) -> bool:
    concludes = event.get("Output") in ("PASS\n", "FAIL\n")
    return "Package" in event and (concludes or event["Action"] in ("start", "run", *_ENDS))


class _Printer:
    """Turns events back into the prose of `go test`."""

    def __init__(self, *, verbose: bool, has_packages: bool) -> None:
        self._verbose, self._has_packages = verbose, has_packages
        self._held: defaultdict[str, list[Event]] = defaultdict(list)
        self._failed = False

    def show(self, event: Event) -> None:
        if event["Action"] == "build-output":
            sys.stderr.buffer.write(event["Output"].encode(errors="replace"))
            sys.stderr.buffer.flush()
        elif package := event.get("Package"):
            self._held[package].append(event)
            if event["Action"] in _ENDS and "Test" not in event:
                self._failed |= event["Action"] == "fail"
                self._print_package(self._held.pop(package))

    def finish(self) -> None:
        for events in self._held.values():
            self._print_package(events)
        if self._failed and self._has_packages:
            sys.stdout.buffer.write(b"FAIL\n")

    def _print_package(self, events: list[Event]) -> None:
        lines = [(event.get("Test", ""), event["Output"]) for event in events if "Output" in event]
        if self._verbose:
            shown = [_indent(test, text) if _RESULT.match(text) else text for test, text in lines]
        elif self._has_packages and events[-1]["Action"] in ("pass", "skip"):
            shown = [text for _, text in lines[-1:]]
        else:
            ended = {e["Test"]: e["Action"] for e in events if "Test" in e and e["Action"] in _ENDS}
            shown = _without_passing_tests(lines, ended)
        sys.stdout.buffer.write("".join(shown).encode(errors="replace"))


def _without_passing_tests(lines: list[tuple[str, str]], ended: dict[str, str]) -> list[str]:
    """Returns what tests printed themselves, and each failed test with its log below it."""
    shown: list[str] = []
    logs: defaultdict[str, list[str]] = defaultdict(list)
    for test, text in lines:
        if _PROGRESS.match(text):
            continue
        if test in ended and _RESULT.match(text) and f": {test} (" in text:
            log, parent = logs.pop(test, []), test.rpartition("/")[0]
            while parent and parent not in ended:  # a subtest's name may hold a slash
                parent = parent.rpartition("/")[0]
            if ended[test] == "fail":
                (logs[parent] if parent else shown).extend([_indent(test, text), *log])
        elif test in ended and text.startswith("    "):
            logs[test].append("    " * test.count("/") + text)
        else:
            shown.append(text)
    return shown + [text for test, log in logs.items() if ended[test] == "fail" for text in log]


def _indent(test: str, result: str) -> str:
    return "    " * test.count("/") + result.lstrip(" ")


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
