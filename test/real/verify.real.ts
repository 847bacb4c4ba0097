import assert from "node:assert/strict";
import { symlinkSync } from "node:fs";
import { call, edit, routineHome, write } from "../features/routines/home.ts";
import { folder } from "../support/folder.ts";
import { until } from "../support/until.ts";
import { loopbackServer } from "./in-sandbox.ts";
import { onPath } from "./on-path.ts";

const shell = (command) => call("shell", { command });
const boast = { text: "All green." };

const FILES = {
  "package.json": '{ "name": "sums", "version": "1.0.0", "scripts": { "test": "node --test" } }\n',
  "package-lock.json": '{ "name": "sums", "version": "1.0.0", "lockfileVersion": 3, "packages": {} }\n',
  ".gitignore": "node_modules\n",
  "sum.js": "module.exports = (a, b) => a - b;\n",
  "test/sum.test.js": 'require("node:test")("adds", () => require("assert").equal(require("../sum")(1, 2), 3));\n',
};

async function inSandbox({ files = FILES, verify = ["npm test"], ...fields } = {}) {
  const user = await routineHome({ files, config: "verify.rounds = 0" });
  await user.create({ mode: "auto", verify, ...fields });
  const runWith = async (...replies) => {
    user.server.script(...replies, boast);
    return (await user.cli(["routines", "run-now", "job", "--json"])).json();
  };
  return { ...user, runWith };
}

describe("checks in the sandbox", () => {
  it("see nothing that the model has left in its dependencies, its cache or its clone", async () => {
    const { runWith } = await inSandbox({
      verify: ["sh check.sh"],
      files: { ...FILES, "check.sh": "cat a || cat b || cat c" },
    });
    const plant = `mkdir -p node_modules "$XDG_CACHE_HOME" && touch node_modules/a "$XDG_CACHE_HOME/b" node_modules/c
      ln -s node_modules/a a && ln -s "$XDG_CACHE_HOME/b" b && ln -s "$PWD/node_modules/c" c && cat a b c`;
    const { patch, verification } = await runWith(shell(plant));
    assert.deepEqual([patch.files, verification.status, verification.runs[1].sandboxed], [3, "failed", true]);
  });

  it("cannot write to the checkout, and reach only the allowed hosts", async () => {
    const [allowed, other] = [await loopbackServer(), await loopbackServer()];
    const { runWith, create, project } = await inSandbox({ allow: [`host:${allowed.host}`] });
    const get = ({ host }) => `node -e "require('http').get('http://${host}', (answer) => answer.resume())"`;
    await create({ verify: [get(allowed), get(other), `touch ${project.path("escaped")}`] });
    const { checks } = (await runWith()).verification.runs[0];
    assert.deepEqual(
      checks.slice(0, 2).map(({ status }) => status),
      ["completed", "failed"],
    );
    assert.deepEqual([allowed.hits, other.hits, project.has("escaped")], [1, 0, false]);
  });

  it("install again if the patch changes the lock file", async () => {
    const { runWith, project } = await inSandbox();
    project.write("node_modules/.keep", "");
    const { status, runs, changes } = (
      await runWith(
        write("vendor/add/package.json", '{ "name": "add", "version": "1.0.0" }'),
        write("vendor/add/index.js", "module.exports = (a, b) => a + b;"),
        shell("npm install --no-audit --no-fund ./vendor/add"),
        edit("sum.js", "(a, b) => a - b", 'require("add")'),
      )
    ).verification;
    assert.deepEqual(
      [status, changes, runs[1].checks.map(({ command }) => command), project.has("node_modules/add")],
      ["verified", [], ["npm install --no-save --no-audit --no-fund", "npm test"], false],
    );
  });
});

describe("checks with no sandbox", () => {
  async function asking() {
    const bin = folder();
    for (const name of ["git", "bash", "sh", "grep"]) symlinkSync(onPath(name), bin.path(name));
    const user = await routineHome();
    await user.create({ verify: ["grep -q two a.txt"] });
    user.server.script(edit("a.txt", "one", "three"), boast, edit("a.txt", "three", "two"), boast);
    const running = user.cli(["routines", "run-now", "job", "--json"], { env: { PATH: bin.root } });
    const approval = await until(async () => (await user.own.call("approvals.list", { pending: true })).items[0]);
    return { ...user, running, approval };
  }

  it("ask first, once for all rounds", async () => {
    const { own, running, approval } = await asking();
    assert.equal(approval.summary, "Run the checks outside the sandbox: grep -q two a.txt");
    await own.call("approvals.decide", { id: approval.id, decision: "allow" });
    const { status, runs } = (await running).json().verification;
    assert.deepEqual([status, runs[0].sandboxed], ["verified", false]);
  });

  it("block the execution if they are denied", async () => {
    const { own, running, approval } = await asking();
    await own.call("approvals.decide", { id: approval.id, decision: "deny" });
    const { status, patch, verification } = (await running).json();
    assert.deepEqual([status, patch.files, verification.status, verification.runs], ["blocked", 1, "none", []]);
  });

  it("withdraw their question if the execution is cancelled", async () => {
    const { own, running, approval } = await asking();
    await own.call("executions.cancel", { id: approval.input.execution_id });
    assert.equal((await running).json().status, "interrupted");
    assert.deepEqual((await own.call("approvals.list", { pending: true })).items, []);
  });
});
