"""Stands in for `git` when an agent uses the stash, which all worktrees of a repository share.

`git stash; ...; git stash pop` with nothing to save would pop the person's own entry. This file
is run as a script, with the real git, the shared git folder, the task's branch, and the entries
that were there before the attempt.
"""

import os
import subprocess
import sys
from pathlib import Path

OPTIONS_WITH_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace")
NOT_YOURS = "The stash is shared with the user's checkout, and their entries are not yours to take."


def main(git: str, common: str, branch: str, earlier: str, *words: str) -> str | None:
    """Runs git, on the agent's newest entry if none is named. Returns why it will not."""
    at = 0
    while at < len(words) and words[at].startswith("-"):
        at += 2 if words[at] in OPTIONS_WITH_VALUE else 1

    def ask(*question: str) -> str:
        done = subprocess.run([git, *words[:at], *question], capture_output=True, check=False)
        return os.fsdecode(done.stdout).strip()

    verb = words[at + 1] if words[at : at + 1] == ("stash",) and words[at + 1 :] else None
    shared = ("rev-parse", "--path-format=absolute", "--git-common-dir")
    if verb in ("pop", "apply", "drop", "branch", "clear") and Path(ask(*shared)) == Path(common):
        listing = ask("stash", "list", "--format=%gd %H %gs")
        entries = [line.split(" ", 2) for line in listing.splitlines()]
        branches = (branch, ask("branch", "--show-current") or "(no branch)")
        own = [
            name
            for name, commit, subject in entries
            if commit not in earlier and is_made_on(subject, *branches)
        ]
        named = [word for word in words[at + 2 :] if not word.startswith("-")][verb == "branch" :]
        if verb == "clear":
            if len(own) < len(entries):
                return NOT_YOURS
        elif not named:
            if entries and not own:
                return f"No stash entries found. {NOT_YOURS}"
            words = (*words, *own[:1])
        elif verb != "apply" and not {named[0], f"stash@{{{named[0]}}}"} & {*own}:
            return NOT_YOURS
    return os.execv(git, [git, *words])


def is_made_on(subject: str, *branches: str) -> bool:
    return subject.startswith(tuple(f"{on} {b}: " for b in branches for on in ("WIP on", "On")))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
