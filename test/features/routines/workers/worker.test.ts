import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { adapters } from "../../../../bridge/protocol-adapters.ts";
import { GatewayHost } from "../../../../core/app/daemon/gateway-host.ts";
import { WorkerHost } from "../../../../core/app/daemon/worker-host.ts";
import { afterTest } from "../../../support/cleanup.ts";
import { palyraHome } from "../../../support/home.ts";
import { withoutSandbox } from "../../../support/without-sandbox.ts";
import { toolResults } from "../../../support/tool-results.ts";
import { until } from "../../../support/until.ts";
import { chatMock } from "../../channels/mocks/index.ts";
import { call, clockAt, edit, git, routineHome, write } from "../home.ts";

const CALLER = { principal: "pool", access: "worker", surface: "gateway", remote: true };
const shell = (command) => call("shell", { command });
const done = { text: "Done." };
const ignoring = { "a.txt": "one\n", ".gitignore": "*.out\n" };
const overTheWire = (value) => (value === undefined ? value : JSON.parse(JSON.stringify(value)));

/** A gateway that hands its routines to workers, all in this process. A set stands in for the queue's server. */
async function withWorkers(options?) {
  const user = await routineHome(options);
  const tickets = new Set();
  const faults = [];
  const host = new GatewayHost(user.env, options?.clock, options?.adapters);
  let stopped;
  const stopGateway = () => (stopped ??= host.drain(0).then(() => host.close()));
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
    await stopGateway();
    assert.deepEqual(faults, []);
  });
  await user.create();

  const send = async (request) => overTheWire(await host.answerWorker(CALLER, overTheWire(request)));

  /** A worker on a machine of its own, with the same model. */
  async function worker(name, { transport = send } = {}) {
    const { home, env } = await palyraHome({ format: null, env: { ...options?.env, ...user.server.env } });
    const setting = `routines.clones_folder = ${JSON.stringify(home.path("clones"))}`;
    home.write("config/config.toml", `${setting}\n${user.server.config}`);
    const machine = new WorkerHost(env);
    const flags = { name, version: "1", maxConcurrentRuns: 1, log: () => {} };
    const made = machine.createWorker(transport, flags);
    afterTest(() => made.drain(0).then(() => machine.close()));
    await made.greet(new AbortController().signal);
    const clones = () => readdirSync(home.path(`clones/${readdirSync(home.path("clones")).at(-1)}`));
    return Object.assign(made, { clones });
  }

  return {
    ...user,
    host,
    send,
    worker,
    stopGateway,
    allow: async () => {
      const { id } = await until(async () => (await user.own.call("approvals.list", { pending: true })).items[0]);
      await user.own.call("approvals.decide", { id, decision: "allow" });
    },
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

  it("frees its slot while a call waits, and is given the run back since it has the clone", async () => {
    const { server, own, worker, dispatch, nextTicket, ended, allow } = await withWorkers({ files: ignoring });
    server.script(write("b.txt", "b\n"), write("cache.out", "kept"), shell("cat cache.out | tee made"), done);
    const id = await dispatch();
    const [first, other] = [await worker("first"), await worker("other")];
    await first.take(await nextTicket());
    const parked = await until(async () => {
      const execution = await own.call("executions.show", { id });
      return execution.status === "waiting" && execution;
    });
    assert.deepEqual([parked.wait.kind, parked.patch.files, first.running], ["approval", 1, 0]);
    await first.sweep(new AbortController().signal);
    await allow();
    const ticket = await nextTicket();
    assert.equal((await own.call("executions.show", { id })).reason, "It waits for a worker.");
    await other.take(ticket);
    await first.take(await nextTicket());

    const { status, run_id, patch } = await ended(id);
    assert.deepEqual([status, run_id, patch.files, toolResults(server)[2]], ["completed", parked.run_id, 2, "kept"]);
  });

  it("waits for the answer to a question", async () => {
    const { server, own, worker, dispatch, nextTicket, ended } = await withWorkers();
    server.script(call("ask_user", { question: "Which?", options: ["Red", "Blue"] }), done);
    const [id, only] = [await dispatch(), await worker("only")];
    await only.take(await nextTicket());
    await until(async () => (await own.call("executions.show", { id })).wait?.kind === "answer");
    await own.call("approvals.answer", { id, text: "2" });
    await only.take(await nextTicket());
    assert.deepEqual([(await ended(id)).status, toolResults(server)], ["completed", ["Blue"]]);
  });

  it("goes on with another's run, under the paths that the model and the approved plan have", async () => {
    const made = await withWorkers({ files: { ...ignoring, "gone.txt": "x", "AGENTS.md": "Be brief." } });
    const { server, project, own, worker, dispatch, nextTicket, ended, allow } = made;
    const root = () => /Workspace root: (.*?)\\n/.exec(JSON.stringify(server.requests[0].body))[1];
    server.script(
      call("read_file", { path: "a.txt" }),
      write("cache.out", "lost"),
      call("apply_patch", {
        patch: "*** Begin Patch\n*** Delete File: gone.txt\n*** Add File: b/c.txt\n+c\n*** End Patch",
      }),
      () => shell(`touch made; pwd; cat ${root()}/b/c.txt; ls cache.out gone.txt 2>/dev/null | wc -l`),
      () => write(`${root()}/a.txt`, "two\n"),
      done,
    );
    const id = await dispatch();
    const first = await worker("first");
    await first.take(await nextTicket());
    await first.leave();
    await allow();
    await (await worker("second")).take(await nextTicket());

    const { status, notes } = await ended(id);
    assert.equal(status, "completed");
    const [output, told] = toolResults(server)[3].split("\n\n<context>");
    assert.deepEqual(output.split(/\s+/), [root(), "c", "0"]);
    assert.match(told, /new copy of the workspace.*such as cache\.out; your commits/);
    assert.deepEqual(notes, [
      "It went on in a new clone, on the worker second. These were in no patch, and did not come along: cache.out.",
    ]);
    const [before, after] = [server.requests[3].body.messages, server.requests[5].body.messages];
    assert.deepEqual(after.slice(0, before.length), before);
    await own.call("executions.apply", { id });
    assert.equal(git(project.root, "status", "--short"), "M a.txt\n D gone.txt\n?? b/\n?? made");

    assert.equal(first.clones().length, 1);
    await first.sweep(new AbortController().signal);
    assert.deepEqual(first.clones(), []);
  });

  it("has its run resumed by a tick once the queue is gone, from the folder as it was", async () => {
    const made = await withWorkers({ plain: true });
    const { server, project, own, worker, dispatch, nextTicket, ended, allow, stopGateway, tick } = made;
    server.script(edit("a.txt", "one", "two"), shell("cat *.txt | tee made"), done);
    const id = await dispatch();
    await (await worker("first")).take(await nextTicket());
    await stopGateway();
    project.write("later.txt", "later\n");
    await allow();
    await tick();

    assert.deepEqual([(await ended(id)).status, toolResults(server)[1].split("\n")[0]], ["completed", "two"]);
    await own.call("executions.apply", { id });
    assert.deepEqual([project.read("a.txt"), project.read("made")], ["two\n", "two\n"]);
  });

  it("waits for the approval of its checks, and does not ask the model again", async function () {
    if (process.platform !== "linux") this.skip();
    const made = await withWorkers({ env: withoutSandbox() });
    const { server, create, worker, dispatch, nextTicket, ended, allow } = made;
    await create({ verify: ["test -f b.txt"] });
    server.script(write("b.txt", "b\n"), done);
    const id = await dispatch();
    const first = await worker("first");
    await first.take(await nextTicket());
    await first.leave();
    await allow();
    await (await worker("second")).take(await nextTicket());
    const { status, verification } = await ended(id);
    assert.deepEqual([status, verification.status, server.requests.length], ["completed", "verified", 2]);
  });

  it("waits for the answer to the model's question", async () => {
    const { server, own, worker, dispatch, nextTicket, ended } = await withWorkers();
    server.script(call("ask_user", { question: "Which?", options: ["Red", "Blue"] }), done);
    const id = await dispatch();
    const far = await worker("far");
    await far.take(await nextTicket());
    const [question] = (await own.call("approvals.list", { pending: true })).items;
    await own.call("approvals.decide", { id: question.id, decision: "allow", reason: "2" });
    await far.take(await nextTicket());
    assert.deepEqual([(await ended(id)).status, toolResults(server)], ["completed", ["Blue"]]);
  });

  it("counts only the steps of the round that it resumes", async () => {
    const { server, create, worker, dispatch, nextTicket, ended, allow } = await withWorkers({
      config: "max_steps = 2",
    });
    await create({ verify: ["sh -c 'test -f made'"], allow: ["sh *"] });
    server.script(write("b.txt", "b\n"), done, shell("touch made"), done);
    const id = await dispatch();
    const far = await worker("far");
    await far.take(await nextTicket());
    await allow();
    await far.take(await nextTicket());
    const { status, reason, verification } = await ended(id);
    assert.deepEqual([status, verification.status], ["completed", "verified"], reason);
  });

  it("waits out a rate limit, and then a budget, with no slot", async () => {
    const clock = clockAt();
    const { server, own, worker, dispatch, nextTicket, ended } = await withWorkers({ clock });
    await own.call("budgets.set", { name: "daily", metric: "tokens", hard: 1_000_000, action: "block" });
    server.script(write("b.txt", "b"), { status: 429, error: "Slow down.", headers: { "retry-after": "600" } }, done);
    const id = await dispatch();
    const far = await worker("far");
    const nextWait = async () => {
      await far.take(await nextTicket());
      return until(async () => (await own.call("executions.show", { id })).wait);
    };
    const limited = await nextWait();
    await own.call("budgets.set", { name: "daily", hard: 1 });
    clock.set(limited.until);
    assert.deepEqual([limited.kind, (await nextWait()).kind], ["model", "budget"]);
    await own.call("budgets.set", { name: "daily", hard: 1_000_000 });
    await far.take(await nextTicket());

    assert.equal((await ended(id)).status, "completed");
    assert.deepEqual(server.requests[2].body, server.requests[1].body);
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

  it("has its run resumed by another if it is stopped, and has sent each change once", async () => {
    const { server, own, send, worker, dispatch, nextTicket, ended } = await withWorkers();
    server.script(write("b.txt", "b"), write("c.txt", "c"), { hang: true }, edit("b.txt", "b", "B"), done);
    const id = await dispatch();
    const sent = [];
    const transport = (request) => {
      const { name, input } = request;
      if (name === "change" || input.result) sent.push(input.path ?? "result");
      return send(request);
    };
    const first = await worker("first", { transport });
    void first.take(await nextTicket());
    await until(() => server.requests.length === 3);
    await first.drain(0);
    await first.leave();
    await (await worker("second", { transport })).take(await nextTicket());

    const { status, patch } = await ended(id);
    const { items } = await own.call("runs.list", {});
    assert.deepEqual([status, patch.files, items.map(({ worker }) => worker)], ["completed", 2, ["second"]]);
    assert.deepEqual(sent, ["b.txt", "result", "c.txt", "result", "b.txt", "result"]);
  });
});
