import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chmodSync, rmSync, symlinkSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { rgPath } from "@vscode/ripgrep";
import { listFiles } from "../../../core/app/user-programs.ts";
import { searchFiles } from "../../../extension/chat/file-search.ts";
import { editing, shell } from "../../services/workspace/editing.ts";
import { tree } from "../../services/workspace/tree.ts";
import { folder } from "../../support/folder.ts";
import { palyraHome } from "../../support/home.ts";
import { runCalls } from "../../support/tool-results.ts";

function git(cwd, ...args) {
  const identity = ["-c", "user.name=Ann", "-c", "user.email=ann@example.com"];
  execFileSync("git", [...identity, ...args], { cwd, env: { PATH: process.env.PATH }, stdio: "pipe" });
}

/** Makes `cwd` a repository with a commit of `paths`, whatever its ignore files say. */
function commit(cwd, ...paths) {
  git(cwd, "init", "--quiet");
  git(cwd, "add", "--force", "--", ...paths);
  git(cwd, "commit", "--quiet", "--message=Add");
}

const needles = (...names) => Object.fromEntries(names.map((name) => [name, "needle\n"]));

/** A session in the subfolder `cwd`. `found` gives the files that `search` finds, and checks that `list_files` has the same. */
async function opened(files, { cwd = ".", ...options } = {}) {
  const { acp, server, project, home, cli } = await palyraHome({ files, ...options });
  const client = await acp();
  await client.newSession({ cwd: project.path(cwd) });
  const run = (...calls) => runCalls(client, server, ...calls);
  const searched = async (input = {}) => {
    const [matches] = await run(["search", { pattern: "needle", ...input }]);
    return matches.replaceAll(":1:needle", "").split("\n");
  };
  const found = async (path = ".") => {
    const [listing] = await run(["list_files", { path, glob: "*.js" }]);
    const listed = listing.split("\n").map((file) => (path === "." ? file : `${path}/${file}`));
    assert.deepEqual(await searched({ path }), listed);
    return listed;
  };
  return { project, home, cli, run, searched, found };
}

describe("a file that git tracks", () => {
  const files = needles("a.js", "src/lib/util.js", "src/lib/built.js");

  for (const rules of [".gitignore", "src/.gitignore", ".ignore", ".rgignore", ".git/info/exclude"]) {
    it(`is searched and listed although ${rules} excludes it`, async () => {
      const { project, found } = await opened(files);
      commit(project.root, "src/lib/util.js");
      project.write(rules, "lib/\n");
      assert.deepEqual(await found(), ["a.js", "src/lib/util.js"]);
      assert.deepEqual(await found("src"), ["src/lib/util.js"]);
    });
  }

  it("is found in spite of the user's global excludes", async () => {
    const { project, home, found } = await opened(files);
    commit(project.root, "src/lib/util.js");
    home.write(".config/git/ignore", "lib/\n");
    assert.deepEqual(await found(), ["a.js", "src/lib/util.js"]);
  });

  it("is found from a project in a subfolder of its repository, whose other rules still count", async () => {
    const { project, found } = await opened({ ...files, ".gitignore": "lib/\n" }, { cwd: "src" });
    commit(project.root, "a.js", "src/lib/util.js");
    assert.deepEqual(await found(), ["lib/util.js"]);
  });

  it("is found in submodules, ignored or not, and in a nested repository", async () => {
    const inner = ["module", "vendor/module", "nested", "vendor/untracked"];
    const { project, found } = await opened({ ".gitignore": "vendor/\n" });
    for (const name of inner) {
      for (const file of ["lib/util.js", "lib/built.js"]) project.write(`${name}/${file}`, "needle\n");
      project.write(`${name}/.gitignore`, "lib/\n");
      commit(project.path(name), "lib/util.js");
    }
    commit(project.root, "module", "vendor/module");
    assert.deepEqual(await found(), ["module/lib/util.js", "nested/lib/util.js", "vendor/module/lib/util.js"]);
  });

  it("is found under any name, however many there are, and only if it matches the glob", async () => {
    const many = Array.from({ length: 600 }, (_, index) => [`lib/${"long".repeat(25)}${index}.js`, ""]);
    const odd = ["--help.js", "lib/[a] *.js", "lib/東京.js"];
    const { project, searched } = await opened({
      ...Object.fromEntries(many),
      ...needles(...odd, "lib/a.md"),
      ".gitignore": "*\n",
    });
    commit(project.root, ".");
    assert.deepEqual(await searched({ glob: "*.js" }), odd);
  });

  it("stays out of a search if it is a likely secret, or a rule denies reading it", async () => {
    const hidden = ["lib/.env", "lib/server.key", "lib/.env.d/prod.js", "lib/private/plan.js"];
    const { project, cli, run, searched } = await opened({ ...needles("lib/util.js", ...hidden), ".ignore": "lib/\n" });
    commit(project.root, "lib");
    assert.equal((await cli(["approvals", "rules", "add", "deny", "lib/private/**", "--kind", "read"])).code, 0);
    assert.deepEqual(await searched(), ["lib/util.js"]);
    assert.doesNotMatch((await run(["list_files", {}]))[0], /private/);
  });

  it("is not followed if it is a link or has come to lie behind one, and is not missed if it is gone", async () => {
    const outside = folder(needles("a.js"));
    const tracked = needles("lib/util.js", "lib/moved/a.js", "lib/gone.js");
    const { project, found } = await opened({ ...tracked, ".gitignore": "lib/\n" });
    symlinkSync(outside.path("a.js"), project.path("lib/link.js"));
    symlinkSync(outside.root, project.path("lib/folder"));
    commit(project.root, "lib");
    for (const path of ["lib/moved", "lib/gone.js"]) rmSync(project.path(path), { recursive: true });
    symlinkSync(outside.root, project.path("lib/moved"));
    assert.deepEqual(await found(), ["lib/util.js"]);
  });

  it("is found without running the repository's programs, writing to .git or heeding GIT_DIR", async () => {
    const other = folder({ "monitor.sh": '#!/bin/sh\ntouch "$0.ran"\n' });
    chmodSync(other.path("monitor.sh"), 0o755);
    const env = { GIT_DIR: other.path(".git"), GIT_INDEX_FILE: other.path("index") };
    const { project, found } = await opened({ ...files, ".gitignore": "lib/\n" }, { env });
    commit(project.root, "src/lib/util.js");
    git(project.root, "config", "core.fsmonitor", other.path("monitor.sh"));
    const before = tree(project.path(".git"));
    assert.deepEqual(await found(), ["a.js", "src/lib/util.js"]);
    assert.deepEqual([other.has("monitor.sh.ran"), tree(project.path(".git"))], [false, before]);
  });

  it("is found by the next search after the index, an ignore file or a folder has changed", async () => {
    const { project, searched } = await opened({ ...files, ".gitignore": "lib/\n", ".ignore": ".ignore\n" });
    commit(project.root, "a.js");
    const after = async (change) => {
      // Only what was learned from files that have settled is kept for the next search.
      await sleep(150);
      await searched();
      change();
      return searched();
    };
    assert.deepEqual(await after(() => git(project.root, "add", "-f", "src/lib/util.js")), ["a.js", "src/lib/util.js"]);
    assert.deepEqual(await after(() => project.write(".ignore", ".ignore\na.js\n")), ["a.js", "src/lib/util.js"]);
    assert.deepEqual(await after(() => rmSync(project.path("src/lib/util.js"))), ["a.js"]);
    assert.deepEqual(await after(() => project.write("src/lib/util.js", "needle\n")), ["a.js", "src/lib/util.js"]);
  });

  it("is covered by undo", async () => {
    const { project, client, run } = await editing({ ...files, ".gitignore": "lib/\n" });
    commit(project.root, "src/lib/util.js");
    await run(shell("echo changed > src/lib/util.js"));
    await client.prompt("/undo");
    assert.equal(project.read("src/lib/util.js"), "needle\n");
  });
});

describe("ignore rules from above the project", () => {
  const files = {
    ...needles("app/a.js", "app/out/a.js", "app/src/b.js", "app/src/b.min.js", "app/src/out/c.js", "other.js"),
    "app/.gitignore": "/out\n*.min.js\n",
  };
  const SETUPS = {
    "a repository's .gitignore of *": ({ project }) => {
      project.write(".gitignore", "*\n!.gitignore\n");
      commit(project.root, "other.js");
    },
    "the same, with one file of the project tracked": ({ project }) => {
      project.write(".gitignore", "\ufeff*\r\n!*/\r\n");
      commit(project.root, "app/a.js");
    },
    "a repository's info/exclude": ({ project }) => {
      commit(project.root, "other.js");
      project.write(".git/info/exclude", "*\n");
    },
    "a repository that ignores the project": ({ project }) => {
      project.write(".gitignore", "/app/\nsrc/\n");
      commit(project.root, "other.js");
    },
    "a repository that ignores what is in the project": ({ project }) => {
      project.write(".gitignore", "app/**\n");
      commit(project.root, "other.js");
    },
    "a .gitignore with no repository": ({ project }) => project.write(".gitignore", "*\n"),
    "an .ignore with no repository": ({ project }) => project.write(".ignore", "*\n"),
    "an .rgignore above the project's own repository": ({ project }) => {
      project.write(".rgignore", "*\n");
      commit(project.path("app"), "a.js");
    },
    "global excludes": ({ home }) => {
      home.write(".gitconfig", "[core]\n\texcludesFile = ~/.gitignore\n");
      home.write(".gitignore", "*\n");
    },
  };

  for (const [name, setUp] of Object.entries(SETUPS)) {
    it(`do not hide all of it, and its own still count: ${name}`, async () => {
      const user = await opened(files, { cwd: "app" });
      setUp(user);
      assert.deepEqual(await user.found(), ["a.js", "src/b.js", "src/out/c.js"]);
      assert.deepEqual(await user.found("src"), ["src/b.js", "src/out/c.js"]);
    });
  }

  it("do not keep it from undo", async () => {
    const { project, client, run } = await editing({ ...files, ".gitignore": "*\n" });
    commit(project.root, "other.js");
    await client.newSession({ cwd: project.path("app") });
    await run(shell("rm src/b.js"));
    await client.prompt("/undo");
    assert.equal(project.read("app/src/b.js"), "needle\n");
  });
});

describe("the files that @ offers", () => {
  it("include a tracked one that is ignored, in a project that a rule from above would hide", async () => {
    const { project, env } = await palyraHome({
      format: null,
      files: {
        ...needles("app/a.js", "app/lib/util.js", "app/lib/built.js"),
        ".ignore": "*",
        "app/.gitignore": "lib/",
      },
    });
    const root = project.path("app");
    commit(root, "lib/util.js");
    const matches = await searchFiles({
      ripgrep: rgPath,
      roots: [root],
      query: ".js",
      signal: new AbortController().signal,
    });
    assert.deepEqual(
      matches.map(({ path }) => path),
      ["a.js", "lib/util.js"],
    );
    assert.deepEqual(await listFiles(root, env), ["a.js", ".gitignore", "lib/util.js"]);
  });
});
