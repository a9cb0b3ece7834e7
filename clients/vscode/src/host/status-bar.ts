/** The status bar item and the badges. */

import * as vscode from "vscode";
import type { ConnectionState, Overview } from "../messages";
import { counted, passedSteps } from "../format";
import { lookOf } from "../looks";
import { needsPerson } from "../standing";

const UNCONNECTED_TEXT: Partial<Record<ConnectionState, string>> = {
  connecting: "$(sync~spin) Waypost",
  failed: "$(debug-disconnect) Waypost",
};

export function showStatus(item: vscode.StatusBarItem, overview: Overview): void {
  const { link, tasks, sessions } = overview;
  const waiting = link === "connected" ? [...tasks, ...sessions].filter(needsPerson).length : 0;
  const busy = tasks.filter((task) => lookOf(task).tone === "busy");
  const [only] = busy.length === 1 ? busy : [];
  const work = only
    ? `${lookOf(only).label} ${passedSteps(only)}`.trim()
    : `${busy.length} at work`;
  const summary = waiting
    ? `${waiting} ${waiting === 1 ? "needs" : "need"} you`
    : busy.length
      ? work.toLowerCase()
      : "";
  item.text =
    UNCONNECTED_TEXT[link] ??
    `$(${waiting ? "bell-dot" : "milestone"}) Waypost${summary && `: ${summary}`}`;
  item.tooltip = link !== "connected" ? "Not connected" : waiting ? "Decide" : "Open the board";
  item.command =
    link !== "connected" ? "waypost.tasks.focus" : waiting ? "waypost.waiting" : "waypost.board";
  item.backgroundColor = waiting
    ? new vscode.ThemeColor("statusBarItem.warningBackground")
    : undefined;
  if (link === "missing" || link === "untrusted") item.hide();
  else item.show();
}

export const badge = (value: number, noun: string): vscode.ViewBadge => ({
  value,
  tooltip: value ? `${counted(value, noun)} waiting for you` : "",
});
