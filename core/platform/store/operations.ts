import { closeSync, existsSync, fsyncSync, mkdirSync, openSync, renameSync, rmSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import * as z from "zod";
import { refuseInAgentShell } from "../../base/agent-shell.ts";
import { PalyraError, toFailure } from "../../base/errors.ts";
import { isFolder } from "../../base/project.ts";
import { retryIfBusy } from "../../base/whole-files.ts";
import { nameOf, readBinding, StoreBinding, writeBinding } from "../../services/settings/store-binding.ts";
import { operation } from "../operation.ts";
import { readFormat } from "./migrate.ts";
import type { Store } from "./store.ts";

const COUNTED = ["sessions", "runs", "events", "approvals", "patches", "notes"] as const;

const BindingState = z.object({ binding: StoreBinding.nullable(), malformed: z.boolean() });

export const info = operation({
  name: "store.info",
  input: z.object({}),
  /** `id` is its file. */
  output: z.object({
    id: z.string(),
    bytes: z.int(),
    version: z.int(),
    min_compatible: z.int(),
    binding: StoreBinding.nullable(),
    counts: z.record(z.string(), z.int()),
  }),
  run({ store }) {
    const sizeOf = (file: string): number => statSync(file, { throwIfNoEntry: false })?.size ?? 0;
    const rowsIn = (table: string): number =>
      store.get<{ rows: number }>(`SELECT count(*) AS rows FROM ${table}`)?.rows ?? 0;
    return {
      id: store.file,
      bytes: sizeOf(store.file) + sizeOf(`${store.file}-wal`),
      ...readFormat(store),
      binding: stateOf(store).binding,
      counts: Object.fromEntries(COUNTED.map((table) => [table, rowsIn(table)])),
    };
  },
});

export const backup = operation({
  name: "store.backup",
  input: z.object({ destination: z.string().min(1) }),
  output: z.object({ id: z.string(), bytes: z.int() }),
  run: ({ store }, { destination }) => backUp(store, destination),
});

export const showBinding = operation({
  name: "store.binding.show",
  input: z.object({}),
  output: BindingState,
  run: ({ store }) => stateOf(store),
});

export const setBinding = operation({
  name: "store.binding.set",
  input: StoreBinding,
  output: BindingState,
  run({ store, env }, wanted) {
    refuseInAgentShell(env, "bind the store");
    return store.durably(() => {
      assertFreeOrBoundTo(store, wanted);
      writeBinding(store, wanted);
      return stateOf(store);
    });
  },
});

/** It must name what it clears, so that it cannot unbind another store than the one meant. */
export const clearBinding = operation({
  name: "store.binding.clear",
  input: StoreBinding.partial().extend({ malformed: z.boolean().default(false) }),
  output: BindingState,
  run({ store, env }, { malformed, ...named }) {
    refuseInAgentShell(env, "unbind the store");
    return store.durably(() => {
      if (!(malformed && stateOf(store).malformed)) assertFreeOrBoundTo(store, named);
      writeBinding(store, null);
      return stateOf(store);
    });
  },
});

function stateOf(store: Store): z.infer<typeof BindingState> {
  const binding = readBinding(store);
  return binding === "malformed" ? { binding: null, malformed: true } : { binding, malformed: false };
}

function assertFreeOrBoundTo(store: Store, named: Partial<StoreBinding>): void {
  const bound = readBinding(store);
  if (!bound || (bound !== "malformed" && nameOf(bound) === nameOf(named))) return;
  const [state, flags] =
    bound === "malformed"
      ? ["malformed", "--malformed"]
      : [`to ${nameOf(bound)}`, "with that --project and --environment"];
  throw new PalyraError(
    "precondition",
    `The store's binding is ${state}. To remove it, run palyra store binding clear ${flags}.`,
  );
}

/** Copies the store as of one moment, while others write. The file appears only once it is whole. */
function backUp(store: Store, destination: string): { id: string; bytes: number } {
  const file = isFolder(destination) ? join(destination, "palyra.db") : destination;
  if (existsSync(file)) throw new PalyraError("precondition", `${file} exists. Choose another name.`);
  const draft = `${file}.${process.pid}.tmp`;
  try {
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    // SQLite takes an empty file, and keeps its mode.
    const handle = openSync(draft, "wx", 0o600);
    try {
      store.run("VACUUM INTO ?", draft);
      fsyncSync(handle);
    } finally {
      closeSync(handle);
    }
    retryIfBusy(() => renameSync(draft, file));
  } catch (cause) {
    if (existsSync(draft)) rmSync(draft);
    throw new PalyraError("precondition", `Cannot write the backup ${file}: ${toFailure(cause).message}`, { cause });
  }
  return { id: file, bytes: statSync(file).size };
}
