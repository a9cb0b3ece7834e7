/** Snapshots, evidence and output, as read-only documents in the editor's own views. */

import * as vscode from "vscode";
import { folderName } from "../format";
import type { Daemon } from "./daemon";

const SCHEME = "waypost";

type Source =
  | { of: "before" | "after"; reviewId: string; path: string }
  | { of: "evidence"; reviewId: string; evidenceId: string }
  | { of: "output"; outputId: string }
  | { of: "report"; taskId: string; revision: number };

/** The name gives the tab its title, and the text its language. */
const uriOf = (name: string, source: Source) =>
  vscode.Uri.from({ scheme: SCHEME, path: `/${name}`, query: JSON.stringify(source) });

const side = (of: "before" | "after", reviewId: string, path: string) =>
  uriOf(path, { of, reviewId, path });

export class Documents implements vscode.TextDocumentContentProvider {
  constructor(private readonly daemon: Daemon) {}

  register = () => vscode.workspace.registerTextDocumentContentProvider(SCHEME, this);

  async provideTextDocumentContent(uri: vscode.Uri): Promise<string> {
    const source = JSON.parse(uri.query) as Source;
    switch (source.of) {
      case "evidence":
        return (await this.item(source.reviewId, source.evidenceId)).text;
      case "output":
        return (await this.daemon.call("review/output", source)).text;
      case "report":
        return (await this.daemon.call("review/report", source)).markdown;
      default:
        return (await this.daemon.call("review/file", source))[source.of] ?? "";
    }
  }

  async diff(reviewId: string, only?: string): Promise<void> {
    const review = await this.daemon.call("review/get", { reviewId });
    const what = review.nodeId ? `${review.nodeId}, attempt ${review.attempt ?? 1}` : review.id;
    const paths = only ? [only] : review.changes.map(({ path }) => path);
    const pair = (path: string) => [side("before", reviewId, path), side("after", reviewId, path)];
    if (paths.length === 1 && paths[0]) {
      // Its refusal of a binary file says more than the diff editor would.
      await this.daemon.call("review/file", { reviewId, path: paths[0] });
      const title = `${folderName(paths[0])} (${what})`;
      await vscode.commands.executeCommand("vscode.diff", ...pair(paths[0]), title);
    } else {
      const files = paths.map((path) => [side("after", reviewId, path), ...pair(path)]);
      await vscode.commands.executeCommand("vscode.changes", `Changes (${what})`, files);
    }
  }

  /** The file itself if it is still there, and else as it was reviewed. */
  async file(cwd: string, path: string, line: number | undefined, reviewId: string) {
    const uri = vscode.Uri.joinPath(vscode.Uri.file(cwd), path);
    const row = (line ?? 1) - 1;
    try {
      await vscode.workspace.fs.stat(uri);
    } catch {
      await this.diff(reviewId, path);
      return;
    }
    await vscode.window.showTextDocument(uri, { selection: new vscode.Range(row, 0, row, 0) });
  }

  async evidence(reviewId: string, evidenceId: string, quote = ""): Promise<void> {
    const { kind } = await this.item(reviewId, evidenceId);
    const name = `Evidence ${evidenceId}.${kind === "diff" ? "diff" : "txt"}`;
    const uri = uriOf(name, { of: "evidence", reviewId, evidenceId });
    const document = await vscode.workspace.openTextDocument(uri);
    const words = quote.trim().split(/\s+/);
    const pattern = words.map((word) => word.replace(/[^\w]/g, "\\$&")).join("\\s+");
    const found = new RegExp(pattern).exec(document.getText());
    const [start, length] = [found?.index ?? 0, found?.[0].length ?? 0];
    const selection = new vscode.Range(
      document.positionAt(start),
      document.positionAt(start + length),
    );
    await vscode.window.showTextDocument(document, { selection });
  }

  async output(outputId: string): Promise<void> {
    await vscode.window.showTextDocument(uriOf("Check output.log", { of: "output", outputId }));
  }

  async report(taskId: string, revision: number): Promise<void> {
    const uri = uriOf(`Report ${taskId}.md`, { of: "report", taskId, revision });
    await vscode.window.showTextDocument(uri);
  }

  private async item(reviewId: string, id: string) {
    const { evidence } = await this.daemon.call("review/evidence", { reviewId });
    const item = evidence.find((each) => each.id === id);
    if (!item) throw new Error(`Review ${reviewId} has no evidence ${id}.`);
    return item;
  }
}
