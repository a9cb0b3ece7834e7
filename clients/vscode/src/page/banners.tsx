/** What waits for the person, with all that they need to decide it. */

import { useState } from "preact/hooks";
import type { Pause, Repair, Replan, Task } from "../protocol";
import { commandsOf, counted, isFinished, lookOf, objected, visible } from "../standing";
import { act, call, useDoing } from "./host";
import { Banner, Button, Complaint, Field, numberOf, Option } from "./parts";

/** A decision is about the task as it is shown, and is refused if that has changed. */
const shown = ({ id, revision }: Task) => ({ taskId: id, revision });

export function Banners({ task }: { task: Task }) {
  const { pause, repair, replan, run } = task;
  return (
    <>
      {task.state === "awaitingApproval" && <Approval task={task} />}
      {pause && <Halt key={pause.message} task={task} pause={pause} />}
      {repair && <RepairProposal task={task} repair={repair} />}
      {replan && !isFinished(task) && <ReplanPreview task={task} replan={replan} />}
      {run?.fault && (
        <Banner look={{ label: "It could not start", icon: "error", tone: "bad" }}>
          <p>{run.fault}</p>
        </Banner>
      )}
      {run?.waitingUntil && (
        <Banner look={{ label: "Waiting out a usage limit", icon: "watch", tone: "quiet" }}>
          <p>It goes on at {new Date(run.waitingUntil).toLocaleString()}.</p>
        </Banner>
      )}
    </>
  );
}

function Approval({ task }: { task: Task }) {
  const doing = useDoing();
  const commands = commandsOf(task);
  const label = task.planned ? "Approve this plan?" : "Approve these checks?";
  return (
    <Banner look={{ ...lookOf(task), label }}>
      <p>
        {task.planned && `It has ${counted(task.nodes.length, "step")}. `}
        {commands.length ? "Approving lets Waypost run:" : "It names no checks."}
      </p>
      {commands.length > 0 && <pre class="whole">{commands.join("\n")}</pre>}
      <div class="row">
        <Button kind="primary" onClick={doing.on(() => call("task/approve", shown(task)))}>
          Approve
        </Button>
      </div>
      <Complaint refusal={doing.refusal} />
    </Banner>
  );
}

const RETRIED: Pause["reason"][] = ["stepFailed", "reviewFault", "setup", "fault"];
const CEILINGS = [
  ["maxSteps", "Steps"],
  ["maxCost", "Dollars"],
  ["maxTokens", "Tokens"],
  ["maxMinutes", "Minutes"],
] as const;

function Halt({ task, pause: { reason, message, next } }: { task: Task; pause: Pause }) {
  const doing = useDoing();
  const [note, setNote] = useState("");
  const [fromSaved, setFromSaved] = useState(false);
  const [ceilings, setCeilings] = useState<Partial<Record<string, string>>>({});
  const [target, ...others] = objected(task);
  const isQuestion = reason === "decision" && !!target;
  const text = note.trim();
  const resume = () => {
    const raised = Object.fromEntries(
      CEILINGS.map(([key]) => [key, numberOf(ceilings[key] ?? "")]),
    );
    return isQuestion && text
      ? call("task/answer", { ...shown(task), text })
      : call("task/resume", { taskId: task.id, note: text || undefined, fromSaved, ...raised });
  };
  const accept = async () => {
    if (others.length) act({ do: "control", control: "accept", taskId: task.id });
    else await call("task/accept", { ...shown(task), nodeId: target === task ? null : target?.id });
  };
  const verb = isQuestion ? "Send back" : RETRIED.includes(reason) ? "Retry" : "Resume";
  return (
    <Banner look={lookOf(task)}>
      <form class="stack" onSubmit={doing.on(resume)}>
        {reason !== "user" && <p>{message}</p>}
        {reason === "budget" ? (
          <div class="row">
            {CEILINGS.map(([key, label]) => (
              <Field
                key={key}
                label={label}
                kind="number"
                placeholder="New limit"
                value={ceilings[key] ?? ""}
                set={(value) => setCeilings({ ...ceilings, [key]: value })}
              />
            ))}
          </div>
        ) : ["reviewFault", "setup"].includes(reason) ? null : (
          <Field
            bare
            rows={1}
            label={isQuestion ? "Your answer" : "A note for the agent"}
            placeholder={
              isQuestion ? "Your answer, for the agent" : "A note for the agent (optional)"
            }
            value={note}
            set={setNote}
          />
        )}
        <div class="row">
          <Button kind="primary">{verb}</Button>
          {target && <Button onClick={doing.on(accept)}>Accept as it is</Button>}
          {reason === "decision" && !target && (
            <Button onClick={doing.on(() => call("task/rebase", shown(task)))}>
              Count changes from the present commit
            </Button>
          )}
          {reason === "stepFailed" && task.run?.savedRef && (
            <Option on={fromSaved} set={setFromSaved}>
              Start from the saved attempt
            </Option>
          )}
        </div>
        {["setup", "budget", "fault"].includes(reason) && <p class="muted">{next}</p>}
        <Complaint refusal={doing.refusal} />
      </form>
    </Banner>
  );
}

function RepairProposal({ task, repair }: { task: Task; repair: Repair }) {
  const doing = useDoing();
  const affected = task.nodes.filter(({ id }) => repair.affected.includes(id));
  const kept = task.nodes.length - affected.length;
  return (
    <Banner look={lookOf(task)}>
      <p>{repair.reason}</p>
      <p class="muted">
        It reopens {counted(affected.length, "step")}
        {kept > 0 && `, and leaves ${kept} as ${kept === 1 ? "it is" : "they are"}`}. The earlier
        completion stays on record.
      </p>
      <ul>
        {affected.map(({ id, title }) => (
          <li key={id}>
            {title}
            {!repair.roots.includes(id) && <span class="muted"> (builds on it)</span>}
          </li>
        ))}
      </ul>
      <div class="row">
        <Button kind="primary" onClick={doing.on(() => call("task/confirmRepair", shown(task)))}>
          Confirm repair
        </Button>
        <Button onClick={doing.on(() => call("task/dismissRepair", shown(task)))}>Dismiss</Button>
      </div>
      <Complaint refusal={doing.refusal} />
    </Banner>
  );
}

function ReplanPreview({ task, replan }: { task: Task; replan: Replan }) {
  const doing = useDoing();
  if (replan.state === "running") {
    const icon = "loading codicon-modifier-spin";
    return <Banner look={{ label: "Reconsidering the pending steps", icon, tone: "busy" }} />;
  }
  if (replan.state !== "proposed") return null;
  const kinds: Partial<Record<string, string>> = { "+": "added", "-": "removed", "@": "muted" };
  return (
    <Banner look={{ label: "Change the pending steps?", icon: "diff", tone: "waiting" }}>
      <p>{[replan.summary, ...replan.needsPerson].join(" ")}</p>
      <pre class="whole">
        {visible(replan.diff)
          .replace(/^---.*\n\+\+\+.*\n/, "")
          .trimEnd()
          .split("\n")
          .map((line, index) => (
            <span key={index} class={`line ${kinds[line.charAt(0)] ?? ""}`}>
              {line || " "}
            </span>
          ))}
      </pre>
      <div class="row">
        <Button kind="primary" onClick={doing.on(() => call("task/confirmReplan", shown(task)))}>
          Apply
        </Button>
        <Button onClick={doing.on(() => call("task/dismissReplan", shown(task)))}>Dismiss</Button>
      </div>
      <Complaint refusal={doing.refusal} />
    </Banner>
  );
}
