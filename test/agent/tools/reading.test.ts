import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { symlinkSync } from "node:fs";
import { folder } from "../../support/folder.ts";
import { palyraHome } from "../../support/home.ts";
import { runCalls } from "../../support/tool-results.ts";

async function inProject(files, options = {}) {
  const { session, server, project } = await palyraHome({ files });
  const client = await session(options);
  return { client, project, run: (...calls) => runCalls(client, server, ...calls) };
}

const numbered = (count, line) => Array.from({ length: count }, (_, index) => line(index + 1));

describe("read_file", () => {
  it("reads freely in the workspace, whatever the line endings, and tells the editor where", async () => {
    const { run, client, project } = await inProject({ "a.txt": "\ufeffone\r\ntwo\r\n", empty: "" });
    const results = await run(["read_file", { path: "a.txt" }], ["read_file", { path: project.path("empty") }]);
    assert.deepEqual(results, ["1\tone\n2\ttwo", "(The file is empty.)"]);
    const { kind, title, locations } = client.toolCalls()[0];
    assert.deepEqual(
      { kind, title, locations },
      { kind: "read", title: "Read a.txt", locations: [{ path: project.path("a.txt") }] },
    );
  });

  it("says what it cut and how to get it", async () => {
    const { run } = await inProject({ long: numbered(2500, String).join("\n"), wide: "x".repeat(2100) });
    const [start, rest, wide] = await run(
      ["read_file", { path: "long" }],
      ["read_file", { path: "long", offset: 2499 }],
      ["read_file", { path: "wide" }],
    );
    assert.match(start, /\n2000\t2000\n\[Cut after line 2000 of 2500\. Go on with offset=2001\.\]$/);
    assert.equal(rest, "2499\t2499\n2500\t2500");
    assert.match(wide, /^1\tx{2000} \[100 more characters cut/);
  });

  it("names what is wrong with a path that it cannot read", async () => {
    const { run, project } = await inProject({ "dir/image.png": Buffer.from([137, 0, 1]) });
    execFileSync("mkfifo", [project.path("pipe")]);
    const results = await run(...["gone", "dir", "dir/image.png", "pipe"].map((path) => ["read_file", { path }]));
    [/gone does not exist/, /is a folder/, /binary/, /not a regular file/].forEach((expected, index) =>
      assert.match(results[index], expected),
    );
  });

  it("asks before it reads outside the workspace, also through a link", async () => {
    const outside = folder({ "x.txt": "private" });
    const { run, client, project } = await inProject({}, { permission: "reject-once" });
    symlinkSync(outside.root, project.path("link"));
    const results = await run(
      ["read_file", { path: outside.path("x.txt") }],
      ["read_file", { path: "link/x.txt" }],
      ["search", { pattern: "p", path: "link" }],
      ["list_files", { path: ".." }],
    );
    assert.equal(client.received("session/request_permission").length, 4);
    for (const result of results) assert.match(result, /denied/);
  });
});

describe("list_files and search", () => {
  const files = {
    ".gitignore": "build/\n*.log\n",
    ".git/config": "needle",
    ".github/ci.yml": "needle",
    "build/out.ts": "needle",
    "debug.log": "needle",
    "src/a.ts": "hay\r\nneedle(1)\r\n",
    "src/b.md": "--needle",
  };

  it("leave out what is ignored, and .git, whatever the glob", async () => {
    const { run } = await inProject(files);
    assert.deepEqual(
      await run(
        ["list_files", { path: "." }],
        ["list_files", { glob: "*.{ts,log}" }],
        ["search", { pattern: "needle" }],
        ["search", { pattern: "needle", glob: "src/**/*.md" }],
      ),
      [
        ".github/ci.yml\n.gitignore\nsrc/a.ts\nsrc/b.md",
        "src/a.ts",
        ".github/ci.yml:1:needle\nsrc/a.ts:2:needle(1)\nsrc/b.md:1:--needle",
        "src/b.md:1:--needle",
      ],
    );
  });

  it("take a pattern as a pattern, never as a flag", async () => {
    const { run } = await inProject(files);
    const [flag, broken, literal, none] = await run(
      ["search", { pattern: "--needle", path: "src/b.md" }],
      ["search", { pattern: "needle(" }],
      ["search", { pattern: "needle(", literal: true }],
      ["search", { pattern: "absent" }],
    );
    assert.deepEqual([flag, literal, none], ["src/b.md:1:--needle", "src/a.ts:2:needle(1)", "No matches."]);
    assert.match(broken, /unclosed group[^]*set literal/);
  });

  it("obey no ignore file from above the repository, and do obey one where there is no repository", async () => {
    const { client, project, run } = await inProject({
      ".gitignore": "*.ts",
      "app/.git/HEAD": "",
      "app/a.ts": "",
      "b.ts": "",
    });
    assert.doesNotMatch((await run(["list_files", {}]))[0], /b\.ts/);
    await client.newSession({ cwd: project.path("app") });
    assert.deepEqual(await run(["list_files", {}]), ["a.ts"]);
  });

  it("keep a match whole across carriage returns, name a binary one, and take a glob from the root", async () => {
    const { run } = await inProject({ "src/log": "10%\r20% needle\rdone\n", "b.bin": "needle\0" });
    const [text, binary] = await run(
      ["search", { pattern: "needle", path: "src", glob: "src/**" }],
      ["search", { pattern: "needle", path: "b.bin" }],
    );
    assert.equal(text, "src/log:1:10%\r20% needle\rdone");
    assert.match(binary, /^b\.bin: binary file matches/);
  });

  it("bound their output in a large tree", async () => {
    const { run } = await inProject(Object.fromEntries([...numbered(400, (n) => [`src/${n}.ts`, "x"]), ["top", ""]]));
    const [listing, matches] = await run(["list_files", {}], ["search", { pattern: "x" }]);
    assert.match(listing, /^src\/ \(400 files\)\ntop\n\[401 files, cut to .*subfolder/);
    assert.equal(matches.split("\n").length, 151);
    assert.match(matches, /\[Cut at 150 matches/);
  });
});
