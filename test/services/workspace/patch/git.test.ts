import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { devNull } from "node:os";
import fc from "fast-check";
import { AlreadyApplied } from "../../../../core/services/workspace/patch/errors.ts";
import { parsePatch } from "../../../../core/services/workspace/patch/parse.ts";
import { folder } from "../../../support/folder.ts";
import { bytes, contentPairs, edit, lines, utf8 } from "./patching.ts";

/** A repository with one commit for each tree. A tree maps names to a content, or to a mode and a content. */
function repository(...trees) {
  const { root } = folder();
  const env = { ...process.env, GIT_CONFIG_GLOBAL: devNull, GIT_CONFIG_NOSYSTEM: "1" };
  const git = (args, input) => execFileSync("git", args, { cwd: root, env, input, maxBuffer: 2 ** 28 });
  const data = (content) => `data ${content.length}\n${content}\n`;
  const commits = trees.map((tree, index) => {
    const files = Object.entries(tree).map(([name, file]) => {
      const [mode, content] = typeof file === "string" ? ["100644", file] : file;
      return `M ${mode} inline ${utf8(JSON.stringify(name))}\n${data(content)}`;
    });
    const message = data(lines(`Step ${index}`, "", "- a list", "+1 for it", "@@ is a marker"));
    return `commit refs/heads/main\ncommitter A <a@example.com> 0 +0000\n${message}deleteall\n${files.join("")}`;
  });
  git(["init", "--quiet", "--initial-branch=main"]);
  git(["-c", "core.protectNTFS=false", "fast-import", "--quiet"], bytes(commits.join("")));
  return (...args) => git(args);
}

function applyToTree(first, diff) {
  const tree = { ...first };
  let base = { commit: undefined, tree };
  const edits = parsePatch(diff);
  for (const { operation, path, from, mode, content, commit } of edits) {
    if (commit !== base.commit) {
      base = { commit, tree: { ...tree } };
      for (const one of edits) if (one.commit === commit && one.operation === "update") delete tree[one.from];
    }
    const file = operation === "create" ? "" : from === undefined ? tree[path] : base.tree[from];
    const [oldMode, before] = typeof file === "string" ? ["100644", file] : file;
    const after = content ? edit(before, content) : before;
    tree[path] = (mode ?? oldMode) === "100644" ? after : [mode ?? oldMode, after];
    if (operation === "delete") {
      assert.equal(after, "");
      delete tree[path];
    }
  }
  return tree;
}

const prose = (word) => lines(...Array.from({ length: 12 }, (_, index) => `${word} ${index}`));

describe("diffs that git writes", () => {
  const before = {
    "a/b/plain.txt": "one\r\ntwo",
    "with space b/x": "caf\xE9\n",
    'qu"ote\té\\.txt': "x\n",
    "ends in space ": "x\n",
    "old name": prose("moved"),
    "renamed é": prose("same"),
    source: prose("copied"),
    "run me.sh": "echo\n",
    gone: "bye\n",
    "gone empty": "",
    emptied: "all\n",
    link: ["120000", "here"],
    "becomes link": "text\n",
  };
  const after = {
    "a/b/plain.txt": "one\r\n2\r\n",
    "with space b/x": "th\xE9\n",
    'qu"ote\té\\.txt': "y\n",
    "ends in space ": "y\n",
    "dir/new name": ["100755", `${prose("moved")}more\n`],
    è: prose("same"),
    source: `first\n${prose("copied")}`,
    "z copy": `${prose("copied")}last\n`,
    "run me.sh": ["100755", "echo\n"],
    new: "--- a\n+++ b\n@@\n*** Add File: x\n-- \n",
    emptied: "",
    link: ["120000", "there"],
    "becomes link": ["120000", "target"],
  };

  it("gives git's own tree, whatever the options", () => {
    const git = repository(before, after);
    const commands = [
      "diff -M main~ main",
      "diff -C -U0 main~ main",
      "diff --no-renames --no-prefix main~ main",
      "diff -M --src-prefix=i/ --dst-prefix=w/ --full-index main~ main",
      "diff -R -M main main~",
      "-c core.quotePath=false -c diff.suppressBlankEmpty=true show --stat -p main",
      "log -p -1 --oneline --summary main",
      "format-patch --stdout -1 main",
      "format-patch --stdout --attach -1 main",
    ];
    for (const command of commands) assert.deepEqual(applyToTree(before, git(...command.split(" "))), after, command);
    assert.deepEqual(applyToTree({}, git("show", "main~")), before);
  });

  it("follows a series that edits, swaps and moves the same files", () => {
    const [a, b] = [prose("first").repeat(9), prose("OTHER").repeat(9)];
    const trees = [
      { a, b },
      { a: `${a}1\n`, b },
      { a: b, b: `${a}1\n` },
      { a: b, c: `${a}1\n2\n` },
    ];
    const git = repository(...trees);
    for (const command of ["format-patch --stdout", "log -p --reverse", "log -p --reverse --oneline"]) {
      assert.deepEqual(
        applyToTree(trees[0], git(...command.split(" "), "-B", "-M", "main~3..main")),
        trees[3],
        command,
      );
    }
  });

  it("refuses a binary file by name", () => {
    const git = repository({ "logo.png": "\0a" }, { "logo.png": "\0b" });
    for (const flags of [[], ["--binary"]]) {
      assert.throws(() => parsePatch(git("show", ...flags, "main")), /logo\.png is a binary file/);
    }
  });

  it("notices a diff that was cut off", () => {
    const diff = repository({ f: "a\nb\n" }, { f: "a\nB\nC\n" })("diff", "main~", "main");
    assert.throws(() => applyToTree({ f: "a\nb\n" }, diff.subarray(0, -3)), /f: the patch is cut off in hunk 1/);
  });

  it("applies to a checkout that git gave CRLF", () => {
    const diff = repository({ f: "a\na\nb\n" }, { f: "a\na\na\nb\n" })("diff", "-U0", "main~", "main");
    assert.deepEqual(applyToTree({ f: "a\r\na\r\nb\r\n" }, diff), { f: "a\r\na\r\na\r\nb\r\n" });
  });

  describe("for random contents", () => {
    const pairs = fc.sample(contentPairs, { seed: 3, numRuns: 500 }).filter(([old, fresh]) => old !== fresh);
    const trees = [0, 1].map((side) => Object.fromEntries(pairs.map((pair, index) => [index, pair[side]])));

    for (const context of ["-U0", "-U1", "-U3"]) {
      it(`gives exactly the new bytes with ${context}, and then says that they are there`, () => {
        const edits = parsePatch(repository(...trees)("diff", "--no-renames", context, "main~", "main"));
        assert.equal(edits.length, pairs.length);
        for (const { path, content } of edits) {
          const [old, fresh] = pairs[path];
          assert.equal(edit(old, content), fresh);
          assert.throws(() => edit(fresh, content), AlreadyApplied, JSON.stringify([old, fresh]));
          // Without git's hashes, it takes context to show that an odd line ending or a repeated line is meant.
          if (context === "-U0" || fresh.includes(utf8("\uFFFD"))) continue;
          assert.equal(edit(old, { type: "hunks", hunks: content.hunks }), fresh, JSON.stringify([old, fresh]));
        }
      });
    }
  });
});
