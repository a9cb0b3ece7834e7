/** The messages between the extension and its pages. */

import type { Action, Batch, Methods, Session, Task } from "./protocol";
import type { TaskCommand } from "./standing";

export type Method = keyof Methods;
export type Params<M extends Method> = Methods[M]["params"];
export type Result<M extends Method> = Methods[M]["result"];

export type ConnectionState = "untrusted" | "missing" | "connecting" | "connected" | "failed";

export type Route =
  | { page: "board" }
  | { page: "new" }
  | { page: "consult" }
  | { page: "task"; id: string; nodeId?: string; reviewId?: string }
  | { page: "review"; id: string }
  | { page: "session"; id: string };

/** Held messages, with the actions of their session that decide about them. */
export interface HeldBatch extends Batch {
  actions: Action[];
}

export type HeldVerb = "allow" | "cancel" | "move";

export interface ListedSession extends Session {
  /** The start of its first message or objective. */
  about?: string;
  held?: HeldBatch;
}

export interface Overview {
  link: ConnectionState;
  folders: string[];
  /** Of this window's repositories, newest first. */
  tasks: Task[];
  hasOlder: boolean;
  /** Of all windows: a message goes astray between projects. Closed only if it holds one. */
  sessions: ListedSession[];
  /** The latest event's summary, by subject. */
  activity: Record<string, string>;
}

/** What a page can have the extension do, beyond calling the daemon. */
export type HostAction =
  | { do: "open"; route: Route }
  | { do: "control"; control: TaskCommand; taskId: string }
  | { do: "held"; verb: HeldVerb; batch: HeldBatch }
  | { do: "diff"; reviewId: string; path?: string }
  | { do: "file"; cwd: string; path: string; line?: number; reviewId: string }
  | { do: "evidence"; reviewId: string; evidenceId: string; quote?: string }
  | { do: "output"; outputId: string }
  | { do: "trust"; path: string }
  | { do: "close" };

export interface Refusal {
  message: string;
  reason?: string;
}

export type ToHost =
  | { type: "ready" }
  | { type: "act"; action: HostAction }
  | { type: "call"; id: number; method: Method; params: object };

export type ToPage =
  | { type: "route"; route: Route }
  | { type: "overview"; overview: Overview; changed: string[] }
  | { type: "reply"; id: number; result?: unknown; refusal?: Refusal };
