/** What the extension and its pages say to each other. */

import type { Batch, Methods, Session, Task } from "./protocol";
import type { Control } from "./standing";

export type Method = keyof Methods;
export type Params<M extends Method> = Methods[M]["params"];
export type Result<M extends Method> = Methods[M]["result"];

export type Link = "untrusted" | "missing" | "connecting" | "connected" | "failed";

export type Route =
  | { page: "board" }
  | { page: "new" }
  | { page: "consult" }
  | { page: "task"; id: string; nodeId?: string; reviewId?: string }
  | { page: "review"; id: string }
  | { page: "session"; id: string };

export interface Desk extends Session {
  /** The start of its first message or objective. */
  about?: string;
}

export interface Overview {
  link: Link;
  folders: string[];
  /** Of this window's repositories, newest first. */
  tasks: Task[];
  hasOlder: boolean;
  /** Of all windows: a message goes astray between projects. */
  sessions: Desk[];
  held: Batch[];
  /** The latest event's summary, by subject. */
  activity: Record<string, string>;
}

export type Action =
  | { do: "open"; route: Route }
  | { do: "control"; control: Control; taskId: string }
  | { do: "held"; verb: "allow" | "cancel" | "move"; batch: Batch }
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
  | { type: "act"; action: Action }
  | { type: "call"; id: number; method: Method; params: object };

export type ToPage =
  | { type: "route"; route: Route }
  | { type: "overview"; overview: Overview; changed: string[] }
  | { type: "reply"; id: number; result?: unknown; refusal?: Refusal };
