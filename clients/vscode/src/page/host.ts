/** A page's connection to the extension, and through it to the daemon. */

import { useEffect, useRef, useState } from "preact/hooks";
import type { HostAction, Method, Overview, Params, Refusal } from "../messages";
import type { Result, Route, ToHost, ToPage } from "../messages";
import type { Action } from "../protocol";
import { callOf } from "../standing";

const api = acquireVsCodeApi<Route>();
const send = (message: ToHost) => api.postMessage(message);
const replies = new Map<number, (reply: Extract<ToPage, { type: "reply" }>) => void>();
let calls = 0;

export class Refused extends Error {
  constructor(readonly refusal: Refusal) {
    super(refusal.message);
  }
}

export const act = (action: HostAction) => send({ type: "act", action });
export const open = (route: Route) => act({ do: "open", route });

export function call<M extends Method>(method: M, params: Params<M>): Promise<Result<M>> {
  return new Promise((resolve, reject) => {
    replies.set(++calls, ({ result, refusal }) => {
      if (refusal) reject(new Refused(refusal));
      else resolve(result as Result<M>);
    });
    send({ type: "call", id: calls, method, params });
  });
}

/** Carries out one of the daemon's actions. `input` is the value of its `inputParam`. */
export const take = (action: Action, input?: unknown, more?: object) =>
  call(...callOf(action, input, more));

export interface PageData extends Overview {
  /** Changes when a subject has new events, and after a reconnection. */
  version: (subject: string) => string;
}

export function useHost(): [Route | undefined, PageData | undefined] {
  const [route, setRoute] = useState<Route>();
  const [pageData, setPageData] = useState<PageData>();
  useEffect(() => {
    const counts = new Map<string, number>();
    let outages = 0;
    window.addEventListener("message", ({ data }: MessageEvent<ToPage>) => {
      if (data.type === "reply") {
        replies.get(data.id)?.(data);
        replies.delete(data.id);
      } else if (data.type === "route") {
        setRoute(api.setState(data.route));
      } else {
        const { link } = data.overview;
        if (link !== "connected") outages++;
        for (const subject of data.changed) counts.set(subject, (counts.get(subject) ?? 0) + 1);
        const version = (subject: string) => `${link} ${outages} ${counts.get(subject) ?? 0}`;
        setPageData({ ...data.overview, version });
      }
    });
    send({ type: "ready" });
  }, []);
  return [route, pageData];
}

const refusalOf = (error: unknown): Refusal =>
  error instanceof Refused ? error.refusal : { message: String(error) };

/** Reads again whenever `key` changes, one read at a time, and keeps the last good value. */
export function useQuery<T>(key: string, read: (last?: T) => Promise<T>): [T?, Refusal?] {
  const [state, setState] = useState<[T?, Refusal?]>([]);
  const reader = useRef<{ turn: Promise<void>; last?: T; key?: string }>({
    turn: Promise.resolve(),
  }).current;
  useEffect(() => {
    reader.key = key;
    reader.turn = reader.turn.then(async () => {
      if (reader.key !== key) return;
      try {
        setState([(reader.last = await read(reader.last))]);
      } catch (error) {
        setState([reader.last, refusalOf(error)]);
      }
    });
  }, [key]);
  return state;
}

export interface RequestState {
  busy: boolean;
  refusal?: Refusal;
  /** Makes a handler of some work. While it runs, a second click does nothing. */
  on: (work: () => Promise<unknown>) => (event?: Event) => void;
}

export function useRequest(): RequestState {
  const [state, setState] = useState<Omit<RequestState, "on">>({ busy: false });
  const on: RequestState["on"] = (work) => (event) => {
    event?.preventDefault();
    if (state.busy) return;
    setState({ busy: true });
    work().then(
      () => setState({ busy: false }),
      (error: unknown) => setState({ busy: false, refusal: refusalOf(error) }),
    );
  };
  return { ...state, on };
}
