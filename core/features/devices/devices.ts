import * as z from "zod";
import { PalyraError } from "../../base/errors.ts";
import { type Page, toPage } from "../../base/page.ts";
import type { Services } from "../../platform/services.ts";
import { resolveId, type Store } from "../../platform/store/store.ts";
import { Capability, PairedNode } from "../../schema/nodes.ts";

/** A machine that was paired: who it is. */
export const Device = z.object({
  id: z.string(),
  name: z.string(),
  status: z.enum(["connected", "offline", "revoked"]),
  /** The SHA-256 of its certificate. */
  fingerprint: z.string(),
  certificate_expires_at: z.string(),
  rotation_pending: z.boolean(),
  paired_at: z.string(),
  paired_by: z.string(),
  revoked_at: z.string().nullable(),
  /** When it last connected or disconnected. */
  last_seen_at: z.string().nullable(),
  /** Where it last came from. */
  address: z.string(),
  platform: z.string().nullable(),
  version: z.string().nullable(),
});
export type Device = z.infer<typeof Device>;

export interface DeviceRow extends Omit<Device, "status" | "rotation_pending"> {
  next_fingerprint: string | null;
  rotation_asked_by: string | null;
  connection: string | null;
  owner: string | null;
}

interface PageQuery {
  limit: number;
  after?: string;
}

const SELECT = `SELECT id, name, fingerprint, certificate_expires_at, next_fingerprint, rotation_asked_by, paired_at,
  paired_by, revoked_at, connection, owner, last_seen_at, address, platform, version FROM devices`;
/** A revoked device may share its name with others. The space sorts before any character of a name. */
const PLACE = "lower(name) || ' ' || id";

export function deviceRow(store: Store, id: string): DeviceRow | undefined {
  return store.get(`${SELECT} WHERE id = ?`, id);
}

/** `typed` is its name, or the start of its id. */
export function findDevice(store: Store, typed: string): DeviceRow {
  const sql = `${SELECT} WHERE name = ? ORDER BY revoked_at IS NOT NULL, paired_at DESC`;
  const named = store.get<DeviceRow>(sql, typed.trim());
  return named ?? (deviceRow(store, resolveId(store, "devices", "device", typed)) as DeviceRow);
}

export function findUnrevoked(store: Store, typed: string): DeviceRow {
  const row = findDevice(store, typed);
  if (row.revoked_at === null) return row;
  throw new PalyraError("precondition", `The device "${row.name}" was revoked. To use it, pair it again.`);
}

export function isConnected({ owners }: Services, { owner }: DeviceRow): boolean {
  return owner !== null && owners.isAlive(owner);
}

export function toDevice(services: Services, row: DeviceRow): Device {
  const status = row.revoked_at ? "revoked" : isConnected(services, row) ? "connected" : "offline";
  return Device.parse({ ...row, status, rotation_pending: row.rotation_asked_by !== null });
}

export function toNode(services: Services, row: DeviceRow): PairedNode {
  const { id, name, platform } = row;
  const stored = services.store.get<{ capabilities: string }>("SELECT capabilities FROM devices WHERE id = ?", id);
  const capabilities = JSON.parse(stored?.capabilities ?? "[]") as Capability[];
  return { id, name, connected: isConnected(services, row), platform, capabilities };
}

/** Every device that is paired and not revoked, by name. */
export function listNodes(services: Services): PairedNode[] {
  const rows = services.store.all<DeviceRow>(`${SELECT} WHERE revoked_at IS NULL ORDER BY name`);
  return rows.map((row) => toNode(services, row));
}

export function pageOfRows(
  store: Store,
  { limit, after = "" }: PageQuery,
  which: "all" | "unrevoked",
): Page<DeviceRow> {
  const condition = which === "all" ? "true" : "revoked_at IS NULL";
  const sql = `${SELECT} WHERE ${condition} AND ${PLACE} > replace(?, ':', ' ') ORDER BY ${PLACE} LIMIT ?`;
  return toPage(store.all<DeviceRow>(sql, after, limit + 1), limit, ({ name, id }) => `${name.toLowerCase()}:${id}`);
}

/** The topic of `Store.changes` for devices, their calls and the pairing codes. */
export const DEVICES = "devices";

/** Neither an owner's death nor the time writes anything to the store. */
const RECHECK_MS = 1000;

/** Asks `probe` at each change, until it has an answer. Gives undefined if `signal` aborts first. */
export async function watchUntil<Answer>(
  { store }: Services,
  probe: () => Answer | undefined | false,
  signal: AbortSignal,
): Promise<Answer | undefined> {
  const changes = store.changes.subscribe(DEVICES);
  const rechecks = setInterval(() => changes.mark(), RECHECK_MS);
  try {
    while (!signal.aborted) {
      const answer = probe();
      if (answer) return answer;
      await changes.next(signal);
    }
    return undefined;
  } finally {
    clearInterval(rechecks);
    changes.close();
  }
}
