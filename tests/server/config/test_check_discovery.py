import json
import subprocess

import pytest

from waypost_server.config.check_discovery.proposal import propose
from waypost_server.config.keys import ProjectKeys
from waypost_server.tasks.scope_globs import matching


def package(scripts=None, **fields):
    return json.dumps({"scripts": scripts or {}, **fields}, indent=2)


def workflow(*steps):
    return "on: push\njobs:\n  ci:\n    steps:\n" + "".join(f"      - {s}\n" for s in steps)


CI = ".github/workflows/ci.yml"
PYTEST = "python -m pytest -q"
PIP = "python3 -m venv .venv && .venv/bin/python -m pip install"
VENV = 'PATH="$PWD/.venv/bin:$PATH"'
UV_TOOLS = "--frozen --extra test --group lint"
UV_ALL = "--frozen --all-packages"
LIBRARY = {"build": "tsc", "test": "vitest run"}

# Name: files, checks (with `folder: ` before those that have one), setup.
PROJECTS = {
    "bare pytest": ({"tests/test_a.py": ""}, ["python3 -m pytest -q"], None),
    "bare unittest": ({"test_a.py": "import unittest"}, ["python3 -m unittest"], None),
    "unittest in a plain folder": (
        {"tests/test_a.py": "import unittest"},
        ["python3 -m unittest discover -s tests"],
        None,
    ),
    "an existing venv and its linter": (
        {"test_a.py": "", "ruff.toml": "", "venv/pyvenv.cfg": "", "venv/bin/ruff": ""},
        ['PATH="$PWD/venv/bin:$PATH" ruff check .', f"venv/bin/{PYTEST}"],
        None,
    ),
    "a linter that nothing installs": ({"a.py": "", "ruff.toml": ""}, [], None),
    "uv without pytest among its dependencies": (
        {"test_a.py": "", "uv.lock": ""},
        [f"uv run --frozen --with pytest {PYTEST}"],
        "uv sync --frozen",
    ),
    "uv with tools in groups and extras": (
        {
            "pyproject.toml": '[project.optional-dependencies]\ntest = ["pytest>=8"]\n'
            '[dependency-groups]\nlint = ["ruff", "mypy", "flake8"]\ndocs = ["sphinx"]\n'
            "[tool.ruff]\nfix = true\n[tool.mypy]\nstrict = true\n",
            "uv.lock": "",
            "src/a.py": "",
            "tests/test_a.py": "",
        },
        [f"uv run {UV_TOOLS} {run}" for run in ("ruff check --no-fix .", "mypy src", PYTEST)],
        f"uv sync {UV_TOOLS}",
    ),
    "a uv workspace": (
        {
            "pyproject.toml": '[dependency-groups]\ndev = ["pytest", "ruff"]\n[tool.ruff]\n'
            '[tool.uv.workspace]\nmembers = ["libs/*"]\n',
            "uv.lock": "",
            "libs/a/pyproject.toml": "[tool.ruff]",
            "libs/a/tests/test_it.py": "",
            "libs/b/pyproject.toml": "",
            "libs/b/tests/test_it.py": "",
        },
        [f"uv run {UV_ALL} ruff check .", *(f"libs/{n}: uv run {UV_ALL} {PYTEST}" for n in "ab")],
        f"uv sync {UV_ALL}",
    ),
    "poetry with an optional group, and arguments from CI": (
        {
            "pyproject.toml": "[tool.poetry.group.qa]\noptional = true\n"
            '[tool.poetry.group.qa.dependencies]\npytest = "*"\nmypy = "*"\n',
            "poetry.lock": "",
            "tests/test_a.py": "",
            CI: workflow("run: mypy $FILES", "run: |\n          poetry run mypy --strict shop"),
        },
        ["poetry run mypy --strict shop", f"poetry run {PYTEST}"],
        "poetry install --with qa",
    ),
    "pip with an extra, and tests that are not its own": (
        {
            "pyproject.toml": '[project.optional-dependencies]\ndev = ["pytest-cov"]\n',
            "tests/test_a.py": "",
            "examples/one/test_b.py": "",
        },
        [f"{VENV} python3 -m pytest -q tests"],
        f"{PIP} -e '.[dev]'",
    ),
    "a Makefile that calls the venv's tools": (
        {
            "requirements.txt": "pytest\nruff\n",
            "test_a.py": "",
            "Makefile": "test: lint\n\tpytest\nlint:\n\truff check .\n",
        },
        [f"{VENV} make test"],
        f"{PIP} -r requirements.txt",
    ),
    "a type checker that CI does not run": (
        {
            "pyproject.toml": '[dependency-groups]\ndev = ["mypy", "pyright"]\n'
            '[tool.mypy]\nfiles = "a.py"\n[tool.pyright]\n',
            "uv.lock": "",
            ".pre-commit-config.yaml": "- id: pyright",
            CI: workflow("run: pre-commit run --all-files"),
        },
        ["uv run --frozen pyright"],
        "uv sync --frozen",
    ),
    "a linter that CI runs in a matrix of folders": (
        {
            "src/a/pyproject.toml": '[dependency-groups]\ndev = ["pyright"]',
            "src/a/uv.lock": "",
            CI: workflow("run: uv run pyright\n        working-directory: src/${{ matrix.name }}"),
        },
        ["src/a: uv run --frozen pyright"],
        "(cd ./src/a && uv sync --frozen)",
    ),
    "django": (
        {"requirements.txt": "Django", "manage.py": "", "shop/tests.py": ""},
        [f"{VENV} python3 manage.py test"],
        f"{PIP} -r requirements.txt",
    ),
    "a type check beside a linter with no script": (
        {
            "package.json": package({"typecheck": "tsc"}, devDependencies={"eslint": "9"}),
            "eslint.config.js": "",
        },
        ["npm run typecheck", "npx --no-install eslint ."],
        "npm install --no-package-lock",
    ),
    "npm": (
        {"package.json": package({"test": "jest", "lint": "eslint ."}), "package-lock.json": ""},
        ["npm run lint", "npm test"],
        "npm ci",
    ),
    "a test script that lints": (
        {"package.json": package({"test": "run-s lint unit", "lint": "xo", "unit": "ava"})},
        ["npm test"],
        None,
    ),
    "npm's placeholder": (
        {"package.json": package({"test": 'echo "Error: no test specified" && exit 1'})},
        [],
        None,
    ),
    "scripts that fix and watch": (
        {"package.json": package({"lint": "eslint --fix src", "test": "jest --watch"})},
        ["npx --no-install eslint src", "npx --no-install jest"],
        None,
    ),
    "a fix that is passed on, and a script that calls itself": (
        {
            "package.json": package(
                {"lint": "npm run xo -- --fix", "xo": "xo", "test": "jest && npm test"}
            )
        },
        ["npm test"],
        None,
    ),
    "configured linters with no script": (
        {
            "package.json": package(devDependencies={"typescript": "5", "eslint": "9"}),
            "tsconfig.json": "{}",
            "eslint.config.js": "",
            "biome.json": "{}",
            "yarn.lock": "\n__metadata:\n",
        },
        ["yarn run tsc --noEmit", "yarn run eslint ."],
        "yarn install --immutable",
    ),
    "an application, whose tests need no build": (
        {"package.json": package({"build": "vite build", "test": "vitest run"})},
        ["npm test"],
        None,
    ),
    "a pnpm workspace with no scripts of its own": (
        {
            "pnpm-workspace.yaml": "packages:\n  - 'packages/*' # ours\n  - examples/*\n",
            "pnpm-lock.yaml": "",
            "packages/app/package.json": package(
                LIBRARY, name="app", bin="./dist/a.js", dependencies={"core": "workspace:*"}
            ),
            "packages/core/package.json": package(LIBRARY, name="core", main="dist/index.js"),
            "examples/one/package.json": package(LIBRARY, main="dist/index.js"),
        },
        [
            f"packages/{name}: pnpm {script}"
            for script in ("run build", "test")
            for name in ("core", "app")
        ],
        "pnpm install --frozen-lockfile",
    ),
    "a workspace whose test script builds": (
        {
            "package.json": package(
                {
                    "build": "npm run build --workspaces",
                    "typecheck": "tsc --noEmit",
                    "pretest": "npm run build",
                    "test": "npm test --workspaces",
                },
                workspaces=["packages/*"],
            ),
            "packages/core/package.json": package(LIBRARY, exports={".": "./lib/index.js"}),
        },
        ["npm test", "npm run typecheck"],
        "npm install --no-package-lock",
    ),
    "a workspace whose members lint as they test": (
        {
            "package.json": package(
                {"test": "turbo run test"}, workspaces=["a"], devDependencies={"eslint": "9"}
            ),
            "eslint.config.js": "",
            "a/package.json": package({"test": "eslint src && mocha"}),
        },
        ["npm test"],
        "npm install --no-package-lock",
    ),
    "go": ({"go.mod": ""}, ["go test ./..."], None),
    "go modules in and out of a workspace": (
        {
            "go.work": "go 1.22\nuse (\n\t./a // the API\n)\n",
            **dict.fromkeys(["a/go.mod", "a/a.go", "b/go.mod", "b/b.go"], ""),
            **dict.fromkeys(["tools/go.mod", "tools/tools.go"], ""),
            **dict.fromkeys(["a/testdata/go.mod", "a/testdata/x.go"], ""),
            CI: workflow("name: Vet\n        run: go vet ./...\n        working-directory: a"),
        },
        ["a: go vet ./...", "a: go test ./...", "b: GOWORK=off go test ./..."],
        None,
    ),
    "golangci-lint": (
        {"go.mod": "", ".golangci.yml": ""},
        ["golangci-lint run", "go test ./..."],
        None,
    ),
    "cargo": ({"Cargo.toml": ""}, ["cargo test"], None),
    "a cargo workspace": (
        {"Cargo.toml": '[workspace.lints.clippy]\nall = "deny"\n', "crates/a/Cargo.toml": ""},
        ["cargo clippy --workspace", "cargo test --workspace"],
        None,
    ),
    "make": ({"Makefile": "test: all\n\tgo test", "go.mod": ""}, ["make test"], None),
    "a make target that may not test every module": (
        {
            "Makefile": "test:\n\t./ci",
            **dict.fromkeys(["go.mod", "a.go", "b/go.mod", "b/b.go"], ""),
        },
        ["go test ./...", "b: go test ./..."],
        None,
    ),
    "a make variable": ({"Makefile": "test := no"}, [], None),
    "a make target that formats": (
        {"Makefile": "test: fmt\n\tgo test\nfmt:\n\tgofmt -s -w .", "go.mod": ""},
        ["go test ./..."],
        None,
    ),
    "packages in subfolders": (
        {
            "backend/requirements.txt": "flask\n",
            "backend/tests/test_a.py": "",
            "web/package.json": package({"test": "jest"}),
            "web/package-lock.json": "",
            "web/test/fixtures/package.json": package({"test": "jest"}),
            "vendor/x/Cargo.toml": "",
        },
        [f"backend: {VENV} python3 -m pytest -q", "web: npm test"],
        f"(cd ./backend && {PIP} -r requirements.txt pytest) && (cd ./web && npm ci)",
    ),
}


@pytest.fixture
def proposal(tmp_path):
    def proposal(files, save=str.encode, installed=lambda program: True):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(save(text))
        return propose(tmp_path, files, installed)

    return proposal


def on_windows(text):
    return text.replace("\n", "\r\n").encode("utf-8-sig")


def described(found):
    return [f"{check.cwd}: {check.run}" if check.cwd else check.run for check in found.checks]


@pytest.mark.parametrize("save", [str.encode, on_windows])
@pytest.mark.parametrize("name", PROJECTS)
def test_what_init_proposes(proposal, name, save):
    files, checks, setup = PROJECTS[name]
    found = proposal(files, save)
    assert (described(found), found.setup) == (checks, setup)


@pytest.mark.parametrize(
    ("package_json", "toml"),
    [
        ("{broken", "[broken"),
        ("[" * 5000, "a = " + "[" * 5000),
        ('{"scripts": 1, "workspaces": 2, "main": 3}', "tool = 1\nproject = 2\nworkspace = 3"),
        ('{"dependencies": [], "workspaces": ["", "["]}', "[dependency-groups]\na = [1, {}]"),
    ],
    ids=["syntax", "depth", "tables", "lists"],
)
def test_a_malformed_manifest_leaves_the_rest(proposal, package_json, toml):
    files = {"package.json": package_json, "pyproject.toml": toml, "Cargo.toml": toml}
    assert "go test ./..." in described(proposal({**files, "go.mod": ""}))


def test_a_linter_that_is_not_installed_is_left_out(proposal):
    files = dict.fromkeys(["go.mod", ".golangci.yml", "Cargo.toml", "clippy.toml"], "")
    found = proposal(files, installed=lambda program: False)
    assert described(found) == ["go test ./...", "cargo test"]


def test_a_check_is_skipped_only_for_a_package_that_it_cannot_depend_on(proposal):
    api, web = proposal(
        {
            "api/requirements.txt": "",
            "api/test_a.py": "",
            "web [1]/package.json": package({"test": "jest"}),
            "web [1]/client.js": "import schema from '../api/schema.json'",
        }
    ).checks
    changed = ["api/a.py", "shared/rates.csv", ".env.test", "web [1]/a.js", "web [1]/src/b.js"]
    assert (matching(api.paths, changed), web.paths) == (changed[:3], [])


@pytest.mark.parametrize("name", ["my app", "-x", "it's $(echo a); b", "café"])
def test_a_folders_name_stays_text(proposal, tmp_path, name):
    files = {f"{name}/package.json": package({"test": "jest"}), f"{name}/package-lock.json": ""}
    found = proposal(files)
    script = f"npm() {{ pwd; }}; {found.setup}"
    where = subprocess.check_output(["sh", "-c", script], cwd=tmp_path, text=True)
    assert (found.checks[0].cwd, where) == (name, f"{tmp_path / name}\n")


def test_a_great_many_packages_fit_in_the_file(proposal):
    found = proposal({f"crate{number}/Cargo.toml": "" for number in range(130)})
    commands = ProjectKeys(checks=found.checks).commands()
    assert " ".join(commands).count("cargo test") == 130
