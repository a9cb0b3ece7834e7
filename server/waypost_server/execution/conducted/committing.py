"""Commits accepted work on the task's branch, through the repository's hooks.

A hook's objection goes to the agent, and what it rewrites goes to review. Whatever else stops a
commit pauses the task, with its work still accepted.
"""

import re
from collections.abc import Callable
from functools import partial

from waypost_protocol.errors import Refusal
from waypost_protocol.tasks import Base, Node, Task
from waypost_server.execution.conducted.commit_message import commit_message
from waypost_server.execution.conducted.run_log import RunLog
from waypost_server.execution.conducted.task_branch import TaskBranch, commit_of
from waypost_server.redaction import Redactor
from waypost_server.tasks import blind_tests, red_steps
from waypost_server.tasks.commands import commits, controls, notes
from waypost_server.tasks.commands.runs import run_of, tip_of
from waypost_server.tasks.lifecycle import Command
from waypost_server.tasks.record import TaskRecord
from waypost_server.tasks.registry import review_id
from waypost_server.tasks.workdir import Workdir
from waypost_server.text import listed, one_line
from waypost_server.workspace import commit_settings
from waypost_server.workspace.commit_hooks import (
    MESSAGE_HOOKS,
    HookObjected,
    HookRewrote,
    is_hook_setting,
)
from waypost_server.workspace.tree_changes import changed_paths

MAX_SUMMARY_CHARS = 200
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# What the pre-commit framework prints around a complaint.
_PADDING = re.compile(r"^.*(?:\.Passed|[.)]Skipped)$|^- (?:hook id|exit code): .*|\.{4,}", re.M)


async def commit(branch: TaskBranch, task: Task) -> None:
    workdir, parent, tree = await branch.workdirs.open(task), commit_of(task), task.accepted_tree
    assert workdir.worktree
    assert tree
    if not await workdir.worktree.has_committed(tree, parent):
        await branch.workdir(task)
        await _put_in_worktree(branch, task, workdir, tree)  # hooks read the files
    has_hooks = await commit_settings.has_hooks(workdir.snapshots.repository, workdir.env)
    message = Redactor(workdir.env).keys(commit_message(task, is_narrow=has_hooks))
    try:
        commit = await workdir.worktree.commit(tree, parent, message, workdir.env, has_hooks)
    except HookRewrote as rewrite:
        await _review_rewrite(branch, task, workdir, tree, rewrite.tree)
    except HookObjected as objection:
        await workdir.reset(tree)
        if objection.hook in MESSAGE_HOOKS or not await _try_without_blind_tests(
            branch, task, workdir, tree
        ):
            follow_up = _after_objection(task, workdir, tree, message, objection)
            # A note may have come meanwhile.
            await branch.run_log.change(blind_tests.clear_of_hook, follow_up, is_quiet=True)
    except Refusal as refusal:
        advice = commits.ways_on(task)
        await branch.run_log.pause("stepFailed", _safe(refusal.message, workdir), advice)
    else:
        await _put_in_worktree(branch, task, workdir, tree)
        tip = Base(tree=tree, commit=commit, branch=task.branch)
        subject = message.partition("\n")[0]
        await branch.run_log.apply(partial(commits.finish, tip=tip, subject=subject))


async def try_message(run_log: RunLog, task: Task, workdir: Workdir) -> bool:
    """Shows a person's message to the commit-msg hook before any work. False if that pauses."""
    assert isinstance(task, TaskRecord)
    pattern = run_of(task).message
    if not workdir.worktree or pattern in (None, task.internal.rejected_message):
        return True
    if not task.nodes and re.search(r"\{(?:title|step)\}", pattern or ""):
        return True  # there is no plan yet to fill it from
    if not await commit_settings.has_hooks(workdir.snapshots.repository, workdir.env):
        return True
    message = commit_message(task, next(iter(task.nodes), None), is_narrow=True)
    before = await workdir.snapshot()
    objection = await workdir.worktree.try_message(message, workdir.env)
    if (after := await workdir.snapshot()) != before:
        await workdir.worktree.keep(after, "baseline")
        await workdir.reset(before)
    if objection:
        why = _rejection_of_message(objection, workdir)
        await run_log.change(partial(commits.stop_for_message, why=why))
    return not objection


async def submission(
    run_log: RunLog, task: Task, node: Node, workdir: Workdir, report: str
) -> Callable[..., None]:
    """Returns the command that hands in the attempt which began from `task`."""
    is_as_held = False
    await _guard_hook_settings(run_log, task, node, workdir)
    if held := commits.held_for(task, node):
        accepted, tree = held.acceptance.tree, await workdir.snapshot()
        is_as_held = tree == accepted and not notes.unheard(task)  # a review judges a note
        paths = sorted(await changed_paths(workdir.snapshots, accepted, tree))
        if paths and held.acceptance.by == "human":
            await run_log.change(await _warning(workdir, accepted, "The agent", paths))
    return partial(
        commits.hand_in, review_id=review_id(), report=report or None, is_as_held=is_as_held
    )


async def _guard_hook_settings(run_log: RunLog, task: Task, node: Node, workdir: Workdir) -> None:
    """Pauses if they have changed since a hook stopped this step's commit."""
    if not (held := commits.held_in(task, node)):
        return
    accepted, tree, store = held.acceptance.tree, await workdir.snapshot(), workdir.snapshots
    settings = set(filter(is_hook_setting, await changed_paths(store, accepted, tree)))
    # Those that the accepted work had changed are what the task is about.
    settings.difference_update(await changed_paths(store, tip_of(task)[1], accepted))
    if held.queried and not notes.unheard(task):  # the person went on with those
        settings.intersection_update(await changed_paths(store, held.queried, tree))
    if settings:
        query = partial(commits.query_hook_settings, tree=tree, paths=sorted(settings))
        await run_log.change(query)


async def _put_in_worktree(branch: TaskBranch, task: Task, workdir: Workdir, tree: str) -> None:
    """Makes the files equal the tree, which a person may have accepted after it was set aside."""
    if await workdir.snapshot() != tree:
        if await workdir.snapshot(fresh=True) != tip_of(task)[1]:
            await branch.save_to_ref(task, workdir, None)
        await workdir.reset(tree)


async def _review_rewrite(
    branch: TaskBranch, task: Task, workdir: Workdir, tree: str, rewritten: str
) -> None:
    paths = sorted(await changed_paths(workdir.snapshots, tree, rewritten))
    if swept_up := {*paths} & await workdir.known.present(workdir.snapshots.repository):
        # As by `git add -A`. They are no work, so the run tries the commit again without them.
        await workdir.remove_artifacts(swept_up)
        await workdir.reset(tree)
        return
    await workdir.reset(rewritten)
    review = partial(commits.review_rewrite, tree=tree, rewritten=rewritten, paths=paths)
    commands: list[Command] = [partial(review, review_id=review_id())]
    if _is_accepted_by_person(task):
        commands.append(await _warning(workdir, tree, "A git hook", paths))
    now = await branch.run_log.change(*commands, is_quiet=True)
    if not now or now.pause:
        await workdir.reset((now and now.accepted_tree) or tree)


async def _try_without_blind_tests(
    branch: TaskBranch, task: Task, workdir: Workdir, tree: str
) -> bool:
    """Has the work reviewed without the blind tests that this commit adds, if it adds any.

    What a hook has against them is not the worker's to mend.
    """
    written, snapshots, parent = blind_tests.current(task), workdir.snapshots, tip_of(task)[1]
    # Once they have been left out, a file of such a name is the worker's.
    if not written or not written.joined or written.is_left_out_for_hook:
        return False
    paths = sorted((await changed_paths(snapshots, parent, tree)).intersection(written.joined))
    if not paths or _is_accepted_by_person(task) or await snapshots.object_ids(parent, paths):
        return False
    await workdir.reset(without := await snapshots.with_files_from(tree, parent, paths))
    review = partial(commits.review_rewrite, tree=tree, rewritten=without, paths=paths)
    summary = "A git hook rejected the commit, which is tried without the blind tests"
    commands = (
        blind_tests.leave_out_for_hook,
        partial(review, review_id=review_id(), summary=summary),
    )
    now = await branch.run_log.change(*commands, is_quiet=True)
    if not now or now.pause:
        await workdir.reset((now and now.accepted_tree) or tree)
    return True


def _after_objection(
    task: Task, workdir: Workdir, tree: str, message: str, objection: HookObjected
) -> Command:
    """Returns the command that gives the objection to whoever can mend it."""
    hook, output = objection.hook, _safe(objection.output, workdir) or "(It printed nothing.)"
    is_about_message, pause = hook in MESSAGE_HOOKS, partial(controls.pause, reason="stepFailed")
    if is_about_message and run_of(task).message:
        why = _rejection_of_message(objection, workdir)
        return partial(pause, message=why, next=commits.how_to_change_message(task))
    if not is_about_message and red_steps.fails_hook(task, commits.step_to_commit(task), output):
        why = (
            f"Git's {hook} hook rejects failing tests, and these are meant to fail until a later "
            f"step. The work is kept.\n{output}"
        )
        advice = (
            "Have the hook leave the tests out for this commit, as pre-commit does with "
            f"SKIP=ID in the environment. Then `waypost resume {task.id}` tries it again."
        )
        return partial(pause, message=why, next=advice)
    if not is_about_message and _is_accepted_by_person(task) and not notes.unheard(task):
        why = f"Git's {hook} hook rejects the work that you accepted, which is kept.\n{output}"
        return partial(pause, message=why, next=commits.ways_on(task))
    what = "the commit message" if is_about_message else "the commit"
    text = f"The work was accepted, but git's {hook} hook rejected {what}:\n\n{_quoted(output)}\n\n"
    if is_about_message:
        text += f"The message was:\n\n{_quoted(message)}\n\n"
        text += "Propose one that fits, without the Waypost trailers. No file has to change. "
    complaint = one_line(_PADDING.sub(" ", output), MAX_SUMMARY_CHARS)
    return partial(
        commits.send_back,
        tree=tree,
        objection=f"{text}Satisfy the hook, and do not change or disable it.",
        summary=f"Git's {hook} hook rejected {what}: {complaint}",
        pause=f"Git's {hook} hook rejects {what}, and no revision is left. "
        f"The work is kept.\n{output}",
        advice=commits.how_to_change_message(task) if is_about_message else commits.ways_on(task),
    )


async def _warning(workdir: Workdir, accepted: str, who: str, paths: list[str]) -> Command:
    """Saves what a person accepted. Returns the command that tells them that it has changed."""
    assert workdir.worktree
    ref = await workdir.worktree.keep(accepted, "accepted")
    text = f"{who} changed {listed(paths)} after you had accepted the work, which is kept as {ref}."
    return partial(controls.warn, text=text)


def _is_accepted_by_person(task: Task) -> bool:
    acceptance = (commits.step_to_commit(task) or task).acceptance
    return acceptance is not None and acceptance.by == "human"


def _rejection_of_message(objection: HookObjected, workdir: Workdir) -> str:
    said = _safe(objection.output, workdir)
    return f"Git's {objection.hook} hook rejects your commit message.\n{said}".strip()


def _safe(output: str, workdir: Workdir) -> str:
    return Redactor(workdir.env)(_COLOURS.sub("", output)).strip()


def _quoted(text: str) -> str:
    return "\n".join(f"> {line}".rstrip() for line in text.splitlines())
