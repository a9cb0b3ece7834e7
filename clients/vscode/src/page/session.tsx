/** A session's page: what is held in it, what it is doing, and how closely it is watched. */

import type { HeldBatch, HeldVerb, Params } from "../messages";
import { type CallProgress, MODES, PRESETS, type Session, SWITCHES } from "../protocol";
import { counted, sessionName } from "../format";
import { type Look, lookOf } from "../looks";
import { findAction, findActions } from "../standing";
import { act, call, open, take, useRequest, useQuery, type PageData } from "./host";
import { Ago, Banner, Button, RefusalMessage, Mark, Option, Pill, Section } from "./components";

const MAX_CALLS = 12;

const SWITCH_WORDS: Record<(typeof SWITCHES)[number], [string, string]> = {
  guard: ["Guard", "Denies a call while a fact that it needs is false."],
  circuit: ["Circuit", "Notices the same call failing the same way."],
  delta: ["Delta", "Tells the agent when a fact that it waits on changes."],
  reconcile: ["Reconcile", "Denies the repeat of a call whose outcome is unknown."],
  investigate: ["Investigate", "Probes whether a call's effect took hold."],
  followUp: ["Follow-up", "Runs the one next step that the facts determine."],
};

const EFFECTS: Record<CallProgress["effect"], Look> = {
  success: { label: "Succeeded", icon: "check", tone: "good" },
  failed: { label: "Failed", icon: "close", tone: "bad" },
  unknown: { label: "Effect unknown", icon: "question", tone: "quiet" },
};

export function SessionPage({ pageData, id }: { pageData: PageData; id: string }) {
  const request = useRequest();
  const [read, refusal] = useQuery(pageData.version(`session:${id}`), () =>
    Promise.all([
      call("session/get", { sessionId: id }),
      call("runtime/getProgress", { sessionId: id }),
    ]),
  );
  if (!read)
    return <main>{pageData.link === "connected" && <RefusalMessage refusal={refusal} />}</main>;
  const [session, progress] = read;
  const { taskId, denial } = session;
  const { about, held } = pageData.sessions.find((other) => other.id === id) ?? {};
  const calls = progress.session.calls.slice(-MAX_CALLS).reverse();
  return (
    <main>
      <header class="stack">
        <h1>{sessionName(session)}</h1>
        {about && <p>{about}</p>}
        <p class="meta">
          <Pill look={lookOf(session)} />
          <span>{counted(session.turn, "turn")}</span>
          <Ago at={session.lastEventAt} />
          {taskId && (
            <Button kind="link" onClick={() => open({ page: "task", id: taskId })}>
              Open its task
            </Button>
          )}
        </p>
      </header>
      {held && <Held key={held.id} batch={held} pageData={pageData} />}
      {session.effects.map((effect) => (
        <Banner
          key={effect.id}
          look={{ label: "Not safe to repeat", icon: "shield", tone: "quiet" }}
        >
          <code>{effect.call}</code>
          {findActions(session, "settle")
            .filter(({ params }) => params.effectId === effect.id)
            .map((action) => (
              <div key={action.id} class="row">
                <Button onClick={request.on(() => take(action))}>{action.title}</Button>
              </div>
            ))}
        </Banner>
      ))}
      <RefusalMessage
        refusal={request.refusal ?? (session.warning ? { message: session.warning } : undefined)}
      />
      <Runtime session={session} />
      {denial && (
        <Section title="Last denied">
          <code>{denial.call}</code>
          <p class="muted">{denial.reason}</p>
        </Section>
      )}
      {calls.length > 0 && (
        <Section title="Latest calls">
          {calls.map(({ callId, call, effect }) => (
            <div key={callId} class="item">
              <Mark look={EFFECTS[effect]} />
              <code>{call}</code>
            </div>
          ))}
        </Section>
      )}
    </main>
  );
}

function Runtime({ session: { id, mode, switches } }: { session: Session }) {
  const request = useRequest();
  const set = (setting: Params<"runtime/setMode">) =>
    request.on(() => call("runtime/setMode", { sessionId: id, ...setting }));
  const toggle = (name: (typeof SWITCHES)[number], on: boolean) =>
    name === "followUp"
      ? { followUp: on }
      : { switches: on ? [...switches, name] : switches.filter((other) => other !== name) };
  return (
    <Section title="Runtime">
      <dl class="controls">
        <dt>Mode</dt>
        <dd class="row" role="radiogroup" aria-label="Mode">
          {MODES.map((name) => (
            <Option
              key={name}
              group="mode"
              on={name === mode}
              set={() => set(name === "custom" ? { switches } : { mode: name })()}
            >
              {name}
            </Option>
          ))}
        </dd>
        <dt>Presets</dt>
        <dd class="row">
          {PRESETS.map((preset) => (
            <Button key={preset} onClick={set({ preset })}>
              {preset}
            </Button>
          ))}
          <Button kind="link" onClick={set({})}>
            As configured
          </Button>
        </dd>
        <dt>Switches</dt>
        <dd class="stack">
          {SWITCHES.map((name) => (
            <Option
              key={name}
              on={switches.includes(name)}
              set={(on) => set(toggle(name, on))()}
              hint={SWITCH_WORDS[name][1]}
            >
              {SWITCH_WORDS[name][0]}
            </Option>
          ))}
        </dd>
      </dl>
      <RefusalMessage refusal={request.refusal} />
    </Section>
  );
}

export function Held({ batch, pageData }: { batch: HeldBatch; pageData: PageData }) {
  const request = useRequest();
  const [here, there] = [batch.sessionId, batch.belongsTo].map((wanted) =>
    pageData.sessions.find(({ id }) => id === wanted),
  );
  const decide = (verb: HeldVerb) => () => act({ do: "held", verb, batch });
  const move = findAction(batch, "moveHeld");
  const moveThere = move?.inputParam ? undefined : move;
  const label = `${counted(batch.messages.length, "message")} held${here ? ` for ${sessionName(here)}` : ""}`;
  return (
    <Banner look={{ label, icon: "mail", tone: "waiting" }}>
      {batch.messages.map(({ id, text }) => (
        <p key={id} class="question">
          {text}
        </p>
      ))}
      <p class="muted">
        {batch.reason} The agent has not seen it. Once released, it goes with your next message.
      </p>
      <div class="row">
        {moveThere && (
          <Button kind="primary" onClick={request.on(() => take(moveThere))}>
            {there ? `Move to ${sessionName(there)}` : moveThere.title}
          </Button>
        )}
        <Button kind={moveThere ? "secondary" : "primary"} onClick={decide("allow")}>
          Allow here
        </Button>
        {move && !moveThere && <Button onClick={decide("move")}>Move…</Button>}
        <Button onClick={decide("cancel")}>Cancel it</Button>
      </div>
      <RefusalMessage refusal={request.refusal} />
    </Banner>
  );
}
