import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { existsSync, readdirSync } from "node:fs";
import { dirname } from "node:path";
import { text } from "node:stream/consumers";
import { Sandbox } from "../../core/services/sandbox/sandbox.ts";
import { copyDependencies } from "../../core/services/workspace/clones/dependencies.ts";
import { cloning, COMMIT_ALL, manyFiles, sh } from "../services/workspace/cloning.ts";
import { afterTest } from "../support/cleanup.ts";
import { folder } from "../support/folder.ts";

const NODE_PROJECT = {
  ".gitignore": "node_modules\n",
  "node_modules/dep/index.js": "dep",
  ...manyFiles("node_modules"),
};
const PYTHON_PROJECT = { ".gitignore": ".venv\n", "pyproject.toml": "", "src/app.py": "def main(): print('user')\n" };

/** A clone, and a function that runs a command in its sandbox and gives what that printed. */
async function sandboxed(user, { env = {}, rules = [] } = {}) {
  const { context, project } = user;
  const clone = await user.clone();
  const sandbox = new Sandbox(randomUUID());
  afterTest(() => sandbox.close());
  const run = async (command) => {
    const given = { ...context, settings: context.services.settings(), env: { ...user.env, ...env }, rules };
    const child = await sandbox.start({ ...given, command, cwd: clone.cwd, project: project.root });
    const [output, errors] = await Promise.all([text(child.stdout), text(child.stderr), child.ended]);
    return [output, errors, ...child.notes].join("").trimEnd();
  };
  return { clone, run };
}

/** What `pip install -e .` leaves in the environment at `at`. */
function installEditable({ root }, at) {
  sh(
    root,
    `/usr/bin/python3 -m venv --without-pip ${at}; echo "$PWD/src" >"$(echo ${at}/lib/*/site-packages)/app.pth"`,
  );
  sh(
    root,
    `printf '#!%s\\nimport app; app.main()\\n' "$(realpath ${at})/bin/python" >${at}/bin/app; chmod +x ${at}/bin/app`,
  );
}

describe("the sandbox in a clone", () => {
  it("shows the user's dependencies without a copy, and keeps changes to them in the clone", async () => {
    const user = await cloning(NODE_PROJECT);
    const { clone, run } = await sandboxed(user);
    assert.equal(existsSync(clone.path("node_modules/dep")), false);
    assert.equal(await run("cat node_modules/dep/index.js; id -u"), `dep${process.getuid()}`);
    await run(
      "echo new >node_modules/dep/index.js; rm -r node_modules/many; mkdir node_modules/many; touch node_modules/many/own",
    );
    const look = "cat node_modules/dep/index.js; ls node_modules/many";
    assert.equal(await run(look), "new\nown");

    await run("rm node_modules/dep/index.js");
    await copyDependencies(user.context, clone.cwd);
    assert.equal(clone.sh("find node_modules ! -type d"), "node_modules/many/own");
    assert.deepEqual(
      [user.project.read("node_modules/dep/index.js"), user.project.read("node_modules/many/1.js")],
      ["dep", "1"],
    );
    assert.deepEqual(
      readdirSync(dirname(clone.root)).filter((name) => name.includes(".overlay")),
      [],
    );
  });

  it("lets a command remove them", async () => {
    const user = await cloning(NODE_PROJECT);
    const { run } = await sandboxed(user);
    assert.equal(await run("rm -rf node_modules && ls -A"), ".git\n.gitignore");
    assert.equal(user.project.read("node_modules/dep/index.js"), "dep");
  });

  it("hides a dependency that a rule denies", async () => {
    const rules = [{ effect: "deny", kind: "read", pattern: "node_modules/dep" }];
    const { run } = await sandboxed(await cloning(NODE_PROJECT), { rules });
    assert.equal(await run("cat node_modules/many/1.js node_modules/dep/index.js 2>/dev/null"), "1");
  });

  it("lets git read and commit, also in a submodule", async () => {
    const library = folder({ "lib.txt": "1\n" });
    sh(library.root, COMMIT_ALL);
    const add = `git init -q; git -c protocol.file.allow=always submodule add -q ${library.root} sub; ${COMMIT_ALL}`;
    const user = await cloning(
      NODE_PROJECT,
      `${add}; git config user.name A; git config user.email a@example.com; echo 1 >new`,
    );
    const { clone, run } = await sandboxed(user);
    assert.equal(
      await run("git status --short; git -C sub show HEAD:lib.txt; git add new; git commit -qm New"),
      "?? new\n1",
    );
    assert.equal(clone.sh("git log --format=%s"), "New\nStart");
  });

  it("runs the clone's Python code through the project's activated environment", async () => {
    const user = await cloning({ ...PYTHON_PROJECT, ...manyFiles(".venv") });
    installEditable(user.project, ".venv");
    const { run } = await sandboxed(user, { env: { PATH: `${user.project.path(".venv/bin")}:${process.env.PATH}` } });
    assert.equal(await run("sed -i s/user/clone/ src/app.py; app; python -c 'import app; app.main()'"), "clone\nclone");
  });

  it("runs it through an environment outside the project too", async () => {
    const user = await cloning(PYTHON_PROJECT);
    const outside = user.home.path(".virtualenvs/app");
    installEditable(user.project, outside);
    const { run } = await sandboxed(user, {
      env: { VIRTUAL_ENV: outside, PATH: `${outside}/bin:${process.env.PATH}` },
    });
    assert.equal(await run("sed -i s/user/clone/ src/app.py; app"), "clone");
  });
});
