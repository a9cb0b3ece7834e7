/** Carries out a person's actions: asks for what each needs, then makes its call. */

import { dirname } from "node:path";
import * as vscode from "vscode";
import { commandsOf, counted, headline, sessionName } from "../format";
import {
  callOf,
  findAction,
  findActions,
  isFreeIn,
  standingOf,
  type TaskCommand,
} from "../standing";
import type { HeldBatch, HeldVerb, Params } from "../messages";
import { type Action, AGENTS, type Task } from "../protocol";
import type { Daemon } from "./daemon";
import type { DaemonCache } from "./daemon-cache";
import { choose, confirm, chooseIfSeveral, withoutLinks } from "./dialogs";
import type { Documents } from "./documents";

type Worker = Pick<Params<"task/run">, "agent" | "agentCommand">;

export class ActionPrompts {
  constructor(
    private readonly daemon: Daemon,
    private readonly cache: DaemonCache,
    private readonly documents: Documents,
  ) {}

  async task(command: TaskCommand, task: Task): Promise<void> {
    if (command === "report") return this.documents.report(task.id, task.revision);
    if (command === "tell") return this.tell(task);
    const choices = findActions(task, command).map((value) => ({ label: value.title, value }));
    const action = await chooseIfSeveral("Which?", choices, "The task is not at that point.");
    if (!action) return;
    if (command === "run") return this.run(task, action);
    if (action.inputParam) return this.takeWithInput(task, action);
    const question = confirmationOf(task, action);
    if (!question || (await confirm(...question))) await this.take(action);
  }

  async held(verb: HeldVerb, batch: HeldBatch): Promise<void> {
    const action = findAction(batch, `${verb}Held`);
    if (!action) throw new Error("No other session is open.");
    if (verb === "move") {
      const others = this.cache.overview.sessions
        .filter((s) => s.id !== batch.sessionId && !s.parentSessionId && !s.outcome)
        .sort((a, b) => Number(b.id === batch.belongsTo) - Number(a.id === batch.belongsTo))
        .map((session) => ({
          label: sessionName(session),
          description: session.about,
          value: session.id,
        }));
      const to = await chooseIfSeveral(
        "Move it to which session?",
        others,
        "No other session is open.",
      );
      if (!to) return;
      await this.take(action, to, { to });
    } else {
      await this.take(action);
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

  private async take(action: Action, input?: unknown, more?: object): Promise<void> {
    await this.daemon.call(...callOf(action, input, more));
  }

  /** The input is an answer, or the new value of the limit that stopped the task. */
  private async takeWithInput(task: Task, action: Action): Promise<void> {
    const isLimit = action.id === "resume";
    const prompt = withoutLinks(standingOf(task).detail);
    const placeHolder = isLimit ? "New limit" : undefined;
    const text = await vscode.window.showInputBox({ prompt, placeHolder, ignoreFocusOut: true });
    if (text?.trim()) await this.take(action, isLimit ? Number(text) : text);
  }

  /** For a complete task this proposes a repair, which the person then confirms. */
  private async tell(task: Task): Promise<void> {
    const prompt = "Your answer, advice or objection, for the agent";
    const text = await vscode.window.showInputBox({ prompt, ignoreFocusOut: true });
    if (text?.trim()) await this.daemon.call("task/tell", { taskId: task.id, text });
  }

  private async run(task: Task, run: Action): Promise<void> {
    const [enqueue, attach] = [findAction(task, "enqueue"), findAction(task, "attach")];
    const conduct = async (worker: Worker) => {
      const action = enqueue
        ? await choose("When?", [
            { label: "Now", value: run },
            { label: enqueue.title, description: "when a slot is free", value: enqueue },
          ])
        : run;
      if (action) await this.take(action, undefined, worker);
    };
    const byCommand = async () => {
      const prompt = "A command that reads its prompt on standard input, run in the worktree";
      const agentCommand = await vscode.window.showInputBox({ prompt, ignoreFocusOut: true });
      if (agentCommand) await conduct({ agentCommand });
    };
    const free = this.cache.overview.sessions.filter((session) => isFreeIn(session, task.cwd));
    const description = run.params.inPlace ? "in this checkout" : "in a worktree of its own";
    const start = await choose<() => Promise<unknown>>("Who does the work?", [
      ...(attach
        ? free.map((session) => ({
            label: sessionName(session),
            description: `your open session${session.about ? `: ${session.about}` : ""}`,
            value: () => this.take(attach, session.id),
          }))
        : []),
      ...AGENTS.map((agent) => ({ label: agent, description, value: () => conduct({ agent }) })),
      { label: "The configured agent", description, value: () => conduct({}) },
      { label: "Another command…", description, value: byCommand },
    ]);
    await start?.();
  }
}

/** Returns what to ask before an action that is hard to undo, as the arguments of `confirm`. */
function confirmationOf(task: Task, action: Action): Parameters<typeof confirm> | undefined {
  const name = `“${headline(task.objective)}”`;
  switch (action.id) {
    case "approve": {
      const commands = commandsOf(task);
      const steps = task.planned ? `${counted(task.nodes.length, "step")}. ` : "";
      const runs = commands.length ? `Waypost will run:\n${commands.join("\n")}` : "No checks.";
      return [`Approve ${name}?`, steps + runs, action.title];
    }
    case "accept": {
      const node = task.nodes.find(({ id }) => !task.planned || id === action.params.nodeId);
      const detail = (node ?? task).objection?.text.slice(0, 1000) ?? "";
      return ["Accept it over this objection?", detail, "Accept"];
    }
    case "land": {
      const detail = "If that branch has moved, the two are combined and reviewed first.";
      return [`Land ${name} on ${task.target ?? "its target"}?`, detail, "Land"];
    }
    case "openPullRequest": {
      const verb = task.landing?.url ? "Update the" : "Open a";
      return [`${verb} pull request for ${name}?`, "Its branch is pushed.", "Push"];
    }
    case "cancel": {
      const detail = "It cannot be resumed. Its branch and your files stay as they are.";
      return [`End ${name} for good?`, detail, "End Task"];
    }
  }
  return undefined;
}
