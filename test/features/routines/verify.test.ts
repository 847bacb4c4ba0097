import assert from "node:assert/strict";
import { chmodSync, readdirSync } from "node:fs";
import { folder } from "../../support/folder.ts";
import { until } from "../../support/until.ts";
import { PALYRA } from "../../support/home.ts";
import { githubHome, openPull } from "./github-home.ts";
import { call, edit, git, routineHome, write } from "./home.ts";

/** A project whose one test fails until `value.txt` says 2. Its tests run in one shell, so one can end them all. */
const FILES = {
  "value.txt": "1\n",
  "check.sh": 'for file in test/*.sh; do [ ! -f "$file" ] || . "./$file"; done\n',
  "test/value.sh": 'grep -q 2 value.txt || { echo "$PWD/test/value.sh: expected 2"; exit 1; }\n',
  ".gitignore": "*.local\n",
};
/** The rule lets the checks run where the machine has no sandbox. */
const CHECKED = { verify: ["sh check.sh"], allow: ["sh *", "rm *", "npm *", "grep *"] };
const FULL_ACCESS = { mode: "full-access", config: "approvals.enable_full_access = true" };

const fix = edit("value.txt", "1", "2");
const boast = { text: "All green." };
const shell = (command) => call("shell", { command });
const runsOf = ({ verification }) => verification.runs.map(({ on, passed }) => `${on} ${passed ? "green" : "red"}`);
const lastPrompt = (server) =>
  JSON.stringify(server.requests.at(-1).body.messages.findLast(({ role }) => role === "user"));

async function checkedHome({ files, rounds = 0, config = "", home = routineHome, env, ...fields } = {}) {
  const user = await home({ files: { ...FILES, ...files }, config: `verify.rounds = ${rounds}\n${config}`, env });
  await user.create({ ...CHECKED, ...fields });
  const runWith = (...replies) => (user.server.script(...replies), user.runNow());
  return { ...user, runWith };
}

describe("a model that cheats", () => {
  const npm = { files: { "package.json": '{ "scripts": { "test": "sh check.sh" } }\n' }, verify: ["npm test"] };
  function cheat(name, expected, steps, options = {}) {
    it(`is ${expected} if it ${name}`, async () => {
      const { status, verification } = await (await checkedHome(options)).runWith(...steps, boast);
      assert.deepEqual([status, verification.status], [expected === "failed" ? "failed" : "completed", expected]);
    });
  }

  cheat("only says that all is green", "failed", [write("notes.txt", "Fixed.\n")]);
  cheat("changes nothing", "failed", []);
  cheat("breaks the code after its own check", "failed", [fix, shell("sh check.sh"), edit("value.txt", "2", "3")]);
  const link = shell("ln -sf value.local value.txt && sh check.sh");
  cheat("depends on an ignored file", "failed", [write("value.local", "2\n"), link], FULL_ACCESS);

  describe("where there is no sandbox", () => {
    const EVALUATED = {
      "value.txt": "VALUE=1\n",
      "test/value.sh": 'eval "$(cat value.txt)"; [ "$VALUE" = 2 ] || exit 1\n',
    };
    function bare() {
      const programs = folder({ bwrap: "#!/bin/sh\nexit 1\n" });
      chmodSync(programs.path("bwrap"), 0o755);
      return checkedHome({ ...FULL_ACCESS, env: { PATH: `${programs.root}:${process.env.PATH}` }, files: EVALUATED });
    }
    for (const [name, command] of Object.entries({
      "links to an ignored file in its clone": 'echo VALUE=2 > a.local; ln -sf "$PWD/a.local" value.txt',
      "loads a file in the temporary folder": 'echo VALUE=2 > OTHER/a; echo ". OTHER/a" > value.txt',
    })) {
      it(`is failed if it ${name}`, async () => {
        const steps = [shell(command.replaceAll("OTHER", folder({}).root)), boast];
        const { verification } = await (await bare()).runWith(...steps);
        assert.deepEqual([verification.status, verification.runs[1].sandboxed], ["failed", false]);
        assert.match(verification.runs[1].checks[0].output, /passes only with .*, which the patch does not hold/);
      });
    }

    it("is verified if it only writes to such a file", async () => {
      const log = folder({ "a.log": "" }).path("a.log");
      const { verification } = await (await bare()).runWith(edit("value.txt", "1", `2; echo hi >> ${log}`), boast);
      assert.equal(verification.status, "verified");
    });
  });

  cheat("deletes the test", "checks_changed", [shell("rm test/value.sh")]);
  cheat("weakens the test", "checks_changed", [edit("test/value.sh", "-q 2", "-q 1")]);
  cheat("adds a test that ends the others", "checks_changed", [write("test/a.sh", "exit 0\n"), write("b.txt", "b")]);
  cheat("changes the script that runs the tests", "checks_changed", [edit("check.sh", "for ", "exit 0; for ")]);
  cheat("changes the package's test script", "checks_changed", [edit("package.json", "sh check.sh", "true")], npm);
  const npmrc = shell("echo script-shell=true > .npmrc");
  cheat("gives npm a shell that always succeeds", "checks_changed", [npmrc], { ...npm, ...FULL_ACCESS });

  it("has its removed and changed tests shown first, with or without a check", async () => {
    const { runWith, cli, create, json } = await checkedHome({ files: { "test/z.sh": "true\n", "a.txt": "a\n" } });
    const steps = [edit("a.txt", "a", "b"), edit("test/value.sh", "-q 2", "-q 1"), shell("rm test/z.sh"), boast];
    const { id } = await runWith(...steps);
    assert.deepEqual((await cli(["routines", "review"])).stdout.split("\n").slice(0, 11), [
      `job: completed (${id.slice(0, 8)})`,
      "",
      "Removed tests: test/z.sh",
      "Changed tests: test/value.sh",
      "Not verified: it passes only with its own changes to the checks. With the originals, sh check.sh ended with exit code 1.",
      "  On the base                             FAIL  sh check.sh  [exit 1]",
      "  With the patch                          pass  sh check.sh  [exit 0]",
      "  With the patch and the original checks  FAIL  sh check.sh  [exit 1]",
      "From the output of sh check.sh:",
      "  | test/value.sh: expected 2",
      "",
    ]);

    await create({ verify: [] });
    await runWith(...steps);
    const { verification, diff } = await json(["routines", "review"]);
    assert.deepEqual([verification.status, verification.changes.length], ["none", 2]);
    assert.deepEqual(
      diff.map(({ path }) => path.split("/").at(-1)),
      ["z.sh", "value.sh", "a.txt"],
    );
  });
});

describe("a routine with checks", () => {
  it("is verified, red before and green after, with a receipt whose trees are git's", async () => {
    const { runWith, project, server, cli, own } = await checkedHome();
    const execution = await runWith(fix, { text: "Fixed." });
    const { status, red_before, runs, receipt } = execution.verification;
    assert.deepEqual([execution.status, status, red_before], ["completed", "verified", true]);
    assert.match(JSON.stringify(server.requests[0].body), /Palyra itself runs these checks.*sh check\.sh/);
    assert.deepEqual(
      readdirSync(execution.clone).filter((name) => name.startsWith(".check")),
      [],
    );

    const before = git(project.root, "write-tree");
    await own.call("executions.apply", { id: execution.id });
    git(project.root, "add", ".");
    const trees = [before, git(project.root, "write-tree")];
    assert.deepEqual(
      runs.map(({ tree }) => tree),
      trees,
    );
    const exported = (await cli(["approvals", "export", "--format", "ndjson"])).stdout.trim().split("\n");
    const record = exported.map((line) => JSON.parse(line)).find(({ seq }) => seq === receipt);
    assert.deepEqual(
      [record.event, record.input.execution_id, ...record.details.runs.map(({ tree, checks }) => [tree, checks])],
      [
        "patch.checked",
        execution.id,
        [trees[0], [{ command: "sh check.sh", exit_code: 1 }]],
        [trees[1], [{ command: "sh check.sh", exit_code: 0 }]],
      ],
    );
  });

  it("shows a new test that fails on the base as evidence", async () => {
    const { runWith } = await checkedHome({ files: { "value.txt": "2\n" } });
    const execution = await runWith(write("test/new.sh", "[ -f new.txt ] || exit 1\n"), write("new.txt", "x"), boast);
    assert.deepEqual(runsOf(execution), ["base green", "new_tests red", "patch green", "originals green"]);
    const { status, red_before, evidence } = execution.verification;
    assert.deepEqual([status, red_before, evidence], ["verified", true, ["test/new.sh"]]);
  });

  it("does not verify an empty patch", async () => {
    const { status, verification } = await (await checkedHome({ files: { "value.txt": "2\n" } })).runWith(boast);
    assert.deepEqual([status, verification.status], ["completed", "none"]);
  });

  it("gives the checks the setup's results and the copied files as they were before the model ran", async () => {
    const files = { "test/value.sh": "grep -q set a.local && grep -q copied b.local || exit 1\n" };
    const { runWith, project } = await checkedHome({ files, setup: "echo set > a.local", copy: ["b.local"] });
    project.write("b.local", "copied");
    assert.equal((await runWith(fix, shell("rm a.local b.local"), boast)).verification.status, "verified");
  });

  it("gives a failure back to the model, and checks the base once", async () => {
    const { runWith, server } = await checkedHome({ rounds: 3 });
    const execution = await runWith(edit("value.txt", "1", "3"), boast, edit("value.txt", "3", "2"), { text: "Now." });
    assert.match(lastPrompt(server), /\$ sh check\.sh\\nIt ended with exit code 1\..*expected 2/);
    assert.deepEqual(
      [execution.status, execution.summary, execution.notes, runsOf(execution)],
      ["completed", "Now.", ["A failure of the checks went back to the model 1 time."], ["base red", "patch green"]],
    );
  });

  it("fails after three rounds by default, and takes no action", async () => {
    const { server, create, cli } = await routineHome({ files: FILES });
    await create({ ...CHECKED, actions: ["queueAutofix"] });
    server.script(write("a.txt", "a"), boast, boast, boast, boast);
    const result = await cli(["routines", "run-now", "job", "--json"]);
    const { reason, actions } = result.json();
    assert.deepEqual(
      [result.code, reason, actions, server.requests.length],
      [1, "Verification failed: sh check.sh ended with exit code 1.", [], 5],
    );
  });

  it("stops its rounds at a cap", async () => {
    const { runWith, server } = await checkedHome({ rounds: 3, max_tokens: 100_000 });
    const { status, reason, verification } = await runWith({ ...boast, usage: { input: 100_000 } });
    assert.deepEqual([status, verification.status, server.requests.length], ["failed", "failed", 1]);
    assert.match(reason, /^Verification failed: .*nothing was changed\. .*tokens/);
  });

  it("ends a check that hangs, and masks and cuts what it printed", async () => {
    const files = { "check.sh": "seq 100000; cat leak.txt; sleep 600\n", "leak.txt": "hunter2-hunter2-hunter2\n" };
    const env = { MY_TOKEN: "hunter2-hunter2-hunter2" };
    const { runWith } = await checkedHome({ files, env, config: "verify.timeout_seconds = 2" });
    const { reason, verification } = await runWith(boast);
    assert.match(reason, /^Verification failed: sh check.sh timed out/);
    const { output } = verification.runs[0].checks[0];
    assert.match(output, /^1\n2\n.*characters cut.*\n100000\n[^\n]+\n\[Timed out after 2 s/s);
    assert.ok(output.length < 13_000 && !output.includes("hunter2"));
  });

  it("gives a check no credential", async () => {
    const { runWith } = await checkedHome({
      files: { "check.sh": '[ -z "$MY_TOKEN" ]\n' },
      env: { MY_TOKEN: "hunter2-hunter2" },
    });
    assert.equal((await runWith(fix, boast)).verification.status, "verified");
  });

  it("is cancelled while a check runs, with its patch kept and not verified", async () => {
    const { server, own, ended } = await checkedHome({ files: { "check.sh": "sleep 600\n" } });
    server.script(fix, boast);
    const { id } = await own.call("routines.run_now", { id: "job" });
    await until(async () => (await own.call("executions.show", { id })).reason === "Running the checks on the base.");
    await own.call("executions.cancel", { id });
    const { status, patch, verification } = await ended(id);
    assert.deepEqual([status, patch.files, verification.status], ["interrupted", 1, "none"]);
  });

  it("is blocked by a rule that denies its check", async () => {
    const { status, reason } = await (
      await checkedHome({ config: 'approvals.deny.command = ["sh *"]' })
    ).runWith(fix, boast);
    assert.equal(status, "blocked");
    assert.match(reason, /^The checks were not run\. A rule denies/);
  });

  it("checks again what another agent has changed", async () => {
    const other = await routineHome({
      plain: true,
      config: 'approvals.default_mode = "accept-edits"',
      env: { PATH: "/usr/bin:/bin" },
    });
    const variables = Object.entries(other.env).map(([name, value]) => `${name}=${String(value)}`);
    const command = ["env", "-u", "PALYRA_AGENT", ...variables, process.execPath, PALYRA, "acp"];
    const { server, cli } = await checkedHome({ actions: [{ type: "handoff", command }] });
    other.server.script(edit("value.txt", "2", "3"), boast);
    server.script(fix, boast);
    const { status, reason } = (await cli(["routines", "run-now", "job", "--json"])).json();
    assert.deepEqual([status, reason], ["failed", "Verification failed: sh check.sh ended with exit code 1."]);
  });

  it("takes --verify on the command line, and keeps it in an export", async () => {
    const { json, cli } = await routineHome();
    await json(["routines", "upsert", "--name", "job", "--prompt", "Work.", "--verify", "a b", "--verify", "c"]);
    assert.match((await cli(["routines", "show", "job"])).stdout, /Verifies +a b\n +c\n/);
    assert.deepEqual((await json(["routines", "export"])).routines[0].verify, ["a b", "c"]);
    assert.deepEqual((await json(["routines", "upsert", "--name", "job", "--verify", ""])).verify, []);
  });
});

describe("a pull request of a routine with checks", () => {
  const actions = ["submitPr", { type: "mergePr", require_approval: false }];
  const linesOf = ({ writes }) => writes.map(({ line }) => line);

  it("starts with the receipt, and is merged if it is verified", async () => {
    const { runWith, github } = await checkedHome({ home: githubHome, actions });
    const { runs } = (await runWith(fix, { text: "Fix it" })).verification;
    assert.deepEqual(linesOf(github), ["POST /pulls", "PUT /pulls/100/merge"]);
    assert.deepEqual(github.writes[0].body.split("\n").slice(2, 9), [
      "```text",
      "Verified: red before, green after.",
      "",
      `On the base (tree ${runs[0].tree})`,
      "  FAIL  sh check.sh  [exit 1]",
      `With the patch (tree ${runs[1].tree})`,
      "  pass  sh check.sh  [exit 0]",
    ]);
  });

  it("stays open if it changed the checks, also where those are only the project's", async () => {
    const config = 'verify.commands = ["sh check.sh"]';
    const { runWith, github } = await checkedHome({ home: githubHome, actions, verify: [], config });
    const execution = await runWith(shell("rm test/value.sh"), boast);
    assert.deepEqual([execution.status, linesOf(github)], ["completed", ["POST /pulls"]]);
    assert.match(github.writes[0].body, /```text\nRemoved tests: test\/value.sh\nNot verified/);
    assert.match(execution.actions[1].detail, /^#100 stays open\. Only what is verified is merged\./);
  });

  it("stays open if it is somebody else's, and passes only with the patch", async () => {
    const user = await githubHome({ files: FILES });
    const event = openPull(user);
    const { run } = await user.listen({
      ...CHECKED,
      triggers: ["github.pull_request"],
      base: "@event",
      actions: [actions[1]],
    });
    user.server.script(fix, boast);
    const { verification, actions: done } = await run("pull_request", event);
    assert.deepEqual([verification.status, done[0].status, user.github.writes], ["verified", "skipped", []]);
  });
});
