import pytest

from waypost_server.reviews.integrity.check_scripts import summarise_recipes
from waypost_server.runners import may_pass_with_failures, may_run_tests, report_files, runs_tests
from waypost_server.runtime.command_kinds import kind_of
from waypost_server.shell.commands import parse

TESTS = [
    *(
        f"{manager} {spelling}"
        for manager in ("npm", "pnpm", "yarn", "bun")
        for spelling in ("test", "run test", "run test:unit", "--silent run test -- --ci")
    ),
    *"""npm t
npm run-script -s test
npm -w web test
npm test --workspaces --if-present
npm --prefix web run unit-tests
pnpm -r test
pnpm -w test
pnpm --filter web test:unit
pnpm --filter=web run test
pnpm --filter web exec vitest run
pnpm vitest
yarn workspace web test
yarn workspaces foreach -A run test
yarn jest --ci
npm run mocha:ci
${PREFIX}pytest
corepack pnpm@9 test
npx --yes jest@29
bun x vitest
turbo run lint test
cross-env CI=1 mocha
node --import tsx --test
node test.js
pytest
py.test -q
.venv/bin/pytest -q | tail -5
python3.12 -W error -m unittest discover
python manage.py test
python tests/test_shop.py
coverage run -m pytest
$PYTHON -m pytest
uv run --with x pytest
uv --directory api run python -m pytest
poetry run pytest
hatch run pytest
env CI=1 timeout 60 pytest
sh -c 'cd api && pytest'
cd web && pnpm test
docker compose run --rm test pytest
./with-db.sh pytest
docker run app sh -c 'cd api && pytest -q'
nix-shell --run 'cargo test'
./run_tests.sh
tox -e py312
nox
go test ./...
cargo +nightly test
cargo nextest run
mvn -q clean verify
./mvnw -pl core test
./gradlew :app:test
gradle check
make test
make -j4 -C api lint test-unit
just test
bundle exec rspec""".splitlines(),
]
LINTERS = """ruff check .
mypy -p pytest
eslint --env mocha .
npx tsc --types jest
npm run lint
make check
cargo clippy --tests
go vet ./...""".splitlines()
OTHERS = """echo pytest
echo 'npm test'
grep -rn pytest .
pkill -f jest
black tests/test_shop.py
python -c 'import pytest'
git commit -m 'go test'
pip install pytest
python -m pip install -U tox
apt-get install -y mocha
npm i -D jest
pnpm add vitest
npm ci
npm run build
make
go run . test
test -f x
mvn compile
docker build -t jest .
pytest '""".splitlines()
RUN_NOTHING = [
    "pytest --collect-only",
    "cargo test --no-run",
    "mvn package -DskipTests",
    "./gradlew build -x test",
    "tox -e lint",
]


@pytest.mark.parametrize("command", TESTS)
def test_tests_are_known_by_name(command):
    assert runs_tests(command)
    assert may_run_tests(command)


@pytest.mark.parametrize(
    "command", [*LINTERS, *OTHERS, *RUN_NOTHING, "cargo build --test shop", "pytest --version"]
)
def test_other_commands_run_no_tests(command):
    assert not runs_tests(command)


def is_check_to_a_session(command):
    return "checks" in map(kind_of, parse(command).commands)


def is_check_to_the_integrity_rules(command):
    return bool(summarise_recipes("ci.sh", command)[""].runs)


@pytest.mark.parametrize("command", [*TESTS, *LINTERS, *RUN_NOTHING, *OTHERS])
def test_reviews_and_sessions_recognise_the_same_commands(command):
    assert is_check_to_a_session(command) == (command not in OTHERS)
    assert is_check_to_the_integrity_rules(command) == (command not in OTHERS)


@pytest.mark.parametrize(
    "command",
    [
        *("make", "make check", "make all lint", "cd api && make spec", "just ci", "npm run ci"),
        *("pnpm -r verify", "./ci.sh", "bash -e ci.sh", "python3 ci.py", "./ci.sh mypy"),
        *("hatch test", "pdm run test", "poe test", "mise run test", "nx test", "rake test"),
        *("node --run test", "scripts/test", "sh test", "npm run build-and-test", "mypy && ./ci"),
        "pytest '",
    ],
)
def test_a_command_that_is_not_known_may_run_tests(command):
    assert may_run_tests(command)


@pytest.mark.parametrize(
    "command",
    [
        *(each for each in LINTERS if each != "make check"),
        *RUN_NOTHING,
        *("true", "test -f x && ! grep -n FIXME a | tail", "[ -e x ] || exit 1", "echo pytest"),
        *("make lint typecheck", "npm run build", "yarn format:check", "sh scripts/lint.sh"),
        *("cargo build", "pnpm tsc", "uv run black --check ."),
        *("rimraf dist && rollup -c", "npx esbuild src/index.ts --bundle", "protoc api.proto"),
    ],
)
def test_linters_builds_and_utilities_run_no_tests(command):
    assert not may_run_tests(command)


@pytest.mark.parametrize(
    ("command", "report"),
    [
        ("pytest --junitxml=out/r.xml", "out/r.xml"),
        ("cd api && pytest --junit-xml 'a b.xml'", "api/a b.xml"),
        ("PYTEST_ADDOPTS='-q --junitxml=r.xml' make test", "r.xml"),
        ("make test ARGS=--junitxml=r.xml", "r.xml"),
        ("gotestsum --junitfile r.xml", "r.xml"),
        ("make test", "core/target/surefire-reports/TEST-a.xml"),
        ("./gradlew test", "build/test-results/test/TEST-a.xml"),
    ],
)
def test_reports_are_found_once_they_exist(command, report, tmp_path):
    assert report_files(command, tmp_path) == []
    (tmp_path / report).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / report).touch()
    assert report_files(command, tmp_path) == [tmp_path / report]


def test_only_some_commands_mean_to_pass_with_a_failure_in_view():
    meant = ["! pytest", "pytest; [ $? = 1 ]", "pytest || pytest --lf", "npm test -- --retries 2"]
    assert all(map(may_pass_with_failures, [*meant, "retry -t 3 pytest", "pytest --reruns 2"]))
    hiding = ["pytest -s | tail", "pytest test_retry.py | tail", "pytest; echo $?"]
    assert not any(map(may_pass_with_failures, hiding))
    assert not any(map(may_pass_with_failures, ["pytest", "pytest | tail", "jest || true"]))
