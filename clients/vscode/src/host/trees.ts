/** The Tasks and Sessions views. */

import * as vscode from "vscode";
import type { Desk, Overview, Route } from "../messages";
import type { Batch, Task } from "../protocol";
import * as standing from "../standing";
import { headline, type Look, lookOf, type Tone } from "../standing";
import type { Mirror } from "./mirror";

const { None, Collapsed, Expanded } = vscode.TreeItemCollapsibleState;
const MOST_STEPS_UNFOLDED = 12;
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
  batch?: Batch;
}

export function tree(id: string, mirror: Mirror, rows: (overview: Overview) => Row[]) {
  const changed = new vscode.EventEmitter<undefined>();
  let shown = "";
  const top = () => (mirror.overview.link === "connected" ? rows(mirror.overview) : []);
  // Redrawing takes the hover and its buttons away, so it waits for something to differ.
  mirror.onChange(() => {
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

/** A new id makes the view unfold a row when there comes to be something below it. */
const unfoldable = (id: string, below: unknown[]) => `${below.length ? "+" : "-"}${id}`;

export function taskRows({ tasks, hasOlder }: Overview): Row[] {
  const isOver = (task: Task) => standing.isFinished(task) && !standing.needsPerson(task);
  const live = tasks.filter((task) => !isOver(task));
  live.sort((a, b) => Number(standing.needsPerson(b)) - Number(standing.needsPerson(a)));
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
  const folded = standing.isFinished(task) || nodes.length > MOST_STEPS_UNFOLDED;
  return {
    ...row(
      unfoldable(id, nodes),
      headline(task.objective),
      look,
      [standing.tally(task), look.label],
      {
        page: "task",
        id,
      },
    ),
    task,
    contextValue: standing.CONTROLS.filter((control) => standing.offers(task, control)).join(" "),
    collapsibleState: !task.planned || !nodes.length ? None : folded ? Collapsed : Expanded,
    children: () =>
      nodes.map((node) =>
        row(
          `${id}/${node.id}`,
          headline(node.title),
          standing.NODES[node.state],
          [node.attempt > 1 && `attempt ${node.attempt}`],
          { page: "task", id, nodeId: node.id },
        ),
      ),
  };
}

export function sessionRows(overview: Overview): Row[] {
  const { sessions, held, activity } = overview;
  const isListed = (id?: string) => sessions.some((session) => session.id === id);
  const sessionRow = (session: Desk): Row => {
    const { id } = session;
    const look = standing.SESSIONS[session.state];
    const doing = session.state === "working" && activity[`session:${id}`];
    const below = [
      ...held.filter((batch) => batch.sessionId === id).map(heldRow),
      ...sessions.filter((other) => other.parentSessionId === id).map(sessionRow),
    ];
    const details = [doing || look.label, session.about];
    return {
      ...row(unfoldable(id, below), standing.sessionName(session), look, details, {
        page: "session",
        id,
      }),
      collapsibleState: below.length ? Expanded : None,
      children: () => below,
    };
  };
  return [
    ...held.filter((batch) => !isListed(batch.sessionId)).map(heldRow),
    ...sessions.filter((session) => !isListed(session.parentSessionId)).map(sessionRow),
  ];
}

function heldRow(batch: Batch): Row {
  const look: Look = { label: "Held", icon: "mail", tone: "waiting" };
  const more = batch.messages.length > 1 && `and ${batch.messages.length - 1} more`;
  const label = `Held: ${headline(batch.messages[0]?.text ?? "")}`;
  return {
    ...row(batch.id, label, look, [more, batch.reason], { page: "session", id: batch.sessionId }),
    batch,
    contextValue: "held",
  };
}
