/** Webview panels. Each loads the one bundle, and is told which page to be. */

import { randomUUID } from "node:crypto";
import * as vscode from "vscode";
import type { HostAction, Route, ToHost, ToPage } from "../messages";
import { headline, sessionName } from "../format";
import { type Daemon, refusalOf } from "./daemon";
import { reportingErrors } from "./dialogs";
import type { DaemonCache } from "./daemon-cache";

const VIEW_TYPE = "waypost";

interface Page {
  panel: vscode.WebviewPanel;
  route: Route;
}

const keyOf = (route: Route) => ("id" in route ? `${route.page}:${route.id}` : route.page);

export class Pages implements vscode.WebviewPanelSerializer<Route | undefined> {
  private readonly pages = new Map<string, Page>();

  constructor(
    private readonly root: vscode.Uri,
    private readonly daemon: Daemon,
    private readonly cache: DaemonCache,
    private readonly act: (action: Exclude<HostAction, { do: "close" }>) => unknown,
  ) {
    cache.onChange((changed) => {
      for (const page of this.pages.values()) this.update(page, changed);
    });
  }

  register = () => vscode.window.registerWebviewPanelSerializer(VIEW_TYPE, this);

  async open(wanted: Route): Promise<void> {
    let route = wanted;
    if (route.page === "review") {
      const { taskId, nodeId, id } = await this.daemon.call("review/get", { reviewId: route.id });
      if (taskId) route = { page: "task", id: taskId, nodeId, reviewId: id };
    }
    const page = this.pages.get(keyOf(route));
    if (page) {
      page.route = route;
      page.panel.reveal();
      post(page, { type: "route", route });
    } else {
      // Retained, so that half a typed answer survives a look at the diff.
      const options = { retainContextWhenHidden: true, enableFindWidget: true };
      const column = vscode.ViewColumn.Active;
      this.adopt(vscode.window.createWebviewPanel(VIEW_TYPE, "Waypost", column, options), route);
    }
  }

  deserializeWebviewPanel(panel: vscode.WebviewPanel, route?: Route): Promise<void> {
    if (route && !this.pages.has(keyOf(route))) this.adopt(panel, route);
    else panel.dispose();
    return Promise.resolve();
  }

  private adopt(panel: vscode.WebviewPanel, route: Route): void {
    const page = { panel, route };
    const { webview } = panel;
    const dist = vscode.Uri.joinPath(this.root, "dist");
    const address = (name: string) =>
      webview.asWebviewUri(vscode.Uri.joinPath(dist, name)).toString();
    const nonce = randomUUID();
    const policy = [
      "default-src 'none'",
      "base-uri 'none'",
      "form-action 'none'",
      `script-src 'nonce-${nonce}'`,
      `style-src ${webview.cspSource}`,
      `font-src ${webview.cspSource}`,
    ];
    this.pages.set(keyOf(route), page);
    panel.onDidDispose(() => this.pages.delete(keyOf(route)));
    panel.title = this.title(route);
    panel.iconPath = vscode.Uri.joinPath(this.root, "media", "waypost.svg");
    webview.options = { enableScripts: true, localResourceRoots: [dist] };
    webview.onDidReceiveMessage((message: ToHost) => this.receive(page, message));
    webview.html = `<!doctype html>
      <html lang="en">
        <head>
          <meta charset="utf-8">
          <meta http-equiv="Content-Security-Policy" content="${policy.join("; ")}">
          <link rel="stylesheet" href="${address("page.css")}">
        </head>
        <body><script nonce="${nonce}" src="${address("page.js")}"></script></body>
      </html>`;
  }

  private async receive(page: Page, message: ToHost): Promise<void> {
    if (message.type === "ready") {
      post(page, { type: "route", route: page.route });
      this.update(page, []);
    } else if (message.type === "act") {
      const { action } = message;
      await reportingErrors(() =>
        action.do === "close" ? page.panel.dispose() : this.act(action),
      );
    } else {
      const answer = await this.daemon.call(message.method, message.params).then(
        (result) => ({ result }),
        (error: unknown) => ({ refusal: refusalOf(error) }),
      );
      if (this.pages.get(keyOf(page.route)) === page) {
        post(page, { type: "reply", id: message.id, ...answer });
      }
    }
  }

  private update(page: Page, changed: string[]): void {
    const { route } = page;
    const { overview } = this.cache;
    // Only the board needs every task, and a history can be long.
    const isShown = ({ id }: { id: string }) =>
      route.page === "board" || (route.page === "task" && route.id === id);
    page.panel.title = this.title(route);
    const tasks = overview.tasks.filter(isShown);
    post(page, { type: "overview", overview: { ...overview, tasks }, changed });
  }

  private title(route: Route): string {
    switch (route.page) {
      case "task":
        return headline(this.cache.task(route.id)?.objective ?? `Task ${route.id}`, 32);
      case "session": {
        const session = this.cache.overview.sessions.find(({ id }) => id === route.id);
        return session ? sessionName(session) : "Session";
      }
      default:
        return { board: "Board", new: "New Task", consult: "Ask", review: "Review" }[route.page];
    }
  }
}

function post(page: Page, message: ToPage): void {
  void page.panel.webview.postMessage(message);
}
