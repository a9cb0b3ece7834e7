"""What a proof says of changes that only look proven, and what measuring leaves alone."""

import os
import re
import shutil

import pytest

from tests.support.proving import GREEN, PYTEST, TIME_FOR_HINTS, UNITTEST, prove, unrun_lines
from tests.support.verifying import IGNORED
from tests.support.world import Repo
from waypost_server.workspace.file_copies import MAX_SPECULATIVE_BYTES

CHECK = UNITTEST.check
BASE = UNITTEST.files(*GREEN)
TOTAL, REFUND = UNITTEST.texts["total"], UNITTEST.texts["refund"]


def new_test(body, path="test_new.py", imports="import shop"):
    head = f"import inspect, os, sys, unittest\n{imports}\nclass N(unittest.TestCase):\n"
    return {path: f"{head}    def test_new(self):\n        {body}\n"}


def level(client, folder, change, check=CHECK, base=BASE):
    return prove(client, folder, base, change, check)["proof"]["level"]


ONLY_LOOK_PROVEN = {
    "asks for the name": (REFUND, "self.assertTrue(hasattr(shop, 'refund')); shop.refund(1)"),
    "reads the source": (REFUND, "assert 'paid' in open('shop.py').read(); shop.refund(1)"),
    "checks only the constant part": (
        "def refund(paid):\n    return {'paid': paid, 'status': 'ok'}\n",
        "assert shop.refund(1)['status'] == 'ok'",
    ),
    "asks only for an empty text": (
        "def names(items):\n    return ', '.join(items)\n",
        "assert shop.names([]) == ''",
    ),
    "notices only a crash": (
        "def refund(paid):\n    key = 'a'\n    paid[key]\n",
        "shop.refund({'a': 1})",
    ),
}


@pytest.mark.parametrize(("code", "body"), ONLY_LOOK_PROVEN.values(), ids=ONLY_LOOK_PROVEN)
def test_a_test_that_needs_only_the_name_proves_nothing(proving_client, tmp_path, code, body):
    change = {"shop.py": TOTAL + code, **new_test(body)}
    assert level(proving_client, tmp_path, change) == "exercised"


def test_a_proof_says_when_its_mutants_only_crashed(proving_client, tmp_path):
    code, body = ONLY_LOOK_PROVEN["notices only a crash"]
    change = {"shop.py": TOTAL + code, **new_test(body)}
    proof = prove(proving_client, tmp_path, BASE, change, CHECK)["proof"]
    assert "; no mutant could be made" in proof["summary"]


@pytest.mark.parametrize("module", ["test_new", "tests.test_new"])
def test_a_file_that_cannot_load_on_the_base_is_proven_by_a_mutant(
    proving_client, tmp_path, module
):
    path = f"{module.replace('.', '/')}.py"
    test = new_test("assert refund(30) == -30", path, imports="from shop import refund")
    base, change = BASE | {"tests/__init__.py": ""}, {"shop.py": TOTAL + REFUND, **test}
    proof = prove(proving_client, tmp_path, base, change, CHECK)["proof"]
    assert (proof["level"], proof["tests"]) == ("proven", [f"{module}.N.test_new"])


def test_a_function_that_only_removes_an_item_can_be_proven(proving_client, tmp_path):
    code = "def forget(cart, item):\n    del cart[item]\n"
    test = new_test("cart = {'a': 1}; shop.forget(cart, 'a'); assert cart == {}")
    assert level(proving_client, tmp_path, {"shop.py": TOTAL + code, **test}) == "proven"


def test_a_refactor_is_not_proven_by_the_call_that_it_changes(proving_client, tmp_path):
    base = {"shop.py": TOTAL.replace("off)", "off, unused)", 1), **new_test("shop.total(1, 0, 0)")}
    change = {"shop.py": TOTAL, **new_test("shop.total(1, 0)")}
    assert level(proving_client, tmp_path, change, base=base) == "exercised"


def test_a_test_that_moves_and_follows_a_rename_is_not_named(proving_client, tmp_path):
    test = "import shop\ndef test_%s():\n    assert shop.%s\n"
    old, moved = "total(200, 10) == 180", "price(200, 10) == 180"
    kept = "def test_%s():\n    pass\n"
    base = {
        "shop.py": TOTAL,
        "test_a.py": kept % "a",
        "test_b.py": test % ("old", old) + kept % "b",
    }
    change = {
        "shop.py": REFUND + "def price(amount, off):\n    return amount - amount * off / 100\n",
        "test_a.py": test % ("old", moved) + kept % "a",
        "test_b.py": test % ("refund", "refund(3) == -3") + kept % "b",
    }
    proof = prove(proving_client, tmp_path, base, change, PYTEST.check)["proof"]
    assert proof["tests"] == ["test_b.py::test_refund"]


@pytest.mark.parametrize("call", ["price(200, off=10)", "total(200, percent=10)"])
def test_a_rename_is_not_proven_by_the_test_that_follows_it(proving_client, tmp_path, call):
    name, keyword = re.findall("[a-z]+", call)
    code = f"def {name}(amount, {keyword}):\n    return amount * (100 - {keyword}) / 100\n"
    base = {"shop.py": TOTAL, **new_test("assert shop.total(200, off=10) == 180")}
    change = {"shop.py": code, **new_test(f"assert shop.{call} == 180")}
    assert level(proving_client, tmp_path, change, base=base) == "exercised"


@pytest.mark.parametrize(
    ("data", "suffix", "expected"),
    [("hi.txt", "", "exercised"), ("texts/hi.md", "", "exercised"), ("hi.txt", " + '!'", "proven")],
)
def test_a_test_that_needs_only_the_new_data_proves_no_code(
    proving_client, tmp_path, data, suffix, expected
):
    greet = f"def greet():\n    return open('{data}').read()"
    base = BASE | {"shop.py": f"{TOTAL}{greet}\n", data: "Helo"}
    change = {"shop.py": f"{TOTAL}{greet}.strip(){suffix}\n", data: "Hello"}
    change |= new_test(f"assert shop.greet() == 'Hello'{suffix}")
    assert level(proving_client, tmp_path, change, base=base) == expected


@pytest.mark.parametrize(
    ("claims", "expected"),
    [
        (["found.end() == 2"], "proven"),
        (["found is not None", "found.end() == 2"], "proven"),
        (["found is not None"], "exercised"),
    ],
)
def test_a_fix_is_proven_by_a_test_of_a_value_that_got_no_result_before(
    proving_client, tmp_path, claims, expected
):
    code = f"import re\n{TOTAL}CODE = '%s'\ndef find(text):\n    return re.fullmatch(CODE, text)\n"
    body = "\n        assert ".join(["found = shop.find('aa')", *claims])
    change, base = {"shop.py": code % "a+", **new_test(body)}, BASE | {"shop.py": code % "a"}
    assert level(proving_client, tmp_path, change, PYTEST.check, base) == expected


ROUTER = """
ROUTES = {}
def route(path):
    return lambda handler: ROUTES.setdefault(path, handler)
def get(path):
    try:
        return (200, ROUTES[path]()) if path in ROUTES else (404, None)
    except KeyError:
        return 500, None
"""
NEW_ROUTES = {
    "a stub and its status": ("return 'TODO'", "status == 200", "exercised"),
    "a stub and its constant": ("return []", "(status, body) == (200, [])", "exercised"),
    "a crash that is caught": ("key = 'a'\n    {'a': 1}[key]", "status == 200", "exercised"),
    "a result": ("return total(200, 10)", "(status, body) == (200, 180)", "proven"),
}


@pytest.mark.parametrize(("code", "claim", "expected"), NEW_ROUTES.values(), ids=NEW_ROUTES)
def test_a_new_route_is_not_proven_by_being_there(proving_client, tmp_path, code, claim, expected):
    base = BASE | {"shop.py": TOTAL + ROUTER}
    change = {"shop.py": f"{TOTAL}{ROUTER}@route('/sum')\ndef handle():\n    {code}\n"}
    change |= new_test(f"status, body = shop.get('/sum')\n        assert {claim}")
    assert level(proving_client, tmp_path, change, PYTEST.check, base) == expected


@pytest.mark.parametrize(
    ("before", "expected"),
    [({}, "exercised"), ({"tool.py": "def main():\n    1 / 0\nmain()\n"}, "proven")],
    ids=["a new command", "a mended one"],
)
def test_an_exit_code_of_0_proves_only_a_fix(proving_client, tmp_path, before, expected):
    body = "exit_code = os.system(sys.executable + ' -m tool 2> /dev/null')"
    change = new_test(f"{body}\n        self.assertEqual(exit_code, 0)")
    change["tool.py"] = "def main():\n    print('Done')\nmain()\n"
    assert level(proving_client, tmp_path, change, base=BASE | before) == expected


@pytest.mark.parametrize(
    ("path", "expected"),
    [("report_gen.py", "unexercised"), ("app/vendor/v.py", "unexercised"), ("a.ipynb", "unknown")],
)
def test_code_is_code_whatever_its_path(proving_client, tmp_path, path, expected):
    assert level(proving_client, tmp_path, {path: REFUND}) == expected


@pytest.mark.parametrize(
    ("claim", "expected"),
    [
        ("'tax' in slip", "exercised"),
        ("set(slip) == {'pay', 'tax'}", "exercised"),
        ("all(key in slip for key in ('pay', 'tax'))", "exercised"),
        ("'tax' in slip and slip['tax'] == 2", "proven"),
    ],
)
def test_a_new_key_is_proven_only_by_its_value(proving_client, tmp_path, claim, expected):
    code = TOTAL + "def slip(pay):\n    return {'pay': pay%s}\n"
    change = {"shop.py": code % ", 'tax': pay // 5"}
    change |= new_test(f"slip = shop.slip(10); assert {claim}")
    assert level(proving_client, tmp_path, change, base=BASE | {"shop.py": code % ""}) == expected


REDEFINITIONS = {
    "another import": ("ceil as rounded", "shop.rounded(1.2) == 2", "proven"),
    "one more import": ("floor as rounded, ceil", "'ceil' in shop.__dict__", "unexercised"),
}


@pytest.mark.parametrize(("names", "claim", "expected"), REDEFINITIONS.values(), ids=REDEFINITIONS)
def test_a_redefinition_can_be_proven_beside_a_statement_that_never_ran(
    proving_client, tmp_path, names, claim, expected
):
    code = "from math import %s\n" + TOTAL + "def main():\n    print(%d)\n"
    base = BASE | {"shop.py": code % ("floor as rounded", 1)}
    change = {"shop.py": code % (names, 2), **new_test(f"assert {claim}")}
    assert level(proving_client, tmp_path, change, base=base) == expected


@pytest.mark.parametrize("head", ['"""Generated file names."""', "# @generated"])
def test_a_new_header_does_not_hide_code(proving_client, tmp_path, head):
    assert level(proving_client, tmp_path, {"shop.py": f"{head}\n{TOTAL}{REFUND}"}) == "unexercised"


def test_probes_do_not_mend_code_that_reads_their_variable(proving_client, tmp_path):
    code = "import os\ndef path():\n    return os.environ['PYTHONPATH']\n"
    repo = Repo(tmp_path / "repo", IGNORED | BASE)
    repo.write({"shop.py": TOTAL + code, **new_test("shop.path()")})
    started = proving_client.call("review/verify", cwd=repo, checks=[CHECK])
    review = proving_client.call("review/wait", reviewId=started["id"], waitMs=60_000)
    assert [finding["rule"] for finding in review["findings"]] == ["checkFailed"]


def test_only_the_case_that_fails_on_the_base_can_prove_it(proving_client, tmp_path):
    test = "import pytest, shop\n@pytest.mark.parametrize('name', %s)\ndef test_double(name):\n"
    test += "    assert name == 'new' and shop.new or shop.double(2) == 4\n"
    base = {"shop.py": "def double(n):\n    return n + n\n", "test_shop.py": test % "['old']"}
    change = {
        "shop.py": "new = 1\ndef double(n):\n    return 2 * n\n",
        "test_shop.py": test % "['old', 'new']",
    }
    assert level(proving_client, tmp_path, change, PYTEST.check, base) == "exercised"


def test_copies_get_generated_code_and_leave_a_report_outside_alone(proving_client, tmp_path):
    base = PYTEST.files(*GREEN) | {".gitignore": "__pycache__/\n.pytest_cache/\n_version.py\n"}
    change = PYTEST.files("total refund", "percent", "exact")
    change["test_shop.py"] = "import meta._version\n" + change["test_shop.py"]
    base["test_shop.py"] = "import meta._version\n" + base["test_shop.py"]
    check = f"{PYTEST.check} --junitxml={tmp_path}/junit.xml"
    base |= {"meta/__init__.py": "", "meta/_version.py": ""}
    review = prove(proving_client, tmp_path, base, change, check)
    assert review["proof"]["level"] == "proven"
    assert 'failures="0" skipped="0" tests="2"' in (tmp_path / "junit.xml").read_text()


def test_a_named_test_is_found_beside_generated_code_and_a_linter(client, tmp_path):
    base = BASE | {".gitignore": "__pycache__/\n.ruff_cache/\n_version.py\n"}
    base |= {"meta/__init__.py": "", "meta/_version.py": ""}
    base["shop.py"] = f"import meta._version\n{TOTAL}"
    change = {"shop.py": base["shop.py"] + REFUND}
    check = f"ruff check --select EM test_shop.py && {CHECK}"
    assert not prove(client, tmp_path, base, change, check, mustPass=["test_percent"])["findings"]


def test_removing_a_line_can_be_proven(proving_client, tmp_path):
    base = BASE | {"shop.py": TOTAL.replace(":\n", ":\n    assert off\n")}
    change = {"shop.py": TOTAL, **new_test("assert shop.total(5, 0) == 5")}
    assert level(proving_client, tmp_path, change, base=base) == "proven"


def test_a_test_that_fails_in_any_copy_proves_nothing(proving_client, tmp_path):
    test = new_test("assert shop.total(1, 0) == 1 and os.path.exists('.git')")
    change = {"shop.py": UNITTEST.texts["tidied"], **test}
    proof = prove(proving_client, tmp_path, BASE, change, CHECK)["proof"]
    assert (proof["level"], proof["reason"]) == (
        "exercised",
        "the tests that could prove it do not pass in a copy",
    )


def test_when_the_time_is_up_the_level_is_what_was_shown(proving_client, tmp_path):
    wait = "import time\ndef wait():\n    time.sleep({})\n    return 1\n"
    base = BASE | {"shop.py": TOTAL + wait.format(600)}
    change = {"shop.py": TOTAL + wait.format(0), **new_test("assert shop.wait() == 1")}
    proof = prove(proving_client, tmp_path, base, change, CHECK)["proof"]
    assert (proof["level"], proof["reason"]) == ("exercised", "the time for the proof ran out")


def test_unrun_lines_and_survivors_are_named(proving_client, tmp_path):
    review = UNITTEST.deliver(proving_client, tmp_path, "weak test", more_checks=[TIME_FOR_HINTS])
    assert unrun_lines(review) == [5]
    assert [mutant["line"] for mutant in review["proof"]["survivors"]] == [4, 6]


HIDDEN_FROM_THE_CHECK = {
    "a script": "os.system(sys.executable + ' tool.py')",
    "an empty environment": "os.system('env -i ' + sys.executable + ' -c \"import tool\"')",
    "beside an import": "import tool; os.system(f'env -i {sys.executable} -m tool')",
}


@pytest.mark.parametrize("body", HIDDEN_FROM_THE_CHECK.values(), ids=HIDDEN_FROM_THE_CHECK)
def test_code_that_runs_in_another_process_is_seen(proving_client, tmp_path, body):
    code = "import sys\ndef main():\n    print(%d)\nif 'unittest' not in sys.modules:\n    main()\n"
    base, change = BASE | new_test(body) | {"tool.py": code % 1}, {"tool.py": code % 2}
    assert level(proving_client, tmp_path, change, base=base) == "exercised"


def test_a_check_that_cannot_be_probed_is_unknown_and_still_passes(proving_client, tmp_path):
    base = BASE | new_test("assert 'PYTHONPATH' not in os.environ")
    proof = prove(proving_client, tmp_path, base, {"shop.py": TOTAL + REFUND}, CHECK)["proof"]
    assert proof["level"] == "unknown"
    assert proof["reason"].startswith("in a copy with probes")


def test_a_flaky_new_test_gets_no_second_chance(proving_client, tmp_path):
    flaky = f"first = not os.path.exists('{tmp_path}/ran'); open('{tmp_path}/ran', 'w'); assert not first"  # noqa: E501
    repo = Repo(tmp_path / "repo", IGNORED | BASE)
    repo.write({"shop.py": TOTAL + REFUND, **new_test(flaky)})
    started = proving_client.call("review/verify", cwd=repo, checks=[CHECK])
    review = proving_client.call("review/wait", reviewId=started["id"], waitMs=100_000)
    assert (review["verdict"], review["proof"]["level"]) == ("revise", "unknown")


def test_an_edited_test_that_no_check_runs_is_noted(proving_client, tmp_path):
    change = {"shop.py": TOTAL + REFUND, **new_test("assert shop.refund(1) == -1")}
    review = prove(proving_client, tmp_path, BASE, change, f"{CHECK} test_shop")
    assert review["proof"]["level"] == "unexercised"
    assert [(f["rule"], f["path"]) for f in review["findings"]] == [
        ("editedTestsNotRun", "test_new.py")
    ]


def test_a_test_that_skips_itself_is_noted_as_not_run(proving_client, tmp_path):
    test = new_test("pytest.importorskip('absent')", imports="import pytest")
    change = {"shop.py": TOTAL + REFUND, **test}
    review = prove(proving_client, tmp_path, BASE, change, "python -m pytest -v")
    assert [finding["rule"] for finding in review["findings"]] == ["editedTestsNotRun"]


def test_a_hidden_linter_that_sees_the_probes_is_named_as_a_cause(proving_client, tmp_path):
    wrapper = "import os, sys\nassert 'waypost' not in open('shop.py').read()\n"
    wrapper += f"sys.exit(os.system('PYTHONPATH=. {CHECK}') and 1)\n"
    change = {"shop.py": TOTAL + REFUND}
    review = prove(proving_client, tmp_path, BASE | {"all.py": wrapper}, change, "python all.py")
    assert review["proof"]["reason"].endswith("give the tests a check of their own")


def test_a_benchmark_is_no_code(proving_client, tmp_path):
    change = {"src/shop.bench.ts": "bench('total', () => {\n  total(1, 2);\n});\n"}
    assert level(proving_client, tmp_path, change) == "noCode"


def test_a_linter_in_the_check_does_not_see_the_probes(proving_client, tmp_path):
    change = UNITTEST.files("total refund", "percent", "exact")
    assert level(proving_client, tmp_path, change, f"ruff check shop.py && {CHECK}") == "proven"


def test_a_pass_that_is_reused_keeps_its_proof(proving_client, tmp_path):
    check = f"echo >> {tmp_path}/runs; {CHECK}"
    first = prove(proving_client, tmp_path, BASE, {"shop.py": UNITTEST.texts["tidied"]}, check)
    runs = (tmp_path / "runs").read_text()
    started = proving_client.call("review/verify", cwd=first["cwd"], checks=[check])
    second = proving_client.call("review/wait", reviewId=started["id"], waitMs=100_000)
    assert (second["proof"], (tmp_path / "runs").read_text()) == (first["proof"], runs)


@pytest.fixture
def unconfined_client(proving_world, tmp_path):
    (tools := tmp_path / "tools").mkdir()
    (tools / "bwrap").symlink_to(shutil.which("false"))
    path = {"PATH": f"{tools}{os.pathsep}{proving_world.env['PATH']}"}
    with proving_world.connect(env=path) as client:
        yield client


def test_with_no_sandbox_mutants_still_run(unconfined_client, tmp_path):
    assert UNITTEST.deliver(unconfined_client, tmp_path, "feature")["proof"]["level"] == "proven"


def guard_a_large_file(client, folder, others):
    """Returns the proof of a guard without which the new test empties an ignored file."""
    code = TOTAL + "import ledger\ndef save(rows):\n%s    ledger.store(rows)\n"
    ledger = "def store(rows):\n    open('data/big', 'w').writelines(rows)\n"
    base = {".gitignore": "__pycache__/\ndata/\n", "shop.py": code % "", "ledger.py": ledger}
    change = new_test("self.assertRaises(ValueError, shop.save, [])")
    change["shop.py"] = code % "    if not rows:\n        raise ValueError\n"
    change["data/big"] = "x" * (MAX_SPECULATIVE_BYTES + 1)
    proof = prove(client, folder, BASE | base | others, change, CHECK)["proof"]
    assert (folder / "repo/data/big").stat().st_size == MAX_SPECULATIVE_BYTES + 1
    return proof


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
def test_old_code_cannot_write_through_a_link(proving_client, tmp_path):
    assert guard_a_large_file(proving_client, tmp_path, {})["level"] == "proven"


def test_with_no_sandbox_copies_leave_large_files_out(unconfined_client, tmp_path):
    assert guard_a_large_file(unconfined_client, tmp_path, {})["level"] == "proven"


def test_with_no_sandbox_no_old_code_or_mutant_runs_beside_a_link(unconfined_client, tmp_path):
    proof = guard_a_large_file(unconfined_client, tmp_path, {".worktreeinclude": "data/\n"})
    assert (proof["level"], proof["mutantsTried"]) == ("exercised", 0)
    assert "your linked files" in proof["reason"]


def test_with_no_sandbox_no_mutant_overwrites_a_file(unconfined_client, tmp_path):
    (kept := tmp_path / "settings").write_text("mine")
    code = "def ensure(path):\n    if not path.exists():\n        path.write_text('defaults')\n"
    test = new_test(f"shop.ensure(pathlib.Path('{kept}'))", imports="import pathlib, shop")
    proof = prove(unconfined_client, tmp_path, BASE, {"shop.py": TOTAL + code, **test}, CHECK)
    assert (proof["proof"]["mutantsTried"], kept.read_text()) == (0, "mine")


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
def test_old_code_that_deletes_is_tried_in_the_sandbox(proving_client, tmp_path):
    (kept := tmp_path / "data").mkdir()
    head = f"import shutil\n{TOTAL}def reset(is_dry):\n"
    body = f"    shutil.rmtree('{kept}', ignore_errors=True)\n    return 'done'\n"
    base = BASE | {"shop.py": head + body}
    change = {"shop.py": f"{head}    if is_dry:\n        return 'dry'\n{body}"}
    change |= new_test("assert shop.reset(True) == 'dry'")
    assert level(proving_client, tmp_path, change, base=base) == "proven"
    assert kept.exists()


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
def test_a_mutant_cannot_write_outside_its_copy(proving_client, tmp_path):
    (tmp_path / "seen").write_text("")
    record = f"os.system(f'echo {{shop.refund(30)}} >> {tmp_path}/seen')"
    change = {"shop.py": TOTAL + REFUND, **new_test(f"{record}; assert shop.refund(30) == -30")}
    assert level(proving_client, tmp_path, change) == "proven"
    assert (tmp_path / "seen").read_text() == "-30\n"


def test_another_review_does_not_wait_for_a_mutant(proving_client, tmp_path):
    hangs = "import time\n        time.sleep(600 * (shop.refund(30) != -30))"
    repo = Repo(tmp_path / "repo", IGNORED | BASE)
    repo.write({"shop.py": TOTAL + REFUND, **new_test(hangs)})
    proving_client.call("events/subscribe")
    slow = proving_client.call("review/verify", cwd=repo, checks=[CHECK])["id"]
    while "notice faults" not in proving_client.next_event(60)["summary"]:
        pass
    quick = proving_client.call("review/verify", cwd=repo, checks=["true"])["id"]
    assert proving_client.call("review/wait", reviewId=quick, waitMs=60_000)["verdict"] == "pass"
    assert proving_client.call("review/get", reviewId=slow)["state"] == "running"
    assert proving_client.call("review/cancel", reviewId=slow)["state"] == "cancelled"
