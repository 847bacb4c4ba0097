import { existsSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { hostname } from "node:os";
import { basename, join } from "node:path";
import { createSecureContext } from "node:tls";
import * as z from "zod";
import { PalyraError, validate } from "../../../base/errors.ts";
import type { Paths } from "../../../base/state-paths.ts";
import { replaceFile } from "../../../base/whole-files.ts";
import { DeviceName } from "../protocol.ts";

/** What a node keeps of its pairing. The last three are PEM. */
const Identity = z.object({
  name: DeviceName,
  /** The gateway's, as `host:port`. */
  address: z.string(),
  ca: z.string(),
  cert: z.string(),
  key: z.string(),
});
export type Identity = z.infer<typeof Identity>;

/** Without a name, a new node takes the machine's. */
export function newName(typed: string | undefined): string {
  const own = hostname()
    .split(".")[0]
    ?.replace(/[^\w-]/g, "-");
  return validate(DeviceName, typed?.trim() ?? own, "--name");
}

export function hasIdentity(paths: Paths, name: string): boolean {
  return existsSync(fileOf(paths, name));
}

/** One file, so that a crash leaves the old key with the old certificate, or the new with the new. */
export function saveIdentity(paths: Paths, identity: Identity): void {
  mkdirSync(folderOf(paths), { recursive: true, mode: 0o700 });
  replaceFile(fileOf(paths, identity.name), `${JSON.stringify(identity, null, 2)}\n`, 0o600);
}

/** Without a name, the only one that there is. */
export function loadIdentity(paths: Paths, typed: string | undefined): Identity {
  const file = fileOf(paths, typed === undefined ? onlyName(paths) : newName(typed));
  if (!existsSync(file)) throw notPaired(` as "${typed}"`);
  try {
    const identity = Identity.parse(JSON.parse(readFileSync(file, "utf8")));
    createSecureContext(identity);
    return identity;
  } catch (cause) {
    throw new PalyraError("precondition", `${file} is damaged or unreadable. Pair again, with --pair.`, { cause });
  }
}

function onlyName(paths: Paths): string {
  const files = existsSync(folderOf(paths)) ? readdirSync(folderOf(paths)) : [];
  const names = files.filter((file) => file.endsWith(".json")).map((file) => basename(file, ".json"));
  if (names.length > 1) throw new PalyraError("invalid", `Choose with --name among ${names.join(", ")}.`);
  if (names[0] === undefined) throw notPaired("");
  return names[0];
}

function notPaired(as: string): PalyraError {
  const wayOut = "Run palyra pairing code on the gateway's machine, and give its URL to --pair.";
  return new PalyraError("precondition", `This machine is not paired${as}. ${wayOut}`);
}

function folderOf({ stateRoot }: Paths): string {
  return join(stateRoot, "nodes");
}

function fileOf(paths: Paths, name: string): string {
  return join(folderOf(paths), `${name.toLowerCase()}.json`);
}
