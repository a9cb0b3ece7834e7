/** Reads a task's log, and the reviews that it names. */

import type { Event, Review } from "../protocol";
import { call, useQuery, type PageData } from "./host";

export interface TaskHistory {
  events: Event[];
  /** Newest first. */
  reviews: Review[];
}

const NOTHING: TaskHistory = { events: [], reviews: [] };

export async function eventsAfter(subject: string, known: Event[]): Promise<Event[]> {
  const cursor = known.at(-1)?.seq;
  const { events, nextCursor } = await call("events/list", { subject, cursor, limit: 1000 });
  return nextCursor === undefined ? events : [...events, ...(await eventsAfter(subject, events))];
}

export function useTaskHistory(pageData: PageData, taskId: string): TaskHistory {
  const subject = `task:${taskId}`;
  const [record] = useQuery<TaskHistory>(pageData.version(subject), async (last = NOTHING) => {
    const fresh = await eventsAfter(subject, last.events);
    // A fault, and a person's acceptance of the work, change a review without naming it.
    const unsettled = last.reviews.filter(
      (review) => review.state === "running" || (review.verdict !== "pass" && !review.acceptedAt),
    );
    const named = fresh.flatMap(({ data }) =>
      typeof data.reviewId === "string" ? data.reviewId : [],
    );
    const ids = new Set([...named, ...unsettled.slice(0, 5).map(({ id }) => id)]);
    const read = await Promise.all([...ids].map((reviewId) => call("review/get", { reviewId })));
    const reviews = [...read, ...last.reviews.filter(({ id }) => !ids.has(id))];
    reviews.sort((a, b) => Date.parse(b.startedAt) - Date.parse(a.startedAt));
    return { events: [...last.events, ...fresh], reviews };
  });
  return record ?? NOTHING;
}
