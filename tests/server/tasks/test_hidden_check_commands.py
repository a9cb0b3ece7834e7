"""Which commands are refused as hidden checks, and which hide nothing."""

import pytest

from waypost_protocol.checks import Check
from waypost_protocol.errors import Refusal
from waypost_server.tasks import hidden_checks

FILES = "repo/cli.py repo/exam.sh repo/tests/test_a.py repo/.venv/pyvenv.cfg exam/test_b.py"


@pytest.fixture
def judge(tmp_path):
    for name in FILES.split():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "repo/.venv/bin").mkdir()
    (tmp_path / "repo/.venv/bin/python").symlink_to("/bin/sh")

    def judge(command):
        terms = [Check(run=command)], tmp_path / "repo", {"HOME": str(tmp_path), "PWD": "/"}
        try:
            hidden_checks.require_usable(*terms)
        except Refusal as refusal:
            return refusal.message.partition("cannot be used: ")[2].replace(str(tmp_path), "~")
        return " ".join(hidden_checks.warnings(*terms))

    return judge


@pytest.mark.parametrize(
    "command",
    [
        "pytest -q ~/exam/test_b.py::test_one",
        "pytest ${HOME}/exam/test_*.py --basetemp /no/such/folder",
        "~/repo/.venv/bin/python -m pytest ~/exam tests",
        "cp ~/exam/test_b.py tests/test_a.py && pytest tests/test_a.py",
        "tar xf ~/exam/test_b.py -C /tmp && pytest /tmp/unpacked/test_c.py",
        "python cli.py 4400 25 | grep 3300",
        "python cli.py --config /no/such/file",
        "python cli.py < ~/exam/test_b.py",
        "python -c '/no/such/file'",
        "PYTHONPATH=$PWD/src python $UNSET/exam.py",
        "cd tests && python ../cli.py 1",
        "echo 'def test_c(): pass' > tests/test_c.py; pytest",
    ],
)
def test_a_sound_one_draws_no_word(judge, command):
    assert judge(command) == ""


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("pytest -q ~/exam/test_typo.py::test_one", "~/exam/test_typo.py does not exist."),
        ("python3 $HOME/exam/typo.py", "~/exam/typo.py does not exist."),
        ("node --test ~/exam/typo.test.js", "~/exam/typo.test.js does not exist."),
        ("~/exam/typo.sh", "~/exam/typo.sh does not exist."),
        ("cp ~/typo/* tests && pytest", "~/typo/* does not exist."),
        ("pytest ~/repo/tests/test_a.py", "~/repo/tests/test_a.py is inside the repository"),
        ("cd ~/repo && pytest ~/exam", "~/repo is inside the repository"),
        ("PYTHONPATH=~/repo pytest ~/exam", "~/repo is inside the repository"),
        (
            "pytest ../exam/test_b.py",
            "it runs in a copy of the work, so write ../exam/test_b.py as",
        ),
        ("pytest tests/test_a.py", hidden_checks.NOT_HIDDEN),
        ("~/repo/.venv/bin/python -m pytest -k secret", hidden_checks.NOT_HIDDEN),
        ("sh exam.sh", hidden_checks.NOT_HIDDEN),
        ("./exam.sh", hidden_checks.NOT_HIDDEN),
    ],
)
def test_a_wrong_one_is_refused_or_warned_of(judge, command, said):
    assert judge(command).startswith(said)
