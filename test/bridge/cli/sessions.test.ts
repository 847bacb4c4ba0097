import assert from "node:assert/strict";
import { Engine } from "../../../core/app/engine.ts";
import { deleteUnusedSince } from "../../../core/app/expire-sessions.ts";
import { systemClock } from "../../../core/base/clock.ts";
import { finishedRuns } from "../../../core/features/archive/local-runs.ts";
import { afterTest } from "../../support/cleanup.ts";
import { gatewayOf, updatesUntil } from "../../support/gateway.ts";
import { palyraHome } from "../../support/home.ts";
import { API_KEY } from "../../support/model-server/index.ts";
import { until } from "../../support/until.ts";

const write = (path, content) => ({ calls: [{ name: "write_file", input: { path, content } }] });

/** A session with the key "main". Its runs are made in this process, which is quicker than starting one for each. */
async function conversation(options = {}) {
  const home = await palyraHome(options);
  const gateway = gatewayOf(home);
  const cwd = home.project.root;
  const { id } = await gateway.call("sessions.open", { cwd, key: "main", mode: "accept-edits" });
  async function sayIn(session_id, text, ...replies) {
    home.server.script(...replies);
    const { run_id, cursor } = await gateway.startRun({ session_id, prompt: [{ type: "text", text }] });
    await updatesUntil(gateway, session_id, cursor);
    return run_id;
  }
  /** What the model was last sent, less Palyra's own context. */
  const sent = () => home.server.requests.at(-1).messages.map((message) => message.parts?.at(-1) ?? message.text);
  return { ...home, gateway, id, cwd, sayIn, sent, say: (...turn) => sayIn(id, ...turn) };
}

describe("palyra sessions", () => {
  it("shows and exports a whole transcript, as text and with no key", async () => {
    const { say, cli, id } = await conversation();
    await say("Write <b>it</b> ```", write("a.txt", "one\n"), { text: `Done\u001b[2J ${API_KEY}` });
    assert.equal((await cli(["sessions", "reset", "main"])).code, 0);
    await say("Again", { status: 401 });
    const [shown, markdown, json] = await Promise.all([
      cli(["sessions", "show", id.slice(0, 6)]),
      cli(["sessions", "export", "--id", "main", "--format", "Markdown"]),
      cli(["sessions", "export", "main"]),
    ]);
    assert.match(shown.stdout, /\n> Write <b>it<\/b> ```\ncreate a\.txt\n.*\n\+one\nDone\\u001b\[2J \[key\]\n/);
    assert.match(shown.stdout, /The session was reset.*\n\n> Again\n.*401/);
    assert.match(
      markdown.stdout,
      /^# Write \\<b\\>it\\<\/b\\> \\`\\`\\`\n\n## User\n\n````text\nWrite <b>it<\/b> ```\n````\n/,
    );
    assert.match(markdown.stdout, /```diff\ncreate a\.txt/);
    const { key, events } = json.json();
    assert.deepEqual([key, events[0].type, events.at(-1).status], ["main", "run.started", "failed"]);
    assert.ok(!json.stdout.includes(API_KEY));
  });

  it("branches at a run, and leaves the original as it was", async () => {
    const { say, sayIn, sent, cli, gateway, id } = await conversation();
    const first = await say("One", { text: "1" });
    await say("Two", { text: "2" });
    const branch = (
      await cli(["sessions", "branch", "main", "--at", first.slice(0, 8), "--key", "b", "--json"])
    ).json();
    assert.deepEqual([branch.key, branch.title, branch.mode], ["b", "Branch of One", "accept-edits"]);
    await sayIn(branch.id, "Other", { text: "o" });
    assert.deepEqual(sent(), ["One", "1", "Other"]);
    await say("Three", { text: "3" });
    assert.deepEqual(sent(), ["One", "1", "Two", "2", "Three"]);

    await assert.rejects(gateway.call("sessions.branch", { id, key: "b" }), /already has the key "b"/);
    await assert.rejects(gateway.call("sessions.branch", { id: branch.id, at: first }), /run of another session/);
    await gateway.call("sessions.delete", { id });
    assert.equal((await gateway.call("sessions.rewind", { id: branch.id })).prompt, "Other");
    assert.equal((await gateway.call("sessions.rewind", { id: branch.id })).prompt, "One");
  });

  it("counts no run that a branch only copied, in a list, the usage, the archive or gc", async () => {
    const { say, sayIn, gateway, id, env } = await conversation();
    const first = await say("One", { text: "1" });
    const usage = await gateway.call("usage.requests", {});
    const branch = await gateway.call("sessions.branch", { id });
    assert.deepEqual(await gateway.call("usage.requests", {}), usage);
    const second = await sayIn(branch.id, "Two", { text: "2" });

    const idsOf = (runs) => runs.map((run) => run.id);
    const listed = async (filter) => idsOf((await gateway.call("runs.list", filter)).items);
    assert.deepEqual(await listed({}), [second, first]);
    assert.deepEqual([await listed({ session: branch.id }), await listed({ query: "One" })], [[second], [first]]);
    const engine = new Engine(env, systemClock);
    afterTest(() => engine.close());
    assert.deepEqual([...finishedRuns(engine.services().store, {})].flatMap(idsOf), [first, second]);
    assert.equal((await deleteUnusedSince(engine.services(), "3000", true)).runs, 2);
  });

  it("branches what the model knew at that point, across rewinds and resets", async () => {
    const { say, sayIn, sent, gateway, id } = await conversation();
    const sentByBranch = async (at) => {
      await sayIn((await gateway.call("sessions.branch", { id, at })).id, "Next", { text: "n" });
      return sent();
    };
    await say("One", { text: "1" });
    const rewound = await say("Two", { text: "2" });
    await gateway.call("sessions.rewind", { id });
    assert.deepEqual(await sentByBranch(undefined), ["One", "1", "Next"]);
    await gateway.call("sessions.reset", { id });
    await assert.rejects(gateway.call("sessions.branch", { id }), /nothing to branch/);
    assert.deepEqual(await sentByBranch(rewound), ["One", "1", "Two", "2", "Next"]);
  });

  it("retries the last run from the files and the conversation that it began with", async () => {
    const { say, sent, cli, server, project, gateway, id } = await conversation();
    await say("One", { text: "1" });
    await say("Two", write("bad.txt", "x"), { text: "Bad" });
    await assert.rejects(gateway.call("sessions.retry", { id, model: "nobody/x" }), /no known provider/);
    assert.equal(project.has("bad.txt"), true);
    server.script({ text: "Better" });
    const retried = await cli(["sessions", "retry", "main"]);
    assert.deepEqual([retried.stdout, sent(), project.has("bad.txt")], ["Better\n", ["One", "1", "Two"], false]);
  });

  it("retries a prompt that the API refused, and never a slash command", async () => {
    const { say, gateway, id } = await conversation();
    await assert.rejects(gateway.call("sessions.retry", { id }), /no run to retry/);
    await say("One", { text: "1" });
    await say("Refused", { status: 400 });
    await say("/undo");
    assert.deepEqual((await gateway.call("sessions.retry", { id })).prompt, [{ type: "text", text: "Refused" }]);
  });
});

describe("palyra runs", () => {
  it("lists by page, session and status, and inspects by the start of an id", async () => {
    const { say, cli, gateway, cwd } = await conversation();
    const first = await say("One", write("a.txt", "x"), { text: "1" });
    await say("Two", { status: 401 });
    const titles = ({ items }) => items.map(({ title, status }) => `${title} ${status}`);
    const page = (await cli(["turns", "list", "--limit", "1", "--json"])).json();
    assert.deepEqual(titles(page), ["Two failed"]);
    assert.deepEqual(titles(await gateway.call("runs.list", { after: page.next })), ["One done"]);
    assert.deepEqual(titles(await gateway.call("runs.list", { session: "main", cwd, status: "DONE" })), ["One done"]);
    const { stdout } = await cli(["runs", "inspect", first.slice(0, 8)]);
    assert.match(stdout, /Tokens +200 in, 20 out\nCost +unknown\n\n> One\ncreate a\.txt/);
    assert.doesNotMatch(stdout, /Two/);
  });

  it("cancels a run that another process owns, given operator access", async () => {
    const home = await conversation();
    const { cli, server, gateway, id } = home;
    server.script({ text: "Half", hang: true });
    const { run_id } = await gateway.startRun({ session_id: id, prompt: [{ type: "text", text: "Go" }] });
    await until(() => server.requests.length > 0);
    await assert.rejects(gatewayOf(home, { access: "viewer" }).call("runs.cancel", { id: run_id }), /needs operator/);
    await assert.rejects(gateway.call("sessions.reset", { id }), /busy/);
    assert.equal((await cli(["runs", "cancel", run_id, "--json"])).json().status, "cancelled");
    await assert.rejects(gateway.call("runs.cancel", { id: run_id }), /has ended: it is cancelled/);
  });
});
