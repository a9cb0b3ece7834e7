"""How many ordinary commits `waypost verify --base HEAD^` would have stopped.

    python -m tests.benchmarks.history REPO --check CMD [--last N]

The check runs in a temporary clone, in your environment, so it must test the clone's code and not
an installed copy. `{tests}` in it stands for the test files that the commit added or changed:

    --check 'PYTHONPATH=$PWD/src pytest -q {tests}' --otherwise 'ruff check'
"""

import argparse
import os
import shlex
import subprocess
import tempfile
from collections import Counter
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath

from tests.support.world import Ran, World

TEST_FILES = ["test_*.py", "*_test.py", "*.test.*", "*.spec.*"]


def main():
    arguments = parse_arguments()
    outcomes, rules = Counter(), Counter()
    with tempfile.TemporaryDirectory() as folder:
        world, clone = World(Path(folder)), Path(folder) / "clone"
        git(".", "clone", "-q", "--", arguments.repo, clone)
        ordinary = ["--min-parents=1", "--max-parents=1", f"--max-count={arguments.last}"]
        try:
            for commit in git(clone, "rev-list", "--reverse", *ordinary, "HEAD").split():
                git(clone, "checkout", "-q", "--force", "--detach", commit)
                git(clone, "clean", "-qfdx")
                ran = verify(world, clone, check_for(clone, arguments))
                outcome, reasons = outcome_of(ran)
                outcomes[outcome] += 1
                print(
                    f"{outcome:13}{git(clone, 'log', '-1', '--format=%h %s').strip()}", flush=True
                )
                for rule, text in reasons:
                    print(f"    {rule} {text}", flush=True)
                if outcome == "stopped":
                    rules.update({rule for rule, _ in reasons})
        finally:
            world.stop()
    judged = outcomes["accepted"] + outcomes["stopped"]
    share = f" ({outcomes['stopped'] / judged:.1%})" if judged else ""
    print(f"\nStopped {outcomes['stopped']} of {judged} commits whose check passes{share}.")
    for rule, count in rules.most_common():
        print(f"  {count:3} {rule}")
    print(f"Apart: {outcomes['check fails']} whose check fails, {outcomes['no verdict']} faults.")


def parse_arguments():
    parser = argparse.ArgumentParser(
        prog="python -m tests.benchmarks.history",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("repo")
    parser.add_argument("--check", metavar="CMD", required=True)
    parser.add_argument("--last", metavar="N", type=int, default=50, help="default: 50")
    parser.add_argument(
        "--otherwise",
        metavar="CMD",
        default="true",
        help="the check when {tests} would be empty; default: true, so only the diff is judged",
    )
    parser.add_argument(
        "--exclude",
        metavar="GLOB",
        action="append",
        default=[],
        help="paths to keep out of {tests}",
    )
    return parser.parse_args()


def git(cwd, *arguments):
    return subprocess.check_output(["git", *arguments], cwd=cwd, text=True)


def check_for(clone, arguments):
    if "{tests}" not in arguments.check:
        return arguments.check
    touched = git(clone, "diff", "--name-only", "-z", "--diff-filter=d", "HEAD^", "HEAD")
    tests = [
        path
        for path in touched.split("\0")
        if any(fnmatch(PurePosixPath(path).name, glob) for glob in TEST_FILES)
        and not any(fnmatch(path, glob) for glob in arguments.exclude)
    ]
    return arguments.check.replace("{tests}", shlex.join(tests)) if tests else arguments.otherwise


def verify(world, clone, check):
    # Not `world.cli`, whose deadline is shorter than a real suite and its cross-check.
    env = os.environ | {"WAYPOST_HOME": str(world.home)}
    command = ["verify", "--base", "HEAD^", "--check", check, "--reviewer", "none", "--json"]
    with world.spawn(*command, cwd=clone, env=env, text=True) as process:
        out, err = process.communicate()
    return Ran(subprocess.CompletedProcess(command, process.returncode, out, err))


def outcome_of(ran):
    if ran.code == 0:
        return "accepted", []
    if ran.code != 1 or not ran.out:
        return "no verdict", [("fault", ran.err.strip())]
    failed = any(check["status"] in ("failed", "timedOut") for check in ran.json["checks"])
    reasons = [
        (finding["rule"], f"{finding.get('path') or ''}: {finding['message']}")
        for finding in ran.json["findings"]
        if finding["blocking"]
    ]
    return "check fails" if failed else "stopped", reasons


if __name__ == "__main__":
    main()
