import { existsSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { withoutSecrets } from "../../agent/mcp/secrets.ts";
import { parseMcpFile, serversFor } from "../../agent/mcp/sources.ts";
import { refuseInAgentShell } from "../../base/agent-shell.ts";
import { PalyraError, toFailure } from "../../base/errors.ts";
import { hideInAddress } from "../../base/masking/url-passwords.ts";
import { pageOf } from "../../base/page.ts";
import { findProject, foldersOf, namesOf } from "../../base/project-folders.ts";
import { sha256 } from "../../base/sha256.ts";
import { shownDsn } from "../../features/archive/dsn.ts";
import { operation, type OperationContext } from "../../platform/operation.ts";
import { Checks } from "../../schema/run-request.ts";
import type { Hook } from "../../schema/settings/hooks.ts";
import type { ProviderTable } from "../../schema/settings/providers.ts";
import { PatchResult } from "../../schema/workspace/result.ts";
import { chooseModel } from "../models/choose.ts";
import type { Draft } from "./init.ts";
import { combine, CONFIG_FILE, projectSettings, readProjectFile, readProjectFiles } from "./project.ts";

const inProject = z.object({ cwd: z.string() });

/** The settings in force in a project, defaults included. `notice` names those of the project that do not count. */
export const show = operation({
  name: "config.show",
  access: "local",
  input: inProject,
  output: z.object({ settings: z.record(z.string(), z.unknown()), notice: z.string().nullable() }),
  run(context, { cwd }) {
    const { settings, notice: ofSettings } = projectSettings(context, cwd);
    const { entries, notice: ofServers } = serversFor(context, cwd);
    const notice = [ofSettings, ofServers].filter(Boolean).join(" ") || null;
    const servers = entries.map(({ name, spec }) => [name, withoutSecrets(spec)] as const);
    const providers = Object.entries(settings.providers).map(([name, table]) => [name, shownProvider(table)] as const);
    const hooks = Object.entries(settings.hooks).map(([when, list]) => [when, list.map(shownHook)] as const);
    const shown = {
      hooks: Object.fromEntries(hooks),
      mcp_servers: Object.fromEntries(servers),
      providers: Object.fromEntries(providers),
      ...(settings.archive && { archive: { postgres_dsn: shownDsn(settings.archive.postgres_dsn ?? "") } }),
    };
    return { settings: { ...settings, ...shown }, notice };
  },
});

function shownHook(hook: Hook): Hook {
  const { args = [] } = withoutSecrets({ args: hook.command.split(" ") });
  return { ...hook, command: args.join(" ") };
}

function shownProvider({ base_url, headers, ...table }: ProviderTable): ProviderTable {
  return {
    ...table,
    ...(base_url && { base_url: hideInAddress(base_url) }),
    ...(headers && { headers: withoutSecrets({ headers }).headers }),
  };
}

export const path = operation({
  name: "config.path",
  access: "local",
  input: inProject,
  output: z.object({ config_file: z.string(), project_file: z.string(), state_root: z.string() }),
  run({ paths }, { cwd }) {
    const project = findProject(cwd);
    const files = namesOf(foldersOf(project)).map((folder) => join(folder, CONFIG_FILE));
    const project_file = files.findLast(existsSync) ?? join(project.root.here, CONFIG_FILE);
    return { config_file: paths.configFile, project_file, state_root: paths.stateRoot };
  },
});

/** Fails with the first file's mistakes. `files` are those that exist. */
export const validate = operation({
  name: "config.validate",
  access: "local",
  input: inProject,
  output: z.object({ files: z.array(z.string()), notice: z.string().nullable() }),
  run(context, { cwd }) {
    const projects = readProjectFiles(context, cwd);
    for (const project of projects) {
      // As if it were trusted, or a misspelt name would only be ignored.
      combine(context.settings(), { ...project, trusted: true });
      const skipped = project.mcp && parseMcpFile(project.mcp).notice;
      if (skipped) throw new PalyraError("invalid", skipped);
    }
    const { settings, notice = null } = projectSettings(context, cwd);
    try {
      chooseModel({ ...context, settings: () => settings }, settings.model);
    } catch (error) {
      // A key is no setting, and may be set only where Palyra runs.
      if (toFailure(error).kind !== "auth") throw error;
    }
    const files = [context.paths.configFile, ...projects.flatMap(({ file, mcp }) => (mcp ? [file, mcp.file] : file))];
    return { files: files.filter(existsSync), notice };
  },
});

/** The hosts of the project's package registries that no rule allows or denies yet. It allows none itself. */
export const registries = operation({
  name: "config.registries",
  access: "local",
  input: inProject,
  output: pageOf(z.object({ host: z.string(), reason: z.string() })),
  async run(context, { cwd }) {
    const { registriesToOffer } = await import("../registries/offer.ts");
    return { items: await registriesToOffer(context, cwd), next: null };
  },
});

export const init = operation({
  name: "config.init",
  access: "local",
  input: inProject.extend({
    dry_run: z.boolean().default(false),
    verify: Checks.optional().describe("Save these as the project's checks, and draft nothing"),
  }),
  output: PatchResult,
  async run(context, { cwd, dry_run, verify = [] }) {
    if (verify.length > 0) return saveChecks(context, cwd, verify, dry_run);
    const { initPatch } = await import("./init.ts");
    const { adviceOnChecks } = await import("./project-checks.ts");
    const advice = adviceOnChecks(context, cwd);
    const result = await applyDraft(context, cwd, initPatch(cwd), dry_run);
    return advice ? { ...result, notes: [...result.notes, advice] } : result;
  },
});

/** The user has typed the commands, so the new text is trusted, unless that would also trust something else. */
async function saveChecks(
  context: OperationContext,
  cwd: string,
  commands: string[],
  dry_run: boolean,
): Promise<PatchResult> {
  refuseInAgentShell(context.env, "save a project's checks");
  const { checksPatch } = await import("./project-checks.ts");
  const before = readProjectFile(context, findProject(cwd).folder, cwd);
  const ignored = before ? combine(context.settings(), before).ignored : [];
  const hasOthersToTrust = before && !before.trusted && (before.mcp !== undefined || ignored.length > 0);
  const result = await applyDraft(context, cwd, await checksPatch(cwd, commands), dry_run);
  if (dry_run) return result;
  if (!hasOthersToTrust) await (await import("./trust-operations.ts")).grant.run(context, { cwd });
  const note = hasOthersToTrust
    ? "They count once you trust this project's settings: palyra trust show, then palyra trust grant"
    : "Tasks and /verify now use these checks.";
  return { ...result, notes: [...result.notes, note] };
}

/** It is one patch, so that it can be undone. */
async function applyDraft(
  context: OperationContext,
  cwd: string,
  draft: Draft,
  dry_run: boolean,
): Promise<PatchResult> {
  const { patch, isEmpty, notes } = draft;
  if (isEmpty) {
    return {
      id: null,
      patch_sha256: sha256(Buffer.from(patch)),
      dry_run,
      rollback_performed: false,
      files_touched: [],
      notes,
    };
  }
  const { apply } = await import("../workspace/operations.ts");
  const { error, ...result } = await apply.run(context, { cwd, patch, encoding: "utf8", dry_run });
  if (error) throw new PalyraError(error.kind, error.message);
  return { ...result, notes: [...notes, ...result.notes] };
}
