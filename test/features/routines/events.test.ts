import assert from "node:assert/strict";
import { chmodSync } from "node:fs";
import { PALYRA } from "../../support/home.ts";
import { until } from "../../support/until.ts";
import { call, edit, git, routineHome, write } from "./home.ts";

const done = { text: "Done." };
const brief = (executions) => executions.map(({ routine_name, status }) => `${routine_name} ${status}`);
const promptOf = (server) => JSON.stringify(server.requests.at(-1).messages[0]);

describe("a routine's events", () => {
  it("come from a git hook, which does not wait, for the routines of that folder and name", async () => {
    const { server, project, env, home, create, tick, executions } = await routineHome();
    await create({ triggers: [{ type: "hook", name: "Commit" }] });
    await create({ name: "other name", triggers: [{ type: "hook", name: "merge" }] });
    await create({ name: "other folder", workspace: home.root, triggers: ["hook"] });
    const exports = Object.entries(env).map(([name, value]) => `export ${name}='${String(value)}'`);
    project.write(
      ".git/hooks/post-commit",
      ["#!/bin/sh", ...exports, `'${process.execPath}' '${PALYRA}' routines emit commit >/dev/null 2>&1`].join("\n"),
    );
    chmodSync(project.path(".git/hooks/post-commit"), 0o755);
    git(project.root, "commit", "-q", "--allow-empty", "-m", "More");
    assert.deepEqual(brief(await executions()), ["job pending"]);
    server.script(done);
    assert.deepEqual(brief(await tick()), ["job completed"]);
  });

  it("start one execution for each dedupe key, with the payload as data, and again on a rerun", async () => {
    const { server, create, json, executions } = await routineHome();
    await create({});
    server.script(done, done);
    const flags = [
      "--trigger-payload",
      '{"ticket": 12}',
      "--trigger-reason",
      "Ticket 12",
      "--trigger-dedupe-key",
      "t12",
    ];
    const first = await json(["routines", "dispatch", "--id", "job", ...flags]);
    const second = await json(["automation", "trigger", "job", ...flags]);
    assert.deepEqual(
      [first.reason, first.duplicate, second.id, second.duplicate],
      ["Ticket 12", false, first.id, true],
    );
    assert.equal((await json(["automation", "rerun", first.id])).status, "completed");
    assert.match(promptOf(server), /<untrusted_data>.*ticket\\":12/);
    assert.equal((await executions()).length, 2);
  });

  it("say so where the model was shown only part of the payload", async () => {
    const { server, own, create, ended } = await routineHome({ plain: true });
    await create({});
    server.script(done);
    const { id } = await own.call("routines.dispatch", { id: "job", payload: "x".repeat(60_000) });
    assert.deepEqual((await ended(id)).notes, ["The model was shown only the first 60,000 characters of the event."]);
  });

  it("include a chat's run that ends as the filter says, and no routine's own run", async () => {
    const { server, cli, create, tick } = await routineHome();
    await create({ triggers: [{ type: "palyra.run_ended", filters: { statuses: "failed" } }] });
    server.script(done, { status: 400, error: "No." }, { status: 400, error: "No." });
    for (const prompt of ["Fine.", "Doomed."]) await cli(["agent", "run", "--prompt", prompt]);
    assert.deepEqual(brief(await tick()), ["job failed"]);
    assert.match(promptOf(server), /Doomed/);
  });

  it("include a patch to the checkout, and none in a clone", async () => {
    const { server, cli, create, tick } = await routineHome();
    await create({ triggers: [{ type: "palyra.patch_applied", filters: { paths: ["*.ts", "!*.test.ts"] } }] });
    for (const name of ["a.md", "a.test.ts", "src/a.ts"]) {
      await cli(["patch", "apply", "--stdin"], {
        stdin: `*** Begin Patch\n*** Add File: ${name}\n+x\n*** End Patch\n`,
      });
    }
    server.script(write("b.ts", "b"), done);
    assert.deepEqual(
      (await tick()).map(({ reason }) => reason),
      ["Create src/a.ts"],
    );
  });

  it("include a patch that was cut short, and that recovery counts as applied", async () => {
    const { server, cli, create, tick, project } = await routineHome();
    await create({ triggers: [{ type: "palyra.patch_applied", filters: { paths: ["*.ts"] } }] });
    const NODE_OPTIONS = `--import=${new URL("../../services/workspace/faults.mjs", import.meta.url)}`;
    const killed = await cli(["patch", "apply", "--stdin"], {
      stdin: "*** Begin Patch\n*** Add File: a.ts\n+x\n*** End Patch\n",
      env: { NODE_OPTIONS, FAULT: "kill:2", FAULT_ROOT: project.root },
    });
    assert.equal(killed.code, null);
    project.write("a.ts", "x\n");
    assert.match((await cli(["patch", "list"])).stderr, /counts as applied/);
    server.script(done);
    assert.deepEqual(
      (await tick()).map(({ reason }) => reason),
      ["Create a.ts"],
    );
  });

  it("include a budget that is passed, once", async () => {
    const { server, own, cli, create, tick } = await routineHome();
    await create({ triggers: ["palyra.budget_passed"] });
    await own.call("budgets.set", { name: "daily", metric: "tokens", soft: 1 });
    server.script(done, done, done, done);
    for (const prompt of ["One.", "Two.", "Three."]) await cli(["agent", "run", "--prompt", prompt]);
    assert.deepEqual(brief(await tick()), ["job completed"]);
  });

  it("include an alert that another routine has found real, and no false alarm", async () => {
    const { server, json, serve, create, ended, executions } = await routineHome();
    await serve();
    const { urls } = await create({ triggers: ["alert"] });
    await create({ name: "page", triggers: ["palyra.alert_triaged"] });
    const headers = { authorization: `Bearer ${(await json(["routines", "signing-secret", "job"])).secret}` };
    server.script(call("verdict", { noteworthy: false }), done, { text: "The disk is full." }, done);
    for (const title of ["Noise", "Disk"]) {
      const response = await fetch(urls[0], { method: "POST", headers, body: JSON.stringify({ title }) });
      await ended((await response.json()).execution_id);
    }
    await ended((await until(async () => (await executions({ routine: "page" }))[0])).id);
    assert.deepEqual(brief(await executions()), ["job completed", "job completed", "page completed"]);
    assert.match(promptOf(server), /The disk is full/);
  });

  it("stop where two routines would set each other off for ever", async () => {
    const { server, create, runNow, tick, executions } = await routineHome({ plain: true });
    const after = (name) => [{ type: "palyra.execution_ended", filters: { routines: name } }];
    await create({ name: "ping", triggers: after("pong") });
    await create({ name: "pong", triggers: after("ping") });
    server.script(done, done);
    await runNow("ping");
    await tick();
    const all = await executions();
    assert.deepEqual(brief(all), ["ping completed", "pong completed", "ping skipped"]);
    assert.match(all[2].reason, /would be a loop/);
  });
});

describe("the action", () => {
  it("queueAutofix has a routine that only reads fix what it found, once", async () => {
    const { server, create, runNow, tick, executions } = await routineHome();
    await create({ tools: ["read_file"], actions: ["queue-autofix"] });
    server.script({ text: "a.txt is wrong." }, edit("a.txt", "one", "right"), done);
    await runNow();
    await tick();
    const [, fix, ...rest] = await executions();
    assert.deepEqual([fix.trigger, fix.status, fix.patch.files, rest], ["autofix", "completed", 1, []]);
    assert.match(promptOf(server), /a\.txt is wrong/);
  });

  it("is left out when the result is not noteworthy, or the run withholds it", async () => {
    const { server, create, runNow } = await routineHome();
    await create({ actions: ["queueAutofix"] });
    server.script(
      call("verdict", { noteworthy: false }),
      done,
      call("verdict", { noteworthy: true, withhold: ["queue_autofix"] }),
      done,
    );
    assert.equal((await runNow()).actions[0].detail, "The result is not noteworthy.");
    assert.equal((await runNow()).actions[0].detail, "The run withheld it.");
  });

  it("handoff has another ACP agent go on in the clone, asking through the inbox", async () => {
    const { server, own, create, start, ended, executions } = await routineHome();
    const command = [process.execPath, PALYRA, "acp"];
    const other = await routineHome({ plain: true });
    const variables = Object.entries(other.env).map(([name, value]) => `${name}=${String(value)}`);
    await create({
      actions: [
        { type: "handoff", command: ["env", "-u", "PALYRA_AGENT", ...variables, ...command], instructions: "Add c." },
      ],
    });
    server.script(write("b.txt", "b"), { text: "Added b." });
    other.server.script(write("c.txt", "c"), { text: "Added c." });
    start(["routines", "run-now", "job"]);
    const approval = await until(async () => (await own.call("approvals.list", { pending: true })).items[0]);
    assert.deepEqual([approval.subject_type, approval.summary], ["routine", "Create c.txt"]);
    await own.call("approvals.decide", { id: approval.id, decision: "allow" });
    const { status, patch, actions } = await ended((await executions())[0].id);
    assert.deepEqual([status, patch.files, actions[0].detail], ["completed", 2, "Added c."]);
    assert.match(promptOf(other.server), /Add c\..*Added b\./);
  });

  it("handoff fails with the cause when there is no such agent", async () => {
    const { server, create, cli } = await routineHome();
    await create({ actions: [{ type: "handoff", command: ["no-such-agent"] }] });
    server.script(done);
    const result = await cli(["routines", "run-now", "job", "--json"]);
    assert.equal(result.code, 1);
    assert.match(result.json().reason, /^The action handoff failed\. no-such-agent did not finish: .*not found/);
  });
});
