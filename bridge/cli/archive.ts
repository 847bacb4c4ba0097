import type { Command } from "commander";
import type { Gateway } from "../../core/app/gateway.ts";
import type { OutputOf } from "../../core/app/operations.ts";
import { PalyraError } from "../../core/base/errors.ts";
import { count, printable, someOf } from "../../core/base/text.ts";
import { formatAmount } from "../../core/schema/records/usage.ts";
import { printResult, relativeTime, shortId } from "./output.ts";

export async function migrate(own: Gateway, command: Command): Promise<void> {
  printResult(command, await own.call("db.migrate", {}), ({ id, schema_version_before: from, schema_version: to }) => {
    if (from === to) return printable(`The archive at ${id} is up to date (schema ${to}).`);
    return printable(`${from === 0 ? "Created" : "Upgraded"} the archive at ${id} (schema ${to}).`);
  });
}

export async function check(own: Gateway, command: Command): Promise<void> {
  const state = await own.call("db.check", {});
  printResult(command, state, describeState);
  const { problem, failing_since } = state.gateway ?? {};
  if (!failing_since) return;
  const cause = `The gateway began to fail ${relativeTime(failing_since)}, and keeps trying. Its last error:`;
  throw new PalyraError("precondition", `${cause} ${problem}`);
}

export async function archive(own: Gateway, command: Command): Promise<void> {
  const copied = await own.call("db.archive", {});
  printResult(command, copied, ({ id, runs, events, requests, refused }) => {
    if (runs + requests + refused.length === 0) return printable(`The archive at ${id} has every finished run.`);
    return printable(
      `Copied ${count(runs, "run")}, ${count(events, "event")} and ${count(requests, "model request")} to ${id}.`,
    );
  });
  const [first] = copied.refused;
  if (!first) return;
  const names = someOf(copied.refused.map(({ id }) => shortId(id)));
  const cause = `${count(copied.refused.length, "run")} could not be archived: ${names}. ${first.reason}`;
  throw new PalyraError("precondition", `${cause} Fix that and try again, or use palyra sessions delete.`);
}

export async function reproject(own: Gateway, command: Command): Promise<void> {
  const [run_id, other] = new Set(
    [command.args[0], command.opts<{ runId?: string }>().runId].filter((id) => id !== undefined),
  );
  if (other !== undefined) throw new PalyraError("invalid", "Give one run, as an argument or with --run-id.");
  printResult(command, await own.call("db.reproject", { run_id }), describeRebuilt);
}

function describeState(state: OutputOf<"db.check">): string {
  const { id, server_version, schema_version, archived_runs, pending_runs, pending_requests, gateway } = state;
  const pending = `${count(pending_runs, "run")} and ${count(pending_requests, "model request")}`;
  const lines = [
    `${id}: Postgres ${server_version}, schema ${schema_version}, ${count(archived_runs, "run")}.`,
    pending_runs + pending_requests === 0 ? "It has every finished run of this store." : `Still to copy: ${pending}.`,
  ];
  if (!gateway) lines.push("No gateway is archiving this store. To copy what is new, run: palyra db archive");
  else if (!gateway.problem) lines.push("The gateway archives each run as it ends.");
  return printable(lines.join("\n"));
}

function describeRebuilt(rebuilt: OutputOf<"db.reproject">): string {
  const { runs, messages, requests, known_cost_usd_before: before, known_cost_usd: after, unpriced_models } = rebuilt;
  const lines = [
    `Rebuilt ${count(runs, "run")}: ${count(messages, "message")} and ${count(requests, "model request")}.`,
    `Known cost: ${formatAmount("usd", after)}, ${before === after ? "as before" : `was ${formatAmount("usd", before)}`}.`,
  ];
  if (unpriced_models.length > 0) {
    lines.push(
      `No price is set for ${someOf(unpriced_models)}. Those requests have the cost that was recorded, if any.`,
    );
  }
  return printable(lines.join("\n"));
}
