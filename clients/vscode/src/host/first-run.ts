/** Offers, once each, the things to set up on the first run. */

import { execFile } from "node:child_process";
import * as vscode from "vscode";
import type { Overview } from "../messages";
import { HARNESSES, type Installed } from "../protocol";
import { choose, chooseFolder, withoutLinks } from "./dialogs";
import type { Daemon } from "./daemon";

export async function offerSetup(memory: vscode.Memento, overview: Overview): Promise<void> {
  const offer = async (key: string, message: string, title: string, command: string) => {
    if (memory.get(key)) return;
    await memory.update(key, true);
    if (await vscode.window.showInformationMessage(message, title)) {
      await vscode.commands.executeCommand(command);
    }
  };
  if (overview.link === "missing") {
    const message = "The Waypost extension needs the waypost program, and did not find it.";
    await offer("toldOfProgram", message, "How to Install It", "waypost.tasks.focus");
  } else if (overview.link === "connected" && overview.folders.length) {
    const message = "Waypost is ready. Attach your coding agent, so that it can supervise it?";
    if (overview.sessions.length) await memory.update("offeredToAttach", true);
    await offer("offeredToAttach", message, "Attach an Agent", "waypost.attachAgent");
  }
}

export async function attachAgent({ program, log }: Daemon): Promise<void> {
  const cwd = await chooseFolder();
  if (!cwd || !program) return;
  const agent = await choose(
    "Attach which agent to this project?",
    Object.entries(HARNESSES).map(([value, label]) => ({
      label,
      description: `waypost install ${value}`,
      value,
    })),
  );
  if (!agent) return;
  // By the program and not by the method, since only it knows where it is installed.
  const done = await new Promise<string>((resolve, reject) => {
    execFile(program, ["install", agent, "--json"], { cwd }, (error, out, complaint) => {
      if (error) reject(new Error(complaint.trim() || out.trim() || error.message));
      else resolve(out);
    });
  });
  const { title, steps, notes } = JSON.parse(done) as Installed;
  for (const note of notes) log.info(note);
  const next = "In a new session, /task OBJECTIVE has the work supervised.";
  const said = [`Waypost is attached to ${title} in this project.`, ...steps, next].join(" ");
  void vscode.window.showInformationMessage(withoutLinks(said), "OK");
}
