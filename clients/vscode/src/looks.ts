/** The icons, tones and labels of things. A task's or a session's words come from the daemon. */

import type { Node, Proof, Review, Session, Standing, Task } from "./protocol";
import { standingOf } from "./standing";

export type Tone = Standing["tone"];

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

/** By the code of a standing. Any other code has the icon of its tone. */
const ICONS: Partial<Record<string, string>> = {
  queued: "watch",
  planning: "lightbulb",
  awaitingApproval: "unverified",
  reviewing: "eye",
  usageLimit: "watch",
  paused: "debug-pause",
  decision: "question",
  replanProposed: "diff",
  repairProposed: "tools",
  landing: "git-merge",
  landed: "git-merge",
  pullRequest: "git-pull-request",
  cancelled: "circle-slash",
  waiting: "watch",
  held: "mail",
  unconfirmedCall: "shield",
  closed: "circle-slash",
};

const TONE_ICONS: Record<Tone, string> = {
  good: "pass-filled",
  bad: "error",
  waiting: "warning",
  busy: "play-circle",
  quiet: "circle-large-outline",
};

const REVIEWS: Record<NonNullable<Review["verdict"]> | Exclude<Review["state"], "done">, Look> = {
  pass: NODES.passed,
  revise: NODES.needsRevision,
  needsUser: NODES.awaitingUser,
  running: look("Running", "eye", "busy"),
  fault: look("No verdict", "warning", "waiting"),
  stale: look("Superseded", "circle-slash", "quiet"),
  cancelled: look("Cancelled", "circle-slash", "quiet"),
};

export const PROOFS: Record<Proof["level"], Look> = {
  proven: look("Proven", "verified-filled", "good"),
  exercised: look("Exercised", "beaker", "quiet"),
  unexercised: look("Unexercised", "warning", "waiting"),
  noCode: look("No code", "dash", "quiet"),
  unknown: look("Unknown", "question", "waiting"),
};

export const KINDS: Record<Review["kind"], string> = {
  planning: "Planning check",
  plan: "Plan review",
  progress: "Direction check",
  node: "Step review",
  completion: "Completion review",
};

export function lookOf(owner: Task | Session): Look {
  const { code, label, tone } = standingOf(owner);
  return look(label, ICONS[code] ?? TONE_ICONS[tone], tone);
}

export const lookOfReview = (review: Review): Look =>
  REVIEWS[review.state === "done" ? (review.verdict ?? "fault") : review.state];
