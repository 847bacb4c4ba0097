import type { Action } from "./action.ts";

/** What a call says to the user, as Markdown. Every surface shows it as it shows an answer. */
export function spokenBy(action: Action | undefined): string | undefined {
  if (action?.type === "exit_plan") return action.plan;
  if (action?.type !== "question") return undefined;
  const options = action.options.map((option, index) => `${index + 1}. ${option.replace(/\s+/g, " ")}`);
  return `${action.question}\n\n${options.join("\n")}`.trimEnd();
}
