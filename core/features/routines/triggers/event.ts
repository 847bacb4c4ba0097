import type { Facets, Filters, Trigger, TriggerEvent } from "../../../schema/trigger.ts";

/** Those whom GitHub knows as part of a repository. Anybody else could steer the model, and spend the user's money. */
const INSIDERS = ["OWNER", "MEMBER", "COLLABORATOR"];

const DEFAULT_FILTERS: Partial<Record<Trigger["type"], Filters>> = {
  alert: { statuses: ["firing"] },
  "discord.message": { addressed: ["true"] },
  "slack.message": { addressed: ["true"] },
  "telegram.message": { addressed: ["true"] },
};

export function fires(trigger: Trigger, event: TriggerEvent): boolean {
  if (trigger.type !== event.type) return false;
  if (trigger.type === "webhook" && trigger.name !== event.name) return false;
  if (trigger.type === "hook" && trigger.name !== undefined && trigger.name !== event.name) return false;
  return passesFilters(event, filtersFor(trigger, event));
}

/** For an event that does not fire the trigger. Undefined unless its writer is the only reason. */
export function whyWriterIsIgnored(trigger: Trigger, event: TriggerEvent): string | undefined {
  const { associations = [], ...others } = filtersFor(trigger, event);
  if (trigger.type !== event.type || !event.writer || !passesFilters(event, others)) return undefined;
  const { login = "Somebody", of } = event.writer;
  const [association = "unknown"] = event.facets?.associations ?? [];
  return (
    `${login} wrote ${of}, and GitHub gives their association as ${association}. ` +
    `The trigger takes ${associations.join(", ")}. To take others, set its filter "associations", where "*" is anybody.`
  );
}

function filtersFor(trigger: Trigger, { writer }: TriggerEvent): Filters {
  const filters: Filters = { ...DEFAULT_FILTERS[trigger.type], ...("filters" in trigger ? trigger.filters : {}) };
  if (!writer || filters.associations?.length) return filters;
  // To name a login is to trust its text. GitHub counts no bot as a member, and in a webhook no private member either.
  const isNamed = filters.authors?.some((author) => author.toLowerCase() === writer.login?.toLowerCase());
  return isNamed ? filters : { ...filters, associations: INSIDERS };
}

function passesFilters({ facets, members, payload }: TriggerEvent, filters: Filters): boolean {
  const passesAll = (member?: Facets): boolean =>
    Object.entries(filters).every(([facet, patterns = []]) => {
      const values = facets ? (member?.[facet] ?? facets[facet] ?? []) : valuesAt(payload, facet.split("."));
      return passes(values, patterns);
    });
  return members?.length ? members.some(passesAll) : passesAll();
}

/** A pattern that starts with `!` rules a value out. */
function passes(values: string[], patterns: string[]): boolean {
  const isFound = (pattern: string): boolean => values.some((value) => matches(value, pattern));
  const wanted = patterns.filter((pattern) => !pattern.startsWith("!"));
  const unwanted = patterns.filter((pattern) => pattern.startsWith("!")).map((pattern) => pattern.slice(1));
  return (wanted.length === 0 || wanted.some(isFound)) && !unwanted.some(isFound);
}

/** Only `*` is special, so that `dependabot[bot]` means itself. With no regular expression, no text can be slow. */
export function matches(value: string, pattern: string): boolean {
  const text = value.trim().toLowerCase();
  const [first = "", ...middle] = pattern.toLowerCase().split("*");
  const last = middle.pop();
  if (last === undefined) return text === first;
  let position = first.length;
  for (const part of middle) {
    const found = text.indexOf(part, position);
    if (found === -1) return false;
    position = found + part.length;
  }
  return text.startsWith(first) && text.slice(position).endsWith(last);
}

/** A list on the way stands for each of its items. */
function valuesAt(value: unknown, path: string[]): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => valuesAt(item, path));
  const [key, ...rest] = path;
  if (key === undefined) return ["string", "number", "boolean"].includes(typeof value) ? [String(value)] : [];
  const isThere = typeof value === "object" && value !== null && Object.hasOwn(value, key);
  return isThere ? valuesAt((value as Record<string, unknown>)[key], rest) : [];
}
