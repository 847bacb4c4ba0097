import type { OutputOf } from "../../../core/app/operations.ts";
import { printable } from "../../../core/base/text.ts";
import type { DiscoveredModel, Health, ModelFacts, ModelRecord } from "../../../core/schema/records/models.ts";
import { type Columns, relativeTime } from "../output.ts";

const UNKNOWN = "?";

const FACT_COLUMNS: Columns<ModelFacts> = {
  MODEL: (model) => model.id,
  WINDOW: (model) => model.context_window?.toLocaleString("en") ?? UNKNOWN,
  VISION: (model) => yesOrNo(model.vision),
  REASONING: (model) => yesOrNo(model.reasoning),
  "$/MTOK IN, OUT": ({ input_usd_per_mtok: input, output_usd_per_mtok: output }) =>
    input === null ? UNKNOWN : `${input}, ${output}`,
};

export const MODEL_COLUMNS: Columns<ModelRecord> = {
  ...FACT_COLUMNS,
  TIER: (model) => model.cost_tier ?? UNKNOWN,
  HEALTH: (model) => describeHealth(model.health),
};

export const DISCOVERED_COLUMNS: Columns<DiscoveredModel> = { ...FACT_COLUMNS, TOOLS: (model) => yesOrNo(model.tools) };

export function describeChoice({ model, reasons, fallbacks }: OutputOf<"models.explain">): string {
  const after = fallbacks.length > 0 ? `If it fails: ${fallbacks.join(", then ")}.` : "There is no fallback.";
  return printable([model, ...[...reasons, after].map((line) => `  ${line}`)].join("\n"));
}

function describeHealth({ resting_until, failures, first_token_ms }: Health): string {
  if (resting_until) return `resting, back ${relativeTime(resting_until)}`;
  if (failures > 0) return "failed last time";
  return first_token_ms === null ? UNKNOWN : `ok, ${first_token_ms} ms`;
}

function yesOrNo(fact: boolean | null): string {
  if (fact === null) return UNKNOWN;
  return fact ? "yes" : "no";
}
