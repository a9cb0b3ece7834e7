/** The form for a new task. */

import { useState } from "preact/hooks";
import type { Params } from "../messages";
import { AGENTS, type StepInput } from "../protocol";
import { folderName, headline, sessionName } from "../format";
import { isFreeIn } from "../standing";
import { act, call, open, Refused, useRequest, type PageData } from "./host";
import { Button, RefusalMessage, Field, linesOf, numberOf, Option, Select } from "./components";

const KINDS = [
  ["plain", "One piece of work", "Needs no plan and no approval."],
  ["planned", "The agent plans it", "You approve the steps before any work starts."],
  ["steps", "My own steps", "Write them here, or have them drafted."],
] as const;
type Kind = (typeof KINDS)[number][0];

const BLANK = {
  cwd: "",
  objective: "",
  checks: "",
  checklist: "",
  /** Empty, `command`, `configured`, `agent NAME` or `session ID`. */
  worker: "",
  agentCommand: "",
  reviewer: "",
  maxCost: "",
  maxTokens: "",
  maxMinutes: "",
};

export function NewTask({ pageData }: { pageData: PageData }) {
  const request = useRequest();
  const [form, setForm] = useState(BLANK);
  const [kind, setKind] = useState<Kind>("plain");
  const [steps, setSteps] = useState<StepInput[]>([{ title: "" }]);
  const [queued, setQueued] = useState(false);
  const bind = (key: keyof typeof BLANK) => ({
    value: form[key],
    set: (value: string) => setForm((last) => ({ ...last, [key]: value })),
  });
  const cwd = form.cwd || pageData.folders[0];
  if (!cwd) return <main>Open a folder that is a git repository, to make a task in it.</main>;

  const after = (prefix: string) =>
    form.worker.startsWith(`${prefix} `) ? form.worker.slice(prefix.length + 1) : undefined;
  const sessionId = after("session");
  const isConducted = !!form.worker && !sessionId;
  const agent = {
    agent: after("agent"),
    agentCommand: form.worker === "command" ? form.agentCommand : undefined,
  };
  const reviewer = form.reviewer.trim() || undefined;
  const planner = isConducted || reviewer === "none" ? agent : { agent: reviewer };
  const submit = async () => {
    const checks = linesOf(form.checks);
    const create: Params<"task/create"> = {
      cwd,
      sessionId,
      objective: form.objective,
      checks: checks.length ? checks : undefined,
      checklist: kind === "plain" ? linesOf(form.checklist) : [],
      planned: kind === "planned",
      plan: kind === "steps" ? { steps } : undefined,
      reviewer,
      maxCost: numberOf(form.maxCost),
      maxTokens: numberOf(form.maxTokens),
      maxMinutes: numberOf(form.maxMinutes),
    };
    const task = await (isConducted
      ? call(queued ? "queue/add" : "task/run", { create, ...agent })
      : call("task/create", create));
    open({ page: "task", id: task.id });
    act({ do: "close" });
  };
  const workers = [
    ["", "Nobody yet"] as const,
    ...pageData.sessions
      .filter((session) => isFreeIn(session, cwd))
      .map(
        (s) =>
          [
            `session ${s.id}`,
            `My session of ${sessionName(s)}: ${headline(s.about ?? "new", 40)}`,
          ] as const,
      ),
    ...AGENTS.map((name) => [`agent ${name}`, `${name}, in a worktree of its own`] as const),
    ["configured", "The configured agent, in a worktree of its own"] as const,
    ["command", "Another command, in a worktree of its own"] as const,
  ];

  return (
    <main>
      <h1>New task</h1>
      <form class="stack loose" onSubmit={request.on(submit)}>
        {pageData.folders.length > 1 && (
          <Select
            label="Project"
            {...bind("cwd")}
            value={cwd}
            options={pageData.folders.map((path) => [path, folderName(path)])}
          />
        )}
        <Field
          required
          rows={3}
          label="Objective"
          placeholder="What should be true when it is done?"
          {...bind("objective")}
        />
        <Field
          rows={2}
          kind="code"
          label="Checks"
          placeholder="pytest -q"
          hint="One command a line. Waypost runs them itself. Empty: those of .waypost.toml."
          {...bind("checks")}
        />
        <div class="row top">
          <Select label="Who does the work" options={workers} {...bind("worker")} />
          {form.worker === "command" && (
            <Field
              required
              kind="code"
              label="Command"
              hint="It gets the prompt on standard input."
              {...bind("agentCommand")}
            />
          )}
        </div>
        <div class="stack" role="radiogroup" aria-label="Plan">
          <span class="name">Plan</span>
          {KINDS.map(([value, text, hint]) => (
            <Option
              key={value}
              group="kind"
              on={kind === value}
              set={() => setKind(value)}
              hint={hint}
            >
              {text}
            </Option>
          ))}
        </div>
        {kind === "plain" && (
          <Field
            rows={2}
            label="Checklist"
            hint="Optional. One criterion a line, for the review."
            {...bind("checklist")}
          />
        )}
        {kind === "steps" && (
          <Steps
            steps={steps}
            set={setSteps}
            draft={{ cwd, objective: form.objective, ...planner }}
          />
        )}
        <details>
          <summary>Reviewer and budget</summary>
          <div class="row top">
            <Field label="Reviewer" placeholder="As configured" {...bind("reviewer")} />
            <Field kind="number" label="Dollars" placeholder="As configured" {...bind("maxCost")} />
            <Field
              kind="number"
              label="Tokens"
              placeholder="As configured"
              {...bind("maxTokens")}
            />
            <Field
              kind="number"
              label="Minutes"
              placeholder="As configured"
              {...bind("maxMinutes")}
            />
          </div>
        </details>
        <RefusalMessage refusal={request.refusal} />
        <div class="row">
          <Button kind="primary" disabled={request.busy}>
            {!isConducted ? "Create task" : queued ? "Create and queue" : "Create and run"}
          </Button>
          {isConducted && (
            <Option on={queued} set={setQueued}>
              Wait for a free slot
            </Option>
          )}
        </div>
      </form>
    </main>
  );
}

interface StepsProps {
  steps: StepInput[];
  set: (steps: StepInput[]) => void;
  draft: Params<"plan/draft">;
}

function Steps({ steps, set, draft }: StepsProps) {
  const request = useRequest();
  const [drafted, setDrafted] = useState<{ summary?: string; replaced: StepInput[] }>();
  const edit = (index: number, change: Partial<StepInput>) =>
    set(steps.map((step, at) => (at === index ? { ...step, ...change } : step)));
  const move = (from: number, to: number) =>
    set(steps.toSpliced(from, 1).toSpliced(to, 0, ...steps.slice(from, from + 1)));
  const ask = async () => {
    let answer = await call("plan/draft", draft);
    while (answer.state === "running") answer = await call("plan/wait", { draftId: answer.id });
    if (!answer.plan) throw new Refused({ message: answer.summary ?? "No plan came back." });
    setDrafted({ summary: answer.summary, replaced: steps });
    set(answer.plan.steps);
  };
  const dismiss = () => {
    set(drafted?.replaced ?? steps);
    setDrafted(undefined);
  };
  return (
    <div class="stack inset">
      {steps.map((step, index) => {
        const name = `step ${index + 1}`;
        const { check } = step;
        const details = [
          step.objective,
          step.acceptance,
          step.dependsOn?.length && `After ${step.dependsOn.join(", ")}`,
        ];
        return (
          <div key={index} class="stack tight">
            <div class="line">
              <span class="muted ordinal">{index + 1}</span>
              <Field
                bare
                required
                label={`Title of ${name}`}
                placeholder="Title"
                value={step.title}
                set={(title) => edit(index, { title })}
              />
              <Field
                bare
                kind="code"
                label={`Check of ${name}`}
                placeholder="Check (optional)"
                value={typeof check === "string" ? check : (check?.run ?? "")}
                set={(run) =>
                  edit(index, {
                    check: run ? { ...(typeof check === "object" && check), run } : null,
                  })
                }
              />
              <Button
                kind="tool"
                icon="arrow-up"
                label={`Move ${name} earlier`}
                disabled={!index}
                onClick={() => move(index, index - 1)}
              />
              <Button
                kind="tool"
                icon="arrow-down"
                label={`Move ${name} later`}
                disabled={index === steps.length - 1}
                onClick={() => move(index, index + 1)}
              />
              <Button
                kind="tool"
                icon="trash"
                label={`Remove ${name}`}
                disabled={steps.length === 1}
                onClick={() => set(steps.toSpliced(index, 1))}
              />
            </div>
            {details.some(Boolean) && (
              <p class="muted indented">{details.filter(Boolean).join(" · ")}</p>
            )}
          </div>
        );
      })}
      {drafted?.summary && <p class="muted">{drafted.summary}</p>}
      <div class="row">
        <Button icon="add" onClick={() => set([...steps, { title: "" }])}>
          Add a step
        </Button>
        <Button
          icon={request.busy ? "loading codicon-modifier-spin" : "sparkle"}
          disabled={!draft.objective.trim() || request.busy}
          onClick={request.on(ask)}
        >
          Draft from the objective
        </Button>
        {drafted && (
          <Button kind="link" onClick={dismiss}>
            Dismiss the draft
          </Button>
        )}
      </div>
      <RefusalMessage refusal={request.refusal} />
    </div>
  );
}
