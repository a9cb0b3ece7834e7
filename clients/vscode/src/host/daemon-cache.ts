/** Keeps a copy of the daemon's tasks and sessions. An event only says what to read again. */

import * as vscode from "vscode";
import type { HeldBatch, Overview } from "../messages";
import type { Batch, Event, Session, Task } from "../protocol";
import { findAction } from "../standing";
import { type Daemon, refusalOf } from "./daemon";

const DEBOUNCE_MS = 120;
const HISTORY_PAGE = 30;
const MAX_LISTED = 1000;
/** After these, a session may have another task or none. */
const TASK_HANDOVER_EVENTS = ["task/created", "task/attached", "task/accepted", "task/cancelled"];
/** It can bring back a task that is too old to be listed. */
const REOPEN_EVENT = "task/repairConfirmed";
const CALL_EVENTS = ["session/call", "session/result"];

export class DaemonCache {
  overview: Overview = {
    link: "connecting",
    folders: [],
    tasks: [],
    hasOlder: false,
    sessions: [],
    activity: {},
  };
  private readonly changed = new vscode.EventEmitter<string[]>();
  /** Gives the subjects that have new events. */
  readonly onChange = this.changed.event;
  private readonly due = new Set<string>();
  /** Tasks that are in no list. Their events still reach a page that shows one. */
  private readonly unlisted = new Set<string>();
  private everything = true;
  private sessionsDue = false;
  private reading = false;
  private pages = 1;

  constructor(private readonly daemon: Daemon) {
    daemon.onLink(() => {
      // Events are missed while the link is down, so the latest known may not be the latest.
      this.overview.activity = {};
      this.refresh();
    });
    daemon.onEvent((event) => this.onEvent(event));
  }

  task = (id: string | undefined) => this.overview.tasks.find((task) => task.id === id);

  showOlder(): void {
    this.pages++;
    this.refresh();
  }

  refresh(): void {
    this.everything = true;
    this.unlisted.clear();
    void this.catchUp();
  }

  private onEvent({ subject, kind, summary }: Event): void {
    if (kind === REOPEN_EVENT) this.unlisted.delete(subject);
    const { activity } = this.overview;
    if (subject.startsWith("task:") ? kind !== "task/spent" : CALL_EVENTS.includes(kind)) {
      activity[subject] = summary;
    } else if (kind === "session/turnEnd") {
      activity[subject] = "";
    }
    // An agent's calls come fast, and change nothing that is listed once it is at work.
    const isAtWork = this.overview.sessions.some(
      ({ id, state }) => `session:${id}` === subject && state === "working",
    );
    this.sessionsDue ||= TASK_HANDOVER_EVENTS.includes(kind);
    this.sessionsDue ||=
      subject.startsWith("session:") && !(isAtWork && CALL_EVENTS.includes(kind));
    this.due.add(subject);
    void this.catchUp();
  }

  private async catchUp(): Promise<void> {
    if (this.reading) return;
    this.reading = true;
    while (this.everything || this.due.size) {
      const [everything, subjects] = [this.everything, [...this.due]];
      this.everything = false;
      this.due.clear();
      const link = this.daemon.link;
      try {
        if (link === "connected") await this.read(everything, subjects);
      } catch (error) {
        this.daemon.log.warn(refusalOf(error).message);
      }
      this.overview = { ...this.overview, link };
      this.changed.fire(subjects);
      await new Promise((resolve) => setTimeout(resolve, DEBOUNCE_MS));
    }
    this.reading = false;
  }

  private async read(everything: boolean, subjects: string[]): Promise<void> {
    const ids = subjects
      .filter((s) => s.startsWith("task:") && !this.unlisted.has(s))
      .map((s) => s.slice("task:".length));
    if (everything || ids.some((id) => !this.task(id))) {
      await this.readTasks();
      for (const id of ids.filter((id) => !this.task(id))) this.unlisted.add(`task:${id}`);
    } else if (ids.length) {
      const fresh = await Promise.all(
        ids.map((taskId) => this.daemon.call("task/get", { taskId })),
      );
      const tasks = this.overview.tasks.map((old) => fresh.find(({ id }) => id === old.id) ?? old);
      this.overview = { ...this.overview, tasks };
    }
    if (everything || this.sessionsDue) {
      this.sessionsDue = false;
      await this.readSessions();
    }
  }

  private async readTasks(): Promise<void> {
    const folders = (vscode.workspace.workspaceFolders ?? []).map(({ uri }) => uri.fsPath);
    const tasks = new Map<string, Task>();
    let hasOlder = false;
    const list = async (cwd: string, unfinished: boolean, limit: number, pages: number) => {
      let cursor: number | undefined;
      do {
        const page = await this.daemon.call("task/list", { cwd, unfinished, cursor, limit });
        for (const task of page.tasks) tasks.set(task.id, task);
        cursor = page.nextCursor;
      } while (cursor !== undefined && --pages);
      hasOlder ||= cursor !== undefined;
    };
    for (const cwd of folders) {
      try {
        await list(cwd, true, MAX_LISTED, Infinity);
        await list(cwd, false, HISTORY_PAGE, this.pages);
      } catch (error) {
        // A folder that is no git repository has no tasks.
        if (refusalOf(error).reason !== "setup") throw error;
      }
    }
    const newestFirst = [...tasks.values()].sort((a, b) => b.createdAt.localeCompare(a.createdAt));
    this.overview = { ...this.overview, folders, tasks: newestFirst, hasOlder };
  }

  private async readSessions(): Promise<void> {
    const [{ sessions: open }, { windows }, { batches }] = await Promise.all([
      this.daemon.call("session/list", { limit: MAX_LISTED }),
      this.daemon.call("guard/status", {}),
      this.daemon.call("guard/pending", { limit: MAX_LISTED }),
    ]);
    const known = new Map(windows.map((window) => [window.sessionId, window]));
    // A session can close while it holds a message.
    const closed = batches.filter(({ sessionId }) => !open.some(({ id }) => id === sessionId));
    const read = await Promise.allSettled(
      closed.map(({ sessionId }) => this.daemon.call("session/get", { sessionId })),
    );
    const sessions = [...open, ...read.flatMap((each) => ("value" in each ? each.value : []))];
    // An agent that crashed never closes its session. The guard knows which have fallen silent.
    const shown = sessions
      .filter(({ id, taskId }) => known.has(id) || taskId)
      .map((session) => ({
        ...session,
        about: known.get(session.id)?.about,
        held: heldBatch(session, batches),
      }));
    const listed = new Set(sessions.map(({ id }) => `session:${id}`));
    const activity = Object.fromEntries(
      Object.entries(this.overview.activity).filter(
        ([subject]) => subject.startsWith("task:") || listed.has(subject) || this.due.has(subject),
      ),
    );
    this.overview = { ...this.overview, sessions: shown, activity };
  }
}

/** Returns what the session holds. The token ties its actions to the very messages shown. */
function heldBatch(session: Session, batches: Batch[]): HeldBatch | undefined {
  const batch = batches.find(({ sessionId }) => sessionId === session.id);
  const isCurrent = batch && findAction(session, "allowHeld")?.params.token === batch.token;
  return isCurrent ? { ...batch, actions: session.actions } : undefined;
}
