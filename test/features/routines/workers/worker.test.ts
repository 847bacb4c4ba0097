import assert from "node:assert/strict";
import { adapters } from "../../../../bridge/protocol-adapters.ts";
import { GatewayHost } from "../../../../core/app/daemon/gateway-host.ts";
import { WorkerHost } from "../../../../core/app/daemon/worker-host.ts";
import { afterTest } from "../../../support/cleanup.ts";
import { palyraHome } from "../../../support/home.ts";
import { toolResults } from "../../../support/tool-results.ts";
import { until } from "../../../support/until.ts";
import { chatMock } from "../../channels/mocks/index.ts";
import { call, edit, git, routineHome, write } from "../home.ts";

const CALLER = { principal: "pool", access: "worker", surface: "gateway", remote: true };
const shell = (command) => call("shell", { command });
const done = { text: "Done." };
const overTheWire = (value) => (value === undefined ? value : JSON.parse(JSON.stringify(value)));

/** A gateway that hands its routines to workers, all in this process. A set stands in for the queue's server. */
async function withWorkers(options?) {
  const user = await routineHome(options);
  const tickets = new Set();
  const faults = [];
  const host = new GatewayHost(user.env, undefined, options?.adapters);
  await host.useQueue({
    namespace: "palyra",
    name: "runs",
    url: "memory:",
    add: async (added) => added.forEach((ticket) => tickets.add(ticket)),
    has: async (ticket) => tickets.has(ticket),
  });
  host.announce({ grpc_url: "memory:", http_url: "memory:", certificate_file: null, version: "1" });
  await host.startScheduler((error) => faults.push(error));
  afterTest(async () => {
    await host.drain(0);
    await host.close();
    assert.deepEqual(faults, []);
  });
  await user.create();

  const send = async (request) => overTheWire(await host.answerWorker(CALLER, overTheWire(request)));

  /** A worker on a machine of its own, with the same model. */
  async function worker(name, { transport = send } = {}) {
    const { home, env } = await palyraHome({ format: null, env: user.server.env });
    const clones = `routines.clones_folder = ${JSON.stringify(home.path("clones"))}`;
    home.write("config/config.toml", `${clones}\n${user.server.config}`);
    const machine = new WorkerHost(env);
    const options = { name, version: "1", maxConcurrentRuns: 1, poisonMaxRetries: 3, log: () => {} };
    const made = machine.createWorker(transport, options);
    afterTest(() => made.drain(0).then(() => machine.close()));
    await made.greet(new AbortController().signal);
    return made;
  }

  return {
    ...user,
    host,
    send,
    worker,
    dispatch: async () => (await user.own.call("routines.run_now", { id: "job" })).id,
    /** Removes the next ticket from the queue. */
    nextTicket: async () => {
      const ticket = await until(() => [...tickets][0]);
      tickets.delete(ticket);
      return ticket;
    },
  };
}

describe("a worker, with no network between it and its gateway", () => {
  it("starts a task from the folder as it was, with its dependencies", async () => {
    const config = "approvals.enable_full_access = true";
    const { server, project, own, worker, nextTicket, ended } = await withWorkers({ config });
    project.write("a.txt", "staged\n");
    git(project.root, "add", "a.txt");
    project.write("a.txt", "changed\r\n");
    project.write("node_modules/.bin/where", `${project.root}/a.txt`);
    const command = 'git status --short -uno; cat "$(cat node_modules/.bin/where)"';
    server.script(shell(command), edit("a.txt", "changed", "edited"), done);
    const { id } = await own.call("tasks.start", { prompt: "Work.", cwd: project.root, mode: "full-access" });
    project.write("a.txt", "later\n");
    await (await worker("first")).take(await nextTicket());

    assert.equal((await ended(id)).status, "completed");
    assert.equal(toolResults(server)[0], "MM a.txt\nchanged");
  });

  it("runs an execution in its own clone, and hands in a patch that applies", async () => {
    const { server, project, own, worker, dispatch, nextTicket, ended } = await withWorkers();
    server.script(edit("a.txt", "one", "two"), { text: "Changed." });
    const id = await dispatch();
    await (await worker("far")).take(await nextTicket());

    const { status, summary, patch, run_id } = await ended(id);
    assert.deepEqual([status, summary, patch.files, project.read("a.txt")], ["completed", "Changed.", 1, "one\n"]);
    assert.equal((await own.call("runs.inspect", { id: run_id })).worker, "far");
    await own.call("executions.apply", { id });
    assert.equal(project.read("a.txt"), "two\n");
  });

  it("queues a message, which the gateway sends once it is allowed", async () => {
    const { server, own, json, host, create, worker, dispatch, nextTicket, ended } = await withWorkers({ adapters });
    const mock = await chatMock("telegram");
    const flags = ["--provider", "telegram", "--api-url", mock.url, "--allow-from", mock.users.ann.id];
    await json(["channels", "add", ...flags], { stdin: mock.token });
    host.startChats(assert.ifError);
    await until(async () => (await own.call("channels.list", {})).items[0].status === "connected");
    await create({ tools: ["send_message", "edit_file"] });
    server.script(call("send_message", { text: "All green." }), edit("a.txt", "one", "two"), done);
    const id = await dispatch();
    await (await worker("far")).take(await nextTicket());

    const { approval_id } = await until(async () => (await own.call("executions.show", { id })).wait);
    await own.call("approvals.decide", { id: approval_id, decision: "allow" });
    const { status, patch, steps } = await ended(id);
    assert.deepEqual([status, patch.files, steps[0].status], ["completed", 1, "done"]);
    assert.equal(mock.messages(mock.directOf(mock.users.ann)).filter(({ text }) => text === "All green.").length, 1);
  });

  it("runs the checks itself, with its setup's results, and gives a failure back to the model", async () => {
    const { server, create, send, worker, dispatch, nextTicket, ended } = await withWorkers();
    await create({
      setup: "echo cmp wanted a.txt > check.sh; echo two > wanted",
      verify: ["sh check.sh"],
      allow: ["sh *"],
    });
    server.script(edit("a.txt", "one", "three"), done, edit("a.txt", "three", "two"), { text: "Now." });
    const id = await dispatch();
    const transport = (request) => send(request).then(() => send(request));
    await (await worker("far", { transport })).take(await nextTicket());

    const { status, summary, verification, notes } = await ended(id);
    assert.deepEqual(
      [status, summary, verification.status, verification.red_before, notes],
      ["completed", "Now.", "verified", true, ["A failure of the checks went back to the model 1 time."]],
    );
    assert.match(JSON.stringify(server.requests[2].body), /Verification failed.*wanted a\.txt differ/);
    assert.equal(typeof verification.receipt, "number");
  });

  it("fails an execution whose checks still fail after the last round", async () => {
    const { server, create, worker, dispatch, nextTicket, ended } = await withWorkers();
    await create({ verify: ["sh none.sh"], allow: ["sh *"] });
    server.script(write("b.txt", "b\n"), done, done, done, done);
    const id = await dispatch();
    await (await worker("far")).take(await nextTicket());
    const { status, verification, patch } = await ended(id);
    assert.deepEqual([status, verification.status, patch.files, server.requests.length], ["failed", "failed", 1, 5]);
  });

  it("has a call that it sends twice carried out once", async () => {
    const { server, project, own, send, worker, dispatch, nextTicket, ended } = await withWorkers();
    server.script(write("b.txt", "b\n"), done);
    const id = await dispatch();
    const transport = (request) => send(request).then(() => send(request));
    await (await worker("far", { transport })).take(await nextTicket());

    const { status, usage } = await ended(id);
    assert.deepEqual([status, usage.input_tokens], ["completed", 200]);
    await own.call("executions.apply", { id });
    assert.equal(project.read("b.txt"), "b\n");
  });

  it("asks through the gateway's inbox", async () => {
    const { server, own, worker, dispatch, nextTicket, ended } = await withWorkers();
    server.script(shell("touch made && echo touched"), done);
    const id = await dispatch();
    void (await worker("far")).take(await nextTicket());
    const approval = await until(async () => (await own.call("approvals.list", { pending: true })).items[0]);
    await own.call("approvals.decide", { id: approval.id, decision: "allow" });

    assert.deepEqual([(await ended(id)).status, toolResults(server)], ["completed", ["touched"]]);
  });

  it("leaves a ticket that another worker holds, and can write nothing to its run", async () => {
    const { server, send, worker, dispatch, nextTicket } = await withWorkers();
    server.script({ hang: true });
    await dispatch();
    const [first, second, ticket] = [await worker("first"), await worker("second"), await nextTicket()];
    void first.take(ticket);
    await until(() => server.requests.length === 1);
    await second.take(ticket);

    const finish = { worker_id: second.id, ticket, serial: 9, name: "finish", input: { outcome: { status: "done" } } };
    await assert.rejects(send(finish), { kind: "not_found", message: /does not hold that run/ });
    assert.deepEqual([first.running, second.running, server.requests.length], [1, 0, 1]);
  });

  it("has its run retried by another if it is stopped", async () => {
    const { server, own, worker, dispatch, nextTicket, ended } = await withWorkers();
    server.script(write("lost.txt", "x"), { hang: true }, done);
    const id = await dispatch();
    const first = await worker("first");
    void first.take(await nextTicket());
    await until(() => server.requests.length === 2);
    await first.drain(0);
    await (await worker("second")).take(await nextTicket());

    const { status, patch, notes, run_id } = await ended(id);
    assert.deepEqual(
      [status, patch, (await own.call("runs.inspect", { id: run_id })).worker],
      ["completed", null, "second"],
    );
    assert.match(notes[0], /was cut off, and retried\. The worker first was stopped/);
  });
});
