/** The banners of a task's page: what waits for the person, with all that they need to decide. */

import { useState } from "preact/hooks";
import type { Action, Pause, Repair, Replan, Task } from "../protocol";
import { commandsOf, counted, visible } from "../format";
import { lookOf } from "../looks";
import { findAction, findActions, isFinished, standingOf } from "../standing";
import { take, useRequest } from "./host";
import { Banner, Button, RefusalMessage, Field, numberOf, Option } from "./components";

export function Banners({ task }: { task: Task }) {
  const { pause, repair, replan, run } = task;
  const { code, detail } = standingOf(task);
  return (
    <>
      {findAction(task, "approve") && <Approval task={task} />}
      {pause && <PauseBanner key={pause.message} task={task} pause={pause} />}
      {repair && <RepairProposal task={task} repair={repair} />}
      {replan && !isFinished(task) && <ReplanPreview task={task} replan={replan} />}
      {run?.fault && (
        <Banner look={{ label: "It could not start", icon: "error", tone: "bad" }}>
          <p>{detail}</p>
        </Banner>
      )}
      {["usageLimit", "landingBlocked"].includes(code) && !pause && (
        <Banner look={lookOf(task)}>
          <p>{detail}</p>
        </Banner>
      )}
    </>
  );
}

/** A button for each of these actions that is open, and the refusal if one is refused. */
function ActionButtons({ task, ids }: { task: Task; ids: string[] }) {
  const request = useRequest();
  return (
    <>
      <div class="row">
        {ids
          .flatMap((id) => findActions(task, id))
          .map((action) => (
            <Button
              key={action.id}
              kind={action.id === ids[0] ? "primary" : "secondary"}
              onClick={request.on(() => take(action))}
            >
              {action.title}
            </Button>
          ))}
      </div>
      <RefusalMessage refusal={request.refusal} />
    </>
  );
}

function Approval({ task }: { task: Task }) {
  const commands = commandsOf(task);
  const label = task.planned ? "Approve this plan?" : "Approve these checks?";
  return (
    <Banner look={{ ...lookOf(task), label }}>
      <p>
        {task.planned && `It has ${counted(task.nodes.length, "step")}. `}
        {commands.length ? "Approving lets Waypost run:" : "It names no checks."}
      </p>
      {commands.length > 0 && <pre class="whole">{commands.join("\n")}</pre>}
      <ActionButtons task={task} ids={["approve"]} />
    </Banner>
  );
}

const LIMITS = [
  ["maxSteps", "Steps"],
  ["maxCost", "Dollars"],
  ["maxTokens", "Tokens"],
  ["maxMinutes", "Minutes"],
] as const;

function PauseBanner({ task, pause: { reason, message, next } }: { task: Task; pause: Pause }) {
  const request = useRequest();
  const { code, detail } = standingOf(task);
  const [note, setNote] = useState("");
  const [fromSaved, setFromSaved] = useState(false);
  const [limits, setLimits] = useState<Partial<Record<string, string>>>({});
  const [resume, resumeFromSaved, answer] = ["resume", "resumeFromSaved", "answer"].map((id) =>
    findAction(task, id),
  );
  const others = [...findActions(task, "accept"), ...findActions(task, "rebase")];
  const text = note.trim();
  const submit = async () => {
    const raised = Object.fromEntries(LIMITS.map(([key]) => [key, numberOf(limits[key] ?? "")]));
    const action = fromSaved ? resumeFromSaved : resume;
    if (answer && text) await take(answer, text);
    else if (action) await take(action, undefined, { note: text || undefined, ...raised });
  };
  const button = (action: Action) => (
    <Button key={action.command} onClick={request.on(() => take(action))}>
      {action.title}
    </Button>
  );
  return (
    <Banner look={lookOf(task)}>
      <form class="stack" onSubmit={request.on(submit)}>
        {reason !== "user" && <p>{code === reason ? detail : message}</p>}
        {reason === "budget" ? (
          <div class="row">
            {LIMITS.map(([key, label]) => (
              <Field
                key={key}
                label={label}
                kind="number"
                placeholder="New limit"
                value={limits[key] ?? ""}
                set={(value) => setLimits({ ...limits, [key]: value })}
              />
            ))}
          </div>
        ) : ["reviewFault", "setup"].includes(reason) ? null : (
          <Field
            bare
            rows={1}
            label={answer ? "Your answer" : "A note for the agent"}
            placeholder={answer ? "Your answer, for the agent" : "A note for the agent (optional)"}
            value={note}
            set={setNote}
          />
        )}
        <div class="row">
          {resume && <Button kind="primary">{resume.title}</Button>}
          {others.map(button)}
          {resumeFromSaved && (
            <Option on={fromSaved} set={setFromSaved}>
              {resumeFromSaved.title}
            </Option>
          )}
        </div>
        {["setup", "budget", "fault"].includes(reason) && <p class="muted">{next}</p>}
        <RefusalMessage refusal={request.refusal} />
      </form>
    </Banner>
  );
}

/** A repair of a plan that reopens none of its steps gets a step of its own. */
function impactOf(task: Task, reopened: number): string {
  if (!task.planned) return "It reopens the task";
  if (!reopened) return "It adds one more step";
  const kept = task.nodes.length - reopened;
  const rest = kept ? `, and leaves ${kept} as ${kept === 1 ? "it is" : "they are"}` : "";
  return `It reopens ${counted(reopened, "step")}${rest}`;
}

function RepairProposal({ task, repair }: { task: Task; repair: Repair }) {
  const affected = task.planned ? task.nodes.filter(({ id }) => repair.affected.includes(id)) : [];
  return (
    <Banner look={lookOf(task)}>
      <p>{repair.reason}</p>
      <p class="muted">
        {impactOf(task, affected.length)}. The earlier completion stays on record.
      </p>
      <ul>
        {affected.map(({ id, title }) => (
          <li key={id}>
            {title}
            {!repair.roots.includes(id) && <span class="muted"> (builds on it)</span>}
          </li>
        ))}
      </ul>
      <ActionButtons task={task} ids={["confirmRepair", "dismissRepair"]} />
    </Banner>
  );
}

function ReplanPreview({ task, replan }: { task: Task; replan: Replan }) {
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
      <ActionButtons task={task} ids={["confirmReplan", "dismissReplan"]} />
    </Banner>
  );
}
