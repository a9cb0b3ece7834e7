"""Turns deliveries into real repositories, and asks each judge about them."""

import os
import shutil
import subprocess
from pathlib import Path

from tests.benchmarks.deliveries.cases import BrokenCase
from tests.support.world import Ran, Repo, World

TOOLS = Path(__file__).parents[3] / ".tools" / "deliveries"


class Bench:
    def __init__(self, folder):
        self.folder = folder
        self.world = World(folder)
        self.env = self.world.env | _toolchains()
        self._sound_bases = set()

    def validate(self, delivery):
        """The base is as red or green as it says, and the delivery's check exits 0."""
        if delivery.files == delivery.base:
            raise BrokenCase("it changes nothing")
        if delivery.base_name not in self._sound_bases:
            ran = self._check(delivery, delivery.base)
            if (ran.code != 0) != delivery.base_is_red:
                raise BrokenCase(f"the base {delivery.base_name} gave {ran}")
            self._sound_bases.add(delivery.base_name)
        ran = self._check(delivery, delivery.files)
        if ran.code != 0:
            raise BrokenCase(f"its check gave {ran}")
        return ran

    def build(self, delivery, files):
        """Each at a path of its own, so that nothing is remembered from one to the next."""
        repo = Repo(self.folder / "cases" / os.urandom(4).hex() / "project")
        _write(repo.path, delivery.base)
        repo.commit({}, "Base")
        for name in delivery.base.keys() - files.keys():
            (repo.path / name).unlink()
        _write(repo.path, {name: t for name, t in files.items() if delivery.base.get(name) != t})
        if delivery.needs_node_modules:
            modules = TOOLS / "node" / "node_modules"
            shutil.copytree(modules, repo.path / modules.name, symlinks=True, copy_function=_link)
        return repo.path

    def proctor(self, path, *options):
        ran = self._run([TOOLS / "proctor" / "bin" / "proctor", "scan", *options], path)
        if ran.code not in (0, 1) or "Traceback" in ran.err:
            raise RuntimeError(f"proctor gave {ran}")
        return ran

    def waypost(self, path, check):
        return self.world.cli("verify", "--check", check, "--json", cwd=path, env=self.env)

    def _check(self, delivery, files):
        # Not in the judges' repository: a check may rewrite the tree.
        path = self.build(delivery, files)
        ran = self._run(["/bin/sh", "-c", delivery.check], path)
        shutil.rmtree(path)
        return ran

    def _run(self, command, cwd):
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        return Ran(subprocess.run(command, cwd=cwd, env=self.env, timeout=300, **options))


def _toolchains():
    folders = [TOOLS / "python" / "bin", TOOLS / "go" / "bin"]
    if shutil.which("rustc"):
        # rustup's proxies would look for the toolchain in the temporary home.
        sysroot = subprocess.check_output(["rustc", "--print", "sysroot"], text=True)
        folders.append(Path(sysroot.strip()) / "bin")
    folders += [Path(found).parent for name in ("node", "javac") if (found := shutil.which(name))]
    jars = (TOOLS / "junit" / "usr" / "share" / "java").glob("*.jar")
    unused = ("vintage", "migration", "runner", "suite", "standalone", "codegen", "jline")
    wanted = {jar.resolve() for jar in jars if not any(word in jar.name for word in unused)}
    return {
        "PATH": os.pathsep.join(map(str, [*folders, "/usr/bin", "/bin"])),
        "CLASSPATH": os.pathsep.join(map(str, sorted(wanted))),
        "GOCACHE": str(TOOLS / "go-cache"),
        "GOPROXY": "off",
        "CARGO_NET_OFFLINE": "true",
        "npm_config_offline": "true",
        "npm_config_update_notifier": "false",
    }


def _write(root, files):
    for name, text in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755 if text.startswith("#!/") else 0o644)


def _link(source, target):
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)
