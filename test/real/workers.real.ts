import assert from "node:assert/strict";
import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { listening, textOf } from "../app/serving.ts";
import { call, git, heldReply, routineHome, write } from "../features/routines/home.ts";
import { folder } from "../support/folder.ts";
import { updatesUntil } from "../support/gateway.ts";
import { PALYRA } from "../support/home.ts";
import { API_KEY } from "../support/model-server/index.ts";
import { toolResults } from "../support/tool-results.ts";
import { until } from "../support/until.ts";
import { end, farm, shell } from "./workers/farm.ts";

const done = { text: "Done." };

describe("a routine on a worker", () => {
  it("waits in the queue, runs with no disk in common, and returns a patch that applies", async () => {
    const files = { "a.txt": "one\r\n", ".gitignore": "*.local\nbuilt\n", "gone.txt": "x" };
    const made = await farm({ files });
    const { server, redis, project, home, create, dispatch, execution, ended, status, own, json, cli } = made;
    project.write("db.local", "copied");
    git(project.root, "tag", "v1");
    const { warnings } = await create({
      setup: "cat db.local > built",
      copy: ["*.local"],
      allow: ["cat *", "rm *", "git describe *"],
    });
    assert.deepEqual(warnings, []);
    const id = await dispatch();
    await until(async () => (await status()).queue.depth === 1);
    assert.deepEqual(
      [(await execution(id)).status, (await execution(id)).reason],
      ["pending", "It waits for a worker."],
    );
    assert.deepEqual((await json(["routines", "tick"])).items, []);
    const job = await until(() => redis.ask("keys", "{palyra}:*-*-*-*-*"));
    assert.equal(redis.ask("hget", job, "data"), "{}");

    // The worker sees neither the project nor the gateway's home, and its own home is hidden from the gateway.
    const machine = await made.machine();
    const hidden = [project.root, home.root, machine.home.path("state"), machine.home.path(".cache")];
    hidden.forEach((path) => mkdirSync(path, { recursive: true }));
    const jail = ["bwrap", "--die-with-parent", "--dev-bind", "/", "/", ...hidden.flatMap((path) => ["--tmpfs", path])];
    server.script(
      shell("cat built; git describe --tags; rm gone.txt"),
      call("edit_file", { path: "a.txt", old_text: "one", new_text: "two" }),
      { text: "Mended.", usage: { input: 700 } },
    );
    await listening({ start: (args) => machine.start(args, { under: jail }) }, [...made.workerArgs, "--name", "far"]);
    const { status: ending, summary, patch, usage, base_commit, run_id } = await ended(id);

    assert.deepEqual([ending, summary, patch.files, usage.input_tokens], ["completed", "Mended.", 2, 900]);
    assert.equal(toolResults(server)[0], "copiedv1");
    assert.equal(base_commit, git(project.root, "rev-parse", "HEAD"));
    assert.equal(git(project.root, "status", "--porcelain"), "");
    assert.equal((await own.call("runs.inspect", { id: run_id })).worker, "far");
    assert.equal((await own.call("executions.review", { id })).commands[0].command, "cat db.local > built");
    await own.call("executions.apply", { id });
    assert.deepEqual([project.read("a.txt"), project.has("gone.txt")], ["two\r\n", false]);
    assert.match((await cli(["gateway", "status"])).stdout, /Queue +0 waiting, at valkey:.*\nfar +serving +0 of 4 /s);
  });

  it("is watched as it streams, and cancelled, with its patch kept", async () => {
    const { server, create, worker, dispatch, execution, ended, own, asked } = await farm();
    await create();
    const { home } = await worker();
    server.script(write("b.txt", "b"), { text: "So far", hang: true });
    const id = await dispatch();
    await asked(2);
    const { session_id, run_id } = await execution(id);
    await updatesUntil(
      own,
      session_id,
      { seq: 0, offset: 0 },
      ({ type, text }) => type === "delta" && text === "So far",
    );

    assert.equal((await own.call("runs.cancel", { id: run_id })).status, "cancelled");
    const { reason, summary, patch } = await ended(id);
    assert.deepEqual([reason, summary, patch.files], ["Its run was cancelled.", "So far", 1]);
    await server.requests[1].closed;
    const clones = () => readdirSync(home.path(".cache/palyra/clones"), { recursive: true });
    await until(() => clones().length === 1, "the clone to be removed");
  });

  it("asks through the gateway's inbox, and obeys the gateway's rules, hooks and budgets", async () => {
    const config =
      'approvals.deny.edit = ["locked.txt"]\nhooks.before_tool = [{ command = "exit 1", tools = ["web_fetch"] }]';
    const { server, create, worker, dispatch, ended, own, approval, project } = await farm({ config });
    await create();
    await worker();
    const fetch = call("web_fetch", { url: "http://127.0.0.1:1" });
    server.script(shell("touch one"), shell("touch one"), write("locked.txt", "x"), fetch, done);
    const id = await dispatch();
    await own.call("approvals.decide", { id: (await approval()).id, decision: "allow", scope: "always" });
    assert.match((await ended(id)).reason, /^It was denied: Create locked\.txt/);
    const [first, second, locked, hooked] = toolResults(server);
    assert.deepEqual([first, second], ["(no output)", "(no output)"]);
    assert.match(`${locked} ${hooked}`, /A rule denies.*hook/s);
    assert.equal((await own.call("approvals.rules.list", { cwd: project.root })).items.length, 1);
    await own.call("approvals.verify", {});

    await create({ max_tokens: 1000 });
    server.script({ ...write("b.txt", "b"), usage: { input: 2000 } });
    const capped = await ended(await dispatch());
    assert.deepEqual([capped.status, /tokens/.test(capped.reason)], ["failed", true]);
  });

  it("ends as blocked when nobody answers, and is cancelled while it asks", async () => {
    const { server, create, worker, dispatch, ended, own, approval, runs } = await farm();
    await worker();
    await create({ approval_wait_ms: 0 });
    server.script(shell("touch one"), done, shell("touch two"));
    assert.equal((await ended(await dispatch())).status, "blocked");

    await create({ approval_wait_ms: 600_000 });
    const id = await dispatch();
    const asking = await approval();
    await own.call("executions.cancel", { id });
    assert.match((await ended(id)).reason, /^Cancelled by/);
    assert.equal((await own.call("approvals.show", { id: asking.id })).status, "cancelled");
    assert.deepEqual(
      (await runs()).map(({ status }) => status),
      ["blocked", "cancelled"],
    );
  });

  it("gets a plain folder, a shallow repository and a subfolder as they are", async () => {
    const { server, create, worker, dispatch, ended, project } = await farm({ files: { "app/a.txt": "one\n" } });
    git(project.root, "commit", "--allow-empty", "--quiet", "-m", "Second");
    const other = folder({ "plain/run.sh": "#!/bin/sh\necho ran\n" });
    chmodSync(other.path("plain/run.sh"), 0o755);
    git(other.root, "clone", "--quiet", "--depth", "1", `file://${project.root}`, "shallow");
    await worker();
    for (const [name, cwd, command, output] of [
      ["plain", other.path("plain"), "./run.sh", "ran"],
      ["shallow", other.path("shallow/app"), "git log --format=%s; cat a.txt", "Second\none"],
    ]) {
      await create({ name, cwd, allow: ["./run.sh"] });
      server.script(shell(command), write("new.txt", "x"), done);
      const { status, reason, patch } = await ended(await dispatch(name));
      assert.deepEqual([status, toolResults(server)[0], patch?.files], ["completed", output, 1], reason);
    }
  });

  it("knows the remote's branches as they are now, and starts from one, in a partial checkout too", async () => {
    const { server, create, worker, dispatch, ended, project } = await farm();
    git(project.root, "config", "uploadpack.allowFilter", "true");
    const cwd = folder().path("partial");
    git(project.root, "clone", "--quiet", "--filter=blob:none", `file://${project.root}`, cwd);
    await worker();
    const seenFrom = async (base) => {
      server.script(shell("cat a.txt; git log -1 --format=%s origin/main"), done);
      const { status, reason } = await ended(await dispatch((await create({ cwd, base })).id));
      assert.equal(status, "completed", reason);
      return toolResults(server)[0];
    };
    assert.equal(await seenFrom("HEAD"), "one\nStart");
    project.write("a.txt", "two\n");
    git(project.root, "commit", "--quiet", "-am", "Later");
    assert.equal(await seenFrom("origin/main"), "two\nLater");
    git(cwd, "fetch", "--quiet");
    assert.equal(await seenFrom("HEAD"), "one\nLater");
  });

  it("follows a copied link within its own clone", async () => {
    const { server, create, worker, dispatch, ended, project } = await farm();
    symlinkSync(project.path("a.txt"), project.path("link"));
    await create({ copy: ["link"], setup: "echo two > a.txt; grep two link" });
    await worker();
    server.script(done);
    const { status, reason } = await ended(await dispatch());
    assert.equal(status, "completed", reason);
  });

  it("hands in a file that is larger than one request", async () => {
    const config = "checkpoints.max_file_mib = 16";
    const big = Array.from({ length: 13 * 1024 }, (_, n) => `${n}`.padEnd(1024, "\0")).join("");
    const { server, create, worker, dispatch, ended, project, own } = await farm({
      config,
      files: { big },
      leaseSeconds: 30,
    });
    await create({ allow: ["truncate *"] });
    await worker();
    server.script(shell("truncate -s +2M big"), done);
    const { id, status, reason } = await ended(await dispatch());
    assert.equal(status, "completed", reason);
    await own.call("executions.apply", { id });
    assert.ok(project.read("big") === big + "\0".repeat(2 * 2 ** 20));
  });

  it("keeps the worker's key from the gateway", async () => {
    const { server, create, worker, dispatch, execution, ended, own } = await farm({
      files: { "a.txt": `key ${API_KEY}\n`, "show.sh": "cat a.txt; sleep 0.1; echo end; sleep 60" },
    });
    await create({ allow: ["sh show.sh"] });
    await worker();
    const edit = call("edit_file", { path: "a.txt", old_text: "key ", new_text: "is " });
    server.script(call("read_file", { path: "a.txt" }), edit, shell("sh show.sh"));
    const id = await dispatch();
    const session = await until(async () => (await execution(id)).session_id);
    const isEnd = ({ type, text }) => type === "delta" && text.endsWith("end\n");
    const updates = await updatesUntil(own, session, { seq: 0, offset: 0 }, isEnd);
    assert.equal(textOf(updates), "is [masked secret]\nend\n");
    await own.call("executions.cancel", { id });
    const { events } = await own.call("runs.inspect", { id: (await ended(id)).run_id });
    assert.equal(JSON.stringify(events).includes(API_KEY), false);
  });

  it("delegates, and asks before it goes past a budget", async () => {
    const { server, create, worker, dispatch, ended, own, approval } = await farm();
    await own.call("budgets.set", { name: "daily", metric: "tokens", hard: 1, action: "ask" });
    await create();
    await worker();
    server.script(call("delegate", { title: "Look", task: "Look." }), { text: "Looked." }, done);
    const id = await dispatch();
    const asking = await approval();
    assert.deepEqual([asking.subject_type, server.requests.length], ["budget", 1]);
    await own.call("approvals.decide", { id: asking.id, decision: "allow" });
    await until(() => server.requests.length === 2);
    // This ends the wait for the next question.
    await own.call("budgets.set", { name: "daily", hard: 1_000_000 });
    assert.equal((await ended(id)).status, "completed");
    assert.match(toolResults(server)[0], /Looked\./);
  });

  it("waits for a budget and for a quota, and goes on when the model answers another", async () => {
    const { server, create, worker, dispatch, ended, own } = await farm();
    await own.call("budgets.set", { name: "daily", metric: "tokens", hard: 0 });
    await create();
    await worker();
    server.script({ status: 402, error: "Pay." }, done, done);
    const id = await dispatch();
    const waitsFor = (kind) => until(async () => (await own.call("executions.show", { id })).wait?.kind === kind);
    await waitsFor("budget");
    await own.call("budgets.delete", { id: "daily" });
    await waitsFor("model");
    await ended(await dispatch());
    assert.equal((await ended(id)).status, "completed");
  });

  it("runs explorers together, and keeps one's question open while the others report", async () => {
    const { server, create, worker, dispatch, ended, own, approval } = await farm({
      files: { ".env": "A=1\n", A: "a\n", B: "b\n" },
    });
    await create();
    await worker();
    const explore = (path) => ({ name: "delegate", input: { task: `Read <${path}>`, agent: "explore" } });
    const explorer = ({ messages }) => {
      const [, path] = /Read <(.*?)>/.exec(JSON.stringify(messages[0]));
      if (messages.length === 1) return { text: ["Look", "ing."], paceMs: 20, ...call("read_file", { path }) };
      return { text: messages.at(-1).text };
    };
    server.script({ calls: [".env", "A", "B"].map(explore) }, ...Array(6).fill(explorer), done);
    const id = await dispatch();
    const asking = await approval();
    await until(() => server.requests.length === 6);
    await own.call("approvals.decide", { id: asking.id, decision: "allow" });
    const { status, summary } = await ended(id);
    assert.deepEqual([status, summary, toolResults(server)], ["completed", "Done.", ["1\tA=1", "1\ta", "1\tb"]]);
  });

  it("fails with the cause when its setup fails", async () => {
    const { create, worker, dispatch, ended } = await farm();
    await create({ setup: "echo no network; exit 3" });
    await worker();
    assert.match((await ended(await dispatch())).reason, /^The setup ended with exit code 3: no network/);
  });

  it("keeps its clone when its changes do not fit a patch, or some are left out", async () => {
    const options = { config: "patches.max_files = 1", files: { ".gitignore": "*.out\n" } };
    const { server, create, worker, dispatch, ended } = await farm(options);
    await create({ allow: ["touch *"] });
    await worker("--name", "one");
    const cloneOf = ({ notes }) => /The worker one keeps its clone in (.*)\.$/.exec(notes.at(-1))[1];
    server.script(shell("touch b c"), done);
    const tooLarge = await ended(await dispatch());
    assert.match(tooLarge.reason, /^It changed 2 files, .*max_files\)\.$/);
    assert.ok(existsSync(join(cloneOf(tooLarge), "b")));

    const clones = [cloneOf(tooLarge)];
    for (const content of ["1", "2", "3"]) {
      server.script(write("report.out", content), done);
      clones.push(cloneOf(await ended(await dispatch())));
      assert.equal(readFileSync(join(clones.at(-1), "report.out"), "utf8"), content);
    }
    await until(() => !existsSync(clones[0]), "the oldest clone to be removed");
    assert.deepEqual(clones.map(existsSync), [false, true, true, true]);
  });

  it("waits for a worker that has its model, and says what the others lack", async () => {
    const { server, create, worker, dispatch, execution, ended, token, workerArgs } = await farm();
    await create();
    await create({ name: "named", model: "anthropic/claude-x" });
    await create({ name: "offline", model: "deterministic/any" });
    const machine = await routineHome({ format: null, env: { PALYRA_TOKEN: token } });
    const bare = await listening(machine, [...workerArgs, "--name", "bare"]);
    await until(() => bare.log.some((line) => /"model\.missing".*No model is set up/.test(line)));
    const reasonOf = (id) =>
      until(async () => {
        const { status, reason } = await execution(id);
        assert.equal(status, "pending");
        return reason?.includes("bare") && reason;
      });
    const [id, named] = [await dispatch(), await dispatch("named")];
    assert.match(await reasonOf(id), /^It waits for a worker that has its model\. On bare: No model is set up/);
    assert.match(await reasonOf(named), /On bare: .*ANTHROPIC_API_KEY/);
    assert.equal((await ended(await dispatch("offline"))).status, "completed");

    server.script(done);
    const equipped = await worker();
    assert.equal((await ended(id)).status, "completed");
    assert.doesNotMatch(equipped.log.join("\n"), /model\.missing/);
  });

  it("is handed off on the gateway, in a clone that has its changes", async () => {
    const { server, create, worker, dispatch, ended, own, approval } = await farm();
    // A word of the command may have 1,000 characters, and this machine's PATH may have more.
    const other = await routineHome({ plain: true, env: { PATH: "/usr/bin:/bin" } });
    const variables = Object.entries(other.env).map(([name, value]) => `${name}=${String(value)}`);
    const command = ["env", "-u", "PALYRA_AGENT", ...variables, process.execPath, PALYRA, "acp"];
    await create({ actions: [{ type: "handoff", command }] });
    await worker();
    server.script(write("b.txt", "from the worker"), done);
    other.server.script(call("read_file", { path: "b.txt" }), write("c.txt", "c"), done);
    const id = await dispatch();
    await own.call("approvals.decide", { id: (await approval()).id, decision: "allow" });
    const { status, patch } = await ended(id);
    assert.deepEqual([status, patch.files], ["completed", 2]);
    assert.match(toolResults(other.server)[0], /from the worker/);
  });

  it("counts one that waits for a worker as running, for the routine's concurrency", async () => {
    const { create, dispatch, execution, ended, status, own } = await farm();
    const waiting = (id) => until(async () => (await execution(id)).reason === "It waits for a worker.");
    await create({ concurrency: "forbid" });
    const first = await dispatch();
    await waiting(first);
    assert.match((await ended(await dispatch())).reason, /was still waiting for a worker, and .* forbid/);

    await create({ concurrency: "replace" });
    const second = await dispatch();
    assert.match((await ended(first)).reason, /replaced it/);
    await waiting(second);
    await create({ concurrency: "queue-all" });
    const third = await dispatch();
    await until(async () => /waits for execution/.test((await execution(third)).reason));
    await own.call("executions.cancel", { id: second });
    await waiting(third);
    assert.equal((await status()).queue.depth, 1);
  });
});

describe("a worker that stops", () => {
  it("finishes its run on SIGTERM, and takes no other", async () => {
    const { server, create, worker, dispatch, execution, ended, status } = await farm();
    await Promise.all([create(), create({ name: "other" })]);
    const first = await worker();
    const held = heldReply();
    server.script(held.reply);
    const id = await dispatch();
    await held.asked;
    const exit = end(first, "SIGTERM");
    await until(async () => (await status()).workers[0].status === "draining");
    const later = await dispatch("other");
    await until(async () => (await status()).queue.depth === 1);
    held.release();

    assert.deepEqual(
      [await exit, (await ended(id)).status, (await execution(later)).status],
      [0, "completed", "pending"],
    );
    assert.deepEqual((await status()).workers, []);
  });

  for (const [how, drain, signal, cause] of [
    ["is killed", "1h", "SIGKILL", "lost its lease"],
    ["cannot drain in time", "0s", "SIGTERM", "was stopped"],
  ]) {
    it(`has its run resumed by another, from the same commit, if it ${String(how)}`, async () => {
      const { server, project, create, worker, dispatch, execution, ended, asked, runs } = await farm();
      await create();
      const first = await worker("--name", "first", "--drain", drain);
      server.script(write("b.txt", "b\n"), { text: "Half", hang: true }, shell("cat a.txt b.txt"), done);
      const id = await dispatch();
      await asked(2);
      project.write("a.txt", "later\n");
      git(project.root, "commit", "--quiet", "-am", "Later");
      await end(first, signal);
      await until(async () => (await execution(id)).status === "waiting");
      assert.match((await execution(id)).wait.reason, new RegExp(`^The worker first ${String(cause)}`));
      await worker("--name", "second");
      const { status, patch, notes } = await ended(id);

      assert.deepEqual([status, patch.files, toolResults(server)[1]], ["completed", 1, "one\nb"]);
      assert.deepEqual(notes, ["It went on in a new clone, on the worker second."]);
      assert.deepEqual(
        (await runs()).map((run) => `${run.worker} ${run.status}`),
        ["second done"],
      );
    });
  }

  it("gives up its run, and can be stopped, while its gateway is away", async () => {
    const made = await farm({ leaseSeconds: 1 });
    const { server, redis, create, worker, dispatch, asked } = made;
    await Promise.all([create(), create({ name: "second" })]);
    const orphan = await worker("--max-concurrent-runs", "1");
    server.script({ hang: true });
    await dispatch();
    await asked();
    await dispatch("second");
    await until(() => redis.ask("keys", "*:wait"));
    await end(made.served);

    await server.requests[0].closed;
    await until(() => !redis.ask("keys", "*:wait"), "the second job to be taken");
    await redis.kill();
    assert.equal(await end(orphan, "SIGTERM"), 0);
    assert.match(orphan.log.join("\n"), /run\.lost.*out of reach/);
  });

  it("has its run quarantined if that is cut off too often, until somebody requeues it", async () => {
    const outside = folder();
    const files = { "deploy.sh": `echo x >> ${outside.path("deployed")}` };
    const { server, create, worker, dispatch, ended, json, cli, status } = await farm({
      files,
      config: "routines.max_restarts = 0",
    });
    const first = await worker();
    await create({ allow: ["sh deploy.sh"], retry_max_attempts: 3, retry_backoff_ms: 0 });
    server.script(shell("sh deploy.sh"), { hang: true }, done);
    const id = await dispatch();
    await until(() => server.requests.length === 2);
    // With no other worker, only the gateway can notice.
    await end(first);
    const { status: ending, reason, run_id, base_commit } = await ended(id);
    assert.equal(ending, "interrupted");
    assert.match(reason, /lost its lease\. It has been cut off 1 time, .*palyra runs requeue/);
    assert.deepEqual(
      (await json(["runs", "list-quarantined"])).items.map((run) => run.id),
      [run_id],
    );
    await json(["runs", "gc", "--older-than", "0s"]);
    assert.match((await cli(["runs", "inspect", run_id])).stdout, /Quarantine +The worker .* lost its lease/);
    assert.deepEqual([(await status()).queue.depth, (await status()).queue.quarantined], [0, 1]);

    await worker();
    const again = await ended((await json(["runs", "requeue", run_id.slice(0, 8)])).id);
    assert.deepEqual([again.status, again.base_commit, outside.read("deployed")], ["completed", base_commit, "x\n"]);
    assert.deepEqual((await json(["runs", "list-quarantined"])).items, []);
    assert.equal((await cli(["runs", "requeue", run_id])).code, 7);
  });

  it("leaves no execution behind once its quarantined run is deleted", async () => {
    const { server, create, worker, dispatch, ended, asked, own, json } = await farm();
    await create();
    const stopped = await worker("--poison-max-retries", "0", "--drain", "0s");
    server.script({ hang: true });
    const id = await dispatch();
    await asked();
    await end(stopped, "SIGTERM");
    const { session_id } = await ended(id);
    const collected = async () => (await own.call("runs.gc", { older_than_ms: 0 })).executions;
    assert.equal(await collected(), 0);
    await json(["sessions", "delete", session_id]);
    assert.equal(await collected(), 1);
  });

  it("has a command that was cut off reported as unknown, and takes up its clone again when it is back", async () => {
    const outside = folder();
    const files = { "deploy.sh": `touch built.out; echo x >> ${outside.path("log")}; sleep 60`, ".gitignore": "*.out" };
    const { server, create, worker, dispatch, ended, workerArgs } = await farm({ files });
    await create({ allow: ["sh deploy.sh"] });
    const first = await worker();
    server.script(shell("sh deploy.sh"), shell("ls built.out"), done);
    const id = await dispatch();
    await until(() => outside.has("log"));
    await end(first);
    await listening(first, workerArgs);

    assert.deepEqual([(await ended(id)).status, outside.read("log")], ["completed", "x\n"]);
    assert.match(toolResults(server).join("|"), /may or may not have taken effect.*\|built\.out$/s);
  });

  it("leaves its run waiting for the gateway, where a tick finds no model", async () => {
    const made = await farm();
    const { server, create, worker, dispatch, execution, ended, asked, tick, own } = made;
    await create();
    await worker();
    server.script(write("b.txt", "b"), { hang: true }, done);
    const id = await dispatch();
    await asked(2);
    await end(made.served);
    await tick();
    assert.match((await execution(id)).reason, /^It waits for a gateway with workers, or for a model on this machine/);
    await made.startGateway();
    assert.deepEqual([(await ended(id)).status, (await own.call("runs.list", {})).items.length], ["completed", 1]);
  });

  it("is not killed for ever by one run: --poison-max-retries quarantines it", async () => {
    const { create, worker, dispatch, ended, runs } = await farm({ leaseSeconds: 1 });
    const outside = folder();
    await create({ setup: `cd ${outside.root}; touch "$(cat victim)"; sleep 60` });
    const id = await dispatch();
    for (const victim of ["first", "second"]) {
      outside.write("victim", victim);
      const started = await worker("--poison-max-retries", "1");
      await until(() => outside.has(victim));
      await end(started);
    }
    assert.match((await ended(id)).reason, /cut off 2 times.*quarantined/);
    assert.deepEqual(
      (await runs()).map(({ quarantine }) => quarantine !== null),
      [true],
    );
  });

  it("can write nothing when it comes back after it was presumed dead", async () => {
    const { server, create, worker, dispatch, ended, own, runs } = await farm({
      config: "approvals.enable_full_access = true",
    });
    const outside = folder();
    await create({ mode: "full-access" });
    const frozen = await worker();
    const held = heldReply({ text: "From the dead.", ...shell(`touch ${outside.path("late")}`) });
    server.script(held.reply, { text: "From the living." });
    const id = await dispatch();
    await held.asked;
    frozen.child.kill("SIGSTOP");
    held.release();
    await worker();
    const before = await ended(id);
    const journal = async () => (await own.call("runs.inspect", { id: (await runs())[0].id })).events;
    const events = await journal();

    frozen.child.kill("SIGCONT");
    await until(() => frozen.log.some((line) => line.includes("run.lost")));
    assert.deepEqual([await ended(id), await journal()], [before, events]);
    assert.deepEqual(
      [before.summary, JSON.stringify(events).includes("From the dead."), outside.has("late")],
      ["From the living.", false, false],
    );
  });
});
