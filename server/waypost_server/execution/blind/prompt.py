"""The prompt of the agent that writes blind tests."""

from waypost_protocol.tasks import Task
from waypost_server.execution.blind.delivery import LIST_FILE, MAX_TESTS
from waypost_server.execution.step_prompt import SECTIONS
from waypost_server.tasks import blind_tests
from waypost_server.tasks.commands import later_words
from waypost_server.text import bullets

INSTRUCTIONS = f"""\
Another agent is working on the objective elsewhere. You do not see its work, and it does not see
yours. This folder has the code from before. Your part is to write tests that tell work which meets
the objective from work which only seems to. Give at most {MAX_TESTS}, of these kinds:

- `stated`: what the objective says, its own examples included. These must fail here.
- `implied`: neighbouring cases with the same cause, which a fix of the example alone would miss.
  These must fail here too.
- `existing`: what works today and must go on working, near that code or among the objective's
  examples. These must pass here.

Every correct solution has to pass every test. So call only what exists already or what the
objective names, and ask for no wording, order, exception type or inner structure that it leaves
open. A few sure tests are worth more than many doubtful ones. You may try a rough fix here, to see
that your tests can pass: it is thrown away.

Write them in the style of this project's tests and beside those, so that they pass its checks:
those that pass may be committed. Put them in new files, with `test` and `blind` in each file's
name. In Go, put `Blind` in each test's name too. Only the files that you list are taken, and no
edit to one that exists, so keep a test's data and helpers in its own file. Each test is run with no
other of yours beside it. In a language other than Python, JavaScript, TypeScript, Go, Rust or Java,
give each test a file of its own.

Then list them in `{LIST_FILE}`, at the top of this folder:

{{"tests": [{{"kind": "stated", "file": "PATH", "name": "NAME", "command": "COMMAND"}}]}}

`name` is the test's name or title as its file has it. `command` runs that test from the top of this
folder, with the project's own test tool and no absolute path. Try each command, to see that it
fails or passes for the right reason. Do not commit, and ask no question: nobody will answer.\
"""


def author_prompt(task: Task) -> str:
    """Returns the prompt. It has what the user said, and nothing of the plan or the work."""
    checks = (check.run + (f" (in {check.cwd})" if check.cwd else "") for check in task.checks)
    sections = {
        "Write blind tests": INSTRUCTIONS,
        SECTIONS["objective"]: task.objective,
        "The user's checklist": bullets(blind_tests.checklist(task)),
        SECTIONS["later_words"]: later_words.as_text(task),
        "The project's checks": bullets(checks),
    }
    return "\n".join(f"# {title}\n\n{text.strip()}\n" for title, text in sections.items() if text)
