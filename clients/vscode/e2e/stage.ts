/** What tests/e2e/test_vscode.py has set up, and scripted agents to act on it. */

import { spawn } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createMessageConnection } from "vscode-jsonrpc/node";
import type { Method, Params, Result } from "../src/messages";

export const stage = JSON.parse(process.argv[3] ?? "{}") as {
  address: string;
  folder: string;
  program: string;
  /** While this file exists, the scripted model does not answer. */
  brake: string;
  env: Record<"HOME" | "PATH", string>;
  shop: Record<"WRONG" | "RIGHT" | "TESTS", string>;
};

export const PATIENCE_MS = Number(process.env.PATIENCE ?? 60_000);

export type Call = <M extends Method>(method: M, params: Params<M>) => Promise<Result<M>>;

export async function connect(role: "human" | "harness" | "agent"): Promise<Call> {
  const relay = spawn(stage.program, ["serve"], { env: stage.env });
  const line = createMessageConnection(relay.stdout, relay.stdin);
  line.listen();
  await line.sendRequest("initialize", { initializationOptions: { waypost: { role } } });
  return (method, params) => line.sendRequest(method, params);
}

export function write(name: string, text: string): void {
  writeFileSync(join(stage.folder, name), text);
}

export function beside(name: string): string {
  const path = join(stage.folder, "..", name);
  mkdirSync(path, { recursive: true });
  return path;
}

export async function eventually<T>(probe: () => Promise<T> | T): Promise<NonNullable<T>> {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline;) {
    const value = await probe();
    if (value) return value;
    await new Promise((resolve) => setTimeout(resolve, 100));
  }
  throw new Error(`It never happened: ${probe.toString()}`);
}
