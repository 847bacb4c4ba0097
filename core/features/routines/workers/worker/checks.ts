import { basename, dirname, join, relative } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { type Failure, toFailure } from "../../../../base/errors.ts";
import { redactor } from "../../../../platform/secrets/redact.ts";
import type { Services } from "../../../../platform/services.ts";
import type { RunOutcome } from "../../../../schema/events.ts";
import type { Verification } from "../../../../schema/verification.ts";
import { projectFolder, type RunContext } from "../../../../schema/run-policy.ts";
import type { Settings } from "../../../../schema/settings/settings.ts";
import type { CheckContext } from "../../../../services/verify/context.ts";
import { examine } from "../../../../services/verify/verify.ts";
import { type Base, keepSetup } from "../../../../services/workspace/clones/base.ts";
import type { Change } from "../../../../services/workspace/version.ts";
import { digestsOf } from "../patch-pieces.ts";
import type { JobSpec } from "../protocol.ts";
import type { GatewayRpc } from "./gateway-rpc.ts";
import type { StoredPatch } from "./stored-patch.ts";

interface CheckedJob {
  services: Services;
  rpc: GatewayRpc;
  spec: JobSpec;
  clone: string;
  run: RunContext;
  patch: StoredPatch;
}

/** A job's checks, which run where its setup and its programs are. The gateway keeps the receipts, and counts the rounds. */
export class WorkerChecks {
  /** Why they may not run, if they may not. */
  denial: Failure | undefined;
  readonly #job: CheckedJob;
  readonly #context: CheckContext;
  #settings: Settings;
  #latest: { digests: Map<string, string>; verification: Verification } | undefined;

  constructor(job: CheckedJob) {
    const { services, rpc, spec, clone, run } = job;
    this.#job = job;
    this.#settings = services.settings();
    const { verification, digests } = spec.resumed ?? {};
    this.#latest = verification && { digests: new Map(digests), verification };
    this.#context = {
      services: { ...services, settings: () => this.#settings },
      signal: run.signal,
      project: projectFolder(run),
      folder: dirname(clone),
      setup: spec.routine.setup,
      ask: (commands, cause) => rpc("askAboutChecks", { commands, cause }, run.signal),
    };
  }

  /** Keeps the clone as it is before the model runs. */
  keepBase(commit: string | null): Promise<Base> {
    const { clone, run } = this.#job;
    const folder = join(dirname(clone), ".base");
    // The user's checkout is on another machine, and the model's clone must not stand for it.
    const checkout = join(folder, basename(clone));
    const origin = { source: join(checkout, relative(clone, run.cwd)), checkout, commit, repositories: [] };
    const empty = { ...origin, folder, archive: "", dependencies: [] };
    return keepSetup(this.#context, empty, { root: clone, cwd: run.cwd, commit });
  }

  /** Checks what a round has left. Returns whether the model has been given a failure to work on. */
  async asksForRound(base: Base, outcome: RunOutcome): Promise<boolean> {
    const { services, rpc, patch } = this.#job;
    const { status, limit } = outcome;
    const can_continue = status === "done" && !limit;
    // A patch that cannot be taken is reported when it is handed in.
    const found = await patch.update();
    if (!("files" in found) || (!can_continue && found.files.length === 0)) return false;
    await rpc("roundEnded", redactor(services)(outcome));
    const verification = await this.#verify(base, found.files).catch((error: unknown) => {
      if (toFailure(error).kind !== "denied") throw error;
      this.denial = toFailure(error);
    });
    return verification ? rpc("checked", redactor(services)({ verification, can_continue })) : false;
  }

  async #verify(base: Base, patch: Change[]): Promise<Verification> {
    const { rpc, spec } = this.#job;
    const digests = new Map(digestsOf(patch));
    if (this.#latest && isDeepStrictEqual(this.#latest.digests, digests)) return this.#latest.verification;
    this.#settings = { ...this.#settings, approvals: (await rpc("terms", {})).approvals };
    const verification = await examine(this.#context, base, patch, spec.routine.verify, this.#latest?.verification);
    this.#latest = { digests, verification };
    return verification;
  }
}
