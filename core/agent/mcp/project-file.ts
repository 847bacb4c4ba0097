import * as z from "zod";
import { choice } from "../../base/choice.ts";
import { PalyraError, toFailure, validate } from "../../base/errors.ts";
import { ServerSpec, type ServerSpecs } from "../../schema/settings/mcp.ts";

/** Other agents read the same file, so keys that are theirs alone are passed over. */
const Entry = z
  .object({
    ...ServerSpec.shape,
    type: choice(["stdio", "http", "streamable-http", "sse"]).optional(),
    disabled: z.boolean().optional(),
  })
  .transform(({ type, disabled, args, env, headers, ...rest }) => {
    if (disabled) return undefined;
    return rest.url ? { ...rest, headers, ...(type === "sse" && { transport: type }) } : { ...rest, args, env };
  });

const McpFile = z.object({ mcpServers: z.record(z.string(), z.unknown()) });

export interface ProjectServers {
  specs: ServerSpecs;
  /** The names of the entries that Palyra cannot use. They must not cost the user the others. */
  skipped: string[];
  /** Says why, if there are any. */
  notice?: string;
}

/** The servers that a project's `.mcp.json` names. */
export function parseMcpFile({ file, text }: { file: string; text: string }): ProjectServers {
  const specs: [name: string, spec: ServerSpec][] = [];
  const causes = new Map<string, string>();
  for (const [name, entry] of Object.entries(validate(McpFile, parseJson(text, file), file).mcpServers)) {
    try {
      const spec = validate(Entry, entry, `"${name}"`);
      if (spec) specs.push([name, validate(ServerSpec, spec, `"${name}"`)]);
    } catch (error) {
      causes.set(name, toFailure(error).message);
    }
  }
  const notice = causes.size > 0 ? `Skipped in ${file}: ${[...causes.values()].join(". ")}.` : undefined;
  return { specs: Object.fromEntries(specs), skipped: [...causes.keys()], notice };
}

function parseJson(text: string, file: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    // The parser's own message would quote the file, which may hold a key.
    throw new PalyraError("invalid", `${file} is not valid JSON. Look for a comment or a stray comma.`);
  }
}
