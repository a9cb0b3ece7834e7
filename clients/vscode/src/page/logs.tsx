/** What happened to a task, and what its agent printed. */

import type { Event } from "../protocol";
import { useQuery, type PageData } from "./host";
import { eventsAfter, type TaskHistory } from "./task-history";

const MAX_EVENTS = 500;

export function Log({ record }: { record: TaskHistory }) {
  const events = record.events.filter(({ kind }) => kind !== "task/spent").slice(-MAX_EVENTS);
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

export function Output({ pageData, taskId }: { pageData: PageData; taskId: string }) {
  const subject = `output:${taskId}`;
  const [events = []] = useQuery<Event[]>(pageData.version(subject), async (last = []) =>
    [...last, ...(await eventsAfter(subject, last))].slice(-MAX_EVENTS),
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
