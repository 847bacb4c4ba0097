import assert from "node:assert/strict";
import { chmodSync, renameSync, symlinkSync } from "node:fs";
import { toolResults } from "../../support/tool-results.ts";
import { edit, editing, notices, patch, read, write } from "./editing.ts";
import { tree } from "./tree.ts";

const LINES = Array.from({ length: 20 }, (_, index) => `line ${index + 1};\n`).join("");
const FIRST = LINES.replace("line 1;", "first");
const EDIT = edit("a", "line 1;", "first");
const MERGED = "a changed while this edit was waiting, so a merged edit is proposed in its place.";

/** The model makes `call`, and `request` is its open approval. */
async function waiting(call, files = { a: LINES }, options = {}) {
  const session = await editing(files, { permission: undefined, ...options });
  const done = session.run(call);
  done.catch(() => {});
  return { ...session, done, request: await session.client.permissionRequest() };
}

/** The user adds a line and allows the edit. `second` is the approval of the merged edit. */
async function askedAgain() {
  const session = await waiting(EDIT);
  session.project.write("a", `${LINES}mine\n`);
  session.client.answer(session.request, "allow-once");
  return { ...session, second: await session.client.permissionRequest(1) };
}

describe("an edit whose file changes while its approval is open", () => {
  it("is merged and asked about again, with the new diff", async () => {
    const { project, client, done, second, run } = await askedAgain();
    const [{ oldText, newText }] = second.params.toolCall.content;
    assert.deepEqual([oldText, newText, project.read("a")], [`${LINES}mine\n`, `${FIRST}mine\n`, `${LINES}mine\n`]);
    client.answer(second, "allow-once");
    const [result] = await done;
    assert.equal(project.read("a"), `${FIRST}mine\n`);
    assert.ok(
      result.startsWith(MERGED) && result.endsWith("The merged edit's result:\nUpdated a.\n</context>"),
      result,
    );
    assert.deepEqual(
      client.toolCalls().map(({ status }) => status),
      ["failed", "completed"],
    );
    assert.match((await run(write("a", FIRST)))[0], /^a was not replaced/);
  });

  it("changes nothing if the user denies the merged edit, and the model is told", async () => {
    const { project, client, done, second } = await askedAgain();
    client.answer(second, "reject-once");
    assert.match((await done)[0], /The merged edit's result:\nThe user denied this call\./);
    assert.equal(project.read("a"), `${LINES}mine\n`);
  });

  it("is not asked about again where a rule now allows it", async () => {
    const { project, client, done, request } = await waiting(EDIT);
    project.write("a", `${LINES}mine\n`);
    client.answer(request, "allow-session");
    await done;
    assert.deepEqual([project.read("a"), client.received("session/request_permission").length], [`${FIRST}mine\n`, 1]);
  });

  it("is merged with what the user has typed and not saved, as often as they type", async () => {
    const buffers = new Map();
    const { project, client, done } = await waiting(EDIT, { a: LINES }, { buffers });
    for (const [index, typed] of ["m\n", "mine\n", "mine\n"].entries()) {
      const request = await client.permissionRequest(index);
      buffers.set(project.path("a"), LINES + typed);
      client.answer(request, "allow-once");
    }
    await done;
    assert.equal(project.read("a"), `${FIRST}mine\n`);
  });

  it("is refused in the end if the file never stops changing", async () => {
    let text = LINES;
    const permission = () => (project.write("a", (text += "log\n")), "allow-once");
    const { project, run } = await editing({ a: LINES }, { permission });
    assert.match((await run(EDIT))[0], /the edit is stale/);
    assert.equal(project.read("a"), LINES + "log\n".repeat(6));
  });

  it("brings only the hunks and files that the first decision kept", async () => {
    const hunks = ["@@", "-line 1;", "+first", "@@", "-line 20;", "+last"];
    const { project, client, cli, done } = await waiting(
      patch("*** Update File: a", ...hunks, "*** Add File: b", "+b"),
    );
    project.write("a", LINES.replace("line 10;", "mine"));
    const [{ id }] = (await cli(["approvals", "list", "--pending", "--json"])).json().items;
    await cli(["approvals", "decide", id, "--decision", "allow", "--keep", "1.1"]);
    const second = await client.permissionRequest(1);
    client.answer(second, "allow-once");
    assert.match((await done)[0], /Updated a\.\nThe user kept 1 of the 2 hunks in a/);
    assert.equal(second.params.toolCall.title, "Edit a");
    assert.deepEqual(tree(project.root), { a: `644 ${FIRST.replace("line 10;", "mine")}` });
  });

  it("keeps a line that the user adds under a write_file", async () => {
    const { project, client, run } = await editing({ a: LINES }, { permission: undefined });
    await run(read("a"));
    const done = run(write("a", FIRST));
    const request = await client.permissionRequest();
    project.write("a", `${LINES}mine\n`);
    client.answer(request, "allow-once");
    client.answer(await client.permissionRequest(1), "allow-once");
    await done;
    assert.equal(project.read("a"), `${FIRST}mine\n`);
  });

  it("is already there if the user has made the same change", async () => {
    const { project, client, done, request } = await waiting(EDIT);
    project.write("a", `${FIRST}mine\n`);
    client.answer(request, "allow-once");
    assert.deepEqual([await done, project.read("a")], [["This change is already there."], `${FIRST}mine\n`]);
  });

  it("is refused whole if one file conflicts, or has become read-only", async () => {
    const both = patch("*** Update File: a", "-line 1;", "+first", "*** Update File: b", "-b", "+B");
    const { project, client, done, request, run } = await waiting(both, { a: LINES, b: "b\n" });
    project.write("a", `${LINES}mine\n`);
    project.write("b", "mine\n");
    client.answer(request, "allow-once");
    assert.match((await done)[0], /the edit is stale/);

    const again = run(EDIT);
    const second = await client.permissionRequest(1);
    chmodSync(project.path("a"), 0o444);
    client.answer(second, "allow-once");
    assert.match((await again)[0], /the edit is stale/);
    assert.deepEqual(tree(project.root), { a: `444 ${LINES}mine\n`, b: "644 mine\n" });
  });

  it("is not merged with a file that its path now reaches through a link", async () => {
    const { project, home, client, done, request } = await waiting(edit("src/a", "line 1;", "first"), {
      "src/a": LINES,
    });
    home.write("elsewhere/a", `${LINES}private\n`);
    renameSync(project.path("src"), project.path("was-src"));
    symlinkSync(home.path("elsewhere"), project.path("src"));
    client.answer(request, "allow-once");
    assert.match((await done)[0], /the edit is stale/);
    assert.doesNotMatch(JSON.stringify(client.frames), /private/);
  });

  it("leaves a session that goes on, and no open approval, after a kill during the second question", async () => {
    const { project, server, client, acp, cli } = await askedAgain();
    await client.kill();
    const next = await acp();
    await next.load(client.sessionId);
    await next.prompt("Go on.");
    assert.match(toolResults(server)[0], /If no result follows, the merged edit was interrupted/);
    assert.deepEqual(
      next.toolCalls().map(({ status }) => status),
      ["failed", "failed"],
    );
    assert.deepEqual((await cli(["approvals", "list", "--pending", "--json"])).json().items, []);
    assert.equal(project.read("a"), `${LINES}mine\n`);
  });

  it("is saved as a case that replays", async () => {
    const { client, cli, done, second, home } = await askedAgain();
    client.answer(second, "allow-once");
    await done;
    const [{ id }] = (await cli(["runs", "list", "--json"])).json().items;
    assert.equal((await cli(["case", "save", id, "--out", home.path("case.json")])).stderr, "");
    assert.equal((await cli(["case", "run", home.path("case.json")])).code, 0);
  });

  it("is merged in /undo too", async () => {
    const { project, client, done, request } = await waiting(EDIT);
    client.answer(request, "allow-once");
    await done;
    const undone = client.prompt("/undo");
    const first = await client.permissionRequest(1);
    project.write("a", `${FIRST}mine\n`);
    client.answer(first, "allow-once");
    client.answer(await client.permissionRequest(2), "allow-once");
    await undone;
    assert.equal(project.read("a"), `${LINES}mine\n`);
    assert.match(notices(client).at(-1), /^Undone\./);
  });
});
