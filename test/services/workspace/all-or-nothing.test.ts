import assert from "node:assert/strict";
import { chmodSync, rmSync, statSync, utimesSync } from "node:fs";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { folder } from "../../support/folder.ts";
import { palyraHome } from "../../support/home.ts";
import { until } from "../../support/until.ts";
import { injectFault } from "./faults.mjs";
import { localPatches } from "./local.ts";
import { envelope, tree } from "./tree.ts";

const FILES = { a: "a\n", "old/run.sh": "run\n", swap: "file\n", "was/only": "x\n" };
const PATCH = envelope(
  "*** Update File: a\n-a\n+A",
  "*** Update File: old/run.sh\n*** Move to: new/run.sh",
  "*** Delete File: swap\n*** Add File: swap/inner\n+inner",
  "*** Delete File: was/only\n*** Add File: was\n+file",
);
const OLD = {
  a: "644 a\n",
  old: "700 folder",
  "old/run.sh": "755 run\n",
  swap: "644 file\n",
  was: "755 folder",
  "was/only": "644 x\n",
};
const NEW = {
  a: "644 A\n",
  new: "755 folder",
  "new/run.sh": "755 run\n",
  swap: "755 folder",
  "swap/inner": "644 inner\n",
  was: "644 file\n",
};
/** The number of calls that write, in applying PATCH. The last few are the renames. */
const LAST_STEP = 23;

function oldTree() {
  const project = folder(FILES);
  chmodSync(project.path("old/run.sh"), 0o755);
  chmodSync(project.path("old"), 0o700);
  return project;
}

function withFault(fault, project, env = {}) {
  const NODE_OPTIONS = `--import=${new URL("faults.mjs", import.meta.url)}`;
  return { cwd: project.root, stdin: PATCH, env: { NODE_OPTIONS, FAULT: fault, FAULT_ROOT: project.root, ...env } };
}

const APPLY = ["patch", "apply", "--stdin"];

const STEPS = Array.from({ length: LAST_STEP }, (_, index) => index + 1);

/** Applies the patch in this process, with `fault` in force until it has ended. */
async function applyWith(fault, patches, project) {
  const end = injectFault(fault, project.root);
  try {
    return await patches.call("apply", { cwd: project.root, patch: PATCH });
  } finally {
    end();
  }
}

const RESTART = `import os from 'node:os'; import m from 'node:module'; os.uptime = () => 0; m.syncBuiltinESMExports()`;
const AFTER_RESTART = { env: { NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(RESTART)}` } };

/** A file's time is coarse, so a write right after a patch could get a time within the patch's. */
function writeLater(project, name, content) {
  project.write(name, content);
  const later = new Date(Date.now() + 1000);
  utimesSync(project.path(name), later, later);
}

async function unflushedPatch() {
  const names = Array.from({ length: 20 }, (_, index) => `f${index}`);
  const home = await palyraHome({ format: null, files: Object.fromEntries(names.map((name) => [name, "a\n"])) });
  const before = tree(home.project.root);
  await home.cli(APPLY, { stdin: envelope(...names.flatMap((name) => [`*** Update File: ${name}`, "-a", "+b"])) });
  return { home, before };
}

/** A power cut, unlike a write, leaves the file's time as it was. */
function loseContent(project, name) {
  const { atime, mtime } = statSync(project.path(name));
  project.write(name, "");
  utimesSync(project.path(name), atime, mtime);
}

describe("a patch is all or nothing", () => {
  it("when the process is killed at any write [stress]", async () => {
    const home = await palyraHome({ format: null });
    const patches = localPatches(undefined, home);
    const killAt = async (step) => {
      const project = oldTree();
      const { code } = await home.cli(APPLY, withFault(`kill:${step}`, project));
      const { notes } = await patches.call("recover", { cwd: project.root });
      const rolledBack = [null, ["A patch (Change 6 files) was cut short, and has been rolled back."], OLD];
      assert.deepEqual([code, notes, tree(project.root)], step > LAST_STEP ? [0, [], NEW] : rolledBack, `step ${step}`);
    };
    for (let step = 1; step <= LAST_STEP + 1; step += 2) await Promise.all([killAt(step), killAt(step + 1)]);
  });

  it("when any write fails", async () => {
    const patches = localPatches();
    for (const step of STEPS) {
      const project = oldTree();
      const { error, rollback_performed } = await applyWith(`fail:${step}`, patches, project);
      // A folder that was left empty, and cannot be removed, fails nothing.
      const expected = error ? [true, OLD] : [false, { ...NEW, old: "700 folder" }];
      assert.deepEqual([rollback_performed, tree(project.root)], expected, `step ${step}`);
    }
  });

  it("when the disk fills at any write, and has no room for the rollback either", async () => {
    const patches = localPatches();
    for (const step of STEPS) {
      const project = oldTree();
      const { id } = await applyWith(`full:${step}`, patches, project).catch((error) => {
        assert.match(error.message, /no space left on device.*the patch may be half applied/);
        return patches.call("recover", { cwd: project.root });
      });
      assert.deepEqual(tree(project.root), id ? NEW : OLD, `step ${step}`);
    }
  });

  it("and the command says so when a write fails", async () => {
    const home = await palyraHome({ format: null });
    const { code, stderr, json } = await home.cli([...APPLY, "--json"], withFault("full:1", oldTree()));
    assert.equal(stderr, "palyra: Cannot write a: no space left on device. Nothing was changed.\n");
    assert.deepEqual([code, json().rollback_performed, json().files_touched], [1, true, []]);
  });

  it("when the rollback is killed too", async () => {
    const home = await palyraHome({ format: null });
    const project = oldTree();
    await home.cli(APPLY, withFault(`kill:${LAST_STEP}`, project));
    for (const step of [3, 9, 13]) {
      assert.equal((await home.cli(["patch", "list"], withFault(`kill:${step}`, project))).code, null);
    }
    const { stdout } = await home.cli(["patch", "list"], { cwd: project.root });
    assert.match(stdout, /edit +rolled back +6 +Change 6 files/);
    assert.deepEqual(tree(project.root), OLD);
  });

  it("except for a file that the user changed after the kill, which the next run names", async () => {
    const home = await palyraHome();
    const project = oldTree();
    await home.cli(APPLY, withFault(`kill:${LAST_STEP}`, project));
    project.write("a", "mine\n");
    home.server.script({ text: "Hello." });
    const { stderr } = await home.cli(["agent", "run", "--prompt", "hi"], { cwd: project.root });
    assert.match(stderr, /has been rolled back\. Left as found, since it was changed meanwhile: a\.\n/);
    assert.deepEqual(tree(project.root), { ...OLD, a: "644 mine\n" });
  });

  it("when a power cut empties a file of a patch that was too large to flush", async () => {
    const { home, before } = await unflushedPatch();
    loseContent(home.project, "f7");
    assert.equal((await home.cli(["patch", "list"])).stderr, "");

    const { stderr } = await home.cli(["patch", "list"], AFTER_RESTART);
    assert.equal(
      stderr,
      "palyra: A patch (Change 20 files) lost files when the machine stopped, and has been rolled back.\n",
    );
    assert.deepEqual(tree(home.project.root), before);
  });

  it("except for a file that the user wrote again between the patch and the power cut", async () => {
    const { home, before } = await unflushedPatch();
    writeLater(home.project, "f3", "b\n");
    loseContent(home.project, "f7");
    assert.match((await home.cli(["patch", "list"], AFTER_RESTART)).stderr, /may have made: f3\./);
    assert.deepEqual(tree(home.project.root), { ...before, f3: "644 b\n" });
  });

  it("and a file that the user emptied is not blamed on a restart", async () => {
    const { home } = await unflushedPatch();
    writeLater(home.project, "f7", "");
    const emptied = tree(home.project.root);
    assert.equal((await home.cli(["patch", "list"], AFTER_RESTART)).stderr, "");
    assert.deepEqual(tree(home.project.root), emptied);
  });

  it("when a rename fails twice with EPERM, as on Windows while a file is open", async () => {
    const home = await palyraHome({ format: null });
    const project = oldTree();
    assert.equal((await home.cli(APPLY, withFault("busy:2", project))).code, 0);
    assert.deepEqual(tree(project.root), NEW);
  });

  async function pausedPatch(step) {
    const home = await palyraHome({ format: null });
    const project = oldTree();
    const gate = home.home.path("gate");
    const child = home.start(APPLY, withFault(`wait:${step}`, project, { FAULT_GATE: gate }));
    child.stdin.end(PATCH);
    const stderr = text(child.stderr);
    await until(() => home.home.has("gate"));
    const resume = async () => {
      rmSync(gate);
      return { code: (await child.exited)[0], stderr: await stderr };
    };
    return { home, project, resume };
  }

  it("when the user saves a file while the others are being written", async () => {
    const { project, resume } = await pausedPatch(5);
    project.write("a", "mine\n");
    const { code, stderr } = await resume();
    assert.match(stderr, /a changed after this edit was worked out/);
    assert.deepEqual([code, tree(project.root)], [7, { ...OLD, a: "644 mine\n" }]);
  });

  it("when a second process patches a folder of the same workspace, which waits its turn", async () => {
    const { home, project, resume } = await pausedPatch(LAST_STEP - 1);
    const second = localPatches(project.path("new"), home).apply(envelope("*** Update File: run.sh", "-run", "+ran"));
    assert.equal(await Promise.race([second, sleep(200, "waiting")]), "waiting");
    assert.equal((await resume()).code, 0);
    await second;
    assert.deepEqual(tree(project.root), { ...NEW, "new/run.sh": "755 ran\n" });
  });
});
