import { dirname } from "node:path";
import { findSkills, type Skill } from "../../../agent/prompt/skills.ts";
import { builtInTools } from "../../../agent/tools/built-in.ts";
import { outwardTools } from "../../../agent/tools/outward.ts";
import { PalyraError } from "../../../base/errors.ts";
import { projectOf } from "../../../base/project.ts";
import type { Services } from "../../../platform/services.ts";
import type { RunPolicy } from "../../../schema/run-policy.ts";
import { type Definition, type Routine, toRule } from "../routine.ts";
import { matches } from "../triggers/event.ts";

/** These need somebody to talk to. */
const CHAT_TOOLS = ["exit_plan_mode", "propose_routine", "propose_tasks"];
const DEFAULT_TOOLS = [...builtInTools.map(({ name }) => name), "delegate"].filter(
  (name) => !CHAT_TOOLS.includes(name),
);

/** All that a routine can name. */
export const ROUTINE_TOOLS = [...DEFAULT_TOOLS, ...outwardTools.map(({ name }) => name)];

export function skillsOf({ paths, env }: Services, workspace: string): Promise<Skill[]> {
  return findSkills({ root: workspace, configFolder: dirname(paths.configFile), env });
}

/** Sorts what `--tool` named into tools and skills. */
export async function resolveTools(
  services: Services,
  { workspace, tools: named }: Pick<Definition, "workspace" | "tools">,
): Promise<{ tools: string[]; skills: Skill[] }> {
  const fold = (name: string): string => name.toLowerCase().replace(/[\s-]/g, "_");
  const tools: string[] = [];
  const skills: Skill[] = [];
  for (const name of named) {
    const tool = /^mcp__./i.test(name) ? name : ROUTINE_TOOLS.find((known) => known === fold(name));
    const skill = tool ? undefined : (await skillsOf(services, workspace)).find((one) => fold(one.name) === fold(name));
    if (tool) tools.push(tool);
    else if (skill) skills.push(skill);
    else throw new PalyraError("invalid", `"${name}" is no tool or skill. "palyra skill list" shows what there is.`);
  }
  return { tools: tools.length > 0 ? tools : DEFAULT_TOOLS, skills };
}

export function runPolicyOf(
  routine: Pick<Routine, "id" | "workspace" | "allow" | "max_usd" | "max_tokens">,
  tools: string[],
): RunPolicy {
  return {
    routineId: routine.id,
    project: projectOf(routine.workspace),
    allow: routine.allow.map(toRule),
    max_usd: routine.max_usd,
    max_tokens: routine.max_tokens,
    permits: (name) => tools.some((pattern) => matches(name, pattern)),
    usesMcp: tools.some((name) => !ROUTINE_TOOLS.includes(name)),
  };
}
