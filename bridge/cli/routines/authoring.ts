import { writeFileSync } from "node:fs";
import { relative, resolve } from "node:path";
import type { Command } from "commander";
import type { Gateway } from "../../../core/app/gateway.ts";
import { PalyraError } from "../../../core/base/errors.ts";
import { count, printable } from "../../../core/base/text.ts";
import { ownTimeZone } from "../../../core/features/routines/index.ts";
import { foldType } from "../../../core/schema/variants.ts";
import { givenId, idOf, type PageOptions } from "../options.ts";
import { printPage, printResult, table } from "../output.ts";
import { readSecret } from "../read-input.ts";
import { changeOf, readBody, readJson } from "./change.ts";
import { describeRoutine, describeSaved, describeStatus, describeTimes, ROUTINE_COLUMNS } from "./describe.ts";
import type { RoutineFlags } from "./flags.ts";

const descriptionOf = ({ description }: { description: string }): string => description;

export function upsert(gateway: Gateway, command: Command): Promise<void> {
  return save(gateway, command, { ...command.opts<RoutineFlags>(), id: givenId(command) });
}

export function create(gateway: Gateway, command: Command): Promise<void> {
  return save(gateway, command, command.opts(), "create");
}

export function addCron(gateway: Gateway, command: Command): Promise<void> {
  return save(gateway, command, { triggerKind: "schedule", ...command.opts<RoutineFlags>() }, "create");
}

export function update(gateway: Gateway, command: Command): Promise<void> {
  return save(gateway, command, { ...command.opts<RoutineFlags>(), id: idOf(command) }, "update");
}

export async function fromTemplate(gateway: Gateway, command: Command): Promise<void> {
  const { template = idOf(command), id: _, ...flags } = command.opts<RoutineFlags & { template?: string }>();
  const { items } = await gateway.call("automations.templates", {});
  const found = items.find(({ id }) => foldType(id) === foldType(template));
  if (!found)
    throw new PalyraError("not_found", `There is no template "${template}". "palyra routines templates" shows them.`);
  const body = { ...found.routine, ...(await readBody(flags.bodyFile)) };
  const saved = await gateway.call("routines.upsert", { ...changeOf(flags, body), only: "create" });
  printResult(command, saved, describeSaved);
}

export async function list(gateway: Gateway, command: Command): Promise<void> {
  const { workspace, ...page } = command.opts<PageOptions & { workspace?: string }>();
  const scheduled = command.parent?.name() === "cron";
  const found = await gateway.call("routines.list", { ...page, scheduled, workspace: workspace && resolve(workspace) });
  printPage(command, found, ROUTINE_COLUMNS, 'No routines. "palyra routines templates" shows some to start from.');
}

export async function show(gateway: Gateway, command: Command): Promise<void> {
  printResult(command, await gateway.call("routines.show", named(command)), describeRoutine);
}

export async function status(gateway: Gateway, command: Command): Promise<void> {
  if (givenId(command) !== undefined) return show(gateway, command);
  printResult(command, await gateway.call("routines.status", {}), describeStatus);
}

export async function setEnabled(gateway: Gateway, command: Command): Promise<void> {
  const { skipWaiting } = command.opts<{ skipWaiting?: boolean }>();
  const change = { enabled: command.name() === "enable", skip_waiting: skipWaiting };
  const saved = await gateway.call("routines.set_enabled", { ...named(command), ...change });
  printResult(command, saved, describeSaved);
}

export async function remove(gateway: Gateway, command: Command): Promise<void> {
  const gone = await gateway.call("routines.delete", named(command));
  printResult(command, gone, ({ name }) => printable(`Deleted the routine "${name}". Its history stays.`));
}

export async function exportRoutines(gateway: Gateway, command: Command): Promise<void> {
  const { file } = command.opts<{ file?: string }>();
  const bundle = await gateway.call("routines.export", { id: givenId(command), cwd: process.cwd() });
  const text = JSON.stringify(bundle, null, 2);
  if (file === undefined || file === "-") return printResult(command, bundle, () => printable(text));
  writeFileSync(file, `${text}\n`);
  const routines = bundle.routines.length;
  printResult(command, { file: resolve(file), routines }, () =>
    printable(`Wrote ${count(routines, "routine")} to ${file}.`),
  );
}

export async function importRoutines(gateway: Gateway, command: Command): Promise<void> {
  const options = command.opts<{ file?: string; stdin?: boolean; workspace?: string; disabled?: boolean }>();
  const file = options.stdin ? "-" : (options.file ?? command.args[0]);
  if (file === undefined) throw new PalyraError("invalid", "Name a file, or give --stdin.");
  const input = {
    bundle: await readJson(file),
    workspace: resolve(options.workspace ?? "."),
    enabled: options.disabled && false,
  };
  printResult(command, await gateway.call("routines.import", input), ({ items }) =>
    items.map(describeSaved).join("\n\n"),
  );
}

export async function templates(gateway: Gateway, command: Command): Promise<void> {
  printResult(command, await gateway.call("automations.templates", {}), ({ items }) =>
    table(items, { TEMPLATE: ({ id }) => id, "WHAT IT DOES": descriptionOf }, Infinity),
  );
}

export async function catalog(gateway: Gateway, command: Command): Promise<void> {
  printResult(command, await gateway.call("automations.catalog", {}), ({ triggers, actions, destinations }) => {
    const tables = Object.entries({ TRIGGER: triggers, ACTION: actions, DESTINATION: destinations }).map(
      ([heading, entries]) => table(entries, { [heading]: ({ id }) => id, "": descriptionOf }, Infinity),
    );
    return [...tables, "With --json, each has the schema of its fields."].join("\n\n");
  });
}

export async function skills(gateway: Gateway, command: Command): Promise<void> {
  const page = await gateway.call("skills.list", { cwd: process.cwd() });
  printPage(command, page, { NAME: ({ id }) => id, KIND: ({ kind }) => kind, DESCRIPTION: descriptionOf }, "None.");
}

export async function previewSchedule(gateway: Gateway, command: Command): Promise<void> {
  const { timezone = ownTimeZone(), ...options } = command.opts<{ timezone?: string; from?: string; count?: string }>();
  const preview = await gateway.call("routines.schedule_preview", {
    ...options,
    timezone,
    phrase: command.args.join(" "),
  });
  printResult(
    command,
    preview,
    () => `${preview.description}\n\n${describeTimes(preview.next_runs, preview.timezone)}`,
  );
}

export async function signingSecret(gateway: Gateway, command: Command): Promise<void> {
  const input = { ...named(command), rotate: command.opts<{ rotate?: boolean }>().rotate };
  printResult(command, await gateway.call("routines.signing_secret", input), ({ secret }) => secret);
}

export async function setSecret(gateway: Gateway, command: Command): Promise<void> {
  const id = idOf(command);
  const stored = await gateway.call("secrets.set", { id, value: await readSecret(`The value of ${printable(id)}: `) });
  printResult(command, stored, () => `Stored ${stored.id}.`);
}

export async function listSecrets(gateway: Gateway, command: Command): Promise<void> {
  printPage(command, await gateway.call("secrets.list", {}), { NAME: ({ id }) => id }, "No secrets are stored.");
}

export async function deleteSecret(gateway: Gateway, command: Command): Promise<void> {
  printResult(command, await gateway.call("secrets.delete", { id: idOf(command) }), ({ id }) => `Deleted ${id}.`);
}

export function named(command: Command): { id: string; cwd: string } {
  return { id: idOf(command), cwd: process.cwd() };
}

async function save(
  gateway: Gateway,
  command: Command,
  flags: RoutineFlags,
  only?: "create" | "update",
): Promise<void> {
  const body = await readBody(flags.bodyFile);
  const cwd = resolve(flags.workspace ?? ".");
  const id = flags.id ?? flags.name;
  const found =
    id && only !== "create" ? await gateway.call("routines.show", { id, cwd }).catch(() => undefined) : undefined;
  // A name by itself means the routine of this workspace, and none of another.
  const before = flags.id !== undefined || (found && relative(found.workspace, cwd) === "") ? found : undefined;
  printResult(
    command,
    await gateway.call("routines.upsert", { ...changeOf(flags, body, before), only }),
    describeSaved,
  );
}
