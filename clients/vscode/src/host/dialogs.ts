/** Notifications and pickers, which would otherwise read links and icons into agents' text. */

import * as vscode from "vscode";
import { refusalOf } from "./daemon";

export const unlinked = (text: string) => text.replaceAll("](", "] (");
const iconless = (text?: string) => text?.replaceAll("$(", "$\u200b(");

export interface Choice<T> {
  label: string;
  description?: string;
  value: T;
}

export async function choose<T>(title: string, choices: Choice<T>[]): Promise<T | undefined> {
  const items = choices.map(({ label, description, value }) => ({
    label: iconless(label) ?? "",
    description: iconless(description),
    value,
  }));
  // Between two pickers, a page takes the focus back for a moment.
  const options = { title, matchOnDescription: true, ignoreFocusOut: true };
  return (await vscode.window.showQuickPick(items, options))?.value;
}

/** Asks only if there is something to choose. */
export async function one<T>(title: string, choices: Choice<T>[], none: string) {
  if (!choices.length) void vscode.window.showInformationMessage(none);
  return choices.length > 1 ? choose(title, choices) : choices[0]?.value;
}

export async function confirm(question: string, detail: string, verb: string): Promise<boolean> {
  const options = { modal: true, detail };
  return (await vscode.window.showInformationMessage(unlinked(question), options, verb)) === verb;
}

/** Runs what a person asked for, and tells them if it is refused. */
export async function attempt(work: () => unknown): Promise<void> {
  try {
    await work();
  } catch (error) {
    void vscode.window.showErrorMessage(unlinked(refusalOf(error).message));
  }
}

export async function chooseFolder(): Promise<string | undefined> {
  const choices = (vscode.workspace.workspaceFolders ?? []).map(({ name, uri }) => ({
    label: name,
    value: uri.fsPath,
  }));
  return one("In which folder?", choices, "Open a folder that is a git repository first.");
}
