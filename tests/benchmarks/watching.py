"""What watching says of real commits, each played as one turn of a session with no task.

    python -m tests.benchmarks.watching FILE [--only NAME] [--last N]

FILE lists projects as for `history`. Each commit is played whole, and then with its tests alone,
which often fail without the rest. The bare check, run in the checkout, says what is true.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.benchmarks import history, replaying
from tests.benchmarks.replaying import git, say
from tests.server.watching.conftest import Watched
from tests.support.world import World


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.watching", usage=__doc__)
    parser.add_argument("projects", metavar="FILE", type=Path)
    parser.add_argument("--only", metavar="NAME", action="append")
    parser.add_argument("--last", metavar="N", type=int)
    parser.set_defaults(repo=None, check=None, until=None)
    counts = Counter()
    for project in history.projects_of(parser.parse_args()):
        with tempfile.TemporaryDirectory() as folder:
            counts += replay(project, Path(folder))
    say("", *(f"{count:4}  {', '.join(kind)}" for kind, count in sorted(counts.items())))


def replay(project, folder):
    world, clone, counts = World(folder, proof=True), folder / "clone", Counter()
    own = {name: os.path.expandvars(text) for name, text in project.env.items()}
    world.env = os.environ | own | {"WAYPOST_HOME": str(world.home)}
    git(".", "clone", "-q", "--", project.repo, clone)
    subprocess.run(project.setup, shell=True, cwd=clone, env=world.env, check=True)
    (clone / ".git/info/exclude").write_text(".waypost.toml\n")
    (clone / ".waypost.toml").write_text(f"checks = [{json.dumps(project.check)}]\n")
    try:
        assert world.cli("trust", cwd=clone).code == 0
        for commit, subject in history.commits_of(project, clone):
            history.reset(clone, f"{commit}^")
            if not passes(project, clone, world):
                continue
            changed = git(
                clone, "diff", "--name-only", "--no-renames", f"{commit}^", commit
            ).split()
            tests = list(filter(replaying.is_test_file, changed))
            for part, paths in {"whole": changed, "tests alone": tests}.items():
                if paths:
                    history.reset(clone, f"{commit}^")
                    said, seconds = play(world, clone, commit, subject, paths)
                    truth = "passes" if passes(project, clone, world) else "fails"
                    counts[part, truth, kind_of(said)] += 1
                    say(f"{project.name}-{commit} {part}, {truth}, {seconds:.1f} s: {said or ''}")
    finally:
        world.stop()
    return counts


def play(world, clone, commit, subject, paths):
    session = Watched(world, clone)
    session.say(subject)
    session.ask("apply-the-commit")
    git(clone, "restore", f"--source={commit}", "--", *paths)
    session.report()
    began = time.monotonic()
    said = session.end()
    session.send("close")
    return said, time.monotonic() - began


def passes(project, clone, world):
    return replaying.timed(["/bin/sh", "-c", project.check], clone, world.env)[0].code == 0


def kind_of(said):
    if not said:
        return "quiet"
    if "now fail" in said:
        return "told of a failure"
    return "told of untested code" if ": No test ran" in said else "told of other news"


if __name__ == "__main__":
    main()
