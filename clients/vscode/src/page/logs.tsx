/** What happened to a task, and what its agent printed. */

import type { Event } from "../protocol";
import { useReading, type World } from "./host";
import { eventsAfter, type TaskRecord } from "./record";

const MOST_EVENTS = 500;

export function Log({ record }: { record: TaskRecord }) {
  const events = record.events.filter(({ kind }) => kind !== "task/spent").slice(-MOST_EVENTS);
  return (
    <ol class="log">
      {events.reverse().map(({ seq, at, by, summary }) => (
        <li key={seq}>
          <time class="muted" dateTime={at} title={new Date(at).toLocaleString()}>
            {new Date(at).toLocaleTimeString()}
          </time>
          <span class="muted">{by === "human" ? "you" : by}</span>
          <p>{summary}</p>
        </li>
      ))}
    </ol>
  );
}

export function Output({ world, taskId }: { world: World; taskId: string }) {
  const subject = `output:${taskId}`;
  const [events = []] = useReading<Event[]>(world.version(subject), async (last = []) =>
    [...last, ...(await eventsAfter(subject, last))].slice(-MOST_EVENTS),
  );
  if (!events.length) return <p class="muted">The agent has printed nothing yet.</p>;
  return (
    <pre class="output" tabIndex={0}>
      <span>
        {events.map(({ seq, summary, data }, index) => (
          <span key={seq} class="line">
            {summary !== events[index - 1]?.summary && (
              <strong class="line muted">{summary}</strong>
            )}
            {String(data.text)}
          </span>
        ))}
      </span>
    </pre>
  );
}
