/** Finds the `waypost` program. Nothing in the workspace has a say in which one runs. */

import { constants } from "node:fs";
import { access, stat } from "node:fs/promises";
import { homedir } from "node:os";
import { delimiter, isAbsolute, join } from "node:path";
import * as vscode from "vscode";

export async function findProgram(): Promise<string | undefined> {
  const chosen = vscode.workspace.getConfiguration("waypost").get<string>("path")?.trim();
  const name = chosen ? chosen.replace(/^~(?=\/)/, homedir()) : "waypost";
  // An editor started from the desktop often lacks the folder that pipx and uv install into.
  const folders = [...(process.env.PATH ?? "").split(delimiter), join(homedir(), ".local", "bin")];
  const paths = isAbsolute(name) ? [name] : folders.map((folder) => join(folder, name));
  for (const path of paths.filter((path) => isAbsolute(path))) {
    try {
      await access(path, constants.X_OK);
      if ((await stat(path)).isFile()) return path;
    } catch {
      continue;
    }
  }
  return undefined;
}

export async function locateProgram(): Promise<void> {
  const [file] = (await vscode.window.showOpenDialog({ title: "The waypost program" })) ?? [];
  if (file) await vscode.workspace.getConfiguration("waypost").update("path", file.fsPath, true);
}
