import { join } from "node:path";
import * as z from "zod";
import { parseMcpFile } from "../../agent/mcp/sources.ts";
import { refuseInAgentShell } from "../../base/agent-shell.ts";
import { PalyraError } from "../../base/errors.ts";
import { findProject, foldersOf } from "../../base/project-folders.ts";
import { operation } from "../../platform/operation.ts";
import type { Services } from "../../platform/services.ts";
import { appendAudit } from "../audit/log.ts";
import { combine, CONFIG_FILE, type ProjectFile, readProjectFile, readProjectFiles } from "./project.ts";

const Trust = z.object({
  file: z.string(),
  /** All that is trusted or not. Where there are two files, `.mcp.json` follows, under a line that names it. */
  text: z.string(),
  sha256: z.string(),
  trusted: z.boolean(),
  /** The names of the settings in it that do not count. */
  ignored: z.array(z.string()),
});

export const show = operation({
  name: "trust.show",
  access: "local",
  input: z.object({ cwd: z.string() }),
  output: Trust,
  run: (context, { cwd }) => describe(context, existingFile(context, cwd)),
});

export const grant = operation({
  name: "trust.grant",
  access: "local",
  /** `sha256` is that of the text which the user has read, in case it has changed since. */
  input: z.object({ cwd: z.string(), sha256: z.string().trim().toLowerCase().optional() }),
  output: Trust,
  run(context, { cwd, sha256: reviewed }) {
    const { store, env, caller } = context;
    refuseInAgentShell(env, "trust a project");
    const project = existingFile(context, cwd);
    const { file, text, sha256 } = describe(context, project);
    if (reviewed !== undefined && reviewed !== sha256) {
      throw new PalyraError("precondition", `${file} does not have that hash. Read it again with palyra trust show.`);
    }
    // Before it is stored, so that settings which are not valid are never trusted.
    const trust = describe(context, { ...project, trusted: true });
    store.durably(() => {
      store.run(
        "INSERT OR REPLACE INTO trust (project, sha256) VALUES (?, ?)",
        trustedFolder(context, project),
        sha256,
      );
      appendAudit(context, caller, { event: "trust.granted", subject: file, input: { text, sha256 } });
    });
    return trust;
  },
});

export const revoke = operation({
  name: "trust.revoke",
  access: "local",
  input: z.object({ cwd: z.string() }),
  output: z.object({ project: z.string() }),
  run(context, { cwd }) {
    const { store, env, caller } = context;
    refuseInAgentShell(env, "change which projects are trusted");
    return store.durably(() => {
      // The nearest, as for a grant. Its files may be gone by now.
      for (const { here, main } of foldersOf(findProject(cwd)).toReversed()) {
        const sql = "DELETE FROM trust WHERE project IN (?, ?) RETURNING project, sha256";
        const revoked = store.all<{ project: string; sha256: string }>(sql, here, main);
        for (const { project, ...input } of revoked) {
          appendAudit(context, caller, { event: "trust.revoked", subject: project, input });
        }
        if (revoked[0]) return { project: revoked[0].project };
      }
      throw new PalyraError("not_found", `The settings of ${cwd} are not trusted.`);
    });
  },
});

/** A worktree whose settings differ is trusted by itself, so that the main checkout keeps the trust that it has. */
function trustedFolder(services: Services, { folder: { here, main }, sha256 }: ProjectFile): string {
  return readProjectFile(services, { here: main, main }, main)?.sha256 === sha256 ? main : here;
}

/** The working folder's own settings, or else those of the project's root. */
function existingFile(services: Services, cwd: string): ProjectFile {
  const project = readProjectFiles(services, cwd).at(-1);
  if (project) return project;
  const file = join(findProject(cwd).root.here, CONFIG_FILE);
  throw new PalyraError("not_found", `There is no ${file} and no .mcp.json, so there is nothing to trust.`);
}

function describe(services: Services, project: ProjectFile): z.infer<typeof Trust> {
  const { file, text, sha256, trusted, mcp } = project;
  const config = { file, text, sha256, trusted };
  const { ignored } = combine(services.settings(), project);
  if (!mcp) return { ...config, ignored };
  const shown = config.text ? { text: `${config.text.trimEnd()}\n\n# ${mcp.file}\n${mcp.text}` } : mcp;
  const unused = project.trusted ? parseMcpFile(mcp).skipped.map((name) => `mcpServers.${name}`) : ["mcpServers"];
  return { ...config, ...shown, ignored: [...ignored, ...unused] };
}
