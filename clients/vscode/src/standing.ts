/** Reads the standing and the actions that the daemon gives. No rule about them is here. */

import type { Method } from "./messages";
import {
  type Action,
  type Proof,
  type Session,
  type Standing,
  type Task,
  UNFINISHED,
} from "./protocol";

/** A task, a session or a held batch. A daemon of an older version gives neither field. */
interface Owner {
  state: string;
  standing?: Standing;
  actions?: Action[];
}

export const standingOf = ({ standing, state }: Owner): Standing =>
  standing ?? { code: state, label: state, tone: "quiet", needsPerson: false, detail: "" };

export const needsPerson = (owner: Owner) => standingOf(owner).needsPerson;

export const isFinished = (task: Task) => !UNFINISHED.some((state) => state === task.state);

/** Whether to list the session as one that could take a task of this folder. */
export const isFreeIn = ({ cwd, outcome, parentSessionId, taskId }: Session, folder: string) =>
  !outcome && !parentSessionId && !taskId && `${cwd ?? ""}/`.startsWith(`${folder}/`);

export const findActions = ({ actions = [] }: Owner, id: string) =>
  actions.filter((action) => action.id === id);

export const findAction = (owner: Owner, id: string) => findActions(owner, id).at(0);

/** Returns the action if it is open for this step, with the step among its params. */
export function findStepAction(task: Task, id: string, nodeId: string): Action | undefined {
  const action = findAction(task, id);
  return action?.nodeIds?.includes(nodeId)
    ? { ...action, params: { ...action.params, nodeId } }
    : undefined;
}

/** Returns the call that carries an action out. `input` is the value of its `inputParam`. */
export function callOf(action: Action, input?: unknown, more = {}): [Method, object] {
  const given = action.inputParam ? { [action.inputParam]: input } : {};
  return [action.method as Method, { ...action.params, ...given, ...more }];
}

/** The `waypost.task.*` commands. Each but `tell` and `report` is named after the action that it takes. */
export const TASK_COMMANDS = [
  "approve",
  "run",
  "answer",
  "accept",
  "resume",
  "pause",
  "dequeue",
  "land",
  "openPullRequest",
  "tell",
  "report",
  "cancel",
] as const;
export type TaskCommand = (typeof TASK_COMMANDS)[number];

export const offers = (task: Task, command: TaskCommand) =>
  command === "tell"
    ? !isFinished(task) || !!findAction(task, "proposeRepair")
    : command === "report" || !!findAction(task, command);

/** Returns the proof of a complete task, if its standing tells of it. */
export function proofOf(task: Task): Proof | undefined {
  const { proof } = task;
  const { detail } = standingOf(task);
  return task.state === "complete" && proof && detail.includes(proof.summary) ? proof : undefined;
}
