import { useEffect, useState } from "preact/hooks";
import type { Failure } from "../../../core/base/errors.ts";
import type { Cursor, Update } from "../../../core/schema/events.ts";

/** Takes the token out of the address, where it would be bookmarked or shared. */
export function keepToken(): void {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  sessionStorage.setItem("token", token);
  history.replaceState(null, "", location.pathname);
}

async function get(name: string, input: object, signal: AbortSignal): Promise<Response> {
  const headers = { authorization: `Bearer ${sessionStorage.getItem("token")}` };
  const response = await fetch(`/api/${name}?input=${encodeURIComponent(JSON.stringify(input))}`, {
    headers,
    signal,
  }).catch((cause: unknown) =>
    Promise.reject(new Error("palyra dev does not answer. Is it still running?", { cause })),
  );
  if (!response.ok) throw new Error(((await response.json()) as Failure).message);
  return response;
}

export async function call<Output>(name: string, input: object, signal: AbortSignal): Promise<Output> {
  return (await (await get(name, input, signal)).json()) as Output;
}

/** As many updates at a time as have arrived. */
export async function* watch(session_id: string, after: Cursor, signal: AbortSignal): AsyncGenerator<Update[]> {
  const reader = (await get("watch", { session_id, after }, signal)).body
    ?.pipeThrough(new TextDecoderStream())
    .getReader();
  let unfinished = "";
  for (let read = await reader?.read(); read && !read.done; read = await reader?.read()) {
    const lines = (unfinished + read.value).split("\n");
    unfinished = lines.pop() ?? "";
    yield lines.map((line) => JSON.parse(line) as Update);
  }
}

export interface Loaded<Value> {
  value?: Value;
  problem?: string;
}

/** An operation's output, asked for again `everyMs` after each answer. */
export function useCall<Output>(name: string, input: object, everyMs: number): Loaded<Output> {
  const [loaded, setLoaded] = useState<Loaded<Output>>({});
  useEffect(() => {
    const left = new AbortController();
    const load = async (): Promise<void> => {
      if (left.signal.aborted) return;
      const next = await call<Output>(name, input, left.signal).then(
        (value) => ({ value, problem: undefined }),
        (error: Error) => ({ problem: error.message }),
      );
      if (left.signal.aborted) return;
      setLoaded((before) => ({ ...before, ...next }));
      setTimeout(() => void load(), everyMs);
    };
    void load();
    return () => left.abort();
  }, [name, JSON.stringify(input)]);
  return loaded;
}
