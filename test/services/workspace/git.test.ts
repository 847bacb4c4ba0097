import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chmodSync, mkdirSync, readdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import fc from "fast-check";
import { folder } from "../../support/folder.ts";
import { localPatches } from "./local.ts";
import { tree } from "./tree.ts";

// Few names and few texts, so that renames, swaps, and files that become folders or links all come up.
const name = fc.constantFrom("a", "b", "c d", 'é"x');
const path = fc.array(name, { minLength: 1, maxLength: 3 }).map((parts) => parts.join("/"));
const line = fc.constantFrom("one\n", "two\n", "one\r\n", "\n", "\tcaf\xE9\n", "-- x\n", "@@ y\n", "end");
const body = fc.constantFrom("", "alpha", "beta", "gamma").map((word) => (word ? `${word} ${word}\n`.repeat(9) : ""));
const content = fc.tuple(body, fc.array(line, { maxLength: 4 })).map(([start, lines]) => start + lines.join(""));
const entry = fc.oneof(
  { weight: 5, arbitrary: fc.record({ content, mode: fc.constantFrom(0o644, 0o644, 0o755) }) },
  { weight: 1, arbitrary: fc.record({ target: fc.constantFrom("a", "b", "../a", "nowhere") }) },
);
const entries = fc.array(fc.tuple(path, entry), { maxLength: 7 });

function build(root, wanted) {
  for (const child of readdirSync(root)) rmSync(join(root, child), { recursive: true });
  const taken = [];
  for (const [relative, { content: bytes, mode, target }] of wanted) {
    if (taken.some((other) => `${other}/`.startsWith(`${relative}/`) || relative.startsWith(`${other}/`))) continue;
    taken.push(relative);
    const location = join(root, relative);
    mkdirSync(dirname(location), { recursive: true });
    if (target) symlinkSync(target, location);
    else {
      writeFileSync(location, bytes, "latin1");
      chmodSync(location, mode);
    }
  }
}

describe("a diff that git wrote", () => {
  it("gives git's tree, an undo gives back the first, and undoing that the second", async () => {
    const [{ root }, repository] = [folder(), folder()];
    const env = { PATH: process.env.PATH, GIT_DIR: repository.root, GIT_WORK_TREE: root, GIT_CONFIG_NOSYSTEM: "1" };
    const git = (...args) => execFileSync("git", args, { cwd: root, env, stdio: "pipe" });
    const record = (wanted) => {
      build(root, wanted);
      git("add", "-A");
      return tree(root);
    };
    git("init", "-q");
    const { apply, call } = localPatches(root);

    const property = fc.asyncProperty(entries, entries, fc.nat(7), async (first, fresh, kept) => {
      const before = record(first);
      const base = git("write-tree").toString().trim();
      const after = record([...fresh, ...first.slice(0, kept)]);
      const diff = git("diff", "-M", "--cached", base);
      fc.pre(diff.length > 0);
      build(root, first);

      await apply(diff);
      assert.deepEqual(tree(root), after, diff.toString());
      const { id } = await call("undo");
      assert.deepEqual(tree(root), before, diff.toString());
      await call("undo", { id });
      assert.deepEqual(tree(root), after, diff.toString());
    });
    await fc.assert(property, { seed: 3, numRuns: 60 });
  });
});
