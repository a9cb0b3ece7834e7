"""Writes the commit message for accepted work: the person's, else the agent's, else a plain one."""

import re
import textwrap

from waypost_protocol.errors import Refusal
from waypost_protocol.tasks import Node, Task
from waypost_server.redaction import Redactor
from waypost_server.tasks import blind_tests, landing_status, proof_text
from waypost_server.tasks.commands.commits import proposal_for, step_to_commit
from waypost_server.tasks.lifecycle import FINISH_STEP
from waypost_server.tasks.name_patterns import fill, slug_of
from waypost_server.tasks.proposed_messages import HOW_TO_PROPOSE
from waypost_server.tasks.record import TaskRecord
from waypost_server.tasks.workdir import Workdir
from waypost_server.text import bullets, headline, one_line
from waypost_server.workspace.branch_ownership import TASK_TRAILER
from waypost_server.workspace.processes import Env

MAX_PROOF_CHARS = 300
MAX_EXAMPLES = 6
MAX_EXAMPLE_CHARS = 100
WIDTH = 72

# Git reads no trailer below a line of scissors, and some of its commands none below `---`.
_FORGERY = re.compile(r"\W*waypost-[\w-]*\s*:|---(?:\s|$)|\W+ >8 \W+$", re.IGNORECASE)
_TRAILERS = re.compile(r"\n\n(?:[\w-]+: .*\n?)+\Z")
_CONTROLS = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0e-\x1b\x1f\x7f]")


def require_valid_pattern(pattern: str | None, env: Env) -> None:
    """Refuses a pattern for commit messages that could not be used."""
    Redactor(env).refuse_keys(pattern, source="The commit message")
    if pattern is not None and not _CONTROLS.sub("", pattern).strip():
        raise Refusal("invalidParams", "The commit message is empty.")


async def request_for(task: Task, node: Node, workdir: Workdir) -> str:
    """Returns the part of the prompt that asks the agent for a commit message, if one is wanted."""
    if not task.run or not task.run.tip or task.run.message:
        return ""
    log = await workdir.snapshots.repository.git.run(
        *("log", "--no-merges", "--no-show-signature", "--encoding=UTF-8", "--format=%s"),
        *("--invert-grep", "--basic-regexp", f"--grep=^{TASK_TRAILER}: "),
        *(f"--max-count={MAX_EXAMPLES}", task.run.tip.commit or "HEAD", "--"),
    )
    subjects = Redactor(workdir.env)(log.decode(errors="replace")).splitlines()
    examples = bullets(headline(subject, MAX_EXAMPLE_CHARS) for subject in subjects if subject)
    request = "Propose one"
    if standing := proposal_for(task, node):
        quoted = textwrap.indent(standing, "> ", lambda _: True)
        request = (
            f"An earlier attempt proposed this, and it stands:\n\n{quoted}\n\n"
            "Only if it was rejected, or no longer describes the whole change, propose another"
        )
    request += (
        f" in your last reply, with {HOW_TO_PROPOSE}. "
        "For a body too, put the whole message in a fenced block below that line."
    )
    if node.attempt > 1:
        request += " It is for all the uncommitted work, and not only for what you mend."
    return f"{request} Match the style of these:\n{examples}" if examples else request


def commit_message(task: Task, node: Node | None = None, *, is_narrow: bool = False) -> str:
    """Returns the message for a step's commit: by default, the one that is due.

    Hooks often limit the length of a line, so `is_narrow` wraps the trailers, as git allows.
    """
    node = node or step_to_commit(task)
    title, detail = _topic(task, node)
    subject = subject_of(_harmless(title)) or f"Work on task {task.id}"
    if pattern := task.run and task.run.message:
        text = _from_pattern(task, node, pattern, subject)
    elif not (text := _harmless(proposal_for(task, node))):
        body = _harmless(detail).removeprefix(f"{subject}\n\n")
        text = subject if body == subject else f"{subject}\n\n{body}".strip()
    text = _with_occasion(task, node, text)
    trailers = _trailers(task, node)
    if is_narrow:
        trailers = [
            textwrap.fill(line, WIDTH, subsequent_indent=" ", break_on_hyphens=False)
            for line in trailers
        ]
    # Git takes only the last paragraph for trailers, so ours join any that the message has.
    has_trailers = pattern or proposal_for(task, node)
    gap = "\n" if has_trailers and _TRAILERS.search(text) else "\n\n"
    return text + gap + "\n".join(trailers) + "\n"


def subject_of(text: str) -> str:
    """Returns the first line if it fits, else its first sentence, else as many words as fit."""
    line = " ".join(text.strip().partition("\n")[0].split())
    if len(line) <= WIDTH:
        return line
    if sentence := re.match(rf"(.{{10,{WIDTH - 2}}}?\w\w)[.!?] [A-Z]", line[: WIDTH + 3]):
        return sentence[1]
    words = line[:WIDTH].rpartition(" ")[0].rstrip(",;:")
    return f"{words}…" if words else headline(line, WIDTH)


def _topic(task: Task, node: Node | None) -> tuple[str, str]:
    """Returns what the commit is for, as a title and in full."""
    if occasion := _occasion(task, node):
        is_step_again = node and task.planned and node.id != FINISH_STEP
        if node and is_step_again and not landing_status.has_begun(task):
            return node.title, occasion
        return occasion, occasion
    written = blind_tests.current(task)
    if not node and task.planned and written and any(t.state == "kept" for t in written.tests):
        return "Add the tests that a second agent wrote from the objective", task.objective
    if not node or not task.planned:
        return task.objective, task.objective
    detail = node.objective or node.title
    return detail if node.title == headline(detail) else node.title, detail


def _occasion(task: Task, node: Node | None) -> str:
    """Returns why a commit follows those of work that was complete, if it does."""
    if landing_status.has_begun(task):
        return f"Adapt the work to {task.target}"
    repair = task.internal.confirmed_repair if isinstance(task, TaskRecord) else None
    return repair.reason if repair and (not node or node.id in repair.affected) else ""


def _with_occasion(task: Task, node: Node | None, text: str) -> str:
    """Adds why the commit exists, if its subject is that of an earlier one."""
    earlier = task.internal.subjects if isinstance(task, TaskRecord) else []
    occasion = _harmless(_occasion(task, node))
    if text.partition("\n")[0] not in earlier or not occasion or subject_of(occasion) in text:
        return text
    subject, _, rest = text.partition("\n\n")
    return f"{subject}\n\n{occasion}\n\n{rest}".strip()


def _from_pattern(task: Task, node: Node | None, pattern: str, title: str) -> str:
    step = node.id.removeprefix("waypost.") if node and task.planned else ""
    values = {"id": task.id, "slug": slug_of(task.objective), "title": title, "step": step}
    text = "\n".join(_CONTROLS.sub("", fill(pattern, values)).strip().splitlines())
    is_one_of_several = task.planned or task.earlier_completions or landing_status.has_begun(task)
    if is_one_of_several and title not in text:
        subject, _, rest = text.partition("\n\n")
        return f"{subject}\n\n{title}\n\n{rest}".strip()
    return text or title


def _harmless(text: str) -> str:
    """Returns text that a model may have written, less what could pass for Waypost's trailers."""
    lines = _CONTROLS.sub("", text).splitlines()
    return "\n".join(line for line in lines if not _FORGERY.match(line)).strip()


def _trailers(task: Task, node: Node | None) -> list[str]:
    work = node if node and task.planned else task
    trailers = [f"{TASK_TRAILER}: {task.id}"]
    if acceptance := work.acceptance:
        overruled = " (overruled by a person)" if acceptance.by == "human" else ""
        trailers.append(f"Waypost-Review: {acceptance.review_id}{overruled}")
        if proof := proof_text.of_accepted(task, work):
            trailers.append(f"Waypost-Proof: {one_line(_CONTROLS.sub('', proof), MAX_PROOF_CHARS)}")
    return trailers
