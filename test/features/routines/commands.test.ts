import assert from "node:assert/strict";
import { withServer } from "../../app/serving.ts";
import { folder } from "../../support/folder.ts";
import { toolResults } from "../../support/tool-results.ts";
import { call, clockAt, routineHome } from "./home.ts";

const NEW = ["--name", "job", "--prompt", "Work."];

describe("the commands for routines", () => {
  it("print the reading and the next times, and say that no scheduler runs", async () => {
    const { cli } = await routineHome();
    const { stdout } = await cli(["routines", "upsert", ...NEW, "--natural-language-schedule", "every weekday at 9"], {
      env: { TZ: "Europe/Prague" },
    });
    assert.match(stdout, /At 09:00, Monday through Friday \(Europe\/Prague\)\n {2}Next {2}\w{3} .* 09:00:00 CES?T\n/);
    assert.match(stdout, /No scheduler is running.*palyra gateway install.*palyra routines tick/);
  });

  it("change only what is named, through any of the three groups", async () => {
    const { json } = await routineHome();
    const quiet = ["--quiet-hours-start", "22:00", "--quiet-hours-end", "6:00"];
    const added = await json([
      "cron",
      "add",
      ...NEW,
      "--schedule-type",
      "Every",
      "--schedule",
      "15m",
      "--timezone",
      "asia/tokyo",
      ...quiet,
    ]);
    assert.deepEqual(
      [added.description, added.mode, added.concurrency, added.misfire],
      ["Every 15 minutes", "auto", "forbid", "catch-up"],
    );
    await json([
      "routines",
      "upsert",
      "--name",
      "JOB",
      "--max-usd",
      "$0.50",
      "--concurrency",
      "QUEUE_ONE",
      "--quiet-hours-end",
      "7:30",
    ]);
    const changed = await json([
      "cron",
      "update",
      "--id",
      added.id.slice(0, 5),
      "--schedule",
      "0 9 * * *",
      "--enabled",
      "false",
    ]);
    assert.deepEqual(
      [changed.id, changed.instructions, changed.max_usd, changed.concurrency, changed.enabled, changed.description],
      [added.id, "Work.", 0.5, "queue-one", false, "At 09:00, every day (Asia/Tokyo)"],
    );
    assert.deepEqual(changed.quiet_hours, { start: "22:00", end: "07:30", timezone: "Asia/Tokyo" });
    await json(["automation", "create", "--name", "hooked", "--instructions", "Look.", "--trigger", "webhook"]);
    const names = async (group) => (await json([group, "list"])).items.map(({ name }) => name);
    assert.deepEqual([await names("cron"), await names("automation")], [["JOB"], ["JOB", "hooked"]]);
  });

  it("lay flags over a body, as people save one", async () => {
    const { json, project } = await routineHome();
    const body = {
      name: "Fix red builds",
      triggers: [
        { type: "github.workflow_run", filters: { conclusions: ["failure"], branches: ["main"] } },
        { type: "cron", expression: "0 9 * * 1-5", timezone: "Europe/Prague" },
      ],
      delay_ms: 60_000,
      instructions: "Find the cause and fix it.",
      tools: ["read_file", "search"],
      actions: [{ type: "submitPr", mode: "smart" }],
      destinations: [{ type: "webhook", url: "https://example.com/hook", mode: "always" }],
    };
    project.write("body.json", `\ufeff${JSON.stringify(body, null, 2).replaceAll("\n", "\r\n")}`);
    const flags = ["--delay", "5", "--tool", "apply_patch", "--action", "Open_Issue", "--trigger", '{"type": "hook"}'];
    const saved = await json(["automation", "create", "--body-file", "body.json", ...flags]);
    assert.deepEqual(saved.triggers, [...body.triggers, { type: "hook" }]);
    assert.deepEqual(
      [saved.delay_ms, saved.tools.length, saved.actions[1]],
      [5, 3, { type: "openIssue", mode: "smart", daily_limit: 3 }],
    );
    assert.match(saved.warnings[0], /There is no secret GITHUB_TOKEN/);
  });

  it("take JSON with comments and trailing commas, and name the place of a mistake", async () => {
    const { cli, json, project } = await routineHome();
    project.write("typed.json", '// Mine\n{"name": "a", "instructions": "See http://b/*c*/", "allow": ["ls",],}');
    const saved = await json(["routines", "upsert", "--body-file", "typed.json"]);
    assert.deepEqual([saved.instructions, saved.allow], ["See http://b/*c*/", ["ls"]]);
    const { stderr } = await cli(["routines", "upsert", "--body-file", "-"], {
      stdin: '{"name": "a"\n "enabled": true}',
    });
    assert.equal(stderr, "palyra: stdin is not JSON in UTF-8: comma expected at line 2, column 2.\n");
  });

  it("refuse with exit code 2 and the cause, and store nothing", async () => {
    const { cli, json } = await routineHome();
    for (const [flags, cause] of [
      [["--schedule", "every weekdya at 9"], /weekdya/],
      [["--schedule", "0 0 30 2 *"], /would never run/],
      [["--schedule-type", "cron", "--schedule", "tomorrow at 9"], /not a cron expression/],
      [["--schedule-type", "every", "--schedule", "3600"], /Give its unit/],
      [["--trigger-kind", "schedule"], /Give a schedule/],
      [["--trigger", "{oops"], /--trigger is not JSON/],
    ]) {
      const { code, stderr } = await cli(["routines", "upsert", ...NEW, ...flags]);
      assert.deepEqual([code, cause.test(stderr)], [2, true], stderr);
    }
    assert.deepEqual((await json(["routines", "list"])).items, []);
  });

  it("refuse a definition that could not work", async () => {
    const { create } = await routineHome();
    const hooks = Array.from({ length: 11 }, (_, index) => ({ type: "webhook", name: `h${index}` }));
    for (const [fields, message] of [
      [{ triggers: ["alert", "alert"] }, /alert is given twice/],
      [{ triggers: ["webhook", "webhook"] }, /different names/],
      [{ triggers: hooks }, /<=10/],
      [{ triggers: ["github.fork"] }, /expected one of cron, manual/],
      [{ triggers: [{ type: "alert", filters: { severity: ["high"] } }] }, /severity/],
      [{ tools: ["shel"] }, /"shel" is no tool or skill/],
      [{ allow: ["fetch:"] }, /host/],
      [{ copy: ["../secrets"] }, /not inside the workspace/],
      [{ actions: ["rollbackDeployment"] }, /either a command or a workflow/],
      [{ destinations: ["webhook"] }, /needs a url/],
      [{ name: "two\nlines" }, /one line of text/],
      [{ instruction: "typo" }, /instruction/],
      [{ mode: "full-access" }, /switched off/],
    ]) {
      await assert.rejects(create(fields), message);
    }
    assert.equal((await create({ triggers: hooks.slice(1) })).urls.length, 10);
  });

  it("make a working routine of each template", async () => {
    const { own, project, json } = await routineHome();
    const { items } = await json(["routines", "templates"]);
    assert.ok(items.length >= 8);
    for (const { routine } of items) await own.call("routines.upsert", { ...routine, cwd: project.root });
    const made = await json([
      "routines",
      "create-from-template",
      "Fix_Red",
      "--name",
      "mine",
      "--schedule",
      "daily at 6",
      "--timezone",
      "UTC",
    ]);
    assert.deepEqual(
      [made.description, made.instructions],
      ["At 06:00, every day (UTC)", items[0].routine.instructions],
    );
  });

  it("export with no secret or path, and import all or nothing", async () => {
    const { create, cli, json, project } = await routineHome();
    const destinations = [{ type: "slack", url: "https://hooks.example.com/services/T0/B0/hush" }];
    const saved = await create({
      destinations,
      triggers: [{ type: "cron", expression: "every 2 hours" }, "webhook"],
      setup: "make",
    });
    const { stdout } = await cli(["routines", "export"]);
    const { secret } = await json(["routines", "signing-secret", "job"]);
    for (const hidden of ["hush", secret, project.root]) assert.ok(!stdout.includes(hidden), hidden);

    const other = folder();
    const bundle = JSON.parse(stdout);
    const broken = { ...bundle, routines: [...bundle.routines, { name: "bad", instructions: "x", tools: ["nope"] }] };
    assert.equal(
      (await cli(["routines", "import", "--stdin"], { cwd: other.root, stdin: JSON.stringify(broken) })).code,
      2,
    );
    assert.equal((await json(["routines", "list"])).items.length, 1);
    const [imported] = (await json(["routines", "import", "--stdin"], { cwd: other.root, stdin: stdout })).items;
    const essence = ({ name, triggers, destinations: sent, setup, mode }) => ({ name, triggers, sent, setup, mode });
    assert.deepEqual([essence(imported), imported.workspace], [essence(saved), other.root]);
  });

  it("export a routine whose one time has passed in a form that can be imported", async () => {
    const { create, json } = await routineHome({ clock: clockAt("2020-01-01T00:00:00Z") });
    await create({ triggers: [{ type: "cron", expression: "tomorrow at 8" }] });
    const stdin = JSON.stringify(await json(["routines", "export"]));
    assert.equal((await json(["routines", "import", "--stdin"], { stdin })).items[0].description, "By hand");
  });

  it("describe every operation from its schemas, and list tools and skills", async () => {
    const { json } = await routineHome({ files: { ".agents/skills/tidy/SKILL.md": "Tidy up." } });
    const { input, output } = await json(["api", "describe", "routines", "upsert"]);
    assert.match(JSON.stringify(input.properties.triggers), /"github\.workflow_run".*"conclusions"/);
    assert.ok("next_runs" in output.properties);
    const { describeOperation, listOperations } = await import("../../../core/app/describe.ts");
    for (const { id } of await listOperations()) assert.equal((await describeOperation(id)).id, id);
    const skills = (await json(["skill", "list"])).items.map(({ id, kind }) => `${kind} ${id}`);
    assert.ok(skills.includes("tool shell") && skills.includes("skill tidy") && !skills.includes("tool propose_tasks"));
  });

  it("are refused in the agent's own shell", async () => {
    const { cli, create } = await routineHome();
    await create({});
    for (const words of [
      ["upsert", ...NEW],
      ["run-now", "job"],
      ["signing-secret", "job"],
      ["delete", "job"],
    ]) {
      assert.equal((await cli(["routines", ...words], { env: { PALYRA_AGENT: "1" } })).code, 6);
    }
  });

  it("show a remote caller only the shared folders' routines, and let it write none", async () => {
    const { own, remote, project, home, server, through } = await withServer();
    const fields = { instructions: "Work.", mode: "ask" };
    await own.call("routines.upsert", { name: "shared", cwd: project.root, ...fields });
    await own.call("routines.upsert", { name: "private", cwd: home.root, ...fields });
    assert.deepEqual(
      (await remote.call("routines.list", {})).items.map(({ name }) => name),
      ["shared"],
    );
    await assert.rejects(remote.call("routines.run_now", { id: "private" }), { kind: "not_found" });
    await assert.rejects(remote.call("routines.upsert", { id: "shared", setup: "x" }), { kind: "unsupported" });
    server.script({ text: "Done." });
    const { status, run_id } = (await through(["routines", "run-now", "shared", "--json"])).json();
    assert.deepEqual([status, (await remote.call("runs.inspect", { id: run_id })).status], ["completed", "done"]);
  });
});

describe("a routine's allowed commands", () => {
  it("gain no leave to run outside the sandbox from being stored, exported and imported", async () => {
    const allow = ["npm test", "unsandboxed:npm ci", "fetch:docs.rs"];
    const [first, second] = [await routineHome(), await routineHome()];
    await first.create({ allow });
    second.home.write("export.json", (await first.cli(["routines", "export"])).stdout);
    await second.json(["routines", "import", "--file", second.home.path("export.json")]);
    assert.deepEqual((await second.own.call("routines.show", { id: "job" })).allow, allow);
  });
});

describe("a routine that the agent proposes", () => {
  const proposal = {
    name: "nightly",
    schedule: "daily at 2",
    instructions: "Run the tests.",
    setup: "npm ci",
    allow: ["npm test"],
  };

  it("is saved only once a person has seen all of it and allowed it, even under full access", async () => {
    const config = 'approvals = { enable_full_access = true, default_mode = "full-access" }';
    const { server, session, own } = await routineHome({ config });
    const client = await session();
    server.script(call("propose_routine", proposal), { text: "Saved." });
    const prompted = client.prompt("Do this each night.");
    const request = await client.permissionRequest();
    const [{ subject_type, cause }] = (await own.call("approvals.list", { pending: true })).items;
    assert.equal(subject_type, "routine");
    assert.match(
      cause,
      /At 02:00, every day.*outside the sandbox: "npm ci".*unasked: `npm test`\. .*"Run the tests\."/,
    );
    assert.deepEqual((await own.call("routines.list", {})).items, []);
    client.answer(request, "allow-once");
    await prompted;
    assert.equal((await own.call("routines.show", { id: "nightly" })).setup, "npm ci");
    assert.match(toolResults(server)[0], /No scheduler is running/);
  });

  it("asks nobody about a schedule that cannot be read", async () => {
    const { server, session } = await routineHome();
    const client = await session();
    server.script(call("propose_routine", { ...proposal, schedule: "sometimes" }), { text: "Sorry." });
    await client.prompt("Do this.");
    assert.match(toolResults(server)[0], /sometimes/);
  });
});
