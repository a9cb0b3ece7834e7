/** The status bar item and the badges. */

import * as vscode from "vscode";
import type { Link, Overview } from "../messages";
import { counted, lookOf, needsPerson, tally } from "../standing";

const TROUBLES: Partial<Record<Link, string>> = {
  connecting: "$(sync~spin) Waypost",
  failed: "$(debug-disconnect) Waypost",
};

export function showStatus(item: vscode.StatusBarItem, overview: Overview): void {
  const { link, tasks, held } = overview;
  const waiting = link === "connected" ? tasks.filter(needsPerson).length + held.length : 0;
  const busy = tasks.filter((task) => lookOf(task).tone === "busy");
  const [only] = busy.length === 1 ? busy : [];
  const doing = only ? `${lookOf(only).label} ${tally(only)}`.trim() : `${busy.length} at work`;
  const said = waiting
    ? `${waiting} ${waiting === 1 ? "needs" : "need"} you`
    : busy.length
      ? doing.toLowerCase()
      : "";
  item.text =
    TROUBLES[link] ?? `$(${waiting ? "bell-dot" : "milestone"}) Waypost${said && `: ${said}`}`;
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
