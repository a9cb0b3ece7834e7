/** One step: its details, its attempts, and what a person can do to it. */

import { useState } from "preact/hooks";
import type { Action, Node, Review, StepEditInput, Task } from "../protocol";
import { commandOf } from "../format";
import { NODES } from "../looks";
import { findAction, findStepAction, standingOf } from "../standing";
import { act, take, useRequest } from "./host";
import { Button, RefusalMessage, Field, linesOf, Pill } from "./components";
import { Folded } from "./review";

interface Props {
  task: Task;
  node: Node;
  reviews: Review[];
  /** The review to unfold, if not the latest. */
  reviewId?: string;
}

export function Step({ task, node, reviews, reviewId }: Props) {
  const request = useRequest();
  const [form, setForm] = useState<"edit" | "add" | "remove" | "reopen">();
  const close = () => setForm(undefined);
  const own = reviews.filter((review) => review.nodeId === node.id);
  const changed = own.find((review) => review.changes.length);
  const criteria = task.criteria.filter(({ id }) => node.criteria.includes(id));
  const [edit, remove, rework] = ["editStep", "removeStep", "rework"].map((id) =>
    findStepAction(task, id, node.id),
  );
  const [add, repair] = [findAction(task, "addStep"), findAction(task, "proposeRepair")];
  const reopen = repair ? { ...repair, params: { ...repair.params, nodeIds: [node.id] } } : rework;
  const movable = edit?.nodeIds ?? [];
  const [before, after] = [-1, 1].map((by) => movable[movable.indexOf(node.id) + by]);

  if (form === "edit" && edit) {
    return <StepForm task={task} action={edit} node={node} close={close} />;
  }
  if (form === "add" && add) {
    return <StepForm task={task} action={add} after={node.id} close={close} />;
  }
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
        {reopen && (
          <Button icon="debug-restart" onClick={() => setForm("reopen")}>
            {repair ? "Repair…" : "Rework…"}
          </Button>
        )}
        {add && (
          <span role="toolbar" aria-label="Edit the plan">
            {edit && (
              <>
                <Button kind="tool" icon="edit" label="Edit step" onClick={() => setForm("edit")} />
                <Button
                  kind="tool"
                  icon="arrow-up"
                  label="Move earlier"
                  disabled={!before}
                  onClick={request.on(() => take(edit, {}, { before }))}
                />
                <Button
                  kind="tool"
                  icon="arrow-down"
                  label="Move later"
                  disabled={!after}
                  onClick={request.on(() => take(edit, {}, { after }))}
                />
                <Button
                  kind="tool"
                  icon="trash"
                  label="Remove step"
                  disabled={!remove}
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
      <RefusalMessage refusal={request.refusal} />
      {form === "reopen" && reopen && <ReopenForm action={reopen} close={close} />}
      {form === "remove" && remove && (
        <div class="row inset">
          <span class="grow">Remove this step from the plan?</span>
          <Button kind="primary" onClick={request.on(() => take(remove))}>
            Remove
          </Button>
          <Button onClick={close}>Keep</Button>
        </div>
      )}
      <dl>
        {task.planned && <Property name="Objective" text={node.objective} />}
        {task.planned && (
          <Property
            name="Done when"
            text={criteria
              .map(({ text }) => text)
              .filter((text) => text !== node.title)
              .join("\n")}
          />
        )}
        <Property
          code
          name="Check"
          text={criteria.flatMap(({ check }) => (check ? commandOf(check) : [])).join("\n")}
        />
        <Property code name="May change" text={node.scope?.join("\n")} />
        <Property name="Agent says" text={node.report} />
        <Property
          name="Next attempt"
          text={node.objection?.reviewId ? undefined : node.objection?.text}
        />
        <Property code name="Commit" text={node.commit?.slice(0, 10)} />
        <Property code name="Saved attempt" text={node.savedRef} />
      </dl>
      {own.length > 0 ? (
        <div>
          {own.map((review, index) => (
            <Folded
              key={review.id}
              review={review}
              title={`Attempt ${review.attempt ?? 1}`}
              said={standingOf(task).detail}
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

export function Property({ name, text, code }: { name: string; text?: string; code?: boolean }) {
  if (!text) return null;
  return (
    <>
      <dt>{name}</dt>
      <dd>{code ? <code>{text}</code> : text}</dd>
    </>
  );
}

function ReopenForm({ action, close }: { action: Action; close: () => void }) {
  const request = useRequest();
  const [reason, setReason] = useState("");
  const submit = async () => {
    await take(action, reason);
    close();
  };
  return (
    <form class="stack inset" onSubmit={request.on(submit)}>
      <Field
        required
        rows={2}
        label="What is wrong with it?"
        value={reason}
        set={setReason}
        hint="The steps that build on it are reopened too."
      />
      <div class="row">
        <Button kind="primary">{action.title}</Button>
        <Button onClick={close}>Cancel</Button>
      </div>
      <RefusalMessage refusal={request.refusal} />
    </form>
  );
}

interface FormProps {
  task: Task;
  action: Action;
  /** Absent: a new step. */
  node?: Node;
  after?: string;
  close: () => void;
}

function StepForm({ task, action, node, after, close }: FormProps) {
  const request = useRequest();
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
  const [values, setValues] = useState(first);
  const bind = (key: keyof typeof first) => ({
    value: values[key],
    set: (value: string) => setValues({ ...values, [key]: value }),
  });
  // Only what was changed is sent, so that what this form does not show stays as it is.
  const edited = <T,>(key: keyof typeof first, read: (text: string) => T) =>
    values[key] === first[key] ? undefined : read(values[key].trim());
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
    await take(action, step, { after });
    close();
  };
  return (
    <form class="stack loose" onSubmit={request.on(submit)}>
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
      <RefusalMessage refusal={request.refusal} />
    </form>
  );
}
