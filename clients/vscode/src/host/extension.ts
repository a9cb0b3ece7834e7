/** Starts the extension: puts its parts together, and registers its commands. */

import * as vscode from "vscode";
import type { Route } from "../messages";
import type { Task } from "../protocol";
import { headline, sessionName } from "../format";
import { lookOf } from "../looks";
import { needsPerson, offers, TASK_COMMANDS } from "../standing";
import { ActionPrompts } from "./action-prompts";
import { Daemon } from "./daemon";
import { reportingErrors, chooseFolder, chooseIfSeveral } from "./dialogs";
import { Documents } from "./documents";
import { DaemonCache } from "./daemon-cache";
import { Pages } from "./pages";
import { locateProgram } from "./executable";
import { badge, showStatus } from "./status-bar";
import { type Row, sessionRows, taskRows, tree } from "./trees";
import { attachAgent, offerSetup } from "./first-run";

export function activate(context: vscode.ExtensionContext): void {
  const daemon = new Daemon();
  const cache = new DaemonCache(daemon);
  const documents = new Documents(daemon);
  const prompts = new ActionPrompts(daemon, cache, documents);
  const pages: Pages = new Pages(context.extensionUri, daemon, cache, async (action) => {
    switch (action.do) {
      case "open":
        return pages.open(action.route);
      case "control":
        return prompts.task(action.control, await daemon.call("task/get", action));
      case "held":
        return prompts.held(action.verb, action.batch);
      case "diff":
        return documents.diff(action.reviewId, action.path);
      case "file":
        return documents.file(action.cwd, action.path, action.line, action.reviewId);
      case "evidence":
        return documents.evidence(action.reviewId, action.evidenceId, action.quote);
      case "output":
        return documents.output(action.outputId);
      case "trust":
        return prompts.trust(action.path);
    }
  });
  const tasksView = tree("waypost.tasks", cache, taskRows);
  const sessionsView = tree("waypost.sessions", cache, sessionRows);
  const status = vscode.window.createStatusBarItem("waypost", vscode.StatusBarAlignment.Left);
  status.name = "Waypost";

  let link: string | undefined;
  cache.onChange(() => {
    const { overview } = cache;
    showStatus(status, overview);
    tasksView.badge = badge(overview.tasks.filter(needsPerson).length, "task");
    sessionsView.badge = badge(overview.sessions.filter(needsPerson).length, "session");
    if (link === overview.link) return;
    link = overview.link;
    void vscode.commands.executeCommand("setContext", "waypost.link", link);
    void offerSetup(context.globalState, overview);
  });

  const commands = createCommands(daemon, cache, prompts, pages);
  context.subscriptions.push(
    daemon,
    daemon.log,
    tasksView,
    sessionsView,
    status,
    documents.register(),
    pages.register(),
    vscode.workspace.onDidGrantWorkspaceTrust(() => daemon.connect()),
    vscode.workspace.onDidChangeWorkspaceFolders(() => cache.refresh()),
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration("waypost.path")) void daemon.connect();
    }),
    ...Object.entries(commands).map(([name, run]) =>
      vscode.commands.registerCommand(`waypost.${name}`, (given: never) =>
        reportingErrors(() => run(given)),
      ),
    ),
  );
  void daemon.connect();
}

/** Returns the commands by name. The daemon registers some too, so none may share its names. */
function createCommands(daemon: Daemon, cache: DaemonCache, prompts: ActionPrompts, pages: Pages) {
  const tasks = (fits: (task: Task) => boolean) =>
    cache.overview.tasks.filter(fits).map((value) => ({
      label: headline(value.objective),
      description: lookOf(value).label,
      value,
    }));
  const held = () =>
    cache.overview.sessions
      .flatMap(({ held }) => held ?? [])
      .map((value) => ({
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
    older: () => cache.showOlder(),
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
        ...cache.overview.sessions.filter(needsPerson).map((session) => ({
          label: headline(session.held?.messages[0]?.text ?? sessionName(session)),
          description: lookOf(session).label,
          value: { page: "session", id: session.id } as const,
        })),
      ];
      await open(
        await chooseIfSeveral<Route>("Waiting for you", choices, "Nothing waits for you."),
      );
    },
    "task.open": async () => {
      const task = await chooseIfSeveral(
        "Which task?",
        tasks(() => true),
        "There are no tasks here yet.",
      );
      await open(task && { page: "task", id: task.id });
    },
    "session.open": async () => {
      const choices = cache.overview.sessions.map((session) => ({
        label: sessionName(session),
        description: session.about,
        value: { page: "session", id: session.id } as const,
      }));
      await open(await chooseIfSeveral("Which session?", choices, "No session is open."));
    },
  };
  for (const control of TASK_COMMANDS) {
    commands[`task.${control}`] = async (row?: Row) => {
      const fitting = tasks((task) => offers(task, control));
      const task =
        row?.task ?? (await chooseIfSeveral("Which task?", fitting, "No task is at that point."));
      if (task) await prompts.task(control, task);
    };
  }
  for (const verb of ["allow", "cancel", "move"] as const) {
    commands[`held.${verb}`] = async (row?: Row) => {
      const batch =
        row?.batch ?? (await chooseIfSeveral("Which message?", held(), "No message is held."));
      if (batch) await prompts.held(verb, batch);
    };
  }
  return commands;
}
