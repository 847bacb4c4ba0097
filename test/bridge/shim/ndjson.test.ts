import assert from "node:assert/strict";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { palyraHome } from "../../support/home.ts";
import { until } from "../../support/until.ts";

const parse = (stdout) =>
  stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
const endings = (events) =>
  events.flatMap(({ type, kind }) => (type === "run.status" && !/accepted|in_progress/.test(kind) ? kind : []));
const write = (path) => ({ calls: [{ name: "write_file", input: { path, content: "new\n" } }] });

function drive({ start }, args) {
  const child = start(["acp", "shim", "--ndjson-stdin", ...args]);
  const events = [];
  createInterface({ input: child.stdout }).on("line", (line) => events.push(JSON.parse(line)));
  return {
    child,
    events,
    closed: once(child, "close"),
    send: (...lines) => child.stdin.write(lines.map((line) => `${JSON.stringify(line)}\n`).join("")),
    event: (type, index) => until(() => events.filter((event) => event.type === type)[index]),
  };
}

describe("palyra acp shim, for NDJSON", () => {
  it("runs --prompt and --prompt-stdin as agent run does", async () => {
    const { cli, server } = await palyraHome();
    server.script({ text: "Hello." }, write("a.txt"), { text: "I may not." });
    const first = await cli(["acp", "shim", "--session-key", "k", "--prompt", "One"]);
    assert.deepEqual(
      parse(first.stdout).map((event) => event.kind ?? event.token),
      ["accepted", "in_progress", "Hello.", "", "done"],
    );
    const second = await cli(["acp", "shim", "--session-key", "k", "--prompt-stdin"], { stdin: "Two\n" });
    assert.deepEqual([first.code, second.code, endings(parse(second.stdout))], [0, 6, ["blocked"]]);
    assert.equal(server.requests[1].messages.length, 3);
  });

  it("reports a bad line by its number, and runs the lines after it", async () => {
    const { cli, server } = await palyraHome();
    server.script({ text: "1" }, { text: "2" }, { text: "3" }, { text: "4" });
    const stdin = [
      '\ufeff{"prompt": "One"}',
      "",
      "{oops",
      '{"prompt": "Typo", "sessionkey": "k"}',
      '{"approval_id": "none", "approved": true}',
      '{"prompt": "Lost", "session_key": "missing", "require_existing": true}',
      '{"prompt": "Two"}',
      '{"prompt": "Apart", "session_key": "other"}',
      '{"prompt": "Afresh", "reset_session": true}',
    ].join("\r\n");
    const args = ["acp", "shim", "--ndjson-stdin", "--session-key", "k", "--reset-session"];
    const { code, stdout, stderr } = await cli(args, { stdin });
    const errors = parse(stdout).filter(({ type }) => type === "input.error");
    assert.deepEqual(
      errors.map(({ line, kind }) => `${line} ${kind}`),
      ["3 invalid", "4 invalid", "5 not_found", "6 not_found"],
    );
    assert.match(stderr, /^palyra: line 3: It is not a JSON object.*\npalyra: line 4: .*"sessionkey"/);
    assert.deepEqual(endings(parse(stdout)), ["done", "done", "done", "done"]);
    assert.deepEqual(
      server.requests.map(({ messages }) => messages.length),
      [1, 3, 1, 1],
    );
    assert.equal(code, 8);
  });

  it("finds a session however the accents of its key are composed", async () => {
    const { cli, server } = await palyraHome();
    server.script({ text: "1" }, { text: "2" });
    const stdin = ["cafe\u0301", "caf\u00e9"]
      .map((session_key) => JSON.stringify({ prompt: "Hi", session_key }))
      .join("\n");
    await cli(["acp", "shim", "--ndjson-stdin"], { stdin });
    assert.equal(server.requests[1].messages.length, 3);
  });

  it("takes answers and cancels while a prompt runs, and stops on a signal", async () => {
    const home = await palyraHome();
    home.server.script(write("a.txt"), write("b.txt"), { text: "Done." }, write("b.txt"), write("b.txt"));
    const { child, closed, send, event, events } = drive(home, ["--wait-for-approval", "1m"]);
    const approval = (index) => event("tool.approval.request", index);
    send({ prompt: "Answered" }, { prompt: "Cancelled" }, { prompt: "Stopped" }, { prompt: "Dropped" });
    send({ approval_id: (await approval(0)).approval_id, approved: true });
    send({ approval_id: (await approval(1)).approval_id, approved: false });
    await approval(2);
    send({ cancel: true });
    await approval(3);
    child.kill("SIGTERM");

    assert.deepEqual(await closed, [1, null]);
    assert.deepEqual(endings(events), ["done", "cancelled", "cancelled"]);
    assert.deepEqual([events.at(-1).type, events.at(-1).line], ["input.error", 4]);
    assert.deepEqual([home.project.read("a.txt"), home.project.has("b.txt")], ["new\n", false]);
  });

  it("cancels a prompt that has not started yet", async () => {
    const { cli, server } = await palyraHome();
    server.script({ hang: true }, { hang: true });
    const stdin = '{"prompt": "Wait"}\n{"cancel": true}\n'.repeat(2);
    const { stdout } = await cli(["acp", "shim", "--ndjson-stdin"], { stdin });
    assert.deepEqual(endings(parse(stdout)), ["cancelled", "cancelled"]);
  });
});
