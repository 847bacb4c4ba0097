import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { executeRun, outcomeOf } from "../../../../agent/loop/execute-run.ts";
import { type RunModels, runStartOf, selectModels } from "../../../../agent/loop/run-models.ts";
import { SessionServers } from "../../../../agent/mcp/sessions.ts";
import { BackgroundCommands } from "../../../../agent/tools/background-commands.ts";
import { outwardTools } from "../../../../agent/tools/outward.ts";
import { toFailure, validate } from "../../../../base/errors.ts";
import { realLocation } from "../../../../base/paths.ts";
import { outputFolderOf } from "../../../../platform/config/paths.ts";
import { redactor } from "../../../../platform/secrets/redact.ts";
import type { Services } from "../../../../platform/services.ts";
import type { RunOutcome, RunRef } from "../../../../schema/events.ts";
import { Settings } from "../../../../schema/settings/settings.ts";
import { Sandbox } from "../../../../services/sandbox/sandbox.ts";
import type { Version } from "../../../../services/workspace/version.ts";
import { describeFailure, runOwnCommand } from "../../clone/command.ts";
import { removeFolder } from "../../clone/folders.ts";
import { runPolicyOf } from "../../executions/run-policy.ts";
import { findPatch, forgetBaseline, takeBaseline } from "../../patch/capture.ts";
import type { InputOf, JobSpec } from "../protocol.ts";
import type { GatewayRpc } from "./gateway-rpc.ts";
import { keepClone } from "./kept-clones.ts";
import { remoteHost } from "./remote-host.ts";
import { unpack } from "./unpack.ts";

const PIECE_BYTES = 1024 * 1024;

type Report = InputOf<"finish">;

interface Site extends RunRef, RunModels {
  services: Services;
  rpc: GatewayRpc;
  brief: JobSpec;
  /** Holds the clone, and no settings. */
  folder: string;
  clone: string;
  cwd: string;
}

/** Does a claimed run in `folder`, and hands in its patch. Returns how it ended. */
export async function perform(own: Services, rpc: GatewayRpc, folder: string, abort: AbortController): Promise<Report> {
  const site = await begin(own, rpc, folder, abort.signal).catch((error: unknown) => outcomeOf(error, abort.signal));
  const report = "status" in site ? { outcome: site, failure: site.error } : await work(site, abort);
  const redacted = redactor(own)(report);
  await rpc("finish", redacted);
  return redacted;
}

/** The run starts before the clone is made, so that a setup that kills its worker counts against it too. */
async function begin(own: Services, rpc: GatewayRpc, wanted: string, signal: AbortSignal): Promise<Site> {
  const brief = await rpc("brief", {}, signal);
  const shared = validate(Settings, brief.settings, "The gateway's settings");
  const given = Object.keys(brief.settings).map((key) => [key, shared[key as keyof Settings]] as const);
  // Nobody can undo anything in a clone that is gone when the run ends.
  const settings = {
    ...own.settings(),
    ...Object.fromEntries(given),
    checkpoints: { ...shared.checkpoints, commands: false },
  };
  const services = { ...own, settings: () => settings };
  const session = { id: "", mode: brief.routine.mode, model: null, reasoning_effort: null };
  const runModels = await selectModels(services, {
    session,
    settings,
    prompt: brief.prompt,
    model: brief.model,
    headless: true,
  });

  mkdirSync(wanted, { recursive: true, mode: 0o700 });
  const folder = realLocation(wanted);
  const clone = join(folder, brief.parcel.name || "workspace");
  const cwd = join(clone, brief.parcel.folder);
  const run = await rpc("start", { cwd, ...runStartOf(runModels) });
  return { services, rpc, brief, folder, clone, cwd, ...runModels, ...run };
}

async function work(site: Site, abort: AbortController): Promise<Report> {
  const { services, brief, sessionId, runId, clone, cwd } = site;
  const outcome = await prepare(site, abort.signal)
    .then(() => runLoopIn(site, abort))
    .catch((error: unknown) => outcomeOf(error, abort.signal));
  // The clone then has the only copy of something that the run made.
  const keep = (): string => keepClone(services, clone, brief.routine.id, runId);
  try {
    const left = await uploadPatch(site);
    return { outcome, left, kept: left?.length ? keep() : undefined };
  } catch (error) {
    const { kind, message } = toFailure(error);
    // The clone moves, and a note gives its new place.
    return { outcome, failure: { kind, message: message.replace(` They are in ${cwd}.`, "") }, kept: keep() };
  } finally {
    forgetBaseline(services.store, cwd);
    await removeFolder(outputFolderOf(services.paths, sessionId));
  }
}

async function prepare({ services, rpc, brief, clone, cwd }: Site, signal: AbortSignal): Promise<void> {
  const context = { services, signal };
  const { parcel, routine } = brief;
  await unpack(context, rpc, parcel, clone);
  if (routine.setup) {
    const setup = await runOwnCommand(context, routine.setup, cwd);
    await rpc("setup", redactor(services)(setup));
    if (setup.status !== "completed") throw new Error(`The setup ${describeFailure(setup)}`);
  }
  await takeBaseline(context, { cwd, commit: parcel.commit });
}

async function runLoopIn(site: Site, abort: AbortController): Promise<RunOutcome> {
  const { services, rpc, brief, folder, clone, cwd, sessionId } = site;
  const outputFolder = outputFolderOf(services.paths, sessionId);
  // The project's settings and rules come from the gateway, and none from the clone.
  const runPolicy = runPolicyOf({ ...brief.routine, workspace: folder, allow: [] }, brief.tools);
  const background = new BackgroundCommands(outputFolder);
  const sandbox = new Sandbox(sessionId);
  const servers = new SessionServers(services);
  let hasExpired = false;
  const policyContext = { cwd, sessionId, outputFolder, temporaryFolder: sandbox.temporaryFolder, runPolicy };
  const setting = {
    ...site,
    ...policyContext,
    host: remoteHost(services, rpc, {
      policyContext,
      clone,
      signal: abort.signal,
      onExpiry: () => (hasExpired = true),
    }),
    others: [],
    audience: brief.hasApprover ? ("approver" as const) : ("nobody" as const),
    settings: services.settings(),
    settingsNotice: brief.settingsNotice,
    clientPrompt: { mode: "append" as const, text: brief.briefing },
    outwardTools: outwardTools.filter(({ name }) => brief.outwardTools.includes(name)),
    background,
    sandbox,
    openServers(): SessionServers {
      servers.refresh(cwd, folder);
      return servers;
    },
    hasExpiredApproval: () => hasExpired,
  };
  return executeRun(services, setting, abort).finally(async () => {
    await Promise.all([background.close(), servers.close()]);
    await sandbox.close();
  });
}

/** Sends the patch, a file at a time. Returns what is not in it, unless the run never got as far as a baseline. */
async function uploadPatch({ services, rpc, cwd, runId }: Site): Promise<string[] | undefined> {
  const patch = await findPatch(services, cwd, runId);
  const pieceOf = (side: Version | null, start: number): InputOf<"change">["before"] =>
    side && { mode: side.mode, content: side.content.toString("base64", start, start + PIECE_BYTES) };
  for (const { path, before, after } of patch?.files ?? []) {
    const size = Math.max(1, before?.content.length ?? 0, after?.content.length ?? 0);
    for (let start = 0; start < size; start += PIECE_BYTES) {
      await rpc("change", { path, before: pieceOf(before, start), after: pieceOf(after, start) });
    }
  }
  return patch?.left;
}
