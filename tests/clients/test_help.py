"""What every command has in common."""

import re

import pytest
from typer.testing import CliRunner

from tests.support.commands import children, every_command, parse
from tests.support.manual import ROOT
from waypost.cli.app import app

COMMANDS = every_command()
LEAVES = [name for name, command in COMMANDS.items() if not children(command)]


def said(*words):
    return CliRunner().invoke(app, words, terminal_width=78).output


def test_no_summary_is_cut_short():
    lists = "".join(said(*name.split(), "-h") for name in COMMANDS.keys() - LEAVES)
    rows = [line for line in lists.splitlines() if line.startswith("  ")]
    assert len(rows) > len(LEAVES)
    assert [row for row in rows if row.endswith("...")] == []


def test_the_overview_has_every_command_once():
    listed = re.findall(r"(?m)^  ([a-z]+)  +[A-Z]", said("-h"))
    assert sorted(listed) == sorted(children(COMMANDS[""]))


@pytest.mark.parametrize("amount", ["0", "-1", "nan", "inf"])
def test_a_limit_that_is_none_is_refused_by_its_flag(amount):
    assert "'--max-cost': It must be a number above 0" in said("run", "x", "--max-cost", amount)


def test_every_argument_and_option_is_explained():
    params = [(name, param) for name in LEAVES for param in COMMANDS[name].params]
    assert [(name, p.name) for name, p in params if not p.help and not p.hidden] == []


def test_help_is_in_words():
    text = said("task", "repair", "-h") + said("run", "-h")
    assert "Usage: waypost task repair REASON [OPTIONS]" in text
    assert "Usage: waypost run [OBJECTIVE] [OPTIONS]" in text
    assert not [noise for noise in ("<str>", "[required]", "x>=1") if noise in text]


@pytest.mark.parametrize("kind", ["task", "session"])
def test_an_id_can_always_be_flagged_and_stands_alone_where_nothing_else_does(kind):
    for name in set(LEAVES) - {"task attach"}:
        params = COMMANDS[name].params
        arguments = [param.name for param in params if param.param_type_name == "argument"]
        flagged = any(f"--{kind}" in param.opts for param in params)
        assert flagged or kind not in arguments, name
        assert arguments or not flagged, name


def test_every_command_that_a_message_names_parses():
    sources = [*ROOT.glob("server/**/*.py"), *ROOT.glob("clients/python/**/*.py")]
    text = "".join(source.read_text("utf-8") for source in sources)
    # A value that is filled in may be anything, but for a command's own words.
    hints = {re.sub(r"{[^{}]*}", "1", hint) for hint in re.findall(r"`(waypost [^`\n]+)`", text)}
    hints = {hint for hint in hints if not re.search(r"-1|^waypost task 1", hint)}
    assert len(hints) > 50
    for hint in hints:
        parse(hint, whole=False)


def test_a_word_too_many_is_explained():
    assert "'the'. Put text of several words in quotes." in said("run", "Fix", "the", "bug")
    assert "Name a task with --task ID." in said("task", "answer", "k3x9p", "Yes")
