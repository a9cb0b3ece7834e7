"""Tells from a check's output which tests did not load or compile, and why. Pure."""

import re

from waypost_server.reviews.check_results import CheckRun
from waypost_server.reviews.proof.failures import is_load_failure

_NOT_THERE_YET = re.compile(
    "|".join(
        (
            # Python, and its type checkers
            r"ImportError: (?!Failed to import test)|ModuleNotFoundError|NotImplementedError"
            r"|has no attribute|[Uu]nexpected keyword argument|Too many arguments"
            r"|unknown import symbol|Cannot find implementation|could not be resolved"
            r"|No name '\w+' in module",
            # JavaScript and TypeScript
            r"Cannot find module|MODULE_NOT_FOUND|does not provide an export|Named export '"
            r"|is not a (?:function|constructor)|Failed to (?:load url|resolve import)"
            r"|TS(?:230[457]|2322|2339|2345|2353|255[14]|2561|2614|2724)\b|(?i:not implemented)",
            # Go
            r"undefined: |has no field or method|unknown field |(?:too many|not enough) arguments"
            r"|assignment mismatch|no required module provides|is not in std|cannot use .* as ",
            # Rust, Java and C
            r"\[E0(?:026|061|308|405|412|42[25]|43[23]|53[12]|560|583|599|609)\]"
            r"|cannot find symbol|undefined reference|implicit declaration|undeclared",
        )
    )
)
# Node reports an export that is missing as a SyntaxError too.
_SYNTAX_ERROR = re.compile(
    r"(?m)^(?:E|#)?\s*(?:Syntax|Indentation|Tab)Error: (?!The requested module|Named export)"
    r"|: (?i:syntax error)"
)
_CRATE = re.compile(r"could not compile `([^`]+)`")
_NOT_COMPILED = re.compile(r"could not compile|COMPILATION ERROR|Compilation failed|error TS\d")


def failures(result: CheckRun) -> set[str]:
    """Returns the names of what failed, with paths that are the same in any copy."""
    return {failure.test for command in result.commands for failure in command.failures}


def load_failures(result: CheckRun) -> set[str]:
    """Returns the failures that are those of a file or a package."""
    runner = result.tests.runner if result.tests else ""
    if runner in ("surefire", "gradle") and _NOT_COMPILED.search(result.excerpt or ""):
        return failures(result)
    crates = set(_CRATE.findall(result.excerpt or ""))
    return {name for name in failures(result) if name in crates or is_load_failure(name, runner)}


def did_not_load(result: CheckRun, output: str) -> bool:
    """Whether some tests never ran, since their file, package or crate did not load."""
    is_unbuilt = result.status == "failed" and bool(_NOT_COMPILED.search(output))
    return is_unbuilt or bool(load_failures(result))


def lacks_a_name(output: str) -> bool:
    """Whether it complains of a name, or a signature, that later work could supply."""
    return bool(_NOT_THERE_YET.search(output))


def has_syntax_error(output: str) -> bool:
    return bool(_SYNTAX_ERROR.search(output))
