/** The sidebar of a task's page: its checks, budget, invariants and replanning. */

import { useState } from "preact/hooks";
import type { Task } from "../protocol";
import { commandOf } from "../format";
import { findAction, isFinished } from "../standing";
import { take, useRequest } from "./host";
import { Button, RefusalMessage, dollars, duration, Field, Icon, Section } from "./components";

export function TaskSidebar({ task }: { task: Task }) {
  const checklist = task.planned ? [] : task.criteria.slice(1);
  return (
    <aside class="terms">
      <Section title="Checks">
        {task.checks.map((check, index) => (
          <code key={index}>{commandOf(check)}</code>
        ))}
        {!task.checks.length && <p class="muted">None for the task as a whole.</p>}
        <p class="muted">
          {task.reviewer ? `Reviewed by ${task.reviewer}` : "No reviewer model"}
          {task.independent && ", independently"}.
        </p>
        {task.warnings.map((warning) => (
          <div key={warning} class="item">
            <Icon name="warning" tone="waiting" />
            <p class="muted">{warning}</p>
          </div>
        ))}
      </Section>
      {checklist.length > 0 && (
        <Section title="Checklist">
          <ul>
            {checklist.map(({ id, text }) => (
              <li key={id}>{text}</li>
            ))}
          </ul>
        </Section>
      )}
      <Budget task={task} />
      {task.planned && <Invariants task={task} />}
      <Replanning task={task} />
    </aside>
  );
}

function Budget({ task: { spent, limits, run } }: { task: Task }) {
  const { maxCost, maxTokens, maxMinutes } = limits.task;
  const count = (amount: number) => amount.toLocaleString("en");
  return (
    <Section title="Budget">
      {run && <Gauge name="Steps" used={run.steps} limit={run.maxSteps} format={count} />}
      <Gauge
        name="Time"
        used={spent.seconds}
        limit={maxMinutes && 60 * maxMinutes}
        format={duration}
      />
      <Gauge
        name={run ? "Cost" : "Cost of reviews"}
        used={spent.costUsd}
        limit={maxCost}
        format={dollars}
        partial={spent.costUnknown}
      />
      <Gauge
        name={run ? "Tokens" : "Tokens of reviews"}
        used={spent.tokens}
        limit={maxTokens}
        format={count}
        partial={spent.tokensUnknown}
      />
    </Section>
  );
}

interface GaugeProps {
  name: string;
  used: number;
  limit?: number;
  format: (amount: number) => string;
  /** Some use was not reported. */
  partial?: boolean;
}

function Gauge({ name, used, limit, format, partial }: GaugeProps) {
  const figure = !partial ? format(used) : used ? `at least ${format(used)}` : "unknown";
  return (
    <div class="gauge">
      <span class="muted">{name}</span>
      <span>
        {figure}
        {limit && <span class="muted"> of {format(limit)}</span>}
      </span>
      {limit && <progress aria-label={name} value={used} max={limit} />}
    </div>
  );
}

function Invariants({ task }: { task: Task }) {
  const request = useRequest();
  const [text, setText] = useState("");
  const action = findAction(task, "addInvariant");
  const add = async () => {
    if (action) await take(action, text);
    setText("");
  };
  if (!action && !task.invariants.length) return null;
  return (
    <Section title="Invariants">
      {task.invariants.length > 0 && (
        <ul>
          {task.invariants.map((invariant) => (
            <li key={invariant}>{invariant}</li>
          ))}
        </ul>
      )}
      {action && (
        <form class="line" onSubmit={request.on(add)}>
          <Field
            bare
            required
            label="New invariant"
            placeholder="A rule for later steps"
            value={text}
            set={setText}
          />
          <Button kind="tool" icon="add" label="Add invariant" />
        </form>
      )}
      <RefusalMessage refusal={request.refusal} />
    </Section>
  );
}

function Replanning({ task }: { task: Task }) {
  const { replan } = task;
  const action = findAction(task, "replan");
  const request = useRequest();
  const [note, setNote] = useState("");
  const ask = async () => {
    if (action) await take(action, undefined, { preview: true, note: note.trim() || undefined });
    setNote("");
  };
  if (!action && (!replan || isFinished(task))) return null;
  return (
    <Section title="Replan">
      <form class="line" onSubmit={request.on(ask)}>
        <Field
          bare
          label="What to bear in mind"
          placeholder="Bear in mind…"
          value={note}
          set={setNote}
        />
        <Button disabled={!action}>Preview</Button>
      </form>
      {(replan?.state === "fault" || replan?.state === "applied") && (
        <p class="muted">
          {replan.state === "fault" ? "It failed" : replan.diff ? "Applied" : "No change"}:{" "}
          {replan.summary}
        </p>
      )}
      <RefusalMessage refusal={request.refusal} />
    </Section>
  );
}
