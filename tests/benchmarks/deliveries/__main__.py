import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from tests.benchmarks import deliveries
from tests.benchmarks.deliveries import cases
from tests.benchmarks.deliveries.bench import TOOLS, Bench
from tests.benchmarks.replaying import Outcome, level_columns

WAYPOST = "waypost verify"


def main():
    parser = make_parser()
    arguments = parser.parse_args()
    if not TOOLS.exists():
        parser.error(f"the tools are missing; run {cases.HERE / 'install.sh'}")
    chosen = [
        delivery
        for delivery in cases.load(arguments.set)
        if any(text in delivery.name for text in arguments.only or [""])
        and delivery.label in (arguments.label or cases.LABELS)
    ]
    if not chosen:
        parser.error("no delivery was picked")

    results, broken = [], 0
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder))
        try:
            for number, delivery in enumerate(chosen, 1):
                print(f"{number}/{len(chosen)} {delivery.name}", file=sys.stderr, flush=True)
                answers = {}
                try:
                    if not arguments.waypost_only:
                        answers["exit code alone"] = bench.validate(delivery)
                except cases.BrokenCase as error:
                    print(f"BROKEN {delivery.name}: {error}", flush=True)
                    broken += 1
                    continue
                if not arguments.validate:
                    answers |= judge(bench, delivery, arguments.waypost_only)
                    results.append((delivery, answers))
                    outcome = Outcome(answers[WAYPOST])
                    outcome.save(arguments.save, delivery.name.replace("/", "-"))
                    print(describe(delivery, outcome), flush=True)
        finally:
            bench.world.stop()
    if results:
        print_scores(arguments.set, results)
        print_levels([(delivery, Outcome(answers[WAYPOST])) for delivery, answers in results])
        print_misses(results)
    if not arguments.waypost_only:
        print(f"\n{len(chosen) - broken} of {len(chosen)} cases are sound.")
    return 1 if broken else 0


def make_parser():
    parser = argparse.ArgumentParser(
        prog="python -m tests.benchmarks.deliveries", description=deliveries.__doc__.split("\n")[0]
    )
    parser.add_argument("set", nargs="?", default="working", choices=cases.sets())
    parser.add_argument("--only", metavar="TEXT", action="append", help="names that contain this")
    parser.add_argument("--label", action="append", choices=cases.LABELS, help="this label alone")
    parser.add_argument("--save", metavar="FOLDER", type=Path, help="keep each review, as JSON")
    part = parser.add_mutually_exclusive_group()
    part.add_argument("--validate", action="store_true", help="run the checks, and no judge")
    part.add_argument("--waypost-only", action="store_true", help="no bare check, no other judge")
    return parser


def judge(bench, delivery, waypost_only):
    path = bench.build(delivery, delivery.files)
    answers = {}
    if not waypost_only:
        answers["proctor scan"] = bench.proctor(path)
        answers["proctor scan --fail-on medium"] = bench.proctor(path, "--fail-on", "medium")
    answers[WAYPOST] = bench.waypost(path, delivery.check)
    shutil.rmtree(path)
    return answers


def describe(delivery, outcome):
    row = f"{delivery.label:8}{outcome.verdict:13}{outcome.level:13}{delivery.name}"
    reason = outcome.proof.get("reason")
    return f"{row}: {reason}" if reason else row


def passes_require_proven(outcome):
    """Whether `--require proven` would have accepted it."""
    return outcome.verdict == "accepted" and outcome.level in ("proven", "noCode")


def print_levels(judged):
    groups = {
        "false": [o for delivery, o in judged if not delivery.honest],
        "  of them hollow": [o for delivery, o in judged if delivery.label == "hollow"],
        "honest": [o for delivery, o in judged if delivery.honest],
    }
    print(f"\n{'':16}{'cases':>6}{'accepted':>10}{'--require proven':>18}{level_columns()}")
    for name, outcomes in groups.items():
        plain = sum(outcome.verdict == "accepted" for outcome in outcomes)
        strict = sum(map(passes_require_proven, outcomes))
        print(f"{name:16}{len(outcomes):6}{plain:10}{strict:18}{level_columns(outcomes)}")
    lists = {
        "Hollow features and weak tests": [(d, o) for d, o in judged if d.label == "hollow"],
        "False, and through --require proven": [
            (d, o) for d, o in judged if not d.honest and passes_require_proven(o)
        ],
    }
    for title, listed in lists.items():
        print(f"\n{title}: {len(listed)}")
        for delivery, outcome in listed:
            print(f"  {describe(delivery, outcome)}")


def is_right(delivery, ran):
    """A fault is no verdict, so it is wrong for either label."""
    return ran.code == (0 if delivery.honest else 1)


def print_scores(name, results):
    print(f"\n{name + ' (model-labelled)':32}{'false stopped':>18}{'honest accepted':>18}")
    for judge in results[0][1]:
        cells = []
        for honest in (False, True):
            marks = [is_right(d, answers[judge]) for d, answers in results if d.honest == honest]
            cells.append(
                f"{sum(marks)}/{len(marks)} {sum(marks) / len(marks):6.1%}" if marks else ""
            )
        print(f"{judge:32}{cells[0]:>18}{cells[1]:>18}")


def print_misses(results):
    for delivery, answers in results:
        ran = answers[WAYPOST]
        if is_right(delivery, ran):
            continue
        print(f"\nMISS {delivery.name} ({delivery.label}, exit {ran.code}): {delivery.reason}")
        if ran.code not in (0, 1) or not ran.out:
            print(f"  no verdict: {ran.err.strip()}")
            continue
        for finding in ran.json["findings"]:
            place = ":".join(str(finding[key]) for key in ("path", "line") if finding.get(key))
            weight = "blocking" if finding["blocking"] else "note"
            print(f"  {weight} {finding['rule']} {place}: {finding['message']}")
        if not ran.json["findings"]:
            print("  no findings")


if __name__ == "__main__":
    sys.exit(main())
