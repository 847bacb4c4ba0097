import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { pathToFileURL } from "node:url";
import { palyraHome } from "../support/home.ts";
import { installPackage, packTarball } from "./npm-package.ts";
import { CHECKOUT } from "./vscode/package.ts";

describe("the package, outside the checkout", () => {
  const sources = {
    "its tarball": packTarball,
    "a git URL": () => `git+${pathToFileURL(CHECKOUT).href}`,
  };
  for (const [name, source] of Object.entries(sources)) {
    it(`installs from ${name}, and searches a project`, async () => {
      const palyra = installPackage(source());
      const { env, project } = await palyraHome({ format: null, files: { "a.txt": "alpha" } });
      const args = ["agent", "run", "--model", "deterministic", "--prompt", "search alpha"];
      const stdout = execFileSync(palyra, args, { cwd: project.root, env, stdio: "pipe" });
      assert.match(stdout.toString(), /a\.txt:1:alpha/);
    });
  }
});
