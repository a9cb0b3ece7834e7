"""What `waypost verify --fresh` costs on real projects, against their bare checks.

    python -m tests.benchmarks.verify_speed PROJECTS.toml [NAME...]

Each table of the file is a project:

    [ufo]
    path = "/src/ufo"            # a checkout with its dependencies installed; it is only read
    commit = "3c4b43d"           # one that changes source, and edits tests
    check = "npx vitest run"
    env = { TZ = "UTC" }         # optional; `$PATH` and the like are filled in
    warm_up = "npx vitest list"  # optional, to spare a long suite one run
    rounds = 3                   # optional

The commit is reviewed in a temporary clone, against its parent. For "no test edited", the parent
is first given the commit's tests. The daemon and the tools' caches are warm, and no result is.
"""

import argparse
import os
import subprocess
import tomllib
import uuid
from pathlib import Path
from string import Template

from tests.benchmarks.measuring import fresh_world, medians, program, seconds
from tests.support.world import Ran
from waypost_server.reviews.integrity import role

LONG_SUITE_SECONDS = 60


def main():
    parser = argparse.ArgumentParser(
        prog="python -m tests.benchmarks.verify_speed",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("projects", type=argparse.FileType("rb"))
    parser.add_argument("names", nargs="*")
    arguments = parser.parse_args()
    projects = tomllib.load(arguments.projects)
    if unknown := set(arguments.names) - projects.keys():
        parser.error(f"no such project: {', '.join(sorted(unknown))}")
    for name in arguments.names or projects:
        with fresh_world() as (world, folder):
            world.launch()
            Project(world, folder / name, **projects[name]).measure()


class Project:
    def __init__(self, world, clone, path, commit, check, env=(), warm_up=None, rounds=3):
        self.world, self.clone, self.check = world, clone, check
        self.warm_up, self.rounds = warm_up, rounds
        own = {name: Template(text).safe_substitute(os.environ) for name, text in dict(env).items()}
        self.env = os.environ | own | {"WAYPOST_HOME": str(world.home)}
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)
        self.shown = {}
        program(["git", "clone", "-q", "--shared", "-n", "--", path, clone], ".", self.env)
        self.git("checkout", "-q", "--detach", commit)
        if (installed := Path(path, "node_modules")).is_dir():
            program(["cp", "-RpH", installed, clone], ".", self.env)

    def git(self, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        return program(["git", *identity, *arguments], self.clone, self.env).strip()

    def parent_with_tests(self):
        changed = self.git("diff", "--name-only", "--no-renames", "-z", "HEAD^", "HEAD").split("\0")
        others = [p for p in changed if p and role(p, [self.check]) not in ("test", "test_config")]
        self.git("reset", "-q", "HEAD^", "--", *others)
        tree = self.git("write-tree")
        self.git("reset", "-q")
        return self.git("commit-tree", "-p", "HEAD^", "-m", "Add the tests", tree)

    def measure(self):
        unedited = self.parent_with_tests()
        self.bare(self.warm_up)
        self.verify("warm-up", "HEAD^", proof=not self.warm_up, check=self.warm_up and "true")
        sides = {
            "proof off, no test edited": (unedited, False),
            "proof on, no test edited": (unedited, True),
            "proof on, tests edited": ("HEAD^", True),
        }
        reviews = [lambda n=name, s=side: self.verify(n, *s) for name, side in sides.items()]
        bare, *figures = medians(self.rounds, self.bare, *reviews)
        print(f"{self.clone.name}: `{self.check}` takes {bare:.2f} s")
        for (name, (_, proof)), taken in zip(sides.items(), figures, strict=True):
            limit = allowed_seconds(bare, proof)
            target = f"target: at most {limit:.2f} s{'' if taken <= limit else ', MISSED'}"
            line = f"  {name:<28}{taken / bare:>6.2f}{taken:>8.2f} s  {target:<34}"
            print(f"{line}{self.shown[name]}", flush=True)

    def bare(self, command=None):
        return seconds(program, ["sh", "-c", command or self.check], self.clone, self.env)

    def verify(self, name, base, proof, check=None):
        self.world.configure(f"proof = {str(proof).lower()}")
        # Results in copies are cached by the environment, even under --fresh.
        env = self.env | {"BENCHMARK_ROUND": uuid.uuid4().hex}
        command = ["verify", "--fresh", "--json", "--reviewer", "none", "--base", base]
        command += ["--check", check or self.check]

        def run():
            with self.world.spawn(*command, cwd=self.clone, env=env, text=True) as process:
                out, err = process.communicate()
            ran = Ran(subprocess.CompletedProcess(command, process.returncode, out, err))
            if not ran.out or any(each["status"] != "passed" for each in ran.json["checks"]):
                raise SystemExit(f"The check of {self.clone.name} did not pass: {ran!r}")
            level = (ran.json.get("proof") or {}).get("level")
            self.shown[name] = ", ".join(filter(None, (ran.json["verdict"], level)))

        return seconds(run)


def allowed_seconds(bare, proof):
    if not proof:
        return 1.1 * bare + 0.5
    return 1.5 * bare if bare >= LONG_SUITE_SECONDS else 3 * bare + 3


if __name__ == "__main__":
    main()
