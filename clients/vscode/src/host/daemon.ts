/** The connection to the daemon, made again whenever it is lost. */

import { homedir } from "node:os";
import * as vscode from "vscode";
import {
  CloseAction,
  ErrorAction,
  LanguageClient,
  ResponseError,
  RevealOutputChannelOn,
} from "vscode-languageclient/node";
import type { ConnectionState, Method, Params, Refusal, Result, Route } from "../messages";
import type { Event } from "../protocol";
import { findProgram } from "./executable";

const RETRY_DELAYS_MS = [300, 1000, 3000, 10_000, 30_000];
const STEADY_MS = 10_000;
/** The daemon opens reports as files of these names. Here, pages stand in for them. */
const REPORT = /\/waypost-(task|review)-([\w-]+)\.md$/;

/** A client that shows no errors itself: the Tasks view says what went wrong, once. */
class QuietClient extends LanguageClient {
  override error(message: string, data?: unknown): void {
    super.error(message, data, false);
  }
}

export class Daemon implements vscode.Disposable {
  link: ConnectionState = "connecting";
  program?: string;
  readonly log = vscode.window.createOutputChannel("Waypost", { log: true });
  private readonly linked = new vscode.EventEmitter<ConnectionState>();
  private readonly published = new vscode.EventEmitter<Event>();
  readonly onLink = this.linked.event;
  readonly onEvent = this.published.event;
  private client?: LanguageClient;
  private retry?: NodeJS.Timeout;
  private failures = 0;
  private connecting = Promise.resolve();

  async call<M extends Method>(method: M, params: Params<M>): Promise<Result<M>> {
    if (!this.client?.isRunning()) throw new Error("Waypost is not connected. Try again shortly.");
    return this.client.sendRequest(method, params);
  }

  connect(): Promise<void> {
    this.connecting = this.connecting.then(() => this.replace());
    return this.connecting;
  }

  dispose(): void {
    void this.disconnect();
  }

  private async disconnect(): Promise<void> {
    const client = this.client;
    this.client = undefined;
    clearTimeout(this.retry);
    await client?.dispose().catch(() => undefined);
  }

  private async replace(): Promise<void> {
    await this.disconnect();
    this.program = vscode.workspace.isTrusted ? await findProgram() : undefined;
    if (!this.program) {
      this.setLink(vscode.workspace.isTrusted ? "missing" : "untrusted");
      return;
    }
    if (this.link !== "failed") this.setLink("connecting");
    const client = (this.client = this.create(this.program));
    try {
      client.onNotification("events/publish", (event: Event) => this.published.fire(event));
      await client.start();
      await this.call("events/subscribe", {});
      this.setLink("connected");
    } catch (error) {
      this.log.error(refusalOf(error).message);
      this.lost(client);
    }
  }

  private lost(client: LanguageClient): void {
    if (client !== this.client) return;
    clearTimeout(this.retry);
    this.setLink(this.link === "connected" ? "connecting" : "failed");
    const pause = RETRY_DELAYS_MS[Math.min(this.failures++, RETRY_DELAYS_MS.length - 1)];
    this.retry = setTimeout(() => void this.connect(), pause);
  }

  private setLink(link: ConnectionState): void {
    this.link = link;
    this.linked.fire(link);
    if (link === "connected") this.retry = setTimeout(() => (this.failures = 0), STEADY_MS);
  }

  private create(command: string): LanguageClient {
    const client: LanguageClient = new QuietClient(
      "waypost",
      "Waypost",
      { command, args: ["serve"], options: { cwd: homedir() } },
      {
        documentSelector: [{ scheme: "file" }],
        diagnosticCollectionName: "waypost",
        outputChannel: this.log,
        revealOutputChannelOn: RevealOutputChannelOn.Never,
        initializationFailedHandler: () => false,
        errorHandler: {
          error: () => ({ action: ErrorAction.Continue, handled: true }),
          closed: () => {
            this.lost(client);
            return { action: CloseAction.DoNotRestart, handled: true };
          },
        },
        middleware: {
          provideCodeActions: (document, range, context, token, next) =>
            client.diagnostics?.get(document.uri)?.length
              ? next(document, range, context, token)
              : [],
          window: {
            showDocument: async ({ uri }) => {
              const [, page, id] = REPORT.exec(uri) ?? [];
              if (id) await openPage({ page: page === "task" ? "task" : "review", id });
              return { success: !!id };
            },
          },
        },
      },
    );
    return client;
  }
}

export const openPage = (route: Route) => vscode.commands.executeCommand("waypost.page", route);

export function refusalOf(error: unknown): Refusal {
  const data: unknown = error instanceof ResponseError ? error.data : undefined;
  return { message: error instanceof Error ? error.message : String(error), ...(data as object) };
}
