// npm run build && npx tsx test/bench/approvals.ts
import { setTimeout as sleep } from "node:timers/promises";
import { systemClock } from "../../core/base/clock.ts";
import { Store } from "../../core/platform/store/store.ts";
import { getApproval, openApproval, resolveApproval } from "../../core/services/inbox/inbox.ts";
import { scriptCall, shell } from "../services/approvals/agent.ts";
import { mochaHooks } from "../support/cleanup.ts";
import { gatewayOf } from "../support/gateway.ts";
import { palyraHome } from "../support/home.ts";

const PENDING = 10;

function report(name, samples) {
  const sorted = samples.toSorted((a, b) => a - b);
  const [median, worst] = [sorted[sorted.length >> 1], sorted.at(-1)].map((ms) => ms.toFixed(2));
  console.log(`${name}: median ${median} ms, worst ${worst} ms (${samples.length} samples)`);
}

async function timed(count, work) {
  const samples = [];
  for (let n = 0; n < count; n++) {
    const start = performance.now();
    await work();
    samples.push(performance.now() - start);
  }
  return samples;
}

/** The pending approvals are the oldest, where a scan from the latest would find them last. */
async function listPending(past) {
  const user = await palyraHome({ format: null });
  const gateway = gatewayOf(user);
  await gateway.call("approvals.list", {});
  const store = new Store(user.env.PALYRA_STATE_ROOT);
  const services = { store, clock: systemClock };
  const input = { command: "npm test" };
  const plan = { type: "command", ...input, cwd: user.project.root };
  const request = { run_id: null, subject_type: "tool", summary: input.command, tool: "shell", input, plan };
  const allowed = { decision: "allow", scope: "once", reason: null, principal: "bench", surface: "cli", keep: null };
  store.transaction(() => {
    for (let n = 0; n < PENDING + past; n++) {
      const id = openApproval(services, request);
      if (n >= PENDING) resolveApproval(services, getApproval(store, id), allowed);
    }
  });
  store.close();

  const list = async () => {
    const { items } = await gateway.call("approvals.list", { pending: true });
    if (items.length !== PENDING) throw new Error(`listed ${items.length}`);
  };
  await timed(200, list);
  report(`list pending, ${past} past, operation`, await timed(1000, list));
  report(
    `list pending, ${past} past, whole CLI`,
    await timed(15, () => user.cli(["approvals", "list", "--pending", "--json"])),
  );
  report(`verify, ${past} past, whole CLI`, await timed(1, () => user.cli(["approvals", "verify"])));
}

/** From the time stored with the decision to the editor's hearing that the tool has started. */
async function answerFromTerminal() {
  const user = await palyraHome();
  const client = await user.session();
  const gateway = gatewayOf(user);
  const [fromDecision, fromLaunch] = [[], []];
  let startedAt;
  client.child.stdout.on("data", (chunk) => chunk.includes('"in_progress"') && (startedAt = Date.now()));
  for (let n = 0; n < 40; n++) {
    scriptCall(user.server, shell(`touch ${n}`));
    const turn = client.prompt("Go.");
    await client.permissionRequest(n);
    const [{ id }] = (await gateway.call("approvals.list", { pending: true })).items;
    // Spreads the answers over the owner's polling interval.
    await sleep((n * 7) % 50);
    const launchedAt = Date.now();
    const { decided_at } = (await user.cli(["approvals", "decide", id, "--decision", "allow", "--json"])).json();
    await turn;
    fromDecision.push(startedAt - Date.parse(decided_at));
    fromLaunch.push(startedAt - launchedAt);
  }
  report("decision stored to tool started", fromDecision);
  report("palyra approvals decide launched to tool started", fromLaunch);
}

try {
  await listPending(100);
  await listPending(100_000);
  await answerFromTerminal();
} finally {
  await mochaHooks.afterEach();
}
