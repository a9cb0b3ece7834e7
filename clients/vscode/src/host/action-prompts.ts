/** A person's decisions: each asks what it must, and makes one call. */

import { dirname } from "node:path";
import * as vscode from "vscode";
import type { Params } from "../messages";
import { AGENTS, type Batch, type Task } from "../protocol";
import { commandsOf, type Control, counted, headline, objected, sessionName } from "../standing";
import type { Daemon } from "./daemon";
import { choose, confirm, one, unlinked } from "./dialogs";
import type { Documents } from "./documents";
import type { Mirror } from "./mirror";

type Worker = Pick<Params<"task/run">, "agent" | "agentCommand">;

export class Controls {
  constructor(
    private readonly daemon: Daemon,
    private readonly mirror: Mirror,
    private readonly documents: Documents,
  ) {}

  readonly task: Record<Control, (task: Task) => Promise<unknown>> = {
    approve: async (task) => {
      const commands = commandsOf(task);
      const steps = task.planned ? `${counted(task.nodes.length, "step")}. ` : "";
      const runs = commands.length ? `Waypost will run:\n${commands.join("\n")}` : "No checks.";
      if (await confirm(`Approve “${headline(task.objective)}”?`, steps + runs, "Approve")) {
        await this.daemon.call("task/approve", { taskId: task.id, revision: task.revision });
      }
    },
    run: (task) => this.run(task),
    answer: async ({ id, pause, revision }) => {
      const prompt = unlinked(pause?.message ?? "");
      const text = await vscode.window.showInputBox({ prompt, ignoreFocusOut: true });
      if (text?.trim()) await this.daemon.call("task/answer", { taskId: id, text, revision });
    },
    accept: async (task) => {
      const choices = objected(task).map((value) => ({
        label: "title" in value ? headline(value.title) : "The task as a whole",
        value,
      }));
      const target = await one("Accept what?", choices, "No review objects to anything.");
      const detail = target?.objection?.text.slice(0, 1000) ?? "";
      if (target && (await confirm("Accept it over this objection?", detail, "Accept"))) {
        const nodeId = "title" in target ? target.id : undefined;
        await this.daemon.call("task/accept", { taskId: task.id, nodeId, revision: task.revision });
      }
    },
    resume: ({ id }) => this.daemon.call("task/resume", { taskId: id }),
    pause: ({ id }) => this.daemon.call("task/pause", { taskId: id }),
    dequeue: ({ id }) => this.daemon.call("queue/remove", { taskId: id }),
    report: ({ id, revision }) => this.documents.report(id, revision),
    cancel: async ({ id, objective }) => {
      const detail = "It cannot be resumed. Its branch and your files stay as they are.";
      if (await confirm(`End “${headline(objective)}” for good?`, detail, "End Task")) {
        await this.daemon.call("task/cancel", { taskId: id });
      }
    },
  };

  async held(verb: "allow" | "cancel" | "move", batch: Batch): Promise<void> {
    const params = { sessionId: batch.sessionId, token: batch.token ?? "" };
    if (verb !== "move") {
      await this.daemon.call(`guard/${verb}`, params);
    } else {
      const others = this.mirror.overview.sessions
        .filter(({ id, parentSessionId }) => id !== batch.sessionId && !parentSessionId)
        .sort((a, b) => Number(b.id === batch.belongsTo) - Number(a.id === batch.belongsTo))
        .map((session) => ({
          label: sessionName(session),
          description: session.about,
          value: session.id,
        }));
      const to = await one("Move it to which session?", others, "No other session is open.");
      if (!to) return;
      await this.daemon.call("guard/move", { ...params, to });
    }
    if (verb !== "cancel") {
      vscode.window.setStatusBarMessage("It goes to the agent with your next message there.", 8000);
    }
  }

  async trust(path: string): Promise<void> {
    const file = vscode.Uri.file(path);
    const read = async () => Buffer.from(await vscode.workspace.fs.readFile(file));
    const shown = await read();
    const options = { viewColumn: vscode.ViewColumn.Beside };
    const { document } = await vscode.window.showTextDocument(file, options);
    const question = "Trust .waypost.toml as it is now? Waypost will run the commands in it.";
    if (!(await vscode.window.showWarningMessage(question, "Trust"))) return;
    // The question can stay open for long, while an agent is at work.
    if (document.isDirty || !shown.equals(await read())) {
      throw new Error("Nothing was trusted: the file has changed. Save it, and read it again.");
    }
    await this.daemon.call("project/trust", { cwd: dirname(path) });
  }

  private async run(task: Task): Promise<void> {
    const taskId = task.id;
    const conduct = async (worker: Worker) => {
      const method = await choose("When?", [
        { label: "Now", value: "task/run" as const },
        { label: "Queue it", description: "when a slot is free", value: "queue/add" as const },
      ]);
      if (method) await this.daemon.call(method, { taskId, ...worker });
    };
    const byCommand = async () => {
      const prompt = "A command that reads its prompt on standard input, run in the worktree";
      const agentCommand = await vscode.window.showInputBox({ prompt, ignoreFocusOut: true });
      if (agentCommand) await conduct({ agentCommand });
    };
    const free = this.mirror.overview.sessions.filter(
      ({ cwd, taskId, parentSessionId }) =>
        !taskId && !parentSessionId && `${cwd ?? ""}/`.startsWith(`${task.cwd}/`),
    );
    const description = "in a worktree of its own";
    const start = await choose<() => Promise<unknown>>("Who does the work?", [
      ...free.map((session) => ({
        label: sessionName(session),
        description: `your open session${session.about ? `: ${session.about}` : ""}`,
        value: () => this.daemon.call("task/attach", { taskId, sessionId: session.id }),
      })),
      ...AGENTS.map((agent) => ({ label: agent, description, value: () => conduct({ agent }) })),
      { label: "The configured agent", description, value: () => conduct({}) },
      { label: "Another command…", description, value: byCommand },
    ]);
    await start?.();
  }
}
