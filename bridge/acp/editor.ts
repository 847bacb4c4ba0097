import * as z from "zod";
import { validate } from "../../core/base/errors.ts";
import type { EditorBuffers, Problem } from "../../core/schema/workspace/editor.ts";
import type { ProblemsRequest, ProblemsResponse } from "./palyra-methods.ts";
import type { Peers } from "./peers.ts";

/** A write that is under way should land, but an editor that never answers must not hold up a cancel. */
const PATIENCE_AFTER_CANCEL_MS = 2000;

/** The ACP library does not check what a client answers. */
export const FileText = z.object({ content: z.string() });

/** The client's buffers, if it offers them. Without reading, a write could overwrite unsaved work. */
export function editorBuffers(peers: Peers, sessionId: string, cancelled: AbortSignal): EditorBuffers | undefined {
  const { client, capabilities } = peers;
  if (!capabilities.fs?.readTextFile) return undefined;

  const abandon = new AbortController();
  cancelled.addEventListener("abort", () => setTimeout(() => abandon.abort(), PATIENCE_AFTER_CANCEL_MS).unref());
  const options = { cancellationSignal: abandon.signal, stopWaitingOnCancel: true };
  const read = async (path: string): Promise<string> =>
    validate(FileText, await client.request("fs/read_text_file", { sessionId, path }, options), path).content;
  const write = async (path: string, content: string): Promise<void> => {
    await client.request("fs/write_text_file", { sessionId, path, content }, options);
  };
  const problems = async (paths: string[], settle: boolean): Promise<Problem[]> => {
    const request: ProblemsRequest = { sessionId, paths, settle };
    return (await client.request<ProblemsResponse>("_palyra/problems", request, options)).problems;
  };
  return {
    read,
    ...(capabilities.fs.writeTextFile && { write }),
    ...(Boolean(capabilities._meta?.palyra) && { problems }),
  };
}
