"""What is taken of an author's files, and what is dropped with its reason."""

import json

import pytest

from tests.support.blind import FILE, TESTS, entry, source
from waypost_server.execution.blind.delivery import LIST_FILE, MAX_TESTS, Delivery, NoDelivery
from waypost_server.redaction import Redactor

KEY = "sk-not-a-real-key-0123456789"
NAME = "test_the_example"


def deliver(root, entries, files=None, listing=None):
    files = {FILE: source(*TESTS), **(files or {})}
    for path, content in files.items():
        (root / path).parent.mkdir(exist_ok=True)
        (root / path).write_bytes(content if isinstance(content, bytes) else content.encode())
    (root / LIST_FILE).write_bytes(listing or json.dumps({"tests": entries}).encode())
    delivery = Delivery(root, files.keys() - {"test_old.py"}, Redactor({"OPENAI_API_KEY": KEY}))
    delivery.read()
    return delivery


def test_only_listed_files_are_taken_and_the_copy_s_path_is_left_out(tmp_path):
    command = f"cd {tmp_path} && pytest {tmp_path}/{FILE}"
    listed = [
        entry(NAME, file=f"{tmp_path}/{FILE}", command=command),
        entry("test_idle", file=f"./{FILE}"),
    ]
    delivery = deliver(tmp_path, listed, {"conftest.py": "", "prices.py": ""})
    assert delivery.files == {FILE: source(*TESTS)}
    assert [(t.id, t.path, t.state) for t in delivery.tests] == [
        ("b1", FILE, "untried"),
        ("b2", FILE, "untried"),
    ]
    assert delivery.tests[0].command == f"cd . && pytest ./{FILE}"


def test_a_byte_order_mark_and_windows_line_ends_change_nothing(tmp_path):
    text = "\ufeff" + source(NAME).replace("\n", "\r\n")
    listing = ("\ufeff" + json.dumps({"tests": [entry(NAME)]})).encode()
    assert deliver(tmp_path, [], {FILE: text}, listing).files == {FILE: source(NAME)}


@pytest.mark.parametrize(
    ("other", "content", "why"),
    [
        ({"file": "test_old.py"}, source(NAME), "not a new one"),
        ({"file": "../test_out.py"}, None, "is missing"),
        ({"file": "/etc/passwd"}, None, "is missing"),
        ({"file": "prices.py"}, source(NAME), "not named or placed as a test"),
        ({"file": "conftest.py"}, source(NAME), "not named or placed as a test"),
        ({"file": "test_b.py"}, "def test_the_example(:\n", "syntax error"),
        ({"file": "test_b.py"}, b"# \xff\n", "not UTF-8"),
        ({"file": "test_b.py"}, f"KEY = '{KEY}'\n", "secret key"),
        ({"file": "test_b.py"}, "#" * 70_000, "64,000 bytes"),
        ({"command": f"KEY={KEY} pytest"}, None, "secret key"),
        ({"name": "test_misspelt"}, None, "no tests of that name"),
        ({"name": "test_idle"}, None, "listed twice"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 32 else "",
)
def test_one_unusable_test_is_dropped_and_the_rest_stand(tmp_path, other, content, why):
    files = {other["file"]: content} if content else {}
    delivery = deliver(tmp_path, [entry("test_idle"), entry(NAME) | other], files)
    good, bad = delivery.tests
    assert (good.state, bad.state, list(delivery.files)) == ("untried", "dropped", [FILE])
    assert why in bad.reason
    assert KEY not in bad.model_dump_json()


def test_an_entry_that_cannot_be_read_costs_no_other(tmp_path):
    tests = deliver(tmp_path, [entry("test_idle", kind="regression"), 7, entry(NAME)]).tests
    assert [test.name for test in tests] == [NAME]


@pytest.mark.parametrize("path", ["tests-blind.js", "tests.blind.js", "blind_spec.js"])
def test_a_file_may_be_named_after_the_project_s_only_test_file(tmp_path, path):
    listed = [entry(NAME, file=path) | {"name": "adds"}]
    assert deliver(tmp_path, listed, {path: 'it("adds", () => {});\n'}).tests[0].is_live


def test_a_test_that_needs_new_data_or_a_new_helper_is_dropped_but_not_for_new_source(tmp_path):
    uses = {
        "data": 'open("tests/seconds.toml")',
        "helper": "blind_aid.go()",
        "code": "refunds.go()",
    }
    text = "\n\n".join(f"def test_{name}():\n    {code}\n" for name, code in uses.items())
    files = {
        "test_b.py": text,
        "tests/seconds.toml": "",
        "tests/blind_aid.py": "",
        "refunds.py": "",
    }
    listed = [entry(NAME, file="test_b.py") | {"name": f"test_{name}"} for name in uses]
    assert [test.is_live for test in deliver(tmp_path, listed, files).tests] == [False, False, True]


def test_a_file_in_another_language_holds_one_test(tmp_path):
    listed = [entry(name, file="tests/blind.sh") for name in (NAME, "test_idle")]
    first, second = deliver(tmp_path, listed, {"tests/blind.sh": "exit 1\n"}).tests
    assert (first.state, second.state) == ("untried", "dropped")


def test_tests_past_the_limit_are_dropped(tmp_path):
    files = {f"test_{n}.py": source(NAME) for n in range(MAX_TESTS + 1)}
    tests = deliver(tmp_path, [entry(NAME, file=path) for path in files], files).tests
    assert [test.is_live for test in tests] == [True] * MAX_TESTS + [False]


@pytest.mark.parametrize(
    ("listing", "why"),
    [
        (b"{", "cannot be read"),
        (b'{"tests": []}', "has no test"),
        (json.dumps({"tests": [entry(NAME, kind="other")]}).encode(), "kind"),
        (b" " * 70_000, "more than 64,000"),
    ],
    ids=["torn", "empty", "kind", "large"],
)
def test_a_list_that_cannot_be_used_names_the_cause(tmp_path, listing, why):
    with pytest.raises(NoDelivery, match=why):
        deliver(tmp_path, [], listing=listing)


def test_files_that_are_named_after_the_code_under_test_do_not_drop_each_other(tmp_path):
    text = 'const { total } = require("../prices");\nit("adds", () => total());\n'
    files = {f"test/prices.blind-{n}.test.js": text for n in (1, 2)}
    listed = [entry(NAME, file=path) | {"name": "adds"} for path in files]
    tests = deliver(tmp_path, listed, files | {"test/prices.cpython-312.pyc": ""}).tests
    assert [test.reason for test in tests] == [None, None]
