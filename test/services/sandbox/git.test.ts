import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { SandboxGit } from "../../../core/services/sandbox/git/sandbox-git.ts";
import { PathRules } from "../../../core/services/sandbox/path-rules.ts";
import { Survey } from "../../../core/services/sandbox/survey.ts";
import { View } from "../../../core/services/sandbox/view.ts";
import { folder } from "../../support/folder.ts";
import { git } from "../approvals/agent.ts";

/** A repository with one commit of `files`, and a way to set up a command's view of it. */
function repository(files, { platform = "linux", init = [] } = {}) {
  const [project, home] = [folder(files), folder()];
  const { root } = project;
  for (const args of [
    ["init", "-q", ...init],
    ["add", "-A"],
    ["commit", "-qm", "first"],
  ])
    git(root, ...args);
  const env = { PATH: process.env.PATH, HOME: home.root };
  const sandboxGit = new SandboxGit(platform);
  const prepare = async () => {
    const view = new View();
    view.set(root, "write");
    view.lock(project.path(".git"));
    const launch = {
      view,
      env: {},
      savedGit: [],
      roots: [root],
      project: root,
      place: { root, env, home: home.root, stateRoot: home.path("state") },
      services: { owners: { self: () => "self", isAlive: () => true } },
      rules: new PathRules([], root),
      survey: new Survey(),
      privateFolder: home.root,
      signal: new AbortController().signal,
    };
    return { ...launch, finish: await sandboxGit.prepare(launch), copy: view.entryAt(project.path(".git")).source };
  };
  return { project, home, prepare };
}

(process.platform === "win32" ? describe.skip : describe)("git's part of the sandbox", () => {
  it("uses one copy until either side changes, and another for a command that overlaps", async () => {
    const { project, prepare } = repository({ a: "" });
    // Stamps this new would not be trusted.
    await sleep(100);
    const [first, overlapping] = [await prepare(), await prepare()];
    assert.deepEqual([await first.finish(), await overlapping.finish()], [[], []]);
    const second = await prepare();
    await second.finish();
    git(project.root, "branch", "new");
    const third = await prepare();
    assert.deepEqual(
      [overlapping, second, third].map(({ copy }) => copy === first.copy),
      [false, true, false],
    );
  });

  it("saves a commit in a SHA-256 repository whose packed history has a secret", async () => {
    const { project, prepare } = repository({ ".env": "A=1\n" }, { init: ["--object-format=sha256"] });
    git(project.root, "gc", "-q");
    const { copy, finish } = await prepare();
    project.write("b", "");
    for (const args of [
      ["add", "b"],
      ["commit", "-qm", "second"],
    ])
      git(project.root, `--git-dir=${copy}`, ...args);
    assert.deepEqual(await finish(), []);
    assert.deepEqual(
      [git(project.root, "log", "--format=%s"), git(project.root, "status", "-s")],
      ["second\nfirst\n", ""],
    );
  });

  it("on macOS keeps .git read-only, and hides the objects and settings that hold a secret", async () => {
    const accessTo = async ({ project, prepare }) => {
      const { view } = await prepare();
      return ["HEAD", "objects", "config"].map((name) => view.accessAt(project.path(`.git/${name}`)));
    };
    const plain = repository({ ".npmrc": "fund=false\n" }, { platform: "darwin" });
    assert.deepEqual(await accessTo(plain), ["read", "read", "read"]);
    git(plain.project.root, "remote", "add", "origin", "https://me:hush@example.com/a.git");
    assert.deepEqual(await accessTo(plain), ["read", "read", "hidden"]);
    assert.deepEqual(await accessTo(repository({ ".env": "A=1\n" }, { platform: "darwin" })), [
      "read",
      "hidden",
      "read",
    ]);

    plain.home.write(".gitconfig", "[user]\nname = Ada\n[github]\ntoken = hush\n");
    const { env } = await plain.prepare();
    assert.equal(
      execFileSync("git", ["config", "-lf", env.GIT_CONFIG_GLOBAL], { encoding: "utf8" }),
      "user.name=Ada\n",
    );
  });
});
