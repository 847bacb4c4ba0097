import { existsSync, readdirSync, readFileSync, type Stats, statSync } from "node:fs";
import { join } from "node:path";
import { ancestry } from "../../base/disk.ts";
import { isInside, realLocation } from "../../base/paths.ts";
import { repositoryOf } from "../../base/project.ts";
import { isLikelySecret } from "../../base/secret-files.ts";
import { isText, startOf } from "../../base/text.ts";

const MAX_LENGTH = 64_000;
const MAX_BYTES = 16 * 1024 * 1024;
/** More than enough for `MAX_LENGTH`. The part of a string that is kept holds all of it in memory. */
const MAX_DECODED_BYTES = 8 * MAX_LENGTH;

/**
 * A Markdown file that guides the model, such as an AGENTS.md or a skill. It is read without an approval, so a link
 * that leads to a secret, or out of `within`, is not followed.
 */
export function readInstructionFile(file: string, within?: string): string | undefined {
  const stats = statOf(file);
  if (!stats?.isFile()) return undefined;
  const real = realLocation(file);
  if (isLikelySecret(real) || (within && !isInside(realLocation(within), real))) return undefined;
  const bytes = stats.size > MAX_BYTES ? undefined : readFileSync(file);
  if (!bytes || !isText(bytes))
    return "[Not read: it is UTF-16, binary or over 16 MiB. Ask the user to save it as UTF-8.]";
  const text = new TextDecoder().decode(bytes.subarray(0, MAX_DECODED_BYTES)).replace(/\r\n?/g, "\n").trim();
  return text.length > MAX_LENGTH ? `${startOf(text, MAX_LENGTH)}\n[Cut here. Read the rest with read_file.]` : text;
}

/** Sorted, so that what the model is told does not change from one listing to the next. */
export function namesIn(folder: string): string[] {
  return statOf(folder)?.isDirectory() ? readdirSync(folder).sort() : [];
}

export interface FrontMatter {
  /** A field as one line of text. */
  field: (name: string) => string | undefined;
  body: string;
}

export async function splitFrontMatter(text: string): Promise<FrontMatter> {
  const [, header, body = text] = /^---[ \t]*\n(.*?)\n---[ \t]*(?:\n|$)(.*)$/s.exec(text) ?? [];
  if (header === undefined) return { field: () => undefined, body };
  const { default: yaml } = await import("yaml");
  const document = yaml.parseDocument(header, { schema: "failsafe" });
  const field = (name: string): string | undefined => {
    // People write `globs: *.ts` and `description: Use when: …`, which YAML rejects, so the line itself will do.
    const parsed = document.errors.length > 0 ? undefined : document.get(name);
    const value = typeof parsed === "string" ? parsed : new RegExp(`^${name}:(.*)`, "m").exec(header)?.[1];
    return value?.replace(/\s+/g, " ").trim() || undefined;
  };
  return { field, body: body.trim() };
}

function statOf(path: string): Stats | undefined {
  // A part of the path may be a file, as an old-style `.cursor/rules` is, which `statSync` throws for.
  return existsSync(path) ? statSync(path) : undefined;
}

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
    const text = readInstructionFile(join(folder, name), within);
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
  const text = readInstructionFile(file, within);
  if (!text) return undefined;
  const { field, body } = await splitFrontMatter(text);
  if (body === text || field("alwaysApply") === "true") return `Instructions from ${file}:\n${body}`;
  const occasion = [field("description"), field("globs")].filter(Boolean).join("; files: ");
  return occasion && `Read and obey ${file} where this applies: ${occasion}`;
}
