"""Routes a message to the model: Waypost's own, a command, or one for the guard to screen."""

import secrets
from contextlib import suppress
from dataclasses import dataclass

from waypost_protocol.base import Role
from waypost_protocol.errors import Refusal
from waypost_protocol.methods.session import PromptParams, PromptResult
from waypost_server.execution.attached import chat_messages, question_detection
from waypost_server.execution.attached.attached_task import AttachedTasks
from waypost_server.execution.attached.chat_commands import TaskChat, approves, command_in
from waypost_server.execution.attached.handover import Handover
from waypost_server.execution.attached.listener import Listener
from waypost_server.guard.batches import require_bound_sender
from waypost_server.guard.chat_commands import is_command
from waypost_server.guard.input_box import COMMAND_WORD, TerminalPrompt
from waypost_server.guard.service import Guard
from waypost_server.runtime import git_hook_bypass
from waypost_server.runtime.call_identity import digest
from waypost_server.sessions import log_excerpts, unconfirmed_calls
from waypost_server.sessions.notices import config_warning, log_notices, take_notices
from waypost_server.sessions.records import PROMPT, PromptReceipt
from waypost_server.sessions.session_config import SessionConfigs
from waypost_server.sessions.session_log import Entry, SessionLog
from waypost_server.tasks.environments import Env
from waypost_server.tasks.registry import Tasks
from waypost_server.text import headline, paragraphs

MAX_MESSAGES_SERVED = 20
NO_TASK_STARTED = "That is a question, so no task has started. `/task OBJECTIVE` starts one."

_VERBS = {"admit": "", "hold": " (held)", "handled": " (handled by Waypost)"}


class HookPrompt(PromptParams):
    """A prompt from a hook. Its id may be its turn's, which all that is typed meanwhile shares."""


def _answer_to_retry(first: PromptReceipt, params: PromptParams) -> PromptResult | None:
    """Returns the earlier answer, if this prompt under a known id is no new one."""
    text, latest = digest(params.text), first.latest or first
    from_hook = isinstance(params, HookPrompt | TerminalPrompt)
    if from_hook and text == latest.text:
        return latest.answer
    # What the guard has decided on is never decided again, however late the retry.
    guarded = first.answer.decision == "hold" or COMMAND_WORD.search(params.text)
    return first.answer if text == first.text and (guarded or not from_hook) else None


def _log(entry: Entry, params: PromptParams, result: PromptResult, speaker: str) -> None:
    """Logs the message, with no held text and no live token, since agents can read the log."""
    summary, shown = f"{speaker}{_VERBS[result.decision]}", None
    if result.decision == "admit" or (result.decision == "handled" and not is_command(params.text)):
        shown = log_excerpts.excerpt(params.text, log_excerpts.MESSAGE, entry.redact)
        summary += f": {headline(shown, 200)}"
    entry.log(
        "prompt",
        summary,
        messageId=params.message_id,
        text=shown,
        source="human" if speaker == "User" else "machine",
        decision=result.decision,
    )


def _may_be_an_objective(text: str) -> bool:
    return bool(text.strip()) and not text.lstrip().startswith("/")


@dataclass(frozen=True)
class IncomingMessages:
    session_log: SessionLog
    configs: SessionConfigs
    guard: Guard
    tasks: Tasks
    attached_tasks: AttachedTasks
    chat: TaskChat
    listener: Listener
    handover: Handover

    async def take(self, params: PromptParams, role: Role, env: Env) -> PromptResult:
        async with self.session_log.receive(params, role, env) as entry:
            state, text, id = entry.state, params.text, params.message_id
            state.cwd = params.cwd or state.cwd
            receipt = (
                await self.session_log.record(entry, PROMPT, id, PromptReceipt) if id else None
            )
            if receipt and (answer := _answer_to_retry(receipt, params)):
                return answer
            ours = await self._is_continuation(text, state.id)
            human = params.source == "human" and role != "agent" and not ours
            message_id = id if id and not receipt else f"m-{secrets.token_hex(6)}"
            params = params.model_copy(update={"message_id": message_id})
            if human:
                result = await self._from_person(entry, params, role)
            else:
                result = self._from_machine(entry, ours)
            _log(entry, params, result, "User" if human else "Waypost" if ours else "Harness")
            if result.decision == "admit":
                result = await self._admit(entry, params, result, human)
            if id:
                new = PromptReceipt(text=digest(text), answer=result)
                kept = receipt.model_copy(update={"latest": new}) if receipt else new
                entry.save_record(PROMPT, id, kept)
            return result

    async def _from_person(self, entry: Entry, params: PromptParams, role: Role) -> PromptResult:
        state, text = entry.state, params.text
        expected, state.expects_objective = state.expects_objective, False
        task = self.tasks.of_session(state.id)
        decides = await self._is_bound_sender(params)
        if decides and (command := command_in(text)):
            return await self.chat.run_command(entry, command)
        note = None
        if decides and not self.guard.is_holding(state.id):
            if expected and not task and _may_be_an_objective(text):
                if not question_detection.only_asks(text):
                    return await self.chat.start(entry, text)
                note = NO_TASK_STARTED
            waits = task and task.state == "awaitingApproval" and entry.at >= task.updated_at
            if waits and approves(text):
                return await self.chat.approve(entry)
        result = await self.guard.screen(params, role, entry.env, task.objective if task else None)
        return result.model_copy(update={"message": paragraphs(note, result.message) or None})

    async def _is_continuation(self, text: str, session_id: str) -> bool:
        """Whether it is this session's continuation. One pasted from another is the person's."""
        if task_id := chat_messages.continued_task(text):
            with suppress(Refusal):
                return (await self.tasks.get(task_id)).session_id == session_id
        return False

    async def _is_bound_sender(self, params: PromptParams) -> bool:
        """Whether the sender may decide. In a shared channel only the bound one may."""
        try:
            require_bound_sender(
                (await self.guard.windows.ensure(params.session_id)).binding, params
            )
        except Refusal:
            return False
        return True

    def _from_machine(self, entry: Entry, ours: bool) -> PromptResult:
        """Admits a harness's text, but drops a continuation whose task has since stopped."""
        task = self.tasks.of_session(entry.state.id)
        waits = task and (task.pause or task.is_told_to_stop or task.state == "awaitingApproval")
        if ours and (waits or not task):
            why = chat_messages.status_message(task) if task else "Its task is over."
            return PromptResult(decision="handled", message=f"Waypost's prompt was dropped. {why}")
        return PromptResult(decision="admit")

    async def _words_in(self, params: PromptParams, result: PromptResult) -> str:
        """Returns what the person says of the work, with any held text that now goes along."""
        if not result.context:
            return "" if command_in(params.text) else params.text
        # Otherwise the context is the brief of a task that this message has started or approved.
        if not (earlier := await self.guard.text_delivered_with(params)):
            return ""
        return earlier if is_command(params.text) else f"{earlier}\n\n{params.text}"

    async def _admit(
        self, entry: Entry, params: PromptParams, result: PromptResult, human: bool
    ) -> PromptResult:
        state = entry.state
        if human:
            assert params.message_id
            served = state.message_ids[1 - MAX_MESSAGES_SERVED :] if state.working else []
            state.message_ids = [*served, params.message_id]
            state.hook_stops, state.may_skip_hooks = (
                [],
                git_hook_bypass.prompt_permits_bypass(params.text),
            )
            state.absent = {}
            unconfirmed_calls.never_reported(entry)
            entry.outside_change()
        elif not state.working and entry.ancestors:
            state.message_ids = entry.ancestors[0].state.message_ids
        entry.begin_turn()
        config = await self.configs.at(state.cwd, afresh=human)
        notices = take_notices(entry, config.for_session(entry)[0])
        context = [notice.text for notice in log_notices(entry, notices)]
        message = [config_warning(entry, config)]
        if human:
            message.append(await self.handover.on_prompt(entry, params.text))
        if attached := await self.attached_tasks.of(entry):
            if human and attached.unfinished:
                text = await self._words_in(params, result)
                decides = await self._is_bound_sender(params)
                attached = await self.listener.hear(entry, attached, text, decides)
            brief = attached.brief()
            if brief and brief != result.context:
                context.append(entry.redact(brief))
            message.append(attached.report())
        return result.model_copy(
            update={
                "context": paragraphs(result.context, *context),
                "message": paragraphs(result.message, *message),
            }
        )
