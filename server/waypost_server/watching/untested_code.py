"""Names the new code that no test ran. Pure."""

import re
from collections.abc import Mapping

from waypost_server.reviews.proof.changed_code import ChangedCode, ChangedStatement
from waypost_server.reviews.proof.hits import Hits
from waypost_server.runtime.call_identity import digest
from waypost_server.sessions.watch_record import News
from waypost_server.text import one_line, place

MAX_PLACES = 20
RUN_FROM_SOURCE = ("python", "go")

_TOOLING = re.compile(
    r"(?:^|/)(?:scripts?|examples?|docs?|tools|bench(?:marks?)?|migrations)/"
    r"|(?:^|/)(?:setup\.py|noxfile\.py|[\w.-]+\.config\.\w+)$"
)
"""Nobody expects a test to load these."""
_GIVES_UP_OR_LOGS = re.compile(
    rb"\b(?:raise|throw|panic!?|bail!|unreachable!|Err\(|err\b|Errorf|errors\.New|exit\()"
    rb"|\b(?:log|logger|logging|console|warnings)\.\w+\("
    rb"|\b(?:continue|break|return(?: (?:None|null|nil|undefined|[Ff]alse))?)[;\s]*$"
)


def find(code: ChangedCode, hits: Hits, files: Mapping[str, bytes], has_build: bool) -> list[News]:
    """Returns one item for each function, or one for a whole file that no test loads.

    With a build's output at hand, the tests may run that in place of a file that they never load.
    """
    places: dict[tuple[str, ...], str] = {}
    entered = {(s.path, s.function) for s in code.statements if s.probe in hits.tests}
    entered |= {(s.path, s.function) for s in code.stand_ins if s.probe in hits.tests}
    for each in code.statements:
        file = code.sources.get(each.path)
        if not file or not each.probe or not each.line or each.probe in hits.tests:
            continue
        if file.load_probe not in hits.tests and (each.path, each.function) not in entered:
            is_unrun = file.language in RUN_FROM_SOURCE or not has_build
            if is_unrun and not _TOOLING.search(each.path):
                places.setdefault((each.path,), each.path)
        elif each.function and not _gives_up_or_logs(each, files[each.path]):
            name = "" if each.function == "()" else f"{each.function} "
            where = place(each.path, each.line)
            places.setdefault((each.path, each.function), f"{name}({where})" if name else where)
    return [
        News(kind="untested", key=digest("untested", *key), text=one_line(text, 120))
        for key, text in list(places.items())[:MAX_PLACES]
    ]


def _gives_up_or_logs(statement: ChangedStatement, content: bytes) -> bool:
    """Whether it is such a line. Honest work leaves such lines unrun all the time."""
    return bool(_GIVES_UP_OR_LOGS.search(content.split(b"\n", statement.line)[statement.line - 1]))
