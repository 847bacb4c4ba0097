import { basename, dirname, join } from "node:path";
import { repositoryOf } from "../../base/project.ts";
import { userSkillHomes } from "../../base/state-paths.ts";
import { startOf } from "../../base/text.ts";
import type { Services } from "../../platform/services.ts";
import { CONTINUE, SLASH_COMMANDS } from "../../schema/slash-commands.ts";
import { namesIn, readInstructionFile, splitFrontMatter } from "./instructions.ts";

const MAX_DESCRIPTION_LENGTH = 500;
const MAX_LISTED = 100;
/** An escaped dollar sign, `$ARGUMENTS`, or `$1` to `$9` where that does not read as a price, such as `$2,500` or `$1 per line`. */
const PLACEHOLDER =
  /\\\$(?=[1-9]|ARGUMENTS)|\$ARGUMENTS\b|(?<!\bUS)\$([1-9])\b(?![.,]\d|[ /](?:per|each|hour|day|month|year|thousand|[mb]illion)\b)/;
const CODE = /```[^]*?```|`[^`\n]*`/;

/** Instructions for one kind of task. The user starts either kind with `/name`; the model may pick a skill itself. */
export interface Skill {
  kind: "skill" | "command";
  name: string;
  description: string;
  file: string;
  body: string;
}

interface SkillPlaces {
  root: string;
  configFolder: string;
  env: NodeJS.ProcessEnv;
}

/** Of two with one name, the project's wins. */
export async function findSkills(places: SkillPlaces): Promise<Skill[]> {
  const top = repositoryOf(places.root) ?? places.root;
  const projectHomes = [...new Set([places.root, top])].flatMap((folder) =>
    [".palyra", ".agents", ".claude"].map((name) => join(folder, name)),
  );
  const found = [
    ...projectHomes.flatMap((home) => skillsIn(home, top)),
    ...userSkillHomes(places).flatMap((home) => skillsIn(home)),
  ];
  const byName = new Map<string, Skill>();
  for (const skill of await Promise.all(found)) if (skill && !byName.has(skill.name)) byName.set(skill.name, skill);
  return [...byName.values()];
}

/** What a prompt may start with, after a `/`: Palyra's own commands, then the user's skills and commands. */
export async function commandsIn(
  { paths, env }: Services,
  root: string,
): Promise<Pick<Skill, "name" | "description">[]> {
  const skills = await findSkills({ root, configFolder: dirname(paths.configFile), env });
  const own = skills.filter((skill) => !SLASH_COMMANDS.some(({ name }) => name === skill.name));
  // The user may have had a command of that name before Palyra did.
  const builtIn = own.some(({ name }) => name === CONTINUE.name) ? SLASH_COMMANDS : [...SLASH_COMMANDS, CONTINUE];
  return [...builtIn, ...own].map(({ name, description }) => ({ name, description }));
}

/** Only names and descriptions: a skill's text costs nothing until it is needed. */
export function describeSkills(found: Skill[]): string | undefined {
  const skills = found.filter(({ kind }) => kind === "skill").slice(0, MAX_LISTED);
  if (skills.length === 0) return undefined;
  const lines = skills.map(({ name, description, file }) => `- ${name} (${file}): ${description}`);
  return `Skills. When a task matches one, read its file first and follow it.\n${lines.join("\n")}`;
}

/** What the model is told for a prompt of `/name argument`. */
export function expandSkill({ kind, name, file, body }: Skill, argument: string): string {
  const words = argument.split(/\s+/);
  // The model also reads a skill with no arguments, so the `$1` in its code is the shell's.
  const pattern = new RegExp(kind === "skill" ? `${PLACEHOLDER.source}|${CODE.source}` : PLACEHOLDER.source, "g");
  const used = new Set([...body.matchAll(pattern)].map(([, position]) => position));
  const filled = body.replace(pattern, (whole, position?: string) => {
    if (whole.startsWith("\\")) return whole.slice(1);
    if (!position) return whole.replace(/\$ARGUMENTS\b/g, () => argument);
    // With no `$1`, a `$5` is a price.
    return (used.has("1") && words[Number(position) - 1]) || whole;
  });
  return `The user's /${name} stands for these instructions, from ${file}:\n${filled}`;
}

function skillsIn(home: string, within?: string): Promise<Skill | undefined>[] {
  const [skills, commands] = [join(home, "skills"), join(home, "commands")];
  const commandFiles = namesIn(commands).filter((name) => /\.md$/i.test(name));
  return [
    ...namesIn(skills).map((name) => readSkill("skill", join(skills, name, "SKILL.md"), within)),
    ...commandFiles.map((name) => readSkill("command", join(commands, name), within)),
  ];
}

async function readSkill(kind: Skill["kind"], file: string, within?: string): Promise<Skill | undefined> {
  const text = readInstructionFile(file, within);
  if (!text) return undefined;
  const { field, body } = await splitFrontMatter(text);
  const name = field("name") ?? (kind === "skill" ? basename(dirname(file)) : basename(file).slice(0, -".md".length));
  const description =
    field("description") ??
    body
      .split("\n", 1)
      .join("")
      .replace(/^#+\s*/, "");
  return {
    kind: field("disable-model-invocation") === "true" ? "command" : kind,
    name: name.toLowerCase().replace(/\s+/g, "-"),
    description: startOf(description, MAX_DESCRIPTION_LENGTH),
    file,
    body,
  };
}
