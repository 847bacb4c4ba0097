import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { text } from "node:stream/consumers";
import { Store } from "../../../core/platform/store/store.ts";
import { palyraHome } from "../../support/home.ts";
import { until } from "../../support/until.ts";
import { edit, editing, notices, patch as patchCall } from "./editing.ts";
import { envelope, tree } from "./tree.ts";

const APPLY = ["patch", "apply", "--stdin"];
const OLD = { a: "a\n", b: "b\n", c: "c\n", gone: "gone\n", source: "moved\n" };
const NEW = { a: "A\n", b: "B\n", c: "C\n", target: "moved\n" };
const CHANGES = [
  ...["a", "b", "c"].map((name) => `*** Update File: ${name}\n-${name}\n+${name.toUpperCase()}`),
  "*** Delete File: gone",
  "*** Update File: source\n*** Move to: target",
];
/** The numbers of some calls that write. Three stage each file, then come the removals, and then the renames. */
const BEFORE = { staging: 2, removingGone: 14, renamingA: 15, renamingC: 17 };

function filesOf(project) {
  return Object.fromEntries(Object.entries(tree(project.root)).map(([name, line]) => [name, line.slice(4)]));
}

function faultIn({ project, home }, fault) {
  const NODE_OPTIONS = `--import=${new URL("faults.mjs", import.meta.url)}`;
  return { NODE_OPTIONS, FAULT: fault, FAULT_ROOT: project.root, FAULT_GATE: home.path("gate") };
}

/** A committed project in which `patch apply` was killed at `step`. */
async function killedAt(step) {
  const user = await palyraHome({ format: null, files: OLD });
  const { project, cli, env } = user;
  const git = (...args) =>
    execFileSync("git", ["-c", "user.name=u", "-c", "user.email=u@example.com", ...args], {
      cwd: project.root,
      env,
      encoding: "utf8",
    });
  git("init", "-q");
  git("add", ".");
  git("commit", "-qm", "Start");
  assert.equal((await cli(APPLY, { stdin: envelope(...CHANGES), env: faultIn(user, `kill:${step}`) })).code, null);
  const applyByHand = () => {
    for (const name of Object.keys(OLD)) rmSync(project.path(name), { force: true });
    for (const [name, content] of Object.entries(NEW)) project.write(name, content);
  };
  return { ...user, git, applyByHand, recover: () => cli(["patch", "list"]) };
}

describe("recovery from a patch that was cut short", () => {
  for (const [moment, step] of Object.entries(BEFORE)) {
    it(`keeps the same patch that the user applied and committed, after a kill before ${moment}`, async () => {
      const { project, git, applyByHand, recover } = await killedAt(step);
      applyByHand();
      git("add", "a", "b", "c", "gone", "source", "target");
      git("commit", "-qm", "By hand");
      const { stdout, stderr } = await recover();
      assert.match(stderr, /was cut short, but all of its files have been put in place, so it counts as applied\.\n$/);
      assert.match(stdout, /edit +applied +5 +Change 5 files/);
      assert.deepEqual([filesOf(project), git("status", "--short")], [NEW, ""]);
    });
  }

  it("keeps a patch that the user finished and then worked on", async () => {
    const { project, recover } = await killedAt(BEFORE.renamingC);
    project.write("c", "C\n");
    project.write("target", "moved\n");
    project.write("a", "mine\n");
    assert.match((await recover()).stderr, /counts as applied\. Left as found, since it was changed meanwhile: a\./);
    assert.deepEqual(filesOf(project), { ...NEW, a: "mine\n" });
  });

  it("keeps the removals of a patch that the user applied and then took back in one file", async () => {
    const { project, applyByHand, recover } = await killedAt(BEFORE.renamingC);
    applyByHand();
    project.write("c", "c\n");
    assert.match((await recover()).stderr, /may have made: a, b, gone, source, target\./);
    assert.deepEqual(filesOf(project), { ...NEW, c: "c\n" });
  });

  it("leaves and names a file that was written again with the same content, until the user undoes it", async () => {
    const { project, cli, recover } = await killedAt(BEFORE.renamingC);
    project.write("a", "A\n");
    const { stdout, stderr } = await recover();
    assert.match(stderr, /part of it remains\. Left with the patch's change, .*: a\. To take that back: palyra /);
    assert.match(stdout, /edit +applied +1 +Change 5 files \(in part\)/);
    assert.deepEqual(filesOf(project), { ...OLD, a: "A\n" });
    await cli(stderr.trim().split(" ").slice(-3));
    assert.deepEqual(filesOf(project), OLD);
  });

  it("leaves the half that the user committed, and finishes the move that was under way", async () => {
    const { project, git, recover } = await killedAt(BEFORE.renamingC);
    git("commit", "-qam", "Half");
    const { stderr } = await recover();
    assert.match(stderr, /: a, b, gone, source\. Kept, as the only copy of a file that was being moved: target\./);
    assert.deepEqual([filesOf(project), git("status", "--short")], [{ ...NEW, c: "c\n" }, "?? target\n"]);
  });

  it("rolls back in spite of a commit of other files", async () => {
    const { project, git, recover } = await killedAt(BEFORE.renamingC);
    project.write("other", "other\n");
    git("add", "other");
    git("commit", "-qm", "Other");
    assert.match((await recover()).stderr, /was cut short, and has been rolled back\.\n$/);
    assert.deepEqual(filesOf(project), { ...OLD, other: "other\n" });
  });

  it("does not bring back a file that the user removed before the patch did", async () => {
    const { project, recover } = await killedAt(BEFORE.staging);
    rmSync(project.path("gone"));
    assert.match((await recover()).stderr, /may have made: gone\./);
    assert.deepEqual(Object.keys(filesOf(project)), ["a", "b", "c", "source"]);
  });

  it("keeps a file that was being moved, when its old name has been taken", async () => {
    const { project, recover } = await killedAt(BEFORE.renamingA);
    project.write("source", "mine\n");
    assert.match((await recover()).stderr, /meanwhile: source\. Kept, .*: target\.\n$/);
    assert.deepEqual(filesOf(project), { ...OLD, source: "mine\n", target: "moved\n" });
  });

  it("keeps a file that was being moved, when both of its names have been taken", async () => {
    const { project, recover } = await killedAt(BEFORE.renamingA);
    project.write("source", "mine\n");
    project.write("target", "mine too\n");
    const [, kept] = /being moved: (target\.palyra-\w+-\d)\.\n$/.exec((await recover()).stderr);
    assert.deepEqual(filesOf(project), { ...OLD, source: "mine\n", target: "mine too\n", [kept]: "moved\n" });
  });

  it("takes nothing for its own in a record of store format 4, which logs no writes", async () => {
    const { project, env, cli, recover } = await killedAt(BEFORE.renamingC);
    const store = new Store(env.PALYRA_STATE_ROOT);
    store.run("DELETE FROM patch_writes");
    store.close();
    assert.match((await recover()).stderr, /may have made: a, b, gone, source\./);
    assert.deepEqual(filesOf(project), { ...NEW, c: "c\n" });
    await cli(["patch", "undo"]);
    assert.deepEqual(filesOf(project), OLD);
  });

  it("rolls back what the editor wrote for the patch, but not what the user saved", async () => {
    const onSave = (saved) => (saved === "C\n" ? (user.client.child.kill("SIGKILL"), "c\n") : saved);
    const user = await editing({ a: "a\n", b: "b\n", c: "c\n" }, { buffers: new Map(), onSave });
    const { project } = user;
    await assert.rejects(user.run(patchCall(...CHANGES.slice(0, 3))));
    project.write("b", "B\n");
    assert.match((await user.cli(["patch", "list"])).stderr, /may have made: b\./);
    assert.deepEqual(filesOf(project), { a: "a\n", b: "B\n", c: "c\n" });
  });

  it("is called for by the doctor, from any folder", async () => {
    const { cli, home, project, recover } = await killedAt(BEFORE.renamingC);
    const check = async () =>
      (await cli(["doctor", "--json"], { cwd: home.root })).json().items.find(({ id }) => id === "patches");
    const message = `A patch (Change 5 files) was cut short in ${project.root}. It may be half applied. To recover, run there: palyra patch list`;
    assert.deepEqual(await check(), { id: "patches", status: "warning", message });
    await recover();
    assert.equal((await check()).status, "ok");
  });
});

/** Starts a command, and holds it before its call number `step` that writes. */
async function paused(user, args, step, stdin) {
  const child = user.start(args, { env: faultIn(user, `wait:${step}`) });
  child.stdin.end(stdin);
  const output = Promise.all([text(child.stdout), text(child.stderr), child.exited]);
  await until(() => user.home.has("gate"));
  const resume = async () => {
    rmSync(user.home.path("gate"));
    const [stdout, stderr, [code, signal]] = await output;
    return { stdout, stderr, code, signal };
  };
  return { child, resume };
}

describe("a signal during a patch", () => {
  it("lets a patch of 600 files finish, says so, and leaves no temporary file", async () => {
    const names = Array.from({ length: 600 }, (_, index) => `f${index}`);
    const user = await palyraHome({ format: null, files: Object.fromEntries(names.map((name) => [name, "a\n"])) });
    const patch = envelope(...names.map((name) => `*** Update File: ${name}\n-a\n+b`));
    const { child, resume } = await paused(user, APPLY, 2 * 600 + 2, patch);
    child.kill("SIGINT");
    const { stdout, stderr, signal } = await resume();
    assert.equal(stderr, "palyra: Got SIGINT. Finishing the patch first, so that it is not left half applied.\n");
    assert.match(stdout, /\nApplied: 600 files\./);
    assert.equal(signal, "SIGINT");
    assert.deepEqual(filesOf(user.project), Object.fromEntries(names.map((name) => [name, "b\n"])));
  });

  it("lets an undo finish", async () => {
    const user = await palyraHome({ format: null, files: OLD });
    await user.cli(APPLY, { stdin: envelope(...CHANGES) });
    const { child, resume } = await paused(user, ["patch", "undo"], 18);
    child.kill("SIGHUP");
    const { stdout, signal } = await resume();
    assert.match(stdout, /^Undone: 5 files/m);
    assert.deepEqual([signal, filesOf(user.project)], ["SIGHUP", OLD]);
  });

  it("lets a patch finish after Ctrl-\\", async () => {
    const user = await palyraHome({ format: null, files: OLD });
    const { child, resume } = await paused(user, APPLY, BEFORE.renamingA, envelope(...CHANGES));
    child.kill("SIGQUIT");
    const { stdout, signal } = await resume();
    assert.match(stdout, /^Applied: 5 files/m);
    assert.equal(signal, "SIGQUIT");
  });

  it("lets a run's edit finish", async () => {
    const user = await palyraHome({ files: OLD });
    user.server.script({ calls: [{ name: "apply_patch", input: { patch: envelope(...CHANGES) } }] });
    const args = ["agent", "run", "--mode", "accept-edits", "--prompt", "Go."];
    const { child, resume } = await paused(user, args, BEFORE.renamingA);
    child.kill("SIGTERM");
    await resume();
    assert.deepEqual(filesOf(user.project), NEW);
  });

  it("lets an editor's call of an operation finish", async () => {
    const user = await palyraHome({ files: OLD });
    const client = await user.acp({ env: faultIn(user, `wait:${BEFORE.renamingA}`) });
    const input = { cwd: user.project.root, patch: envelope(...CHANGES) };
    void client.request("_palyra/call", { name: "patches.apply", input });
    await until(() => user.home.has("gate"));
    client.child.kill("SIGTERM");
    rmSync(user.home.path("gate"));
    await client.child.exited;
    assert.deepEqual([filesOf(user.project), (await user.cli(["patch", "list"])).stderr], [NEW, ""]);
  });
});

describe("an edit that waits for another process", () => {
  const waiting = ({ pid }, { root }) =>
    `Waiting for another Palyra process (pid ${pid}), which holds the lock on edits in ${root}. If it is suspended, resume it or end it.`;

  it("says so on the command line", async () => {
    const user = await palyraHome({ format: null, files: OLD });
    const { child, resume } = await paused(user, APPLY, BEFORE.staging, envelope(...CHANGES));
    const second = user.start(APPLY);
    second.stdin.end(envelope("*** Update File: a\n-A\n+second"));
    const [said] = await once(second.stderr, "data");
    assert.equal(String(said), `palyra: ${waiting(child, user.project)}\n`);
    await resume();
    await second.exited;
    assert.equal(user.project.read("a"), "second\n");
  });

  it("says so in chat", async () => {
    const user = await editing(OLD);
    const { child, resume } = await paused(user, APPLY, BEFORE.staging, envelope(...CHANGES));
    const running = user.run(edit("a", "A", "second"));
    await until(() => notices(user.client).length > 0);
    assert.deepEqual(notices(user.client), [waiting(child, user.project)]);
    await resume();
    assert.deepEqual(await running, ["Updated a."]);
  });
});
