"""The probes of Python code. This file is copied beside their log, and runs in the project.

As `sitecustomize` it also has the changed files imported with probes in them, though they stay on
disk as they are. A file with probes in a copy runs it by its path instead. So it uses
no syntax newer than 3.7, and imports nothing that start-up has not paid for already.
"""

# ruff: noqa: PTH100, PTH118, PTH119, PTH120, PTH123

from __future__ import annotations

import builtins
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType

_FOLDER = os.path.dirname(os.path.abspath(__file__))
_LOG = os.path.join(_FOLDER, "hits")
_MAX_STACKS_READ = 300
# Tests may replace these.
_open, _write, _close, _putenv, _frame = os.open, os.write, os.close, os.putenv, sys._getframe

_pytest_test = os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" (")[0].partition("[")[0]
_seen: set[tuple[int, str]] = set()
_logged_for: dict[int, str] = {}
_stacks_read: dict[int, int] = {}


def _log(what: object, test: str = "") -> None:
    descriptor = _open(_LOG, os.O_WRONLY | os.O_APPEND)
    try:
        _write(descriptor, f"{what}\t{test}\n".encode(errors="replace"))
    finally:
        _close(descriptor)


def _probe(number: int) -> None:
    if _logged_for.get(number) is _pytest_test:
        return
    test = _pytest_test
    count = _stacks_read[number] = _stacks_read.get(number, 0) + 1
    if test or count > _MAX_STACKS_READ:
        _logged_for[number] = test
    else:
        test = _test_on_stack(_frame())
    if (number, test) not in _seen:
        _seen.add((number, test))
        _log(number, test)


def _test_on_stack(frame: FrameType | None) -> str:
    found = ""
    while frame:
        code, frame = frame.f_code, frame.f_back
        if code.co_name.startswith("test") and "test" in code.co_filename:
            found = code.co_filename
    return found


def _note_pytest_test(name: bytes, value: bytes) -> None:
    """Stands in for `os.putenv`, through which pytest announces each test."""
    global _pytest_test
    if name == b"PYTEST_CURRENT_TEST":
        test, _, phase = value.decode(errors="replace").rpartition(" (")
        _pytest_test = test.partition("[")[0]
        if phase == "call)" and (-1, _pytest_test) not in _seen:
            _seen.add((-1, _pytest_test))
            _log("test", _pytest_test)
    _putenv(name, value)


def _import_with_probes() -> None:
    """Has the files that `overlay` lists imported from their versions with probes."""
    from importlib.machinery import SourceFileLoader

    with open(os.path.join(_FOLDER, "overlay"), "rb") as listing:
        words = os.fsdecode(listing.read()).split("\0")
    numbers = dict(map(lambda path, number: (path, number), words[::2], words[1::2]))
    names, loaded, get_code = {*map(os.path.basename, numbers)}, set(), SourceFileLoader.get_code

    def number_of(path: object) -> str | None:
        is_candidate = isinstance(path, str) and os.path.basename(path) in names
        return numbers.get(os.path.realpath(str(path))) if is_candidate else None

    def get_probed_code(self: SourceFileLoader, fullname: str) -> CodeType | None:
        if not (number := number_of(self.path)):
            return get_code(self, fullname)
        with open(os.path.join(_FOLDER, f"{number}.py"), "rb") as probed:
            code = compile(probed.read(), self.path, "exec", dont_inherit=True)
        loaded.add(number)
        _log(number)
        return code

    def report_other_loads() -> None:
        """Logs the files that ran without probes: as the main script, or through another loader."""
        for module in list(sys.modules.values()):
            # Any other way of asking may make a lazy module import something.
            attributes = object.__getattribute__(module, "__dict__") if _is_module(module) else {}
            number = number_of(attributes.get("__file__"))
            if number and number not in loaded:
                _log("unprobed", number)
        if "pytest" in sys.modules or "unittest" in sys.modules:
            _log("watched", "python")

    SourceFileLoader.get_code = get_probed_code  # type: ignore[assignment,method-assign]
    if script := number_of(getattr(sys, "argv", [""])[0]):
        _log("unprobed", script)
    __import__("atexit").register(report_other_loads)


def _is_module(value: object) -> bool:
    return issubclass(type(value), type(sys))


def _run_shadowed() -> None:
    """Runs the `sitecustomize` that this one hides."""
    from importlib.machinery import PathFinder

    sys.path[:] = [entry for entry in sys.path if entry != _FOLDER]
    spec = PathFinder.find_spec("sitecustomize")
    if spec and spec.loader:
        from importlib.util import module_from_spec

        sys.modules["sitecustomize"] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


if __name__ in ("sitecustomize", "waypost"):
    setattr(builtins, f"__waypost_{os.path.basename(_FOLDER)}__", _probe)
    os.putenv = _note_pytest_test  # type: ignore[assignment]
if __name__ == "sitecustomize":
    _import_with_probes()
    _run_shadowed()
