/** The board: tasks in columns by their standing. */

import type { Task } from "../protocol";
import { headline, passedSteps } from "../format";
import { lookOf } from "../looks";
import { isFinished, needsPerson, proofOf, standingOf } from "../standing";
import { open, type PageData } from "./host";
import { Ago, Button, Marks, Pill } from "./components";
import { Held } from "./session";

const COLUMNS = ["Not running", "Working", "Needs you", "Finished"] as const;

function columnOf(task: Task): (typeof COLUMNS)[number] {
  if (needsPerson(task)) return "Needs you";
  if (lookOf(task).tone === "busy") return "Working";
  return isFinished(task) ? "Finished" : "Not running";
}

export function Board({ pageData }: { pageData: PageData }) {
  return (
    <main class="wide">
      <header class="row">
        <h1 class="grow">Board</h1>
        <Button kind="primary" icon="add" onClick={() => open({ page: "new" })}>
          New task
        </Button>
      </header>
      {pageData.sessions
        .flatMap(({ held }) => held ?? [])
        .map((batch) => (
          <Held key={batch.id} batch={batch} pageData={pageData} />
        ))}
      <div class="board">
        {COLUMNS.map((name) => {
          const tasks = pageData.tasks.filter((task) => columnOf(task) === name);
          return (
            <section key={name} class="stack" aria-label={name}>
              <h3>
                {name} <span class="count">{tasks.length}</span>
              </h3>
              {tasks.map((task) => (
                <Card key={task.id} task={task} activity={pageData.activity[`task:${task.id}`]} />
              ))}
            </section>
          );
        })}
      </div>
    </main>
  );
}

function Card({ task, activity }: { task: Task; activity?: string }) {
  const look = lookOf(task);
  const news = look.tone === "busy" ? activity : proofOf(task)?.summary;
  const note = needsPerson(task) ? standingOf(task).detail : news;
  return (
    <button type="button" class="card" onClick={() => open({ page: "task", id: task.id })}>
      <strong>{headline(task.objective, 120)}</strong>
      <Pill look={look} />
      {task.planned && task.nodes.length > 0 && <Marks nodes={task.nodes} />}
      {note && <span class="note">{headline(note, 200)}</span>}
      <span class="meta">
        {passedSteps(task) && <span>{passedSteps(task)} steps</span>}
        {task.run?.agent && <span>{task.run.agent}</span>}
        <Ago at={task.updatedAt} />
      </span>
    </button>
  );
}
