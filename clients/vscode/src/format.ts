/** Formats the daemon's data as short text. */

import type { Check, Session, Task } from "./protocol";

/** Returns every command that approving the task lets Waypost run. */
export function commandsOf(task: Task): string[] {
  const checks = [...task.checks, ...task.criteria.map((criterion) => criterion.check)];
  return [...new Set(checks.flatMap((check) => (check ? commandOf(check) : [])))];
}

/** Replaces the characters that could hide or reorder the rest of a command. */
export const visible = (text: string) => text.replace(/(?![\n\t])[\p{Cc}\p{Cf}]/gu, "\ufffd");

export function commandOf(check: Check | string): string {
  const { run, cwd } = typeof check === "string" ? { run: check, cwd: undefined } : check;
  return visible(cwd ? `${run}  (in ${cwd})` : run);
}

/** Returns how many steps have passed, as "2/5". Empty for a plain task. */
export function passedSteps(task: Task): string {
  const passed = task.nodes.filter((node) => node.state === "passed").length;
  return task.planned && task.nodes.length ? `${passed}/${task.nodes.length}` : "";
}

export function headline(text: string, width = 100): string {
  const [first = ""] = text.trim().split("\n", 1);
  const letters = Array.from(first.slice(0, 2 * width + 1));
  return letters.length > width ? `${letters.slice(0, width - 1).join("")}…` : first;
}

export const folderName = (path: string) => path.split("/").findLast(Boolean) ?? path;

export const sessionName = (session: Session) =>
  `${session.harness ?? "session"}${session.cwd ? ` in ${folderName(session.cwd)}` : ""}`;

export const counted = (count: number, noun: string) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
