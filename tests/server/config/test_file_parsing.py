"""Files as people save and type them: the same result as a clean one, or the cause by name."""

import re
import sys
from pathlib import Path

import pytest

from waypost_protocol.errors import Refusal
from waypost_protocol.plans import Plan
from waypost_server.config import toml_files
from waypost_server.config.keys import ProjectKeys, UserKeys
from waypost_server.harnesses.settings import files as settings
from waypost_server.harnesses.settings import installation
from waypost_server.harnesses.settings.entries import JsonMember, TomlTable, empty_containers

SAMPLES = {
    ProjectKeys: 'checks = ["lint café", { run = "test", cwd = "web" }]\nmax_cost = 2.5\n',
    UserKeys: 'idle_minutes = 5\n[models.local]\napi = "anthropic"\nmodel = "café"\n',
    Plan: '[[steps]]\ntitle = "Café"\nobjective = """\nOne\nTwo"""\nscope = ["src/**"]\n',
}
SETTINGS = {
    "settings.json": '{\n  "model": "café",\n  "servers": {\n    "other": {}\n  }\n}\n',
    "config.toml": 'model = "café"\n\n[servers.other]\ncommand = "x"\n',
}
SAVED = {
    "byte order mark": lambda text: f"\ufeff{text}",
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "both": lambda text: f"\ufeff{text}".replace("\n", "\r\n"),
    "no last line break": str.rstrip,
    "blank lines": lambda text: f"\n\n{text}\n\n",
    "tabs": lambda text: text.replace(" = ", "\t=\t").replace("  ", "\t"),
}
TYPED = {
    "comments": lambda text: f"# “Mine”\n{text.rstrip()}  # the last\n",
    "trailing commas": lambda text: re.sub(r'(["}])\]', r"\1,]", text),
    "single quotes": lambda text: text.replace('"', "'"),
}
UNREADABLE = {
    "UTF-16": (lambda text: text.encode("utf-16"), "Save it again as UTF-8"),
    "UTF-16, unmarked": (lambda text: text.replace("é", "e").encode("utf-16-le"), "as UTF-8"),
    "UTF-16, big end": (lambda text: text.replace("é", "e").encode("utf-16-be"), "as UTF-8"),
    "Windows-1252": (lambda text: text.encode("cp1252"), "Save it again as UTF-8"),
    "smart quotes": (lambda text: re.sub(r'"(.*?)"', r"“\1”", text).encode(), "typographic"),
    "no-break spaces": (lambda text: text.replace(" ", "\xa0").encode(), "U+00A0 no-break space"),
    "a fence": (lambda text: f"```\n{text}```\n".encode(), "fence of Markdown"),
    "a conflict": (lambda text: f"<<<<<<< HEAD\n{text}".encode(), "merge conflict"),
}


def load(content, model):
    return toml_files.parse(content, Path("typed.toml"), model, "invalidConfig")


def refusal_of(function, *arguments):
    with pytest.raises(Refusal) as raised:
        function(*arguments)
    return raised.value.message


def part_in(file):
    kind = JsonMember if file.suffix == ".json" else TomlTable
    return kind(file, ("servers", "waypost"), {"command": "sh"})


@pytest.mark.parametrize("model", SAMPLES)
@pytest.mark.parametrize("form", SAVED | TYPED)
def test_a_form_means_the_same(model, form):
    text = SAMPLES[model]
    assert load((SAVED | TYPED)[form](text).encode(), model) == load(text.encode(), model)


@pytest.mark.parametrize("model", SAMPLES)
@pytest.mark.parametrize("form", UNREADABLE)
def test_a_form_that_cannot_be_read_is_named(model, form):
    saved, cause = UNREADABLE[form]
    assert cause in refusal_of(load, saved(SAMPLES[model]), model)


BEFORE_TOML_1_1 = [
    ('checks = [{ run = "x", }]', "Take out the comma"),
    ('checks = [{\n  run = "x" }]', "on one line"),
]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('agent = "claude"\rparallel = 2\r', "bare CR"),
        ('agent = "claude”\n', "typographic quote does not end"),
        ("independent = True", "lower case"),
        ("agent = claude", "Put text in quotes"),
        ("checks = [\r\n  pytest,\r\n]", "Put text in quotes"),
        ('checks = [\n  "a"\n  "b"\n]', "comma is missing"),
        ("max_cost = 2,5", "decimal point"),
        ("// mine", "starts with #"),
        ('parallel = 2\nagent: "claude"', "key = value"),
        ('{"checks": []}', "looks like JSON"),
        *(BEFORE_TOML_1_1 if sys.version_info < (3, 15) else []),
        ('checks = ["grep \\d"]', "backslash"),
        ('\u200bagent = "claude"', "U+200B zero width space"),
        ("max-steps = 2", "Did you mean `max_steps`?"),
        ("maxSteps = 2", "Did you mean `max_steps`?"),
        ("MAX_STEPS = 2", "Did you mean `max_steps`?"),
        ('mode = "Strict"', "mode: should be 'off', 'minimal', 'balanced', 'strict'"),
        ('checks = [""]', "should not be empty"),
        ('[[checks]]\nrun = "x"\n\nagent = "claude"', "move it above all tables"),
    ],
)
def test_a_slip_in_the_configuration_is_named(text, cause):
    assert cause in refusal_of(load, text.encode(), ProjectKeys)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[steps]\ntitle = "a"', "Head each table with [[steps]]"),
        ('[[Step]]\ntitle = "a"', "Did you mean `steps`?"),
        ('steps = ["a"]', "steps #1: should be a table"),
        ('[[steps]]\nid = "a"', "steps #1.title: is required"),
        ('[[steps]]\ntitle = "a"\nchecks = ["x"]', "Did you mean `check`?"),
        ('[[steps]]\ntitle = "a"\ndepends-on = []', "Did you mean `depends_on`?"),
        ('[[steps]]\ntitle = "a"\ndepends_on = "b"', "depends_on: should be a list"),
    ],
)
def test_a_slip_in_a_plan_is_named(text, cause):
    assert cause in refusal_of(load, text.encode(), Plan)


@pytest.mark.parametrize("text", ["key = s3cret", 'sandbox = "s3cret"', 'key = "s3cret"'])
def test_no_value_is_quoted(text):
    assert "s3cret" not in refusal_of(load, text.encode(), UserKeys)


@pytest.mark.parametrize("name", SETTINGS)
@pytest.mark.parametrize("form", SAVED)
def test_a_settings_file_keeps_its_form(tmp_path, name, form):
    file, text = tmp_path / name, SAVED[form](SETTINGS[name])
    file.write_bytes(text.encode())
    part, kept = part_in(file), list(empty_containers(settings.load_or_empty(file)))

    edited = installation.pending_changes([part])[file]
    settings.write(file, edited)

    assert settings.load_or_empty(file)["servers"].keys() == {"other", "waypost"}
    assert edited.count("\r\n") == edited.count("\n") * ("\r" in text)
    mark = settings.BOM * text.startswith(settings.BOM)
    assert edited.startswith(mark)
    assert mark + part.remove_from(edited.removeprefix(mark), kept) == text


@pytest.mark.parametrize("name", SETTINGS)
@pytest.mark.parametrize("form", UNREADABLE)
def test_a_settings_file_that_cannot_be_read_is_named(tmp_path, name, form):
    saved, cause = UNREADABLE[form]
    (file := tmp_path / name).write_bytes(saved(SETTINGS[name]))
    assert cause in refusal_of(installation.pending_changes, [part_in(file)])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{\n  "a": [1,\n  ]\n}', "Take out the comma"),
        ('{"a": 1, // mine\n}', "Take out the comma"),
        ("{'a': 1}", "double quotes"),
        ("{a: 1}", "Put the key in double quotes"),
        ('# mine\n{"a": 1}', "no comments that start with #"),
        ('{"a": True}', "lower case"),
        ('{"a": "C:\\Users"}', "backslash"),
    ],
)
def test_a_slip_in_json_is_named(tmp_path, text, cause):
    (file := tmp_path / "settings.json").write_text(text)
    assert cause in refusal_of(installation.pending_changes, [part_in(file)])
