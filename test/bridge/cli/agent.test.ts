import assert from "node:assert/strict";
import { palyraHome } from "../../support/home.ts";
import { until } from "../../support/until.ts";

const lines = (text) =>
  text
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

describe("palyra agent run", () => {
  it("prints the answer alone on stdout, and continues a session by its key", async () => {
    const { cli, server } = await palyraHome({ files: { "a.txt": "alpha" } });
    server.script({ calls: [{ name: "read_file", input: { path: "a.txt" } }] }, { text: "Alpha." }, { text: "Yes." });
    const first = await cli(["agent", "run", "--session-key", "k", "--prompt", "What?"]);
    assert.deepEqual([first.code, first.stdout, first.stderr], [0, "Alpha.\n", "* Read a.txt\n"]);

    const second = await cli(["agent", "run", "--session-key", "k", "--prompt-stdin", "--json"], {
      stdin: "\ufeffSure?\r\n",
    });
    const { id: _, session_id, ...result } = second.json();
    assert.deepEqual(result, { status: "done", limit: null, error: null, text: "Yes." });
    assert.deepEqual(server.requests[2].messages.at(-1).parts, ["Sure?"]);
    assert.deepEqual(
      (await cli(["sessions", "list", "--json"])).json().items.map((item) => item.id),
      [session_id],
    );
  });

  it("denies an approval at once without a terminal, and ends blocked", async () => {
    const { cli, project } = await palyraHome({ format: null });
    const { code, stdout } = await cli([
      "agent",
      "run",
      "--model",
      "deterministic",
      "--ndjson",
      "--prompt",
      "run touch x",
    ]);
    const events = lines(stdout);
    assert.deepEqual(
      events.map((event) => event.kind ?? event.type).filter((kind) => kind !== "model.token"),
      [
        "accepted",
        "in_progress",
        "tool.proposal",
        "tool.approval.request",
        "tool.approval.response",
        "tool.result",
        "blocked",
      ],
    );
    assert.equal(new Set(events.map((event) => event.run_id)).size, 1);
    assert.deepEqual([events[2].input_json, events[2].approval_required], [{ command: "touch x" }, true]);
    assert.deepEqual([events[4].approved, events[4].reason], [false, "There is no terminal to ask on."]);
    assert.deepEqual([code, project.has("x")], [6, false]);
  });

  const failures = [
    [2, [], /Give a prompt/],
    [2, ["--prompt", "hi", "--nonsense"], /unknown option/],
    [2, ["--prompt", "hi", "--wait-for-approval", "soon"], /such as 90s/],
    [3, ["--prompt", "hi", "--model", "openai/gpt-6-luna"], /OPENAI_API_KEY/],
    [7, ["--prompt", "hi"], /No model is set up/],
    [8, ["--prompt", "hi", "--session-key", "k", "--require-existing"], /key "k"/],
  ];
  for (const [expected, args, message] of failures) {
    it(`exits ${String(expected)}, with no stack, for: ${args.join(" ")}`, async () => {
      const { code, stdout, stderr } = await (await palyraHome({ format: null })).cli(["agent", "run", ...args]);
      assert.deepEqual([code, stdout], [expected, ""]);
      assert.match(stderr, message);
      assert.doesNotMatch(stderr, /\n\s+at /);
    });
  }

  it("exits 1 for a run that fails or stops short", async () => {
    const { cli, server } = await palyraHome();
    server.script({ status: 400 }, { text: "So", stop: "max_tokens" });
    assert.equal((await cli(["agent", "run", "--prompt", "hi"])).code, 1);
    assert.equal((await cli(["agent", "run", "--prompt", "hi"])).code, 1);
  });

  it("gives a program only the reply that was kept after a retry", async () => {
    const { cli, server } = await palyraHome();
    for (let run = 0; run < 2; run++) server.script({ text: "It is", cut: true }, { text: "It is 42." });
    assert.equal((await cli(["agent", "run", "--prompt", "hi"])).stdout, "It is 42.\n");
    const events = lines((await cli(["agent", "run", "--ndjson", "--prompt", "hi"])).stdout);
    const tokens = events.filter((event) => event.type === "model.token");
    assert.deepEqual(
      tokens.map((event) => event.discard ?? event.token),
      ["It is", true, "It is 42.", ""],
    );
  });

  it("cancels its run on SIGINT", async () => {
    const { start, server } = await palyraHome();
    server.script({ text: "Half", hang: true });
    const child = start(["agent", "run", "--ndjson", "--prompt", "hi"]);
    child.stdin.end();
    let stdout = "";
    child.stdout.on("data", (chunk) => (stdout += chunk));
    await until(() => stdout.includes("Half"));
    child.kill("SIGINT");
    await until(() => stdout.includes('"kind":"cancelled"'));
    assert.deepEqual(await child.exited, [1, null]);
  });

  it("ends quietly when its reader does", async () => {
    const { start, server } = await palyraHome({ cold: true });
    server.script({ text: ["a", "b", "c"], paceMs: 30 });
    const child = start(["agent", "run", "--prompt", "hi"]);
    child.stdin.end();
    let stderr = "";
    child.stderr.on("data", (chunk) => (stderr += chunk));
    child.stdout.destroy();
    await child.exited;
    assert.equal(stderr, "");
  });

  it("does not let the model drive the terminal", async () => {
    const { cli, server } = await palyraHome();
    server.script({ text: "\u001b]0;title\u0007\u202eok" });
    assert.equal((await cli(["agent", "run", "--prompt", "hi"])).stdout, "\\u001b]0;title\\u0007\\u202eok\n");
  });
});

describe("palyra agent interactive", () => {
  it("says that it has no model, and tries the real tools and approvals offline", async () => {
    const { cli, project } = await palyraHome({ format: null });
    const typed = [
      "hello",
      'write "my notes.txt" a (b',
      "y",
      "Read my notes.txt",
      "search a (b",
      "run touch x",
      "run echo next",
    ];
    const { code, stdout, stderr } = await cli(["agent", "interactive"], { stdin: typed.join("\r\n") });
    assert.match(
      stdout,
      /not a model.*ANTHROPIC_API_KEY[^]*1\ta \(b[^]*my notes\.txt:1:a \(b[^]*There was no answer[^]*next/,
    );
    assert.match(stderr, /\+a \(b[^]*\$ touch x/);
    assert.deepEqual([code, project.read("my notes.txt"), project.has("x")], [0, "a (b", false]);
  });
});
