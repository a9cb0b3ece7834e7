/** Notifications and pickers that read no links or icons into agents' text. */

import * as vscode from "vscode";
import { refusalOf } from "./daemon";

export const withoutLinks = (text: string) => text.replaceAll("](", "] (");
const withoutIcons = (text?: string) => text?.replaceAll("$(", "$\u200b(");

export interface Choice<T> {
  label: string;
  description?: string;
  value: T;
}

export async function choose<T>(title: string, choices: Choice<T>[]): Promise<T | undefined> {
  const items = choices.map(({ label, description, value }) => ({
    label: withoutIcons(label) ?? "",
    description: withoutIcons(description),
    value,
  }));
  // Between two pickers, a page takes the focus back for a moment.
  const options = { title, matchOnDescription: true, ignoreFocusOut: true };
  return (await vscode.window.showQuickPick(items, options))?.value;
}

/** Returns the only choice, or asks if there are several, or says `none`. */
export async function chooseIfSeveral<T>(title: string, choices: Choice<T>[], none: string) {
  if (!choices.length) void vscode.window.showInformationMessage(none);
  return choices.length > 1 ? choose(title, choices) : choices[0]?.value;
}

export async function confirm(question: string, detail: string, verb: string): Promise<boolean> {
  const options = { modal: true, detail };
  return (
    (await vscode.window.showInformationMessage(withoutLinks(question), options, verb)) === verb
  );
}

/** Runs what a person asked for, and tells them if it is refused. */
export async function reportingErrors(work: () => unknown): Promise<void> {
  try {
    await work();
  } catch (error) {
    void vscode.window.showErrorMessage(withoutLinks(refusalOf(error).message));
  }
}

export async function chooseFolder(): Promise<string | undefined> {
  const choices = (vscode.workspace.workspaceFolders ?? []).map(({ name, uri }) => ({
    label: name,
    value: uri.fsPath,
  }));
  return chooseIfSeveral(
    "In which folder?",
    choices,
    "Open a folder that is a git repository first.",
  );
}
