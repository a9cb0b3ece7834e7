"""Whatever happens in whatever order, nothing held reaches an agent without a current token."""

import asyncio
import re
import tempfile
from collections import Counter
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from tests.server.guard.desk import BILLING, LOGIN
from waypost_protocol.errors import Refusal
from waypost_protocol.methods.guard import MoveParams
from waypost_protocol.methods.session import PromptParams
from waypost_server.config.loader import ConfigLoader
from waypost_server.guard.service import Guard
from waypost_server.store import Store

SESSIONS = {"login": LOGIN, "billing": BILLING}
OTHER = {"login": "billing", "billing": "login"}
sessions = st.sampled_from(list(SESSIONS))
verbs = st.sampled_from(["allow", "cancel", "move"])


class Batches(RuleBasedStateMachine):
    """Each message carries a mark of its own, which is sought in all that an agent is given."""

    def __init__(self):
        super().__init__()
        self.folder, self.runner = tempfile.TemporaryDirectory(), asyncio.Runner()
        self.run = self.runner.run
        self.start()
        self.sent = []
        self.tokens = {}
        self.spent = ["never"]
        self.held = {session: [] for session in SESSIONS}
        self.due = {session: [] for session in SESSIONS}
        self.ever_held = []
        for session, (first, reply) in SESSIONS.items():
            self.run(self.guard.opened(session))
            self.prompt(session, first)
            self.run(self.guard.add_to_topic(session, reply))

    def start(self):
        home = Path(self.folder.name)
        self.store = self.run(Store.open(home / "waypost.db"))
        self.guard = Guard(self.store, ConfigLoader(self.store, home / "config.toml"))
        self.run(self.guard.recover())

    def teardown(self):
        self.run(self.store.close())
        self.runner.close()
        self.folder.cleanup()

    def prompt(self, session, text, role="human"):
        params = PromptParams(session_id=session, text=text, message_id=f"m{len(self.sent)}")
        answer = self.run(self.guard.screen(params, role, {}, None))
        self.sent.append((params, answer) if role == "human" else None)
        return answer

    def expect_delivery(self, session, answer):
        given = re.findall(r"#\d+#", answer.context or "")
        if answer.decision == "admit":
            assert Counter(given) == Counter(self.due[session])
            self.due[session] = []
        else:
            assert not given

    def settle(self, session, verb):
        self.spent.append(self.tokens.pop(session))
        if verb != "cancel":
            self.due[session if verb == "allow" else OTHER[session]] += self.held[session]
        self.held[session] = []

    async def decide(self, session, verb, token):
        params = MoveParams(session_id=session, token=token, to=OTHER[session])
        try:
            await getattr(self.guard, verb)(params)
        except Refusal as refusal:
            return refusal.reason
        return verb

    @rule(session=sessions, kind=st.sampled_from(["switch", "switch", "short", "quote"]))
    def type_a_message(self, session, kind):
        number, token = len(self.sent), self.tokens.get(session)
        fresh = " ".join(f"{chr(97 + number % 26)}{chr(97 + number // 26)}{c}q" for c in "bcdfghjk")
        text = {"switch": f"New task: {fresh}", "short": "go", "quote": f"> /guard allow {token}"}
        answer = self.prompt(session, f"{text[kind]} #{number}#")
        assert answer.decision == "hold" or not token
        self.expect_delivery(session, answer)
        if answer.decision == "hold":
            self.spent += [token] if token else []
            self.tokens[session] = answer.batch.token
            self.held[session].append(f"#{number}#")
            self.ever_held.append(f"#{number}#")

    @rule(session=sessions, verb=verbs, in_chat=st.booleans())
    def decide_with_the_current_token(self, session, verb, in_chat):
        if not (token := self.tokens.get(session)):
            return
        self.settle(session, verb)
        if in_chat:
            where = OTHER[session] if verb == "move" else ""
            self.expect_delivery(session, self.prompt(session, f"/guard {verb} {token} {where}"))
        else:
            assert self.run(self.decide(session, verb, token)) == verb

    @rule(session=sessions, verb=verbs, pick=st.integers(0, 3))
    def decide_with_a_stale_or_foreign_token(self, session, verb, pick):
        token = [self.tokens.get(OTHER[session], "never"), *reversed(self.spent * 3)][pick]
        answer = self.prompt(session, f"/guard {verb} {token}")
        assert (answer.decision, answer.context) == ("handled", None)
        assert self.run(self.decide(session, verb, token)) == "stale"

    @rule(session=sessions, verb=st.sampled_from(["allow", "cancel", "review", "status"]))
    def an_agent_tries(self, session, verb):
        token = self.tokens.get(session, "never")
        said = self.prompt(session, f"/guard {verb} {token}", "agent").model_dump_json()
        assert token not in said
        assert "#" not in said

    @rule(session=sessions, first=verbs, second=verbs)
    def decide_twice_at_once(self, session, first, second):
        if not (token := self.tokens.get(session)):
            return

        async def both():
            return await asyncio.gather(*(self.decide(session, v, token) for v in (first, second)))

        (winner,) = (outcome for outcome in self.run(both()) if outcome != "stale")
        self.settle(session, winner)

    @precondition(lambda self: self.ever_held)
    @rule(pick=st.integers(0, 5))
    def send_again(self, pick):
        acted = [sent for sent in self.sent if sent and (sent[1].batch or sent[1].context)]
        params, answer = acted[-1 - pick % len(acted)]
        assert self.run(self.guard.screen(params, "human", {}, None)) == answer

    @rule()
    def restart(self):
        self.run(self.store.close())
        self.start()

    @invariant()
    def what_is_held_is_what_was_typed_and_none_is_lost(self):
        kept = set()
        for session in SESSIONS:
            history, _ = self.run(self.guard.batch_store.history(session, None, 100))
            marks = {b.id: re.findall(r"#\d+#", str(b.messages)) for b in history}
            held = [(b.token, marks[b.id]) for b in history if b.state == "held"]
            token = self.tokens.get(session)
            assert held == ([(token, self.held[session])] if token else [])
            assert self.guard.is_holding(session) == bool(token)
            kept.update(*marks.values())
        assert kept == set(self.ever_held)


TestBatches = Batches.TestCase
TestBatches.settings = settings(max_examples=25, stateful_step_count=30)
