import { lstatSync } from "node:fs";
import { join } from "node:path";
import { readSettingsText } from "../../base/read-file-within.ts";
import { draftInstructions } from "./draft-instructions.ts";

const SETTINGS_FILE = ".palyra/config.toml";
const SETTINGS = `# Palyra's settings for this project. Those below apply at once, as they only tighten policy.
# Any other counts after "palyra trust grant".

[approvals]
# default_mode = "plan"

[approvals.deny]
# command = ["git push"]
# edit = ["db/migrations/**"]`;

/** The only files that Palyra leaves in a workspace: those of a patch that was cut short. */
const IGNORED = ".palyra-*.tmp";

/** A new AGENTS.md would take the place of any of these. */
const INSTRUCTIONS = ["AGENTS.md", "agents.md", "Agents.md", "CLAUDE.md", ".cursor/rules"];

/** The patch that adds what the project lacks, and notes on what it has already. */
export function initPatch(cwd: string): { patch: string; isEmpty: boolean; notes: string[] } {
  const has = (path: string): boolean => lstatSync(join(cwd, path), { throwIfNoEntry: false }) !== undefined;
  const sections: string[] = [];
  const notes: string[] = [];
  const create = (path: string, text: string): void => void sections.push(`*** Add File: ${path}`, added(text));

  if (has(SETTINGS_FILE)) notes.push(`${SETTINGS_FILE} is there already.`);
  else create(SETTINGS_FILE, SETTINGS);

  const ignored = readSettingsText(join(cwd, ".gitignore")).split("\n");
  if (ignored.some((line) => line.trim() === IGNORED)) notes.push(`.gitignore has ${IGNORED} already.`);
  else if (has(".gitignore")) sections.push("*** Update File: .gitignore", "@@", added(IGNORED), "*** End of File");
  else create(".gitignore", IGNORED);

  const instructions = INSTRUCTIONS.find(has);
  if (instructions) notes.push(`${instructions} is there already, so no instructions were drafted.`);
  else create("AGENTS.md", draftInstructions(cwd));

  const patch = ["*** Begin Patch", ...sections, "*** End Patch"].join("\n");
  return { patch, isEmpty: sections.length === 0, notes };
}

function added(text: string): string {
  return text.replace(/^/gm, "+");
}
