/** One step: its terms, its attempts, and what a person can do to it. */

import { useState } from "preact/hooks";
import type { Node, Review, StepEditInput, Task } from "../protocol";
import { allows, commandOf, NODES } from "../standing";
import { act, call, useDoing } from "./host";
import { Button, Complaint, Field, linesOf, Pill } from "./parts";
import { Folded } from "./review";

interface Props {
  task: Task;
  node: Node;
  reviews: Review[];
  /** The review to unfold, if not the latest. */
  reviewId?: string;
}

const isOpen = ({ state }: Node) => state === "pending" || state === "needsRevision";

export function Step({ task, node, reviews, reviewId }: Props) {
  const doing = useDoing();
  const [form, setForm] = useState<"edit" | "add" | "remove" | "reopen">();
  const close = () => setForm(undefined);
  const it = { taskId: task.id, nodeId: node.id };
  const own = reviews.filter((review) => review.nodeId === node.id);
  const changed = own.find((review) => review.changes.length);
  const criteria = task.criteria.filter(({ id }) => node.criteria.includes(id));
  const isEditable = task.planned && task.planPassed && allows(task, "editSteps");
  const open = task.nodes.filter(isOpen);
  const [before, after] = [-1, 1].map((by) => open[open.indexOf(node) + by]?.id);
  const repairs = allows(task, "proposeRepair");
  const change = (method: "task/editStep" | "task/removeStep", place = {}) =>
    doing.on(() => call(method, { ...it, ...place }));

  if (form === "edit") return <StepForm task={task} node={node} close={close} />;
  if (form === "add") return <StepForm task={task} after={node.id} close={close} />;
  return (
    <div class="stack loose">
      <div class="row">
        <h2>{task.planned ? node.title : "The work"}</h2>
        <span class="grow">
          <Pill look={NODES[node.state]} />
        </span>
        {changed && (
          <Button icon="diff" onClick={() => act({ do: "diff", reviewId: changed.id })}>
            Diff
          </Button>
        )}
        {node.state === "passed" && (repairs ? !task.repair : allows(task, "rework")) && (
          <Button icon="debug-restart" onClick={() => setForm("reopen")}>
            {repairs ? "Repair…" : "Rework…"}
          </Button>
        )}
        {isEditable && (
          <span role="toolbar" aria-label="Edit the plan">
            {isOpen(node) && (
              <>
                <Button kind="tool" icon="edit" label="Edit step" onClick={() => setForm("edit")} />
                <Button
                  kind="tool"
                  icon="arrow-up"
                  label="Move earlier"
                  disabled={!before}
                  onClick={change("task/editStep", { before })}
                />
                <Button
                  kind="tool"
                  icon="arrow-down"
                  label="Move later"
                  disabled={!after}
                  onClick={change("task/editStep", { after })}
                />
                <Button
                  kind="tool"
                  icon="trash"
                  label="Remove step"
                  onClick={() => setForm("remove")}
                />
              </>
            )}
            <Button
              kind="tool"
              icon="add"
              label="Add a step after it"
              onClick={() => setForm("add")}
            />
          </span>
        )}
      </div>
      <Complaint refusal={doing.refusal} />
      {form === "reopen" && <Reopening task={task} node={node} close={close} />}
      {form === "remove" && (
        <div class="row inset">
          <span class="grow">Remove this step from the plan?</span>
          <Button kind="primary" onClick={change("task/removeStep")}>
            Remove
          </Button>
          <Button onClick={close}>Keep</Button>
        </div>
      )}
      <dl>
        {task.planned && <Term name="Objective" text={node.objective} />}
        {task.planned && (
          <Term
            name="Done when"
            text={criteria
              .map(({ text }) => text)
              .filter((text) => text !== node.title)
              .join("\n")}
          />
        )}
        <Term
          code
          name="Check"
          text={criteria.flatMap(({ check }) => (check ? commandOf(check) : [])).join("\n")}
        />
        <Term code name="May change" text={node.scope?.join("\n")} />
        <Term name="Agent says" text={node.report} />
        <Term
          name="Next attempt"
          text={node.objection?.reviewId ? undefined : node.objection?.text}
        />
        <Term code name="Commit" text={node.commit?.slice(0, 10)} />
        <Term code name="Saved attempt" text={node.savedRef} />
      </dl>
      {own.length > 0 ? (
        <div>
          {own.map((review, index) => (
            <Folded
              key={review.id}
              review={review}
              title={`Attempt ${review.attempt ?? 1}`}
              unfolded={reviewId ? review.id === reviewId : !index}
            />
          ))}
        </div>
      ) : (
        <p class="muted">No attempt has been reviewed yet.</p>
      )}
    </div>
  );
}

export function Term({ name, text, code }: { name: string; text?: string; code?: boolean }) {
  if (!text) return null;
  return (
    <>
      <dt>{name}</dt>
      <dd>{code ? <code>{text}</code> : text}</dd>
    </>
  );
}

function Reopening({ task, node, close }: { task: Task; node: Node; close: () => void }) {
  const doing = useDoing();
  const [reason, setReason] = useState("");
  const repairs = allows(task, "proposeRepair");
  const submit = async () => {
    const params = { taskId: task.id, reason };
    if (repairs) await call("task/proposeRepair", { ...params, nodeIds: [node.id] });
    else await call("task/reworkNode", { ...params, nodeId: node.id });
    close();
  };
  return (
    <form class="stack inset" onSubmit={doing.on(submit)}>
      <Field
        required
        rows={2}
        label="What is wrong with it?"
        value={reason}
        set={setReason}
        hint="The steps that build on it are reopened too."
      />
      <div class="row">
        <Button kind="primary">{repairs ? "Propose repair" : "Rework"}</Button>
        <Button onClick={close}>Cancel</Button>
      </div>
      <Complaint refusal={doing.refusal} />
    </form>
  );
}

interface FormProps {
  task: Task;
  /** Absent: a new step. */
  node?: Node;
  after?: string;
  close: () => void;
}

function StepForm({ task, node, after, close }: FormProps) {
  const doing = useDoing();
  const criterion = task.criteria.find(({ id }) => id === node?.criteria[0]);
  const check = criterion?.check;
  const [first] = useState({
    title: node?.title ?? "",
    objective: node?.objective ?? "",
    acceptance: criterion?.text ?? "",
    check: typeof check === "string" ? check : (check?.run ?? ""),
    scope: node?.scope?.join("\n") ?? "",
    dependsOn: node?.dependsOn.join(" ") ?? "",
  });
  const [terms, setTerms] = useState(first);
  const bind = (key: keyof typeof first) => ({
    value: terms[key],
    set: (value: string) => setTerms({ ...terms, [key]: value }),
  });
  // Only what was changed is sent, so that what this form does not show stays as it is.
  const edited = <T,>(key: keyof typeof first, read: (text: string) => T) =>
    terms[key] === first[key] ? undefined : read(terms[key].trim());
  const submit = async () => {
    const step: StepEditInput = {
      title: edited("title", String),
      objective: edited("objective", (text) => text || null),
      acceptance: edited("acceptance", (text) => text || null),
      check: edited("check", (run) =>
        run ? { ...(typeof check === "object" && check), run } : null,
      ),
      scope: edited("scope", (text) => (text ? linesOf(text) : null)),
      dependsOn: edited("dependsOn", (text) => text.split(/[\s,]+/).filter(Boolean)),
    };
    if (node) await call("task/editStep", { taskId: task.id, nodeId: node.id, step });
    else await call("task/addStep", { taskId: task.id, after, step });
    close();
  };
  return (
    <form class="stack loose" onSubmit={doing.on(submit)}>
      <h2>{node ? `Edit step ${node.id}` : "Add a step"}</h2>
      <Field required label="Title" {...bind("title")} />
      <Field rows={2} label="Objective" {...bind("objective")} />
      <Field label="Done when" {...bind("acceptance")} />
      <Field kind="code" label="Check" {...bind("check")} />
      <Field
        kind="code"
        rows={1}
        label="May change"
        hint="One glob a line. Empty: anything."
        {...bind("scope")}
      />
      <Field
        kind="code"
        label="Depends on"
        hint={`Ids, such as ${task.nodes[0]?.id ?? ""}.`}
        {...bind("dependsOn")}
      />
      <div class="row">
        <Button kind="primary">Save</Button>
        <Button onClick={close}>Cancel</Button>
      </div>
      <Complaint refusal={doing.refusal} />
    </form>
  );
}
