import { join } from "node:path";
import * as z from "zod";
import { parseMcpFile } from "../../agent/mcp/sources.ts";
import { refuseInAgentShell } from "../../base/agent-shell.ts";
import { PalyraError } from "../../base/errors.ts";
import { projectOf } from "../../base/project.ts";
import { operation } from "../../platform/operation.ts";
import type { Services } from "../../platform/services.ts";
import { appendAudit } from "../audit/log.ts";
import { combine, type ProjectFile, readProjectFile } from "./project.ts";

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
      store.run("INSERT OR REPLACE INTO trust (project, sha256) VALUES (?, ?)", projectOf(cwd), sha256);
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
    const project = projectOf(cwd);
    store.durably(() => {
      const input = store.get("DELETE FROM trust WHERE project = ? RETURNING sha256", project);
      if (!input) throw new PalyraError("not_found", `The settings of ${cwd} are not trusted.`);
      appendAudit(context, caller, { event: "trust.revoked", subject: project, input });
    });
    return { project };
  },
});

function existingFile(services: Services, cwd: string): ProjectFile {
  const project = readProjectFile(services, cwd);
  if (project) return project;
  throw new PalyraError(
    "not_found",
    `There is no ${join(cwd, ".palyra", "config.toml")} and no .mcp.json, so there is nothing to trust.`,
  );
}

function describe(services: Services, project: ProjectFile): z.infer<typeof Trust> {
  const { mcp, ...config } = project;
  const { ignored } = combine(services.settings(), project);
  if (!mcp) return { ...config, ignored };
  const shown = config.text ? { text: `${config.text.trimEnd()}\n\n# ${mcp.file}\n${mcp.text}` } : mcp;
  const unused = project.trusted ? parseMcpFile(mcp).skipped.map((name) => `mcpServers.${name}`) : ["mcpServers"];
  return { ...config, ...shown, ignored: [...ignored, ...unused] };
}
