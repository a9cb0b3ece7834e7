/** How the daemon's states look and read. The daemon alone decides what is allowed. */

import type { Desk } from "./messages";
import { STATES_THAT_ALLOW, UNFINISHED } from "./protocol";
import type { Check, Node, Pause, Review, Task } from "./protocol";

export type Tone = "good" | "bad" | "waiting" | "busy" | "quiet";

export interface Look {
  label: string;
  /** A codicon. */
  icon: string;
  tone: Tone;
}

const look = (label: string, icon: string, tone: Tone): Look => ({ label, icon, tone });

export const NODES: Record<Node["state"], Look> = {
  pending: look("Pending", "circle-large-outline", "quiet"),
  running: look("Running", "play-circle", "busy"),
  reviewing: look("In review", "eye", "busy"),
  needsRevision: look("Sent back", "error", "bad"),
  awaitingUser: look("Needs you", "question", "waiting"),
  passed: look("Passed", "pass-filled", "good"),
};

const TASKS: Record<Task["state"], Look> = {
  planning: look("Planning", "lightbulb", "busy"),
  awaitingApproval: look("Needs approval", "unverified", "waiting"),
  active: look("Working", "play-circle", "busy"),
  reviewing: look("In review", "eye", "busy"),
  paused: look("Paused", "debug-pause", "quiet"),
  complete: look("Complete", "pass-filled", "good"),
  cancelled: look("Cancelled", "circle-slash", "quiet"),
};

const PAUSES: Record<Pause["reason"], Look> = {
  user: TASKS.paused,
  decision: look("Needs your decision", "question", "waiting"),
  reviewFault: look("Review failed to run", "warning", "waiting"),
  restart: look("Interrupted", "warning", "waiting"),
  stalled: look("Stalled", "warning", "waiting"),
  budget: look("Budget reached", "warning", "waiting"),
  stepFailed: look("Step failed", "error", "bad"),
  escalated: look("Escalated", "warning", "waiting"),
  setup: look("Set-up fault", "warning", "waiting"),
  fault: look("Internal fault", "error", "bad"),
};

export const SESSIONS: Record<Desk["state"], Look> = {
  working: look("Working", "play-circle", "busy"),
  waiting: look("Waiting for background work", "watch", "busy"),
  idle: look("Idle", "circle-large-outline", "quiet"),
  closed: look("Closed", "circle-slash", "quiet"),
};

const REVIEWS: Record<NonNullable<Review["verdict"]> | Exclude<Review["state"], "done">, Look> = {
  pass: NODES.passed,
  revise: NODES.needsRevision,
  needsUser: NODES.awaitingUser,
  running: look("Running", "eye", "busy"),
  fault: look("No verdict", "warning", "waiting"),
  stale: look("Superseded", "circle-slash", "quiet"),
  cancelled: TASKS.cancelled,
};

export const KINDS: Record<Review["kind"], string> = {
  planning: "Planning check",
  plan: "Plan review",
  progress: "Direction check",
  node: "Step review",
  completion: "Completion review",
};

export function lookOf(task: Task): Look {
  if (task.repair) return look("Repair proposed", "tools", "waiting");
  // A newer daemon may know more reasons.
  if (task.pause) return task.pause.reason in PAUSES ? PAUSES[task.pause.reason] : TASKS.paused;
  if (task.state === "awaitingApproval" || isFinished(task)) return TASKS[task.state];
  if (task.replan?.state === "proposed") return look("Replan proposed", "diff", "waiting");
  if (task.queued) return look("Queued", "watch", "quiet");
  if (isIdle(task)) return look(task.run ? "Stopped" : "Not started", NODES.pending.icon, "quiet");
  return TASKS[task.state];
}

export const lookOfReview = (review: Review): Look =>
  REVIEWS[review.state === "done" ? (review.verdict ?? "fault") : review.state];

export const isFinished = (task: Task) => !UNFINISHED.some((state) => state === task.state);

export const needsPerson = (task: Task) => ["waiting", "bad"].includes(lookOf(task).tone);

const isIdle = (task: Task) =>
  (task.state === "planning" || task.state === "active") &&
  !(task.run?.active ?? task.sessionId) &&
  !task.queued;

export const allows = (task: Task, trigger: keyof typeof STATES_THAT_ALLOW) =>
  STATES_THAT_ALLOW[trigger].some((state) => state === task.state);

/** Whatever holds a snapshot or a plan that a review objected to. */
export const objected = (task: Task): (Node | Task)[] =>
  [
    task,
    ...task.nodes.filter((node) => ["needsRevision", "awaitingUser"].includes(node.state)),
  ].filter((target) => target.objection?.reviewId);

/** The controls that are worth offering. */
const OFFERED = {
  approve: (task: Task) => task.state === "awaitingApproval",
  run: (task: Task) => isIdle(task) && !task.run,
  answer: (task: Task) => task.pause?.reason === "decision",
  accept: (task: Task) => allows(task, "accept") && objected(task).length > 0,
  resume: (task: Task) => allows(task, "resume") || (isIdle(task) && !!task.run),
  pause: (task: Task) =>
    ["planning", "active", "reviewing"].includes(task.state) && !isIdle(task) && !task.queued,
  dequeue: (task: Task) => !!task.queued,
  report: () => true,
  cancel: (task: Task) => allows(task, "cancel"),
};

export type Control = keyof typeof OFFERED;
export const CONTROLS = Object.keys(OFFERED) as Control[];
export const offers = (task: Task, control: Control) => OFFERED[control](task);

export function commandsOf(task: Task): string[] {
  const checks = [...task.checks, ...task.criteria.map((criterion) => criterion.check)];
  return [...new Set(checks.flatMap((check) => (check ? commandOf(check) : [])))];
}

/** What is shown is what would run: no character may hide or reorder the rest. */
export const visible = (text: string) => text.replace(/(?![\n\t])[\p{Cc}\p{Cf}]/gu, "\ufffd");

export function commandOf(check: Check | string): string {
  const { run, cwd } = typeof check === "string" ? { run: check, cwd: undefined } : check;
  return visible(cwd ? `${run}  (in ${cwd})` : run);
}

export function tally(task: Task): string {
  const passed = task.nodes.filter((node) => node.state === "passed").length;
  return task.planned && task.nodes.length ? `${passed}/${task.nodes.length}` : "";
}

export function headline(text: string, width = 100): string {
  const [first = ""] = text.trim().split("\n", 1);
  const letters = Array.from(first.slice(0, 2 * width + 1));
  return letters.length > width ? `${letters.slice(0, width - 1).join("")}…` : first;
}

export const folderName = (path: string) => path.split("/").findLast(Boolean) ?? path;

export const sessionName = (session: Desk) =>
  `${session.harness ?? "session"}${session.cwd ? ` in ${folderName(session.cwd)}` : ""}`;

export const counted = (count: number, noun: string) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
