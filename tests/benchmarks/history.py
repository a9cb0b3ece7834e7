"""What `waypost verify --base HEAD^` says of ordinary commits: what it stops, and what it proves.

    python -m tests.benchmarks.history REPO --check CMD [--last N]
    python -m tests.benchmarks.history --projects FILE [--only NAME] [--lines] [--jobs N]

The check runs in a temporary clone, in your environment, so it must test the clone's code and not
an installed copy. `{tests}` in it stands for the test files that the commit added or changed:

    --check 'PYTHONPATH=$PWD/src pytest -q {tests}' --otherwise 'ruff check'

It first runs bare, and a commit on which it fails is left out. Ignored files stay from one commit
to the next, so Waypost finds the build as warm as that run left it.

FILE is TOML, with a table for each project. Only `repo` and `check` are needed:

    [tomli]
    repo = "tomli"                # relative to FILE
    check = "python -m unittest"
    language = "Python"           # groups the report
    sources = ["src/*.py"]        # git pathspecs; only commits that change these are replayed
    last = 20                     # how many; merges never count
    until = "HEAD"                # the newest
    setup = "npm ci"              # runs once, in the clone
    env = { PYTHONPATH = "src" }  # $NAME is expanded
    # For --lines: runs the same tests under coverage.py or c8, and writes the file $LCOV.
    coverage = "coverage run -m unittest && coverage lcov -o $LCOV"
"""

import argparse
import os
import shlex
import statistics
import subprocess
import tomllib
from collections import Counter
from dataclasses import dataclass, field, replace
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

from tests.benchmarks import line_agreement, replaying
from tests.benchmarks.replaying import Outcome, git, level_columns, say


@dataclass(frozen=True)
class Project:
    name: str
    repo: str
    check: str
    language: str = "any language"
    sources: list[str] = field(default_factory=list)
    last: int = 50
    until: str = "HEAD"
    setup: str = "true"
    env: dict[str, str] = field(default_factory=dict)
    coverage: str | None = None


@dataclass
class Replay:
    project: Project
    commit: str
    subject: str
    check_seconds: float
    outcome: Outcome | None = None
    """None if the bare check fails."""
    other: Outcome | None = None
    lines: Counter | None = None
    disagreements: list[str] = field(default_factory=list)

    @property
    def name(self):
        return f"{self.project.name}-{self.commit}"


def main():
    parser = make_parser()
    arguments = parser.parse_args()
    try:
        projects = projects_of(arguments)
    except (OSError, TypeError, ValueError) as error:
        parser.error(str(error))
    by_project = replaying.in_parallel(partial(replay_project, arguments), projects, arguments.jobs)
    replays = [replay for replays in by_project for replay in replays]
    judged = [replay for replay in replays if replay.outcome]
    if judged:
        print_table(judged)
        print_unknown(judged)
        print_stopped(judged, arguments.against)
    if arguments.lines:
        print_lines(judged)
    say("", f"Left out: {len(replays) - len(judged)} whose bare check fails.")


def make_parser():
    parser = argparse.ArgumentParser(
        prog="python -m tests.benchmarks.history",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("repo", nargs="?")
    what.add_argument("--projects", metavar="FILE", type=Path)
    parser.add_argument("--check", metavar="CMD", help="for REPO")
    parser.add_argument("--only", metavar="NAME", action="append", help="a project, or a language")
    parser.add_argument("--last", metavar="N", type=int, help="default: the project's, or 50")
    parser.add_argument("--until", metavar="COMMIT", help="default: the project's, or HEAD")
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
    parser.add_argument(
        "--lines", action="store_true", help="compare the lines that ran with `coverage`'s report"
    )
    replaying.add_shared_options(parser)
    return parser


def projects_of(arguments):
    if bool(arguments.repo) != bool(arguments.check):
        raise ValueError("REPO and --check go together")
    if arguments.repo:
        projects = [Project(Path(arguments.repo).resolve().name, arguments.repo, arguments.check)]
    else:
        tables = tomllib.loads(arguments.projects.read_text())
        listed = [Project(name, **table) for name, table in tables.items()]
        projects = [replace(p, repo=str(arguments.projects.parent / p.repo)) for p in listed]
    if arguments.only:
        projects = [p for p in projects if {p.name, p.language} & set(arguments.only)]
    if not projects:
        raise ValueError("no project was picked")
    return [
        replace(p, last=arguments.last or p.last, until=arguments.until or p.until)
        for p in projects
    ]


def replay_project(arguments, project):
    env = os.environ | {name: os.path.expandvars(text) for name, text in project.env.items()}
    replays = []
    with replaying.verifiers(env, arguments.against) as (folder, ours, other):
        clone = folder / "clone"
        git(".", "clone", "-q", "--", project.repo, clone)
        subprocess.run(project.setup, shell=True, cwd=clone, env=env, check=True)
        for commit, subject in commits_of(project, clone):
            reset(clone, commit)
            check = check_for(clone, project.check, arguments)
            bare, seconds = replaying.timed(["/bin/sh", "-c", check], clone, env)
            replay = Replay(project, commit, subject, seconds)
            if bare.code == 0:
                reset(clone, commit)
                replay.outcome = ours.verify(clone, check, "--base", "HEAD^")
                replay.outcome.save(arguments.save, replay.name)
                if other and replay.outcome.verdict != "accepted":
                    reset(clone, commit)
                    replay.other = other.verify(clone, check, "--base", "HEAD^")
                if arguments.lines and project.coverage:
                    compare_lines(replay, clone, env)
            print_replay(replay)
            replays.append(replay)
    return replays


def commits_of(project, clone):
    """The hash and the subject of each commit to replay, oldest first."""
    ordinary = ["--min-parents=1", "--max-parents=1", f"--max-count={project.last}"]
    options = ["--reverse", "--format=%h %s", *ordinary]
    log = git(clone, "log", *options, project.until, "--", *project.sources)
    return [line.partition(" ")[::2] for line in log.split("\n") if line]


def reset(clone, commit):
    git(clone, "checkout", "-q", "--force", "--detach", commit)
    git(clone, "clean", "-qfd")


def check_for(clone, check, arguments):
    if "{tests}" not in check:
        return check
    touched = git(clone, "diff", "--name-only", "-z", "--diff-filter=d", "HEAD^", "HEAD")
    tests = [
        path
        for path in filter(replaying.is_test_file, touched.split("\0"))
        if not any(fnmatch(path, glob) for glob in arguments.exclude)
    ]
    return check.replace("{tests}", shlex.join(tests)) if tests else arguments.otherwise


def compare_lines(replay, clone, env):
    proof, project, report = replay.outcome.proof, replay.project, clone.parent / "lcov.info"
    if not line_agreement.is_comparable(proof) or not proof.get("statements"):
        return
    report.unlink(missing_ok=True)
    ran, _ = replaying.timed(["/bin/sh", "-c", project.coverage], clone, env | {"LCOV": report})
    if not report.exists():
        replay.disagreements = [f"no report was written: {ran.text.strip()[-200:]}"]
        return
    replay.lines, replay.disagreements = line_agreement.compare(
        clone, project.sources, proof, report.read_text()
    )


def print_replay(replay):
    outcome, title = replay.outcome, f"{replay.name} {replay.subject[:60]}"
    if not outcome:
        say(f"{'left out':49}{title}")
        return
    times = f"{outcome.seconds:.1f}/{replay.check_seconds:.1f} s"
    details = [f"{rule} {text}" for rule, text in outcome.blockers] + replay.disagreements
    if reason := outcome.proof.get("reason"):
        details.append(reason)
    say(
        f"{outcome.verdict:12}{outcome.level:12}{outcome.statements:>9}{times:>14}  {title}",
        *(f"    {detail}" for detail in details),
    )


def grouped(replays):
    """Each project's replays, then each language's, then all."""
    for key in (lambda r: r.project.name, lambda r: r.project.language, lambda r: "all"):
        for name in dict.fromkeys(map(key, replays)):
            yield name, [replay for replay in replays if key(replay) == name]


def print_table(replays):
    heads = f"{'check s':>9}{'verify s':>10}{'in time':>9}"
    say("", f"{'':16}{'commits':>8}{'stopped':>9}{level_columns()}{heads}")
    for name, group in grouped(replays):
        outcomes = [replay.outcome for replay in group]
        stopped = sum(outcome.verdict != "accepted" for outcome in outcomes)
        check = statistics.median(replay.check_seconds for replay in group)
        verify = statistics.median(outcome.seconds for outcome in outcomes)
        in_time = sum(r.outcome.seconds <= 3 * r.check_seconds + 3 for r in group)
        times = f"{check:9.1f}{verify:10.1f}{in_time:9}"
        say(f"{name:16}{len(group):8}{stopped:9}{level_columns(outcomes)}{times}")
    say("Seconds are medians. In time: within 3 times the bare check plus 3 s.")


def share(some, replays):
    return f"{len(some)} of {len(replays)} ({len(some) / len(replays):.1%})"


def print_unknown(replays):
    unknown = [replay for replay in replays if replay.outcome.level == "unknown"]
    say("", f"Unknown: {share(unknown, replays)}.")
    for reason, count in Counter(r.outcome.proof.get("reason") for r in unknown).most_common():
        say(f"  {count:3} {reason}")


def print_stopped(replays, against):
    """A fault, or a check that fails only under Waypost, stops a commit too."""
    stopped = [replay for replay in replays if replay.outcome.verdict != "accepted"]
    say("", f"Stopped: {share(stopped, replays)}.")
    for replay in stopped:
        rules = ", ".join(sorted({rule for rule, _ in replay.outcome.blockers}))
        other = f" (the other Waypost: {replay.other.verdict})" if replay.other else ""
        say(f"    {replay.name}: {rules or replay.outcome.verdict}{other}")
    if against:
        newly = sum(replay.other.verdict == "accepted" for replay in stopped)
        say(f"The other Waypost accepts {newly} of them.")


def print_lines(replays):
    compared = [replay for replay in replays if replay.lines is not None]
    measurable = sum(bool(replay.project.coverage) for replay in replays)
    say("", f"Lines, in {len(compared)} of the {measurable} commits that have a coverage tool:")
    for name, group in grouped(compared):
        counts = sum((replay.lines for replay in group), Counter())
        say(f"{name:16}" + ", ".join(f"{counts[kind]} {kind}" for kind in line_agreement.KINDS))
    for replay in replays:
        say(*(f"    {replay.name} {text}" for text in replay.disagreements))


if __name__ == "__main__":
    main()
