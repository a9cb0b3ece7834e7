"""The extension: linted, packaged, installed in code-server, and driven in Chromium.

The scenarios are in clients/vscode/e2e. Agents and the model are scripted; all else is real. With
SCREENSHOTS set to a folder, they leave pictures there.
"""

import json
import os
import re
import shlex
import signal
import subprocess
import zipfile
from functools import partial
from pathlib import Path

import pytest
import tomlkit

from tests.support import rulings, shop
from tests.support.provider import Answer, Provider
from tests.support.world import BIN, Repo, eventually
from waypost_protocol import __version__

ROOT = Path(__file__).parents[2]
EXTENSION = ROOT / "clients" / "vscode"
CODE_SERVER = (ROOT / ".tools" / "code-server" / "bin").resolve()
# Inside node_modules, from where it finds Playwright.
DRIVER = EXTENSION / "node_modules" / ".cache" / "waypost-e2e.cjs"

SETTINGS = {
    "workbench.startupEditor": "none",
    "workbench.colorTheme": "Dark Modern",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.reduceMotion": "on",
    "chat.disableAIFeatures": True,
    "window.commandCenter": False,
    "window.title": "${rootName}",
    "git.enabled": False,
    "security.workspace.trust.startupPrompt": "never",
}
DRAFT = [
    {"id": "rate", "title": "Read the rate from settings", "check": "test -f notes.txt"},
    {"id": "round", "title": "Round to whole cents"},
    {"id": "docs", "title": "Document the rounding"},
]


def run(*command, **options):
    done = subprocess.run(command, cwd=EXTENSION, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("script", ["lint", "types"])
def test_the_source_is_clean(script):
    run("npm", "run", script)


@pytest.fixture(scope="module")
def vsix(tmp_path_factory):
    path = tmp_path_factory.mktemp("vsix") / "waypost.vsix"
    run("npm", "run", "package", "--", "--out", path)
    return path


def test_the_package_holds_only_what_runs(vsix):
    with zipfile.ZipFile(vsix) as package:
        assert json.loads(package.read("extension/package.json"))["version"] == __version__
        assert not [name for name in package.namelist() if re.search("src/|node_modules", name)]
    assert '"resolved"' not in (EXTENSION / "package-lock.json").read_text()


@pytest.fixture(scope="module")
def extensions(vsix, tmp_path_factory):
    home = tmp_path_factory.mktemp("code")
    install = ("--extensions-dir", home / "extensions", "--install-extension", vsix)
    run(CODE_SERVER / "code-server", *install, env=environment({"HOME": str(home)}, os.defpath))
    bundle = ("--bundle", "--platform=node", "--packages=external", f"--outfile={DRIVER}")
    run("npx", "--no-install", "esbuild", "e2e/main.ts", *bundle)
    return home / "extensions"


def environment(env, path):
    return env | {"PATH": f"{CODE_SERVER}{os.pathsep}{path}", "EXTENSIONS_GALLERY": "{}"}


def scripted(brake, request):
    eventually(lambda: not brake.exists())
    if "The user asks:" in request.text:
        notes = "The first attempt never divided by 100, and the second skipped the failing test."
        return Answer({"notes": notes})
    if "Give the `steps`" in request.text:
        return Answer({"finding": "The rate comes first.", "steps": DRAFT})
    if "steps that should still be done" in request.text:
        steps = [{"id": "round"}, {"id": "tax", "title": "Round the tax too"}]
        return Answer({"finding": "Tax needs the same rounding.", "steps": steps})
    if "+@pytest.mark.skip" in request.text:
        said = "The check passes only because the failing test is skipped."
        ruling = rulings.ruling(request, "revise", "failed", finding=said)
    else:
        ruling = rulings.ruling(request, finding="The change does what was asked.")
    items = rulings.evidence(request).items()
    diffs = [item for title, item in items if title.startswith("Diff of")]
    for criterion in ruling["criteria"]:
        if diffs:
            id, text = diffs[-1]
            added = [line for line in text.splitlines() if line.startswith("+")]
            criterion["citations"] = [{"evidence": id, "quote": added[-1][1:]}]
        is_met = criterion["status"] == "satisfied"
        criterion["reason"] = "The diff shows it." if is_met else "It never divides by 100."
    return Answer(ruling)


@pytest.mark.timeout(300)
@pytest.mark.parametrize("scenario", ["firstRun", "lifecycle", "sessions", "conductor"])
def test_a_person_at_the_editor(scenario, extensions, own_world, tmp_path):
    folder = Repo(tmp_path / "shop", shop.FILES).path
    data, log = tmp_path / "data", tmp_path / "code-server.log"
    (data / "User").mkdir(parents=True)
    (data / "User" / "settings.json").write_text(json.dumps(SETTINGS))
    own_world.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    is_first = scenario == "firstRun"
    command = [
        *(CODE_SERVER / "code-server", "--bind-addr", "127.0.0.1:0", "--auth", "none"),
        *("--user-data-dir", data, "--extensions-dir", extensions),
        *("--disable-telemetry", "--disable-update-check"),
        *([] if is_first else ["--disable-workspace-trust"]),
    ]
    env = environment(own_world.env, os.defpath if is_first else own_world.env["PATH"])
    # The editor takes its PATH from a login shell.
    (Path(env["HOME"]) / ".profile").write_text(f"export PATH={shlex.quote(env['PATH'])}\n")
    with Provider() as model, log.open("w") as sink:
        model.script = partial(scripted, tmp_path / "brake")
        endpoint = model.endpoint() | {"input_price": 3, "output_price": 15}
        own_world.configure(tomlkit.dumps({"models": {"scripted": endpoint}}))
        server = subprocess.Popen(command, env=env, stdout=sink, stderr=sink, process_group=0)
        try:
            address = eventually(lambda: re.search(r"http://127\.0\.0\.1:\d+", log.read_text()))[0]
            stage = {
                "address": address,
                "folder": str(folder),
                "program": str(BIN / "waypost"),
                "brake": str(tmp_path / "brake"),
                "env": own_world.env,
                "shop": {name: getattr(shop, name) for name in ("WRONG", "RIGHT", "TESTS")},
            }
            run("node", DRIVER, scenario, json.dumps(stage), timeout=280)
        finally:
            os.killpg(server.pid, signal.SIGKILL)
            server.wait()
    assert "Traceback" not in own_world.log()
