import { basename, dirname, join, relative } from "node:path";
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
import { findPatch, isSamePatch } from "../../patch/capture.ts";
import type { JobSpec } from "../protocol.ts";
import type { GatewayRpc } from "./gateway-rpc.ts";

interface CheckedJob {
  services: Services;
  rpc: GatewayRpc;
  spec: JobSpec;
  clone: string;
  run: RunContext;
}

/** A job's checks, which run where its setup and its programs are. The gateway keeps the receipts, and counts the rounds. */
export class WorkerChecks {
  /** Why they may not run, if they may not. */
  denial: Failure | undefined;
  readonly #job: CheckedJob;
  readonly #context: CheckContext;
  #settings: Settings;
  #base: Base | undefined;
  #latest: { patch: Change[]; verification: Verification } | undefined;

  constructor(job: CheckedJob) {
    const { services, rpc, spec, clone, run } = job;
    this.#job = job;
    this.#settings = services.settings();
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
  async keepBase(): Promise<void> {
    const { clone, spec, run } = this.#job;
    const folder = join(dirname(clone), ".base");
    // The user's checkout is on another machine, and the model's clone must not stand for it.
    const checkout = join(folder, basename(clone));
    const { commit } = spec.parcel;
    const origin = { source: join(checkout, relative(clone, run.cwd)), checkout, commit, repositories: [] };
    const empty = { ...origin, folder, archive: "", dependencies: [] };
    this.#base = await keepSetup(this.#context, empty, { root: clone, cwd: run.cwd, commit });
  }

  /** Checks what a round has left. Returns whether the model has been given a failure to work on. */
  async asksForRound({ status, limit }: RunOutcome): Promise<boolean> {
    const { services, rpc, run } = this.#job;
    const can_continue = status === "done" && !limit;
    // A patch that cannot be taken is reported when it is handed in.
    const found = await findPatch(services, run.cwd, run.runId).catch(() => undefined);
    if (!this.#base || !found || (!can_continue && found.files.length === 0)) return false;
    const verification = await this.#verify(this.#base, found.files).catch((error: unknown) => {
      if (toFailure(error).kind !== "denied") throw error;
      this.denial = toFailure(error);
    });
    return verification ? rpc("checked", redactor(services)({ verification, can_continue })) : false;
  }

  hasChecked(patch: Change[]): boolean {
    return this.#latest !== undefined && isSamePatch(this.#latest.patch, patch);
  }

  async #verify(base: Base, patch: Change[]): Promise<Verification> {
    const { rpc, spec } = this.#job;
    if (this.#latest && this.hasChecked(patch)) return this.#latest.verification;
    this.#settings = { ...this.#settings, approvals: (await rpc("terms", {})).approvals };
    const verification = await examine(this.#context, base, patch, spec.routine.verify, this.#latest?.verification);
    this.#latest = { patch, verification };
    return verification;
  }
}
