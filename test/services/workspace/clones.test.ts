import assert from "node:assert/strict";
import { existsSync, readFileSync, realpathSync } from "node:fs";
import { cloneAt } from "../../../core/base/clone-record.ts";
import { findPatch, takeBaseline } from "../../../core/features/routines/patch/capture.ts";
import { keepSetup } from "../../../core/services/workspace/clones/base.ts";
import { treeOf } from "../../../core/services/workspace/clones/clone.ts";
import {
  copyDependencies,
  copyDependencyPath,
  withClonePaths,
} from "../../../core/services/workspace/clones/dependencies.ts";
import { folder } from "../../support/folder.ts";
import { cloning, COMMIT_ALL, link, manyFiles, sh } from "./cloning.ts";

const FILES = "find . -name .git -prune -o ! -type d -print | LC_ALL=C sort | xargs";
const STAMPS = "find . -printf '%p %s %T@ %C@\\n' | sort";

describe("a clone of a folder as it is", () => {
  it("has the staged, changed, deleted and untracked work, and writes nothing to the user's folder", async () => {
    const files = {
      ".gitignore": ".env\nbuild\n",
      staged: "1",
      changed: "1",
      deleted: "1",
      ".env": "KEY=1",
      "build/out": "",
    };
    const work =
      "echo 2 >staged; git add staged; echo 3 >staged; echo 2 >changed; rm deleted; mkdir new tmp; echo 1 >new/file; echo K >new/.env";
    const { project, capture, cloneOf } = await cloning(files, `${COMMIT_ALL}; ${work}; chmod 600 changed`);
    const before = sh(project.root, STAMPS);
    const base = await capture();
    assert.equal(sh(project.root, STAMPS), before);
    project.write("changed", "later");

    const clone = await cloneOf(base);
    assert.equal(clone.sh(FILES), "./.gitignore ./changed ./new/file ./staged");
    assert.equal(clone.sh("git status --short"), " M changed\n D deleted\nMM staged\n?? new/");
    assert.equal(clone.sh("cat changed staged; git show :staged; stat -c %a changed; ls -d tmp"), "2\n3\n2\n600\ntmp");
  });

  it("has an ignored file that --copy names", async () => {
    const { clone } = await cloning({ ".gitignore": ".env*\n", ".env": "A=1", ".env.prod": "A=2" });
    assert.equal((await clone({ copy: [".env"] })).sh(FILES), "./.env ./.gitignore");
  });

  it("keeps the bytes of files that git converts or filters, and shows them as unchanged", async () => {
    const files = { ".gitattributes": "*.txt text=auto\n*.up filter=up\n", "a.txt": "a\r\nb\r\n", "b.up": "low" };
    const filter = "git init -q; git config filter.up.clean 'tr a-z A-Z'; git config core.safecrlf false";
    const { clone } = await cloning(files, `${filter}; touch -d 2020-01-01 a.txt b.up; ${COMMIT_ALL}`);
    assert.equal((await clone()).sh("cat a.txt b.up; git status --short"), "a\r\nb\r\nlow");
  });

  it("has a submodule with its own work, and a change there is in the patch", async () => {
    const library = folder({ "lib.txt": "1\n", ".gitignore": ".env\n" });
    sh(library.root, COMMIT_ALL);
    const add = `git init -q; git -c protocol.file.allow=always submodule add -q ${library.root} sub; ${COMMIT_ALL}`;
    const { context, clone } = await cloning({}, `${add}; cd sub; echo 2 >lib.txt; echo 1 >new; echo 1 >.env`);
    const made = await clone();
    assert.equal(made.sh("git status --short; git -C sub status --short --ignored"), " m sub\n M lib.txt\n?? new");

    await takeBaseline(context, made);
    const tree = await treeOf(context, made);
    made.sh("echo 3 >sub/lib.txt; rm sub/new; touch .gitmodules");
    const { files, left } = await findPatch(context.services, made.cwd, null);
    const sides = files.map(({ path, before, after }) => [path, `${before?.content}`, `${after?.content}`]);
    assert.deepEqual(sides, [
      ["sub/lib.txt", "2\n", "3\n"],
      ["sub/new", "1\n", "undefined"],
    ]);
    assert.deepEqual(left, []);
    assert.notEqual(await treeOf(context, made), tree);
  });

  for (const [name, script, commits] of [
    ["a repository with no commit", "git init -q; git add a", false],
    ["a folder without git", "true", false],
    ["a repository with a split index", `${COMMIT_ALL}; git update-index --split-index`, true],
  ]) {
    it(`is made of ${name}`, async () => {
      const { clone } = await cloning({ a: "1", ".gitignore": ".env\n", ".env": "A=1" }, script);
      const made = await clone();
      assert.equal(made.sh(FILES), "./.gitignore ./a");
      assert.equal(made.commit !== null, commits);
      if (script !== "true") assert.equal(made.sh("git ls-files a"), "a");
    });
  }

  it("is made of a worktree's subfolder, with the repository around it", async () => {
    const { project, scratch, clone } = await cloning({ top: "1", "app/a": "1" });
    sh(
      project.root,
      `git worktree add -q ${scratch.path("tree")}; cd ${scratch.path("tree")}; git commit -qm Own --allow-empty; echo 2 >top`,
    );
    const made = await clone({}, scratch.path("tree/app"));
    assert.equal(made.sh("git log -1 --format=%s; git status --short"), "Own\n M ../top");
  });

  it("leaves out a repository that ignores the folder", async () => {
    const { project, clone } = await cloning({ ".gitignore": "play\n", "play/a": "1" });
    const made = await clone({}, project.path("play"));
    assert.deepEqual([made.cwd, made.commit, made.sh(FILES)], [made.root, null, "./a"]);
  });

  it("has the tree hash that git gives its files", async () => {
    const files = { "a.b": "1", "a/b": "2", a0: "3", é: "4", ".gitignore": "out\n", out: "5" };
    const { project, context, clone } = await cloning(files, `chmod +x a0; ln -s a l; mkdir empty; ${COMMIT_ALL}`);
    assert.equal(await treeOf(context, await clone()), sh(project.root, "git rev-parse HEAD^{tree}"));
  });

  it("is not claimed by a record that a repository brings", async () => {
    const { root, write, path } = folder({ "app/a": "" });
    write("app.palyra-clone", `00\n${JSON.stringify({ root: path("app"), source: root, checkout: root })}`);
    assert.equal(cloneAt(path("app")), undefined);
  });
});

describe("a clone's dependencies", () => {
  for (const [size, extra] of Object.entries({ few: () => ({}), many: manyFiles })) {
    it(`lead to the clone's code, and are the clone's own, if they are ${size}`, async () => {
      const linked = folder({ "index.js": "linked" });
      const { project, context, clone } = await cloning({
        ".gitignore": "node_modules\n.venv\n",
        "packages/a/index.js": "a",
        "packages/a/node_modules/inner/index.js": "inner",
        "node_modules/.store/dep/index.js": "dep",
        ".venv/pyvenv.cfg": "home = /usr/bin\n",
        ...extra("node_modules"),
        ...extra(".venv"),
      });
      const site = ".venv/lib/python3.12/site-packages";
      project.write(`${site}/app.pth`, `${project.root}/src\n${project.root}-other\n`);
      project.write(".venv/bin/tool", `#!${project.root}/.venv/bin/python\n`);
      link(project, "node_modules/dep", ".store/dep");
      link(project, "node_modules/a", "../packages/a");
      link(project, "node_modules/@own/a", project.path("packages/a"));
      link(project, "node_modules/linked", linked.root);
      const made = await clone();

      assert.equal(made.sh(`cat ${site}/app.pth`), `${made.root}/src\n${project.root}-other`);
      assert.ok(made.sh("cat .venv/bin/tool").includes(`${made.root}/.venv/bin/python`));
      for (const name of ["a", "@own/a"])
        assert.equal(realpathSync(made.path(`node_modules/${name}`)), made.path("packages/a"));
      await copyDependencyPath(context, made.cwd, made.path("node_modules/dep/index.js"));
      assert.equal(readFileSync(made.path("node_modules/dep/index.js"), "utf8"), "dep");
      const { PATH } = withClonePaths({ PATH: `${project.path(".venv/bin")}:/usr/bin` }, made.cwd);
      assert.equal(PATH, `${made.path(".venv/bin")}:/usr/bin`);

      await copyDependencies(context, made.cwd);
      const written = ["node_modules/dep", "node_modules/linked", "packages/a/node_modules/inner"].map(
        (at) => `${at}/index.js`,
      );
      assert.equal(
        made.sh(`cat ${written.join(" ")}; for f in ${written.join(" ")}; do echo x >$f; done`),
        "deplinkedinner",
      );
      assert.deepEqual(written.map(project.read), ["dep", "linked", "inner"]);
      assert.equal(existsSync(made.path("node_modules/many/7.js")), size === "many");
    });
  }

  it("are no part of the patch, even where nothing ignores them", async () => {
    const { context, clone } = await cloning({ a: "1", ...manyFiles("node_modules") }, "git init -q");
    const made = await clone();
    await takeBaseline(context, made);
    await copyDependencies(context, made.cwd);
    assert.deepEqual(await findPatch(context.services, made.cwd, null), { files: [], left: [] });
  });

  it("are as a setup left them in each later clone, whatever happens in the first", async () => {
    const { project, context, capture, cloneOf } = await cloning({
      ".gitignore": "node_modules\nbuilt\n",
      ...manyFiles("node_modules"),
    });
    const base = await capture();
    const first = await cloneOf(base);
    await copyDependencies(context, first.cwd);
    first.sh(
      'echo setup >built; echo setup >node_modules/many/1.js; mkdir node_modules/.bin; echo "$PWD/x" >node_modules/.bin/x',
    );
    const kept = await keepSetup(context, base, first);
    await copyDependencies(context, first.cwd);
    first.sh("echo model >built; echo model >>node_modules/many/1.js");

    const second = await cloneOf(kept);
    await copyDependencies(context, second.cwd);
    assert.equal(second.sh("cat built node_modules/many/1.js node_modules/.bin/x"), `setup\nsetup\n${second.root}/x`);
    assert.equal(first.sh("cat node_modules/many/1.js"), "setup\nmodel");
    assert.equal(project.read("node_modules/many/1.js"), "1");
  });
});
