import * as z from "zod";
import { pageOf } from "../../base/page.ts";
import { operation } from "../../platform/operation.ts";
import { TRIGGERS } from "../../schema/trigger.ts";
import type { Variant } from "../../schema/variants.ts";
import { ACTIONS } from "./actions/action.ts";
import { DESTINATIONS } from "./destinations/destination.ts";
import { Template, TEMPLATES } from "./templates.ts";
import { Portable } from "./transfer.ts";

const JsonSchema = z.record(z.string(), z.unknown());
const Entries = z.array(z.object({ id: z.string(), description: z.string(), schema: JsonSchema }));

/** The same for every user, so a gateway serves it to anybody. */
export const catalog = operation({
  name: "automations.catalog",
  access: "viewer",
  reach: {},
  input: z.object({}),
  output: z.object({ triggers: Entries, actions: Entries, destinations: Entries, routine: JsonSchema }),
  run: () => ({
    triggers: TRIGGERS.map(toEntry),
    actions: ACTIONS.map(toEntry),
    destinations: DESTINATIONS.map(toEntry),
    routine: z.toJSONSchema(Portable, { io: "input" }),
  }),
});

export const templates = operation({
  name: "automations.templates",
  access: "viewer",
  reach: {},
  input: z.object({}),
  output: pageOf(Template),
  run: () => ({ items: TEMPLATES, next: null }),
});

function toEntry(variant: Variant): z.infer<typeof Entries>[number] {
  const schema = z.toJSONSchema(variant, { io: "input" });
  return { id: variant.shape.type.value, description: variant.description ?? "", schema };
}
