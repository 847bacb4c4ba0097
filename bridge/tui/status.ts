import { visibleWidth } from "@earendil-works/pi-tui";
import { oneLine } from "../../core/base/text.ts";
import type { Usage } from "../../core/schema/model.ts";
import type { Mode } from "../../core/schema/modes.ts";
import { accent, dim, warning } from "./theme.ts";

const CROWDED_PERCENT = 80;

export interface Status {
  mode: Mode;
  model: string | null;
  /** That of the latest reply, but with the cost of them all: null once any part of it is unknown. */
  usage?: Usage;
}

export function addUsage(before: Usage | undefined, latest: Usage): Usage {
  const spent = before ? before.cost_usd : 0;
  return { ...latest, cost_usd: spent === null || latest.cost_usd === null ? null : spent + latest.cost_usd };
}

/** One line, or two where the terminal is too narrow for that. */
export function drawStatus({ mode, model, usage }: Status, width: number): string[] {
  const paintMode = mode === "full-access" ? warning : accent;
  const left = `  ${paintMode(mode)}${dim(" · ")}${model ? dim(oneLine(model, 80)) : warning("no model")}`;
  if (!usage) return [left];
  const percent = Math.ceil((100 * (usage.input_tokens + usage.output_tokens)) / usage.context_window);
  const paintContext = percent >= CROWDED_PERCENT ? warning : dim;
  const right = paintContext(`context ${percent}%`) + dim(` · ${describeCost(usage.cost_usd)}`);
  const gap = width - visibleWidth(left) - visibleWidth(right) - 2;
  return gap >= 2 ? [left + " ".repeat(gap) + right] : [left, `  ${right}`];
}

function describeCost(usd: number | null): string {
  if (usd === null) return "cost unknown";
  if (usd === 0) return "free";
  return usd < 0.01 ? "<$0.01" : `$${usd.toFixed(2)}`;
}
