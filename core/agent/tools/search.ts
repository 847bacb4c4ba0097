import { dirname, join } from "node:path";
import * as z from "zod";
import { displayPath, realLocation, resolvePath } from "../../base/paths.ts";
import { isFolder } from "../../base/project.ts";
import { isLikelySecret, SECRET_GLOBS } from "../../base/secret-files.ts";
import { denialMatcher } from "../../services/policy/path-patterns.ts";
import { ripgrep } from "../../services/workspace/files/ripgrep.ts";
import { maskerOf } from "../../services/workspace/workspace.ts";
import { tool } from "./tool.ts";

const MAX_MATCHES = 150;
const OUTPUT_FLAGS = ["--null", "--with-filename", "--line-number", "--max-columns=240", "--max-columns-preview"];
/** How ripgrep's remark on a line that it has cut begins. */
const CUT_MARKER = " [... ";
const SKIP_SECRETS = SECRET_GLOBS.map((glob) => `--iglob=!${glob}`);

export const search = tool({
  name: "search",
  description:
    "Search saved files with ripgrep, without likely secrets and ignored files that git does not track. Gives path:line:text.",
  canRunTogether: true,
  input: z.object({
    pattern: z.string().min(1).describe("A regular expression; (?i) ignores case"),
    literal: z.boolean().optional().describe("Take the pattern as plain text"),
    path: z.string().default(".").describe("A folder or a file"),
    glob: z.string().optional().describe("Only files that match, such as *.ts"),
  }),
  plan({ pattern, literal, path: given, glob }, context) {
    const { root } = context.workspace;
    const path = resolvePath(root, given);
    return {
      title: `Search for ${pattern}${path === root ? "" : ` in ${displayPath(root, path)}`}`,
      action: { type: "read", how: "search", path },
      async execute({ authorization }) {
        const inFolder = isFolder(path);
        const real = realLocation(path);
        const isDenied = denialMatcher(authorization.denied_reads ?? [], root);
        const matches: { file: string; line: string }[] = [];
        const onLine = (file: string, line: string): boolean => {
          // The globs see only the part of a path below the folder, and so miss a key in a search of `.ssh` itself.
          if (inFolder && isLikelySecret(join(real, file))) return true;
          if (inFolder && isDenied(join(real, file))) return true;
          return matches.push({ file: displayPath(root, inFolder ? join(path, file) : path), line }) <= MAX_MATCHES;
        };
        const flags = [...OUTPUT_FLAGS, "--crlf", ...(literal ? ["--fixed-strings"] : []), `--regexp=${pattern}`];
        const isExcluded = (file: string): boolean => isDenied(join(real, file)) || isInSecret(real, file);
        const remark = await ripgrep({ path, flags: [...flags, ...SKIP_SECRETS], glob, isExcluded, onLine }, context);

        const cut = matches.splice(MAX_MATCHES).length > 0;
        matches.sort((a, b) => Number(a.file > b.file) - Number(a.file < b.file));
        const lines = [
          matches.map(({ file, line }) => `${file}:${line}`).join("\n") || "No matches.",
          cut && `[Cut at ${MAX_MATCHES} matches. Narrow the pattern, path or glob to see the rest.]`,
          remark,
        ];
        return { output: (await maskerOf(context)).maskShortened(lines.filter(Boolean).join("\n"), CUT_MARKER) };
      },
    };
  },
});

/** What `SKIP_SECRETS` keeps a walk from: a likely secret, and all that is in a folder with the name of one. */
function isInSecret(folder: string, file: string): boolean {
  return file !== "." && (isLikelySecret(join(folder, file)) || isInSecret(folder, dirname(file)));
}
