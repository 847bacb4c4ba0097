import { join } from "node:path";
import * as z from "zod";
import { displayPath, realLocation, resolvePath } from "../../base/paths.ts";
import { denialMatcher } from "../../services/policy/path-patterns.ts";
import { ripgrep } from "../../services/workspace/files/ripgrep.ts";
import { tool } from "./tool.ts";

const MAX_ENTRIES = 300;

export const listFiles = tool({
  name: "list_files",
  description:
    "List the files under a folder, without ignored ones that git does not track. A large tree is summarised.",
  canRunTogether: true,
  input: z.object({
    path: z.string().default("."),
    glob: z.string().optional().describe("Only files that match, such as *.ts or src/**/test_*"),
  }),
  plan({ path: given, glob }, context) {
    const path = resolvePath(context.workspace.root, given);
    return {
      title: `List ${glob ? `${glob} in ` : ""}${displayPath(context.workspace.root, path)}`,
      action: { type: "read", how: "list", path },
      async execute({ authorization }) {
        const real = realLocation(path);
        const isDenied = denialMatcher(authorization.denied_reads ?? [], context.workspace.root);
        const files: string[] = [];
        const topLevel = new Map<string, number>();
        const onLine = (file: string): boolean => {
          if (isDenied(join(real, file))) return true;
          if (files.length <= MAX_ENTRIES) files.push(file);
          const entry = file.slice(0, file.indexOf("/") + 1) || file;
          topLevel.set(entry, (topLevel.get(entry) ?? 0) + 1);
          return true;
        };
        const remark = await ripgrep({ path, flags: ["--files"], glob, onLine }, context);
        const listing =
          files.length > MAX_ENTRIES
            ? summary(topLevel)
            : files.sort().join("\n") || "No files, apart from links and any that ignore files exclude.";
        return { output: remark ? `${listing}\n${remark}` : listing };
      },
    };
  },
});

function summary(topLevel: Map<string, number>): string {
  const total = [...topLevel.values()].reduce((sum, count) => sum + count, 0);
  const names = [...topLevel.keys()].sort();
  const folders = names.filter((name) => name.endsWith("/")).map((name) => `${name} (${topLevel.get(name)} files)`);
  const entries = [...folders, ...names.filter((name) => !name.endsWith("/"))].slice(0, MAX_ENTRIES);
  const extent = `${entries.length} of the ${names.length} top-level entries`;
  return `${entries.join("\n")}\n[${total} files, cut to ${extent}. Give a subfolder or a glob to see more.]`;
}
