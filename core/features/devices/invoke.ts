import { randomUUID } from "node:crypto";
import { PalyraError, validate } from "../../base/errors.ts";
import { runningListener } from "../../platform/gateway-listener.ts";
import type { Services } from "../../platform/services.ts";
import { JsonObject, type NodeCall } from "../../schema/nodes.ts";
import { type Actor, appendAudit } from "../../services/audit/log.ts";
import { type DeviceRow, deviceRow, DEVICES, findUnrevoked, isConnected, toNode, watchUntil } from "./devices.ts";
import { type CallOutcome, MAX_VALUE_BYTES } from "./protocol.ts";

/** Longer than a node lets a command run. It ends the wait for a node that stays connected and never answers. */
const LONGEST_WAIT_MINUTES = 15;
const AGENT: Actor = { principal: "agent", surface: "core" };
const UNKNOWN = "The outcome is unknown: the call may or may not have taken effect, and is not repeated.";

export interface NodeResult {
  id: string;
  /** Its name. */
  device: string;
  capability: string;
  output: JsonObject;
}

/**
 * Calls a node from any process that shares the store: the gateway takes the row to it. A failure, the node's own too,
 * is thrown. `signal` cancels the call on the node.
 */
export async function invokeNode(
  services: Services,
  call: NodeCall,
  signal: AbortSignal,
  actor: Actor = AGENT,
): Promise<NodeResult> {
  const { store, owners, clock } = services;
  const { capability, input } = call;
  signal.throwIfAborted();
  const encoded = encodeInput(input);
  const [id, owner] = [randomUUID(), owners.self()];
  const device = store.transaction(() => {
    const row = callableDevice(services, call);
    const sql = "INSERT INTO node_calls (id, device_id, owner, capability, input) VALUES (?, ?, ?, ?, ?)";
    store.run(sql, id, row.id, owner, capability, encoded);
    const [subject, details] = [`${capability} on ${row.name}`, { device_id: row.id }];
    appendAudit(services, actor, { event: "node.invoked", subject_type: "node_capability", subject, input, details });
    return row;
  });
  store.changes.notify(DEVICES);

  const deadline = clock.now() + LONGEST_WAIT_MINUTES * 60_000;
  try {
    const outcome = await watchUntil(services, () => outcomeOf(services, device, id, deadline), signal);
    if (!outcome) throw signal.reason;
    if ("output" in outcome) return { id, device: device.name, capability, output: outcome.output };
    throw new PalyraError(outcome.failure.kind, `${device.name}: ${outcome.failure.message}`);
  } finally {
    store.run("DELETE FROM node_calls WHERE id = ?", id);
    store.changes.notify(DEVICES);
  }
}

function encodeInput(input: unknown): string {
  const encoded = JSON.stringify(validate(JsonObject, input, "The input"));
  if (Buffer.byteLength(encoded) <= MAX_VALUE_BYTES) return encoded;
  throw new PalyraError("invalid", `The input is over ${MAX_VALUE_BYTES / 2 ** 20} MiB. Send less at a time.`);
}

function callableDevice(services: Services, { device, capability }: NodeCall): DeviceRow {
  const row = findUnrevoked(services.store, device);
  const { name, connected, capabilities } = toNode(services, row);
  if (!connected) throw notSent(services, name);
  const offered = capabilities.map((each) => each.name);
  if (offered.includes(capability)) return row;
  const wayOut = `It offers ${offered.join(", ")}. Its owner enables more with the flags of palyra node run.`;
  throw new PalyraError("not_found", `${name} does not offer "${capability}". ${wayOut}`);
}

function outcomeOf(
  services: Services,
  { id: deviceId, name }: DeviceRow,
  id: string,
  deadline: number,
): CallOutcome | undefined {
  const { store, clock } = services;
  // Read first: a result is stored before its connection ends, so none can be missed between the two reads.
  const device = deviceRow(store, deviceId);
  const connection = device && isConnected(services, device) ? device.connection : null;
  const sql = "SELECT connection, outcome FROM node_calls WHERE id = ?";
  const call = store.get<{ connection: string | null; outcome: string | null }>(sql, id);
  if (!call) throw new PalyraError("connectivity", `${name} was removed during the call. ${UNKNOWN}`);
  if (call.outcome !== null) return JSON.parse(call.outcome) as CallOutcome;

  if (clock.now() > deadline) {
    throw new PalyraError("connectivity", `${name} did not answer in ${LONGEST_WAIT_MINUTES} minutes. ${UNKNOWN}`);
  }
  if (call.connection === null) {
    const withdraw = "DELETE FROM node_calls WHERE id = ? AND connection IS NULL";
    if (connection === null && store.run(withdraw, id) > 0) throw notSent(services, name);
  } else if (call.connection !== connection && deviceRow(store, deviceId)?.connection === device?.connection) {
    // The second look rules out a new connection that took the call between the two reads.
    throw new PalyraError("connectivity", `The connection to ${name} ended during the call. ${UNKNOWN}`);
  }
  return undefined;
}

function notSent(services: Services, name: string): PalyraError {
  const wayOut = runningListener(services)
    ? "Start palyra node run on it."
    : "No gateway is running: start palyra gateway run.";
  return new PalyraError("connectivity", `${name} is not connected, so nothing was sent to it. ${wayOut}`);
}
