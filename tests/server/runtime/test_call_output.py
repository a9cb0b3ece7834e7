import pytest

from waypost_server.runtime.call_output import masked_hash, shows_failure


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("==== 1 failed in 9.51s ====", "=== 1 failed in 10.02s ==="),
        ("2031-01-02T09:59:59.1Z refused", "2031-01-03T10:00:04.73Z refused"),
        ("<Job at 0x7f3a10>", "<Job at 0x55e0bc>"),
        ("dial 127.0.0.1:50312 (pid 7)", "dial 127.0.0.1:41007 (pid 812)"),
        ("no /tmp/tmpk2j_x9qa/out", "no /tmp/tmpzz81mmwp/out"),
        ("/tmp/pytest-of-ann/pytest-9/a", "/tmp/pytest-of-ann/pytest-10/a"),
        ("id 1b4e28ba-2fa1-11d2-883f-0016d3cca427", "id f47ac10b-58cc-4372-a567-0e02b2c3d479"),
        ("Exit code 1\n\x1b[31mno\x1b[0m", "no"),
    ],
)
def test_what_differs_on_every_run_is_masked(one, other):
    assert masked_hash(one) == masked_hash(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("4 failed", "3 failed"),
        ("a.py:10: error", "a.py:12: error"),
        ("45% done", "46% done"),
        ("assert 0.5 == 1", "assert 0.7 == 1"),
        ("log\n" * 1000 + "KeyError" + "log\n" * 1000, "log\n" * 1000 + "OSError" + "log\n" * 1000),
    ],
    ids=lambda text: text[:16],
)
def test_progress_is_not(one, other):
    assert masked_hash(one) != masked_hash(other)


@pytest.mark.parametrize(
    ("output", "failure"),
    [
        ("=== 2 failed, 7 passed in 1s ===", True),
        ("--- FAIL: TestSync (0.00s)", True),
        ("Tests:       1 failed, 3 passed", True),
        ("error[E0308]: mismatched types", True),
        ("src/a.ts(3,5): error TS2322: no", True),
        ("ModuleNotFoundError: No module named 'a'", True),
        ("bash: line 1: pytest: command not found", True),
        ("test result: ok. 9 passed; 0 failed", False),
        ("test_errors.py::test_failed_login PASSED", False),
        ("12 passed, 1 xfailed", False),
        ("Found 0 errors", False),
        ("ERROR: no such user\n=== 3 passed in 1s ===", False),
        ("ERROR test_a.py\n=== 3 passed, 1 error in 1s ===", True),
    ],
)
def test_output_shows_a_failure_only_where_it_reports_one(output, failure):
    assert shows_failure(output) == failure
