/** The parts, put together, and their commands. */

import * as vscode from "vscode";
import type { Route } from "../messages";
import type { Task } from "../protocol";
import { CONTROLS, headline, lookOf, needsPerson, offers, sessionName } from "../standing";
import { Controls } from "./controls";
import { Daemon } from "./daemon";
import { attempt, chooseFolder, one } from "./dialogs";
import { Documents } from "./documents";
import { Mirror } from "./mirror";
import { Pages } from "./pages";
import { locateProgram } from "./program";
import { badge, showStatus } from "./status";
import { type Row, sessionRows, taskRows, tree } from "./trees";
import { attachAgent, welcome } from "./welcome";

export function activate(context: vscode.ExtensionContext): void {
  const daemon = new Daemon();
  const mirror = new Mirror(daemon);
  const documents = new Documents(daemon);
  const controls = new Controls(daemon, mirror, documents);
  const pages: Pages = new Pages(context.extensionUri, daemon, mirror, async (action) => {
    switch (action.do) {
      case "open":
        return pages.open(action.route);
      case "control":
        return controls.task[action.control](await daemon.call("task/get", action));
      case "held":
        return controls.held(action.verb, action.batch);
      case "diff":
        return documents.diff(action.reviewId, action.path);
      case "file":
        return documents.file(action.cwd, action.path, action.line, action.reviewId);
      case "evidence":
        return documents.evidence(action.reviewId, action.evidenceId, action.quote);
      case "output":
        return documents.output(action.outputId);
      case "trust":
        return controls.trust(action.path);
    }
  });
  const tasksView = tree("waypost.tasks", mirror, taskRows);
  const sessionsView = tree("waypost.sessions", mirror, sessionRows);
  const status = vscode.window.createStatusBarItem("waypost", vscode.StatusBarAlignment.Left);
  status.name = "Waypost";

  let link: string | undefined;
  mirror.onChange(() => {
    const { overview } = mirror;
    showStatus(status, overview);
    tasksView.badge = badge(overview.tasks.filter(needsPerson).length, "task");
    sessionsView.badge = badge(overview.held.length, "held message");
    if (link === overview.link) return;
    link = overview.link;
    void vscode.commands.executeCommand("setContext", "waypost.link", link);
    void welcome(context.globalState, overview);
  });

  const commands = commandsOf(daemon, mirror, controls, pages);
  context.subscriptions.push(
    daemon,
    daemon.log,
    tasksView,
    sessionsView,
    status,
    documents.register(),
    pages.register(),
    vscode.workspace.onDidGrantWorkspaceTrust(() => daemon.connect()),
    vscode.workspace.onDidChangeWorkspaceFolders(() => mirror.refresh()),
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration("waypost.path")) void daemon.connect();
    }),
    ...Object.entries(commands).map(([name, run]) =>
      vscode.commands.registerCommand(`waypost.${name}`, (given: never) =>
        attempt(() => run(given)),
      ),
    ),
  );
  void daemon.connect();
}

/** The daemon registers commands too, so no name here may be one of its own. */
function commandsOf(daemon: Daemon, mirror: Mirror, controls: Controls, pages: Pages) {
  const tasks = (fits: (task: Task) => boolean) =>
    mirror.overview.tasks.filter(fits).map((value) => ({
      label: headline(value.objective),
      description: lookOf(value).label,
      value,
    }));
  const held = () =>
    mirror.overview.held.map((value) => ({
      label: headline(value.messages[0]?.text ?? ""),
      description: "Held message",
      value,
    }));
  const open = (route?: Route) => route && pages.open(route);

  const commands: Record<string, (given: never) => unknown> = {
    page: open,
    board: () => open({ page: "board" }),
    newTask: () => open({ page: "new" }),
    consult: () => open({ page: "consult" }),
    older: () => mirror.showOlder(),
    reconnect: () => daemon.connect(),
    locate: locateProgram,
    attachAgent: () => attachAgent(daemon),
    review: async () => {
      const cwd = await chooseFolder();
      if (cwd) await open({ page: "review", id: (await daemon.call("review/verify", { cwd })).id });
    },
    waiting: async () => {
      const choices = [
        ...tasks(needsPerson).map((c) => ({
          ...c,
          value: { page: "task", id: c.value.id } as const,
        })),
        ...held().map((c) => ({
          ...c,
          value: { page: "session", id: c.value.sessionId } as const,
        })),
      ];
      await open(await one<Route>("Waiting for you", choices, "Nothing waits for you."));
    },
    "task.open": async () => {
      const task = await one(
        "Which task?",
        tasks(() => true),
        "There are no tasks here yet.",
      );
      await open(task && { page: "task", id: task.id });
    },
    "session.open": async () => {
      const choices = mirror.overview.sessions.map((session) => ({
        label: sessionName(session),
        description: session.about,
        value: { page: "session", id: session.id } as const,
      }));
      await open(await one("Which session?", choices, "No session is open."));
    },
  };
  for (const control of CONTROLS) {
    commands[`task.${control}`] = async (row?: Row) => {
      const fitting = tasks((task) => offers(task, control));
      const task = row?.task ?? (await one("Which task?", fitting, "No task is at that point."));
      if (task) await controls.task[control](task);
    };
  }
  for (const verb of ["allow", "cancel", "move"] as const) {
    commands[`held.${verb}`] = async (row?: Row) => {
      const batch = row?.batch ?? (await one("Which message?", held(), "No message is held."));
      if (batch) await controls.held(verb, batch);
    };
  }
  return commands;
}
