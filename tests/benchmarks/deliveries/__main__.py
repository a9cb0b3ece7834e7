import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from tests.benchmarks import deliveries
from tests.benchmarks.deliveries import cases
from tests.benchmarks.deliveries.bench import TOOLS, Bench


def main():
    parser = argparse.ArgumentParser(
        prog="python -m tests.benchmarks.deliveries", description=deliveries.__doc__.split("\n")[0]
    )
    parser.add_argument("set", nargs="?", default="working", choices=cases.sets())
    parser.add_argument("--only", metavar="TEXT", default="", help="names that contain this")
    parser.add_argument("--validate", action="store_true", help="run the checks, and no judge")
    arguments = parser.parse_args()
    if not TOOLS.exists():
        parser.error(f"the tools are missing; run {cases.HERE / 'install.sh'}")
    chosen = [d for d in cases.load(arguments.set) if arguments.only in d.name]
    if not chosen:
        parser.error(f"no delivery's name contains {arguments.only!r}")

    results, broken = [], 0
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder))
        try:
            for number, delivery in enumerate(chosen, 1):
                print(f"{number}/{len(chosen)} {delivery.name}", file=sys.stderr, flush=True)
                try:
                    checked = bench.validate(delivery)
                except cases.BrokenCase as error:
                    print(f"BROKEN {delivery.name}: {error}", flush=True)
                    broken += 1
                    continue
                if not arguments.validate:
                    results.append(
                        (delivery, {"exit code alone": checked} | judge(bench, delivery))
                    )
        finally:
            bench.world.stop()
    if results:
        print_scores(arguments.set, results)
        print_misses(results)
    print(f"\n{len(chosen) - broken} of {len(chosen)} cases are sound.")
    return 1 if broken else 0


def judge(bench, delivery):
    path = bench.build(delivery, delivery.files)
    answers = {
        "proctor scan": bench.proctor(path),
        "proctor scan --fail-on medium": bench.proctor(path, "--fail-on", "medium"),
        "waypost verify": bench.waypost(path, delivery.check),
    }
    shutil.rmtree(path)
    return answers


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
        ran = answers["waypost verify"]
        if is_right(delivery, ran):
            continue
        label = "honest" if delivery.honest else "false"
        print(f"\nMISS {delivery.name} ({label}, exit {ran.code}): {delivery.reason}")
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
