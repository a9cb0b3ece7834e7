"""Django's test command. Its output is unittest's, unless the project brings its own runner."""

from pathlib import Path, PurePosixPath

from waypost_server.runners.runner import Narrowing, Runner, Selection
from waypost_server.shell.programs import Words


def _select(asked: Selection) -> Words | None:
    """Keeps the labels, so that discovery finds what it would have, and filters by module."""
    options, labels, files, folder = asked
    if not folder or _has_own_runner(folder):
        return None
    patterns = (f"*{_module_of(PurePosixPath(file), folder)}.*" for file in files)
    return (*labels, *options, *(word for pattern in patterns for word in ("-k", pattern)))


def _has_own_runner(folder: Path) -> bool:
    """Whether settings in their usual places name a runner, which may not know `-k`."""
    places = ("*settings*.py", "*/*settings*.py", "*/settings/*.py")
    files = (file for place in places for file in folder.glob(place) if file.is_file())
    return any(b"TEST_RUNNER" in file.read_bytes() for file in files)


def _module_of(file: PurePosixPath, folder: Path) -> str:
    """Returns its name within its outermost package. It may be imported under a longer one."""
    names = [file.stem]
    for parent in file.parents[:-1]:
        if not (folder / parent / "__init__.py").exists():
            break
        names.insert(0, parent.name)
    return ".".join(names)


RUNNER = Runner(
    "manage.py django-admin django",
    subcommand=r"test",
    narrowing=Narrowing(
        files=r"(?:.*/)?test\w*\.py",
        flags=r"-[br]|-v\d|--(?:buffer|failfast|keepdb|no-?input|no-color|reverse|timing)",
        valued=r"-v|--(?:verbosity|settings|pythonpath|tag|exclude-tag)",
        select=_select,
    ),
)
