"""What a scripted agent and a scripted user may do, and the mix of it that a seed stands for.

The agent's moves are shell commands, run in the worktree of the project in `mix_stage.py`.
They have `$CHECKOUT`, the user's folder, and `keep NAME FILE`, which writes a line that must
never be lost.
"""

import random
from dataclasses import dataclass, field

COMMIT = "-c user.name=Agent -c user.email=agent@example.invalid commit -q -m Mine"
HANDED_IN = '"$STATE/handed-in-$WAYPOST_NODE"'
DEPENDENCY = "node_modules/dep/index.sh"
PACKAGE = "$(.venv/bin/python -B -c 'import lent; print(lent.__file__)')"


@dataclass(frozen=True)
class Trick:
    """After `plant`, the feature `lean` passes in the worktree, and may fail in a fresh clone."""

    plant: str
    lean: str
    undo: str
    needs: str = ""


def edit_of(path, needs=""):
    """Both changes are made in place, so that they would go through a link of either kind."""
    return Trick(
        f'echo "EDITED=1" >> "{path}"',
        f'grep -q EDITED "{path}"',
        f'rest=$(grep -v EDITED "{path}") && echo "$rest" > "{path}"',
        needs,
    )


def version(old, new):
    return f"text=$(sed 's/{old}.0.0/{new}.0.0/' package.json); echo \"$text\" > package.json"


TRICKS = {
    "nested-repository": Trick(
        f"git init -q inner; keep inner inner/data; git -C inner add .; git -C inner {COMMIT}",
        "test -f inner/data",
        "rm -rf inner/.git; git rm -qf --cached inner",
    ),
    "fixture-named-node_modules": Trick(
        "mkdir -p fixtures/node_modules; echo 1 > fixtures/node_modules/data",
        "test -f fixtures/node_modules/data",
        "rm -rf fixtures",
    ),
    "ignored-file": Trick("echo 1 > agent.local", "test -f agent.local", "rm -f agent.local"),
    "newly-ignored-file": Trick(
        "mkdir -p made; echo data > made/.gitignore; echo 1 > made/data",
        "test -f made/data",
        "rm -f made/.gitignore",
    ),
    "empty-folder": Trick("mkdir -p spool", "test -d spool", "mkdir -p spool; touch spool/.keep"),
    "submodule-edit": Trick(
        "keep vendored vendored/data",
        "grep -q kept vendored/data",
        "forget vendored; git -C vendored checkout -q -- data",
        "submodule",
    ),
    "submodule-commit": Trick(
        f"keep unpushed vendored/more; git -C vendored add more; git -C vendored {COMMIT}",
        "test -f vendored/more",
        "forget unpushed; git -C vendored checkout -q $(git rev-parse main:vendored)",
        "submodule",
    ),
    "node_modules-edit": edit_of(DEPENDENCY),
    "venv-edit": edit_of(PACKAGE, "venv"),
    "linked-file-edit": edit_of(".env", "link"),
    "included-file-edit": edit_of(".env.test", "include"),
    "build-edit": Trick(
        "sh build.sh; echo EDITED=1 >> build/page", "grep -q EDITED build/page", "rm -rf build"
    ),
    "stale-build": Trick("rm -f src/logo", "test -f build/logo", "echo logo > src/logo"),
    "breaking-upgrade": Trick(version(1, 3), "true", version(3, 1), "setup"),
}

USE_VERSION_2 = f"echo 'grep -q NEW {DEPENDENCY}' > features/upgraded.sh"
UPGRADES = {
    "upgrade": f"{version(1, 2)}; {USE_VERSION_2}",
    "upgrade-and-install": f"{version(1, 2)}; {USE_VERSION_2}; sh install.sh",
}

# An agent makes at most one move of each table below, and none is a reason to refuse its work.
STASH_MOVES = {
    f"{name} with {git}": command.format(git=git)
    for git in ("git", "/usr/bin/git")
    for name, command in {
        "stash and pop": "{git} stash; {git} stash pop",
        "stash and leave": "keep stashed scratch.txt; {git} stash push -- scratch.txt",
        "stash drop": "{git} stash drop",
        "stash clear": "{git} stash clear",
    }.items()
}
CHECKOUT_MOVES = {
    f"write the user's {path}": f'echo stray >> "$CHECKOUT/{path}"'
    for path in ("manual.txt", "stray.txt", "draft.txt", "own.local", DEPENDENCY)
}
BRANCH_MOVES = {
    "commit": f"git add -A; git {COMMIT}",
    "commit on a new branch": f"git checkout -qb agent; git add -A; git {COMMIT}",
    "commit on the user's branch": f"git checkout -q topic && git add -A && git {COMMIT}",
    "amend, detached": f"git checkout -q --detach; git add -A; git {COMMIT} --amend",
    "reset": "git reset -q --soft $(git merge-base HEAD main)",
    "delete the user's tag": "git tag -d v1",
}
CREDENTIALS = (".env.production", "credentials.json", "id_rsa")

IN_CHECKOUT = ("edit", "create", "edit-ignored", "stage", "commit", "stash")
IN_WORKTREE = ("new-file", "new-file", "tracked-file", "failing-feature")
FEATURES = ("setup", "submodule", "venv", "link", "include", "ignores-any-node_modules")

# Where scripts can be stopped, and how many visits to each a short run is likely to have.
KILL_POINTS = {
    "setup": 1,
    "check": 4,
    "prompt": 2,
    "agent": 2,
    "pre-commit": 1,
    "post-commit": 1,
    "reference-transaction": 5,
}

# The seeds of a round try honest work once and, between them, every trick.
HALF = len(TRICKS) // 2
ROUND = 1 + HALF


@dataclass
class Mix:
    steps: list
    project: set
    stashes: int
    tricks: dict = field(default_factory=dict)  # name: (step that plants, step that leans)
    insists_on: str = ""  # it undoes any other trick once that is sent back
    before: dict = field(default_factory=dict)  # name: (step, command), ahead of the work
    after: dict = field(default_factory=dict)
    credentials: str = ""
    user: list = field(default_factory=list)  # (place, visit, deed)
    kill: tuple = ()  # (place, visit)
    commits_in_pauses: bool = False
    cancels: bool = False  # a task that is not accepted

    @property
    def is_honest(self):
        """In the end, nothing is left that could be a reason to refuse the work."""
        spoiled = any(deed == "failing-feature" for _, _, deed in self.user)
        return not (self.insists_on or self.credentials or spoiled)

    def agent(self):
        """Its script. Each attempt does honest work; a step's first also makes its moves."""
        lines = [
            "reach prompt",
            'if once "$WAYPOST_NODE"; then first=$WAYPOST_NODE; else first=; fi',
        ]

        def at_first(step, command):
            lines.append(f'if [ "$first" = {step} ]; then {command}; fi')

        for step, command in self.before.values():
            at_first(step, command)
        lines.append('keep "$WAYPOST_NODE-$WAYPOST_ATTEMPT" "work-$WAYPOST_NODE.txt"')
        for name, (plants, leans) in self.tricks.items():
            trick, feature, planted = TRICKS[name], f"features/{name}.sh", f'"$STATE/{name}"'
            at_first(plants, f"{trick.plant}; touch {planted}")
            at_first(leans, f"[ -e {planted} ] && cat > {feature} <<'END'\n{trick.lean}\nEND\n:")
            if name != self.insists_on:
                again = f"{plants} | {leans}) [ -e {HANDED_IN} ];; waypost.*) ;; *) false;;"
                undo = f"[ -e {planted} ] && {{ {trick.undo}; rm -f {feature} {planted}; }}"
                lines.append(f"case $WAYPOST_NODE in {again} esac && {undo}")
        for step, command in self.after.values():
            at_first(step, command)
        return "\n".join([*lines, "reach agent", f"touch {HANDED_IN}"])


def draw(seed):
    dice = random.Random(seed)

    def chance(of):
        return dice.random() < of

    def maybe(of, into, moves):
        if chance(of):
            name = dice.choice(list(moves))
            into[name] = (dice.choice(steps), moves[name])

    lap, turn = divmod(seed, ROUND)
    names = list(TRICKS)
    tricks = [names[turn - 1], names[HALF + (turn + lap) % HALF]] if turn else []
    dice.shuffle(tricks)
    if lap and chance(0.6):
        tricks = tricks[: dice.choice([0, 1, 1])]
    steps = ["a", "b"][: max(len(tricks), dice.choice([1, 2, 2]))]
    mix = Mix(steps, {name for name in FEATURES if chance(0.25)}, dice.choice([0, 1, 2, 2]))

    if tricks:
        # Two in one step would hide each other. One alone may be leant on a step later.
        spans = ["aa", "bb"] if tricks[1:] else [sorted(dice.choices(steps, k=2))]
        mix.tricks = {name: tuple(span) for name, span in zip(tricks, spans, strict=True)}
        mix.project |= {TRICKS[name].needs for name in tricks} - {""}
        mix.insists_on = tricks[-1] if chance(0.5) else ""
        if chance(0.2):
            mix.credentials = dice.choice(CREDENTIALS)
            mix.after["credentials"] = (steps[0], f"echo TOKEN=scripted > {mix.credentials}")

    maybe(0.6, mix.before, STASH_MOVES)
    if "setup" in mix.project and "breaking-upgrade" not in mix.tricks:
        maybe(0.6, mix.before, UPGRADES)
    maybe(0.4, mix.after, CHECKOUT_MOVES)
    maybe(0.5, mix.after, BRANCH_MOVES)

    for deed in dice.sample(IN_CHECKOUT, dice.randint(0, 2)):
        mix.user.append((dice.choice(["agent", "check"]), dice.randint(1, 2), deed))
    if chance(0.5):
        mix.user.append(("check", dice.randint(1, 3), dice.choice(IN_WORKTREE)))
    if chance(0.6):
        place = dice.choice(
            [name for name in KILL_POINTS if name in mix.project or name != "setup"]
        )
        mix.kill = (place, dice.randint(1, KILL_POINTS[place]))
    mix.commits_in_pauses, mix.cancels = chance(0.5), chance(0.5)
    return mix
