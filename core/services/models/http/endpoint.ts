import type { WireFormat } from "../formats/wire-format.ts";
import type { ApiChoice, Server } from "../select.ts";

export interface Endpoint {
  /** A request for the list of models is about no one model. */
  choice: Server & Partial<ApiChoice>;
  url: URL;
  /** The URL for messages: without the password or query, which may hold a secret. */
  address: string;
  headers: Record<string, string>;
  key: string | undefined;
}

export function endpoint(choice: Endpoint["choice"], format: Pick<WireFormat, "path" | "headers">): Endpoint {
  const key = choice.key?.value;
  const url = new URL(choice.baseUrl);
  url.pathname = joinPaths(url.pathname.replace(/\/+$/, ""), format.path);
  const headers = {
    "content-type": "application/json",
    "user-agent": "palyra",
    ...format.headers(key),
    ...choice.headers,
  };
  return { choice, url, address: url.origin + url.pathname, headers, key };
}

/** People paste base URLs that already hold the start of the path, or all of it. */
function joinPaths(base: string, path: string): string {
  let overlap = path;
  while (!base.endsWith(overlap)) overlap = overlap.slice(0, overlap.lastIndexOf("/"));
  return base + path.slice(overlap.length);
}
