import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { credentials, Metadata } from "@grpc/grpc-js";
import { selfSigned } from "../../core/app/daemon/self-signed.ts";
import { WorkerServiceClient } from "../../proto/generated/palyra/v1/worker.ts";
import { cable, listening, remoteAt, say } from "../app/serving.ts";
import { heldReply, routineHome, write } from "../features/routines/home.ts";
import { afterTest } from "../support/cleanup.ts";
import { folder } from "../support/folder.ts";
import { updatesUntil } from "../support/gateway.ts";
import { until } from "../support/until.ts";
import { freePort } from "./local-server.ts";
import { chaos } from "./workers/chaos.ts";
import { end, farm, shell } from "./workers/farm.ts";
import { valkey } from "./workers/valkey.ts";

const done = { text: "Done." };

async function assertRuns({ server, create, worker, dispatch, ended }) {
  await create();
  await worker();
  server.script(done);
  assert.equal((await ended(await dispatch())).status, "completed");
}

describe("a queue", () => {
  it("is filled again when Valkey has lost its data, and the run that was under way goes on", async () => {
    const { server, redis, create, worker, dispatch, ended, status, runs } = await farm();
    await Promise.all(["job", "second", "third"].map((name) => create({ name })));
    await worker("--max-concurrent-runs", "1");
    const held = heldReply();
    server.script(held.reply, done, done);
    const ids = [await dispatch()];
    await held.asked;
    ids.push(await dispatch("second"));
    await until(() => redis.ask("keys", "*:wait"));
    await redis.kill();
    ids.push(await dispatch("third"));
    await until(async () => /Cannot use the queue at valkey:/.test((await status()).queue.problem));
    await redis.start();
    await until(async () => (await status()).queue.problem === null);
    held.release();

    for (const id of ids) assert.equal((await ended(id)).status, "completed");
    assert.equal((await runs()).length, 3);
  });

  it("outlasts its gateway: what waited still waits, and what ran is resumed by the same worker", async () => {
    const made = await farm();
    const { server, create, worker, dispatch, ended, asked, runs } = made;
    await Promise.all([create(), create({ name: "second" })]);
    await worker("--max-concurrent-runs", "1");
    server.script({ text: "Half", hang: true }, done, done);
    const ids = [await dispatch()];
    await asked();
    ids.push(await dispatch("second"));
    await end(made.served);
    await made.startGateway();

    for (const id of ids) assert.equal((await ended(id)).status, "completed");
    assert.deepEqual(
      (await runs()).map(({ status }) => status),
      ["done", "done"],
    );
  });

  it("lets a worker ride out a lost connection, with no call carried out twice", async () => {
    const { server, redis, url, create, machine, dispatch, ended, own, approval } = await farm({ leaseSeconds: 30 });
    const line = await cable(url);
    await create({ mode: "ask" });
    await listening(await machine(), ["worker", "--gateway", line.url, "--queue", redis.url]);
    server.script(write("b.txt", "b"), { text: Array(50).fill("ab"), paceMs: 20 });
    const id = await dispatch();
    const asking = await approval();
    line.deafen();
    await own.call("approvals.decide", { id: asking.id, decision: "allow" });
    line.cut();
    await until(() => server.requests.length === 2);
    line.cut();

    const { status, summary, patch } = await ended(id);
    assert.deepEqual([status, summary, patch.files], ["completed", "ab".repeat(50), 1]);
    assert.equal((await own.call("approvals.list", {})).items.length, 1);
  });

  it("does not resume a run that was cancelled before its lease lapsed", async () => {
    const { server, url, token, create, worker, dispatch, execution, own, asked } = await farm({ leaseSeconds: 6 });
    await create();
    const dead = await worker();
    server.script({ hang: true });
    const id = await dispatch();
    await asked();
    const { run_id } = await execution(id);
    await end(dead);
    const cancelled = own.call("runs.cancel", { id: run_id });
    const { ticket } = JSON.parse(dead.log.find((line) => line.includes("run.claimed")));
    const redelivery = { ticket, worker_id: "next", name: "claim", input_json: '{"name": "next", "max_retries": 3}' };
    await until(() => ask(url, token, redelivery).then(async () => (await execution(id)).status !== "running"));
    await cancelled;
    assert.equal((await execution(id)).reason, "Its run was cancelled.");
  });

  it("keeps its workers while the settings have a typing error", async () => {
    const { home, worker, status } = await farm({ leaseSeconds: 1 });
    const { child } = await worker();
    const config = home.read("config/config.toml");
    home.write("config/config.toml", "= oops");
    await sleep(750);
    home.write("config/config.toml", config);
    const mendedAt = new Date().toISOString();
    await until(async () => child.exitCode !== null || (await status()).workers[0]?.seen_at > mendedAt);
    assert.equal(child.exitCode, null);
  });

  it("works as redis://, with a password, a database and a namespace, and shows the password nowhere", async () => {
    const redis = await valkey((port) => ["--port", port, "--requirepass", "p@ss/word"]);
    const address = (password) => `redis://:${password}@127.0.0.1:${redis.port}/3`;
    const made = await farm({ queue: ["--queue", address("p%40ss%2Fword"), "--namespace", "team"] });
    await assertRuns(made);
    assert.match(redis.ask("-a", "p@ss/word", "--no-auth-warning", "-n", "3", "keys", "*"), /^\{team\}:/);
    assert.equal((await made.status()).queue.url, `redis://127.0.0.1:${redis.port}/3`);

    const { cli } = await made.machine();
    const wrong = await cli(["worker", "--gateway", made.url, "--queue", address("hunter2")]);
    assert.deepEqual([wrong.code, /WRONGPASS/.test(wrong.stderr), wrong.stderr.includes("hunter2")], [3, true, false]);
    const absent = await cli(["worker", "--gateway", made.url, "--queue", `${address("p%40ss%2Fword")}0`]);
    assert.deepEqual([absent.code, /DB index is out of range/.test(absent.stderr)], [4, true]);
    const astray = await cli([...made.workerArgs, "--namespace", "other"]);
    assert.deepEqual(
      [astray.code, astray.stderr],
      [7, `palyra: The gateway's queue has the namespace "team", not "other".\n`],
    );
  });

  it("works over TLS, once its certificate is trusted", async () => {
    const { cert, key } = await selfSigned(["127.0.0.1"], Date.now());
    const { path } = folder({ cert, key });
    const files = ["--tls-cert-file", path("cert"), "--tls-key-file", path("key"), "--tls-auth-clients", "no"];
    const { port } = await valkey((own) => ["--port", "0", "--tls-port", own, ...files]);
    const made = await farm({
      queue: ["--queue", `valkeys://127.0.0.1:${port}`],
      env: { NODE_EXTRA_CA_CERTS: path("cert") },
    });
    await assertRuns(made);

    const { cli } = await made.machine({ NODE_EXTRA_CA_CERTS: "" });
    const { code, stderr } = await cli(["worker", "--gateway", made.url, "--queue", `rediss://127.0.0.1:${port}`]);
    assert.deepEqual([code, /certificate.*NODE_EXTRA_CA_CERTS/.test(stderr)], [4, true]);
  });

  it("works on a cluster of three, through any of its nodes", async () => {
    const nodes = [];
    for (let n = 0; n < 3; n++) {
      const bus = String(await freePort());
      nodes.push({
        ...(await valkey((port) => ["--port", port, "--cluster-enabled", "yes", "--cluster-port", bus])),
        bus,
      });
    }
    for (const [n, { ask }] of nodes.entries()) {
      ask("cluster", "addslotsrange", String(n * 5462), String(Math.min(n * 5462 + 5461, 16_383)));
      ask("cluster", "meet", "127.0.0.1", nodes[0].port, nodes[0].bus);
    }
    await until(() => nodes.every(({ ask }) => ask("cluster", "info").includes("cluster_state:ok")));
    const made = await farm({ queue: ["--queue", nodes[0].url, "--cluster"] });
    await assertRuns({ ...made, worker: () => made.worker("--queue", nodes[2].url) });

    const { cli } = await made.machine();
    assert.match((await cli(["worker", "--gateway", made.url, "--queue", nodes[1].url])).stderr, /add --cluster/);
  });
});

describe("a worker's rights", () => {
  it("need no token or address on the gateway's own state root", async () => {
    const { url } = await valkey();
    const user = await routineHome({
      files: { "show.sh": "printenv PALYRA_QUEUE > seen" },
      env: { PALYRA_QUEUE: url },
    });
    await user.serve();
    await listening(user, ["worker"]);
    await user.create({ allow: ["sh show.sh"] });
    user.server.script(shell("sh show.sh"), done);
    const { id, run_id } = await user.runNow();
    assert.notEqual((await user.own.call("runs.inspect", { id: run_id })).worker, null);
    await user.own.call("executions.apply", { id });
    assert.equal(user.project.read("seen"), "");
  });

  it("are refused to another project or environment, and to a token of another role", async () => {
    const env = { PALYRA_PROJECT: "shop", PALYRA_ENVIRONMENT: "prod" };
    const { own, machine, workerArgs, status } = await farm({ env });
    await own.call("store.binding.set", { project: "shop", environment: "prod" });
    const refusal = async (more) => {
      const { code, stderr } = await (await machine(more)).cli(workerArgs);
      return `${code} ${stderr}`;
    };
    assert.match(await refusal({ PALYRA_ENVIRONMENT: "test" }), /^7 .*"prod", and this worker to .*"test"/);
    assert.match(await refusal({ PALYRA_PROJECT: "", PALYRA_ENVIRONMENT: "" }), /^7 .*this worker to no project/);
    const { token } = await own.call("gateway.tokens.create", { name: "boss", role: "operator" });
    assert.match(await refusal({ PALYRA_TOKEN: token }), /^6 .*needs a token of the role worker/);
    assert.deepEqual((await status()).workers, []);
  });

  it("reach only the runs that it has claimed, and end with its token", async () => {
    const made = await farm();
    const { server, url, token, own, project, create, worker, dispatch, execution, asked } = made;
    await own.call("gateway.workspaces.add", { path: project.root });
    await create();
    const holder = await worker();
    server.script({ text: "Secret", hang: true });
    const id = await dispatch();
    await asked();
    const { session_id, run_id } = await execution(id);

    const remote = remoteAt(url, token);
    const denied = { kind: "denied" };
    await assert.rejects(remote.call("runs.list", {}), denied);
    await assert.rejects(remote.cancel(run_id), denied);
    await assert.rejects(remote.startRun({ session_id, prompt: say("Hi") }), denied);
    await assert.rejects(updatesUntil(remote, session_id, { seq: 0, offset: 0 }), denied);
    const metrics = await fetch(`${made.served.http_url}/metrics`, { headers: { authorization: `Bearer ${token}` } });
    assert.equal(metrics.status, 403);

    const { ticket } = JSON.parse(holder.log.find((line) => line.includes("run.claimed")));
    const other = await own.call("gateway.tokens.create", { name: "other", role: "worker" });
    const history = { ticket, name: "history", input_json: '{"after": 0}' };
    assert.match(await ask(url, token, { ...history, worker_id: holder.id }), /user\.message/);
    await assert.rejects(ask(url, token, { ...history, worker_id: "another" }), /does not hold that run/);
    await assert.rejects(ask(url, other.token, { ...history, worker_id: holder.id }), /does not hold that run/);
    const escape = JSON.stringify({ path: "../escape", before: null, after: null });
    await assert.rejects(
      ask(url, token, { ticket, worker_id: holder.id, name: "change", input_json: escape }),
      /leaves the workspace/,
    );

    await own.call("gateway.tokens.revoke", { id: "farm" });
    assert.deepEqual(await holder.child.exited, [3, null]);
  });
});

describe("workers under abuse", () => {
  it("end each execution once, and repeat no effect", async () => {
    const { kill, restart, resumed } = await chaos({ count: 60, seed: 11, pauseMs: 700 });
    assert.ok(kill > 0 && restart > 0 && resumed > 0, "No run was harmed, so nothing was shown.");
  });
});

function ask(url, token, request) {
  const client = new WorkerServiceClient(new URL(url).host, credentials.createInsecure());
  afterTest(() => client.close());
  const headers = new Metadata();
  headers.set("authorization", `Bearer ${token}`);
  return new Promise((resolve, reject) => {
    client.ask({ serial: 0, ...request }, headers, (error, answer) =>
      error ? reject(error) : resolve(answer.output_json),
    );
  });
}
