/** The Tasks and Sessions views. */

import * as vscode from "vscode";
import type { HeldBatch, ListedSession, Overview, Route } from "../messages";
import type { Task } from "../protocol";
import { headline, passedSteps, sessionName } from "../format";
import { type Look, lookOf, NODES, type Tone } from "../looks";
import { isFinished, needsPerson, offers, proofOf, standingOf, TASK_COMMANDS } from "../standing";
import type { DaemonCache } from "./daemon-cache";

const { None, Collapsed, Expanded } = vscode.TreeItemCollapsibleState;
const MAX_STEPS_UNFOLDED = 12;
const COLOURS: Record<Tone, string> = {
  good: "testing.iconPassed",
  bad: "testing.iconFailed",
  waiting: "list.warningForeground",
  busy: "textLink.foreground",
  quiet: "descriptionForeground",
};

export interface Row extends vscode.TreeItem {
  children?: () => Row[];
  task?: Task;
  batch?: HeldBatch;
}

export function tree(id: string, cache: DaemonCache, rows: (overview: Overview) => Row[]) {
  const changed = new vscode.EventEmitter<undefined>();
  let shown = "";
  const top = () => (cache.overview.link === "connected" ? rows(cache.overview) : []);
  // Redrawing takes the hover and its buttons away, so it waits for something to differ.
  cache.onChange(() => {
    const now = JSON.stringify(top(), (_, value: unknown) =>
      typeof value === "function" ? (value as () => Row[])() : value,
    );
    if (now !== shown) changed.fire(undefined);
    shown = now;
  });
  return vscode.window.createTreeView<Row>(id, {
    treeDataProvider: {
      onDidChangeTreeData: changed.event,
      getTreeItem: (row) => row,
      getChildren: (row) => (row ? row.children?.() : top()),
    },
  });
}

function row(id: string, label: string, look: Look, details: unknown[], route: Route): Row {
  const description = details.filter(Boolean).join(" · ");
  return {
    id,
    label,
    description,
    tooltip: `${label}\n${description || look.label}`,
    iconPath: new vscode.ThemeIcon(look.icon, new vscode.ThemeColor(COLOURS[look.tone])),
    accessibilityInformation: { label: `${label}, ${look.label}` },
    command: { command: "waypost.page", title: "Open", arguments: [route] },
  };
}

/** Returns a row's id. It changes once the row has children, which makes the view unfold it. */
const unfoldable = (id: string, below: unknown[]) => `${below.length ? "+" : "-"}${id}`;

export function taskRows({ tasks, hasOlder }: Overview): Row[] {
  const isOver = (task: Task) => isFinished(task) && !needsPerson(task);
  const live = tasks.filter((task) => !isOver(task));
  live.sort((a, b) => Number(needsPerson(b)) - Number(needsPerson(a)));
  const older: Row = { label: "Show older…", command: { command: "waypost.older", title: "" } };
  const over = [...tasks.filter(isOver).map(taskRow), ...(hasOlder ? [older] : [])];
  const history: Row = {
    id: "history",
    label: "History",
    iconPath: new vscode.ThemeIcon("history"),
    collapsibleState: live.length ? Collapsed : Expanded,
    children: () => over,
  };
  return [...live.map(taskRow), ...(over.length ? [history] : [])];
}

function taskRow(task: Task): Row {
  const { id, nodes } = task;
  const look = lookOf(task);
  const details = [passedSteps(task), look.label, proofOf(task)?.summary];
  const folded = isFinished(task) || nodes.length > MAX_STEPS_UNFOLDED;
  return {
    ...row(unfoldable(id, nodes), headline(task.objective), look, details, {
      page: "task",
      id,
    }),
    task,
    contextValue: TASK_COMMANDS.filter((control) => offers(task, control)).join(" "),
    collapsibleState: !task.planned || !nodes.length ? None : folded ? Collapsed : Expanded,
    children: () =>
      nodes.map((node) =>
        row(
          `${id}/${node.id}`,
          headline(node.title),
          NODES[node.state],
          [node.attempt > 1 && `attempt ${node.attempt}`],
          { page: "task", id, nodeId: node.id },
        ),
      ),
  };
}

export function sessionRows(overview: Overview): Row[] {
  const { sessions, activity } = overview;
  const isListed = (id?: string) => sessions.some((session) => session.id === id);
  const sessionRow = (session: ListedSession): Row => {
    const { id } = session;
    const look = lookOf(session);
    const currentActivity = standingOf(session).code === "working" && activity[`session:${id}`];
    const below = [
      ...(session.held ? [heldRow(session.held)] : []),
      ...sessions.filter((other) => other.parentSessionId === id).map(sessionRow),
    ];
    const details = [currentActivity || look.label, session.about];
    return {
      ...row(unfoldable(id, below), sessionName(session), look, details, {
        page: "session",
        id,
      }),
      collapsibleState: below.length ? Expanded : None,
      children: () => below,
    };
  };
  return sessions.filter((session) => !isListed(session.parentSessionId)).map(sessionRow);
}

function heldRow(batch: HeldBatch): Row {
  const look: Look = { label: "Held", icon: "mail", tone: "waiting" };
  const more = batch.messages.length > 1 && `and ${batch.messages.length - 1} more`;
  const label = `Held: ${headline(batch.messages[0]?.text ?? "")}`;
  return {
    ...row(batch.id, label, look, [more, batch.reason], { page: "session", id: batch.sessionId }),
    batch,
    contextValue: batch.actions.map(({ id }) => id).join(" "),
  };
}
