import { isDeepStrictEqual } from "node:util";
import { type Failure, toFailure } from "../../../../base/errors.ts";
import { Mutex } from "../../../../base/mutex.ts";
import { redactor } from "../../../../platform/secrets/redact.ts";
import type { Services } from "../../../../platform/services.ts";
import type { SessionEvent } from "../../../../schema/events.ts";
import type { RunContext } from "../../../../schema/run-policy.ts";
import { commit } from "../../../../services/workspace/commit/commit.ts";
import { withWorkspaceLock } from "../../../../services/workspace/commit/lock.ts";
import { mergeWithMarkers } from "../../patch/apply.ts";
import { findPatch, type FoundPatch } from "../../patch/capture.ts";
import { digestsOf, piecesOf, ReceivedFiles } from "../patch-pieces.ts";
import type { InputOf } from "../protocol.ts";
import type { GatewayRpc } from "./gateway-rpc.ts";

/** The gateway's copy of a run's patch, which the worker keeps up to date. */
export class StoredPatch {
  readonly #services: Services;
  readonly #rpc: GatewayRpc;
  readonly #run: RunContext;
  readonly #turn = new Mutex();
  /** What the gateway has. */
  #digests: Map<string, string>;
  #left: string[] | undefined;

  constructor(services: Services, rpc: GatewayRpc, run: RunContext, digests: [string, string][] = []) {
    this.#services = services;
    this.#rpc = rpc;
    this.#run = run;
    this.#digests = new Map(digests);
  }

  /** Sends what has changed since the last time, with the result of the call that did it. Returns the whole patch, or why none can be taken. */
  update(result?: SessionEvent): Promise<FoundPatch | Failure> {
    return this.#turn.run(async () => {
      const found = await this.#find();
      if ("files" in found) await this.#send(found, result);
      else {
        this.#left = undefined;
        await this.#save({ dropped: [], left: [], problem: found.message, result });
      }
      return found;
    });
  }

  /** Writes it into a new clone. Returns the conflicts, which only a setup whose results vary can cause. */
  async restore(): Promise<string[]> {
    const { cwd, signal } = this.#run;
    if (this.#digests.size === 0) return [];
    const files = new ReceivedFiles(this.#digests.size);
    for (let piece, index = 0; (piece = await this.#rpc("stored", { index }, signal)); index++) files.add(piece);
    const workspace = { root: cwd, services: this.#services };
    return withWorkspaceLock(workspace, signal, async () => {
      const { plan, conflicts } = await mergeWithMarkers(workspace, files.take());
      if (plan.changes.length > 0) await commit(workspace, plan);
      return conflicts;
    });
  }

  async #find(): Promise<FoundPatch | Failure> {
    const { cwd, runId } = this.#run;
    try {
      return (await findPatch(this.#services, cwd, runId)) ?? { kind: "not_found", message: "Its baseline is gone." };
    } catch (error) {
      const { kind, message } = toFailure(error);
      // The clone moves, and a note gives its new place.
      return { kind, message: message.replace(` They are in ${cwd}.`, "") };
    }
  }

  async #send({ files, left }: FoundPatch, result: SessionEvent | undefined): Promise<void> {
    const digests = new Map(digestsOf(files));
    const changed = files.filter(({ path }) => digests.get(path) !== this.#digests.get(path));
    const dropped = [...this.#digests.keys()].filter((path) => !digests.has(path));
    if (!result && changed.length === 0 && dropped.length === 0 && isDeepStrictEqual(left, this.#left)) return;
    for (const piece of piecesOf(changed)) await this.#rpc("change", piece);
    await this.#save({ dropped, left, result });
    this.#digests = digests;
    this.#left = left;
  }

  #save({ dropped, ...shown }: InputOf<"save">): Promise<void> {
    return this.#rpc("save", { dropped, ...redactor(this.#services)(shown) });
  }
}
