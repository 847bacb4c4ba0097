import { join } from "node:path";
import { ancestry } from "../../base/disk.ts";
import { isInside } from "../../base/paths.ts";
import { repositoryOf } from "../../base/project.ts";
import { namesIn, readGuide, splitFrontMatter } from "./instruction-file.ts";

const OWN_NAMES = ["AGENTS.md", "agents.md", "Agents.md"];

/** The folders whose instructions always apply, outermost first: from the repository's root down to the workspace's. */
export function standingFolders(root: string): string[] {
  const top = repositoryOf(root) ?? root;
  const folders = ancestry(root).reverse();
  return folders.filter((folder) => isInside(top, folder));
}

/** The folders below the root whose instructions apply to `path`, outermost first. */
export function nestedFolders(root: string, path: string): string[] {
  const folders = ancestry(path).reverse();
  return folders.filter((folder) => folder !== root && isInside(root, folder));
}

/** The folder's AGENTS.md as the model is told it. Without one, what other agents would read there. */
export async function readInstructions(folder: string, within?: string): Promise<string | undefined> {
  const quoted = (name: string): string | undefined => {
    const text = readGuide(join(folder, name), within);
    return text && `Instructions from ${join(folder, name)}:\n${text}`;
  };
  const own = OWN_NAMES.map(quoted).find(Boolean);
  if (own) return own;
  const rules = join(folder, ".cursor", "rules");
  const ruleFiles = namesIn(rules).filter((name) => /\.mdc?$/i.test(name));
  const cursorRules = await Promise.all(ruleFiles.map((name) => readCursorRule(join(rules, name), within)));
  return [quoted("CLAUDE.md"), ...cursorRules].filter(Boolean).join("\n\n") || undefined;
}

/** A rule that applies only at times is named, for the model to read when it does. */
async function readCursorRule(file: string, within?: string): Promise<string | undefined> {
  const text = readGuide(file, within);
  if (!text) return undefined;
  const { field, body } = await splitFrontMatter(text);
  if (body === text || field("alwaysApply") === "true") return `Instructions from ${file}:\n${body}`;
  const occasion = [field("description"), field("globs")].filter(Boolean).join("; files: ");
  return occasion && `Read and obey ${file} where this applies: ${occasion}`;
}
