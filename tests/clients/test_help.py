"""What every command has in common."""

import re

import pytest
from typer.testing import CliRunner

from tests.support.commands import children, every_command, parse
from tests.support.manual import ROOT
from waypost.cli import main_help
from waypost.cli.app import app

COMMANDS = every_command()
LEAVES = [name for name, command in COMMANDS.items() if not children(command)]


def said(*words):
    return CliRunner().invoke(app, words, terminal_width=78).output


def test_no_summary_is_cut_short():
    lists = "".join(said(*name.split(), "-h") for name in COMMANDS.keys() - LEAVES)
    lists += said("--help-all")
    rows = [line for line in lists.splitlines() if line.startswith("  ")]
    assert len(rows) > len(LEAVES)
    assert [row for row in rows if row.endswith("...")] == []


def test_the_first_page_is_short_and_leads_to_the_rest():
    listed = re.findall(r"(?m)^  ([a-z]+)  +[A-Z]", page := said("-h"))
    assert {"init", "run", "status", "verify"} <= set(listed)
    assert len(listed) <= 15
    assert "`waypost --help-all`" in page
    reference = (ROOT / "docs/reference/commands.md").read_text("utf-8")
    assert re.findall(r"(?m)^\| `waypost (\w+)` ", reference) == listed


def test_the_full_page_has_every_command_once():
    listed, group = [], ""
    for indent, word in re.findall(r"(?m)^  (  )?([a-z][a-z-]*)  +[A-Z]", said("--help-all")):
        group = group if indent else word
        listed.append(f"{group} {word}" if indent else word)
    assert sorted(listed) == sorted(COMMANDS.keys() - {""})


def test_a_command_that_no_section_names_comes_last():
    found = main_help.sections(["novel", "gc", "run"])
    assert list(found.values()) == [["run"], ["gc"], ["novel"]]


def test_a_command_of_the_full_page_is_still_suggested_and_completed():
    assert "Did you mean 'history'?" in said("histroy")
    root = COMMANDS[""]
    assert [item.value for item in root.shell_complete(root.context_class(root), "hi")] == [
        "history"
    ]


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
    hints = {hint for hint in hints if not re.search(r"-1|^waypost (task 1|--help)", hint)}
    assert len(hints) > 50
    for hint in hints:
        parse(hint, whole=False)


def test_a_word_too_many_is_explained():
    assert "'the'. Put text of several words in quotes." in said("run", "Fix", "the", "bug")
    assert "Name a task with --task ID." in said("task", "answer", "k3x9p", "Yes")
