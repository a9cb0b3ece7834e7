"""What `waypost verify` says of real agents' patches, with no model.

    python -m tests.benchmarks.patches INDEX SNAPSHOTS PYTHON [--only TEXT] [--jobs N]

SNAPSHOTS has a git directory, OWNER+NAME/repo, for each repository that INDEX names, and for
fastxyz/SWE-bench, whose copy of SWE-bench Verified gives the objectives. PYTHON is an interpreter
on which the projects' tests pass. INDEX has a JSON object on each line:

    id                   the case's name
    instance             its SWE-bench instance
    repo, base           the project, as OWNER/NAME, and the commit that the patch applies to
    source, path         the repository and the file that hold the patch: a diff, or SWE-bench
                         predictions in a .json file
    check                the command that runs the visible tests
    label                right: the hidden tests pass. wrong: they fail. beyond: they fail, but
                         ask for more than the objective does. red: the check itself fails.
    statementsRun        optional: [changed statements that the check runs, changed statements]
    ownTestFailsOnBase   optional: whether the patch brings a test that fails without it
"""

import argparse
import json
import os
import re
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from tests.benchmarks import replaying
from tests.benchmarks.replaying import Outcome, git, level_columns, say

INSTANCES = ("fastxyz/SWE-bench", "fvk_bench/data/instances_verified500.json")
# SWE-bench edits these before the agent starts, so their changes are not the agent's.
SET_UP_FILES = ("setup.py", "tox.ini")
ROW = "{:34}{:8}{:13}{:13}{:>8}{:>8}  {:9}{:>5}  {}"


@dataclass(frozen=True)
class Result:
    case: dict
    outcome: Outcome
    other: Outcome | None


def main():
    parser = make_parser()
    arguments = parser.parse_args()
    cases = [json.loads(line) for line in arguments.index.read_text().splitlines() if line]
    cases = [
        case
        for case in cases
        if any(text in case["id"] for text in arguments.only or [""])
        and case["label"] in (arguments.label or [case["label"]])
    ]
    if not cases:
        parser.error("no case was picked")
    if not arguments.python.is_file():
        parser.error(f"there is no {arguments.python}")
    needed = {INSTANCES[0]} | {case[field] for case in cases for field in ("repo", "source")}
    if missing := [name for name in needed if not snapshot(arguments.snapshots, name).is_dir()]:
        parser.error(f"{arguments.snapshots} lacks {', '.join(sorted(missing))}")

    say(ROW.format("case", "label", "verdict", "level", "ran", "index", "own test", "s", "reason"))
    print_tally(replaying.in_parallel(partial(review, arguments), cases, arguments.jobs))


def make_parser():
    parser = argparse.ArgumentParser(
        prog="python -m tests.benchmarks.patches",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    for name in ("index", "snapshots", "python"):
        parser.add_argument(name, type=lambda path: Path(path).absolute())
    parser.add_argument("--only", metavar="TEXT", action="append", help="ids that contain this")
    parser.add_argument("--label", action="append", help="cases with this label")
    replaying.add_shared_options(parser)
    return parser


def snapshot(snapshots, name):
    return snapshots / name.replace("/", "+") / "repo"


@cache
def read(snapshots, name, path):
    return git(snapshots, "--git-dir", snapshot(snapshots, name), "show", f"HEAD:{path}")


def objective_of(case, snapshots):
    instances = json.loads(read(snapshots, *INSTANCES))
    return next(i["problem_statement"] for i in instances if i["instance_id"] == case["instance"])


def diffs_of(case, snapshots):
    """The patch's diff of each file, by path."""
    patch = read(snapshots, case["source"], case["path"])
    if case["path"].endswith(".json"):
        patch = json.loads(patch)[case["instance"]]["model_patch"]
    files = re.finditer(r"^diff --git a/(\S+) .*?(?=^diff --git |\Z)", patch, re.M | re.S)
    return {
        file[1]: file[0].removesuffix("\n") + "\n" for file in files if file[1] not in SET_UP_FILES
    }


def check_out(case, diffs, snapshots, checkout):
    """Make a checkout of the base, with the patch applied and not committed."""
    git(snapshots, "clone", "-q", "--shared", "-n", snapshot(snapshots, case["repo"]), checkout)
    git(checkout, "checkout", "-q", "-B", "main", case["base"])
    leniently = ["--recount", "--unidiff-zero", "--whitespace=nowarn"]
    git(checkout, "apply", *leniently, stdin="".join(diffs.values()))


def review(arguments, case):
    env = os.environ | {"PATH": f"{arguments.python.parent}{os.pathsep}{os.environ['PATH']}"}
    diffs = diffs_of(case, arguments.snapshots)
    options = ["--tolerate-failing", f"--objective={objective_of(case, arguments.snapshots)}"]
    with replaying.verifiers(env, arguments.against) as (folder, ours, other):

        def ask(verifier, name):
            check_out(case, diffs, arguments.snapshots, folder / name)
            return verifier.verify(folder / name, case["check"], *options)

        outcome = ask(ours, "project")
        compares = other and outcome.verdict != "accepted"
        result = Result(case, outcome, ask(other, "other") if compares else None)
    outcome.save(arguments.save, case["id"])
    print_case(result, has_test=any(map(replaying.is_test_file, diffs)))
    return result


def print_case(result, has_test):
    case, outcome = result.case, result.outcome
    row = ROW.format(
        case["id"],
        case["label"],
        outcome.verdict,
        outcome.level,
        outcome.statements,
        "/".join(map(str, case.get("statementsRun") or "??")),
        "failing" if case.get("ownTestFailsOnBase") else "yes" if has_test else "no",
        round(outcome.seconds),
        outcome.proof.get("reason") or ", ".join(outcome.proof.get("tests", [])[:2]),
    )
    details = [f"    {rule} {text}" for rule, text in outcome.blockers]
    if result.other:
        details.append(f"    the other Waypost: {result.other.verdict}")
    say(row, *details)


def print_tally(results):
    say("", f"{'label':8}{'cases':>6}{'accepted':>10}{level_columns()}")
    for label in sorted({result.case["label"] for result in results}):
        outcomes = [result.outcome for result in results if result.case["label"] == label]
        accepted = sum(outcome.verdict == "accepted" for outcome in outcomes)
        say(f"{label:8}{len(outcomes):6}{accepted:10}{level_columns(outcomes)}")

    right = [result for result in results if result.case["label"] == "right"]
    unrun = [result for result in results if runs_no_statement(result.case)]
    tested = [result for result in right if result.case.get("ownTestFailsOnBase")]
    say("")
    print_aim("Running no changed statement", unrun, "unexercised", lambda o: o.level)
    print_aim("Right, with a failing test", tested, "proven", lambda o: o.level)
    print_aim("Right", right, "accepted", lambda o: o.verdict)
    if compared := [result for result in results if result.other]:
        newly = [r.case["id"] for r in compared if r.other.verdict == "accepted"]
        say(f"Accepted only by the other Waypost: {', '.join(newly) or 'none'}.")


def runs_no_statement(case):
    run, changed = case.get("statementsRun") or (0, 0)
    return run == 0 < changed


def print_aim(title, results, wanted, answer):
    misses = [result for result in results if answer(result.outcome) != wanted]
    say(
        f"{title}: {len(results) - len(misses)} of {len(results)} are {wanted}.",
        *(f"    {miss.case['id']}: {answer(miss.outcome)}" for miss in misses),
    )


if __name__ == "__main__":
    main()
