import * as z from "zod";
import { refuseInAgentShell } from "../../base/agent-shell.ts";
import { timestamp } from "../../base/clock.ts";
import { pageInput, pageOf } from "../../base/page.ts";
import { operation, type OperationContext } from "../../platform/operation.ts";
import { appendAudit } from "../../services/audit/log.ts";
import { Device, DEVICES, findDevice, findUnrevoked, pageOfRows, toDevice, watchUntil } from "./devices.ts";

const ROTATION_MS = 10_000;

/** `id` is a device's name, or the start of its id. */
const Named = z.object({ id: z.string() });

export const list = operation({
  name: "devices.list",
  access: "viewer",
  reach: {},
  input: z.object(pageInput),
  output: pageOf(Device),
  run(context, query) {
    const { items, next } = pageOfRows(context.store, query, "all");
    return { items: items.map((row) => toDevice(context, row)), next };
  },
});

export const show = operation({
  name: "devices.show",
  access: "viewer",
  reach: {},
  input: Named,
  output: Device,
  run: (context, { id }) => current(context, id),
});

/** `rotation_pending` stays set for a node that is offline or busy, until it has its new certificate. */
export const rotate = operation({
  name: "devices.rotate",
  access: "operator",
  reach: {},
  input: Named,
  output: Device,
  async run(context, { id: typed }) {
    const { store, env, caller } = context;
    refuseInAgentShell(env, "rotate a device's certificate");
    const { id } = findUnrevoked(store, typed);
    const actor = JSON.stringify({ principal: caller.principal, surface: caller.surface });
    store.durably(() => store.run("UPDATE devices SET rotation_asked_by = ? WHERE id = ?", actor, id));
    store.changes.notify(DEVICES);
    const isSettled = ({ status, rotation_pending }: Device): boolean => status !== "connected" || !rotation_pending;
    await watchUntil(context, () => isSettled(current(context, id)), AbortSignal.timeout(ROTATION_MS));
    return current(context, id);
  },
});

export const revoke = operation({
  name: "devices.revoke",
  access: "operator",
  reach: {},
  input: Named,
  output: Device,
  run(context, { id }) {
    refuseInAgentShell(context.env, "revoke a device");
    return revokeDevice(context, id);
  },
});

/** It is revoked first, so the answer shows it as it last was. */
export const remove = operation({
  name: "devices.remove",
  access: "operator",
  reach: {},
  input: Named,
  output: Device,
  run(context, { id }) {
    refuseInAgentShell(context.env, "remove a device");
    return context.store.durably(() => {
      const device = revokeDevice(context, id);
      context.store.run("DELETE FROM devices WHERE id = ?", device.id);
      audit(context, "device.removed", device);
      return device;
    });
  },
});

function current(context: OperationContext, typed: string): Device {
  return toDevice(context, findDevice(context.store, typed));
}

function revokeDevice(context: OperationContext, typed: string): Device {
  const { store, clock } = context;
  return store.durably(() => {
    const device = current(context, typed);
    const sql = `UPDATE devices SET revoked_at = ?, last_seen_at = ?, connection = NULL, owner = NULL,
      rotation_asked_by = NULL WHERE id = ? AND revoked_at IS NULL`;
    const now = timestamp(clock);
    const seenAt = device.status === "connected" ? now : device.last_seen_at;
    if (store.run(sql, now, seenAt, device.id) > 0) audit(context, "device.revoked", device);
    store.changes.notify(DEVICES);
    return current(context, device.id);
  });
}

function audit(context: OperationContext, event: "device.revoked" | "device.removed", device: Device): void {
  const { id, name, fingerprint } = device;
  appendAudit(context, context.caller, { event, subject: name, input: { id, fingerprint } });
}
