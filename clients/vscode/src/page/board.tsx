import type { Task } from "../protocol";
import { headline, isFinished, lookOf, needsPerson, tally } from "../standing";
import { open, type World } from "./host";
import { Ago, Button, Marks, Pill } from "./parts";
import { Held } from "./session";

const COLUMNS = ["Not running", "Working", "Needs you", "Finished"] as const;

function columnOf(task: Task): (typeof COLUMNS)[number] {
  if (needsPerson(task)) return "Needs you";
  if (isFinished(task)) return "Finished";
  return lookOf(task).tone === "busy" ? "Working" : "Not running";
}

export function Board({ world }: { world: World }) {
  return (
    <main class="wide">
      <header class="row">
        <h1 class="grow">Board</h1>
        <Button kind="primary" icon="add" onClick={() => open({ page: "new" })}>
          New task
        </Button>
      </header>
      {world.held.map((batch) => (
        <Held key={batch.id} batch={batch} world={world} />
      ))}
      <div class="board">
        {COLUMNS.map((name) => {
          const tasks = world.tasks.filter((task) => columnOf(task) === name);
          return (
            <section key={name} class="stack" aria-label={name}>
              <h3>
                {name} <span class="count">{tasks.length}</span>
              </h3>
              {tasks.map((task) => (
                <Card key={task.id} task={task} activity={world.activity[`task:${task.id}`]} />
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
  const halt = look.tone !== "quiet" && (task.repair?.reason ?? task.pause?.message);
  const note = halt || (look.tone === "busy" && activity);
  return (
    <button type="button" class="card" onClick={() => open({ page: "task", id: task.id })}>
      <strong>{headline(task.objective, 120)}</strong>
      <Pill look={look} />
      {task.planned && task.nodes.length > 0 && <Marks nodes={task.nodes} />}
      {note && <span class="note">{headline(note, 200)}</span>}
      <span class="meta">
        {tally(task) && <span>{tally(task)} steps</span>}
        {task.run?.agent && <span>{task.run.agent}</span>}
        <Ago at={task.updatedAt} />
      </span>
    </button>
  );
}
