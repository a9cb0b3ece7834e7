/** What holds for the task as a whole: its checks, budget and invariants. */

import { useState } from "preact/hooks";
import type { Task } from "../protocol";
import { allows, commandOf, isFinished } from "../standing";
import { call, useDoing } from "./host";
import { Button, Complaint, dollars, duration, Field, Icon, Section } from "./parts";

export function Terms({ task }: { task: Task }) {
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
      {task.planned && task.planPassed && allows(task, "editSteps") && <Replanning task={task} />}
    </aside>
  );
}

function Budget({ task: { spent, limits, run } }: { task: Task }) {
  const { maxCost, maxTokens, maxMinutes } = limits.task;
  const count = (amount: number) => amount.toLocaleString("en");
  return (
    <Section title="Budget">
      {run && <Gauge name="Steps" used={run.steps} most={run.maxSteps} say={count} />}
      <Gauge name="Time" used={spent.seconds} most={maxMinutes && 60 * maxMinutes} say={duration} />
      <Gauge
        name={run ? "Cost" : "Cost of reviews"}
        used={spent.costUsd}
        most={maxCost}
        say={dollars}
        partial={spent.costUnknown}
      />
      <Gauge
        name={run ? "Tokens" : "Tokens of reviews"}
        used={spent.tokens}
        most={maxTokens}
        say={count}
        partial={spent.tokensUnknown}
      />
    </Section>
  );
}

interface GaugeProps {
  name: string;
  used: number;
  most?: number;
  say: (amount: number) => string;
  /** Some use was not reported. */
  partial?: boolean;
}

function Gauge({ name, used, most, say, partial }: GaugeProps) {
  const figure = !partial ? say(used) : used ? `at least ${say(used)}` : "unknown";
  return (
    <div class="gauge">
      <span class="muted">{name}</span>
      <span>
        {figure}
        {most && <span class="muted"> of {say(most)}</span>}
      </span>
      {most && <progress aria-label={name} value={used} max={most} />}
    </div>
  );
}

function Invariants({ task }: { task: Task }) {
  const doing = useDoing();
  const [text, setText] = useState("");
  const add = async () => {
    await call("task/addInvariant", { taskId: task.id, text });
    setText("");
  };
  if (isFinished(task) && !task.invariants.length) return null;
  return (
    <Section title="Invariants">
      {task.invariants.length > 0 && (
        <ul>
          {task.invariants.map((invariant) => (
            <li key={invariant}>{invariant}</li>
          ))}
        </ul>
      )}
      {!isFinished(task) && (
        <form class="line" onSubmit={doing.on(add)}>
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
      <Complaint refusal={doing.refusal} />
    </Section>
  );
}

function Replanning({ task: { id, replan } }: { task: Task }) {
  const doing = useDoing();
  const [note, setNote] = useState("");
  const ask = async () => {
    await call("task/replan", { taskId: id, preview: true, note: note.trim() || undefined });
    setNote("");
  };
  return (
    <Section title="Replan">
      <form class="line" onSubmit={doing.on(ask)}>
        <Field
          bare
          label="What to bear in mind"
          placeholder="Bear in mind…"
          value={note}
          set={setNote}
        />
        <Button disabled={replan?.state === "running"}>Preview</Button>
      </form>
      {(replan?.state === "fault" || replan?.state === "applied") && (
        <p class="muted">
          {replan.state === "fault" ? "It failed" : replan.diff ? "Applied" : "No change"}:{" "}
          {replan.summary}
        </p>
      )}
      <Complaint refusal={doing.refusal} />
    </Section>
  );
}
