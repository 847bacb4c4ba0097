import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { folder } from "../../support/folder.ts";
import { embeddingServer, notebook, notesOf } from "./notebook.ts";

const NOTES = ["The car is red", "The dog is old", "The bread is stale"];
const refusal = (status, message) => ({ status, body: { error: { message } } });

async function withVectors() {
  const endpoint = await embeddingServer();
  return { endpoint, ...(await notebook(NOTES, { config: endpoint.config() })) };
}

describe("searching notes by meaning", () => {
  it("finds a note that shares no word with the query, and prefers one that matches both ways", async () => {
    const { add, find } = await withVectors();
    assert.deepEqual(await find("puppy"), ["The dog is old"]);
    await add("An automobile was sold");
    assert.deepEqual(await find("car stale"), ["The car is red", "An automobile was sold", "The bread is stale"]);
  });

  for (const [reply, said] of [
    [refusal(500, "out of memory"), /vectors failed \(500\).*out of memory/],
    [refusal(401, "no"), /vectors refused access \(401\)/],
    [{ status: 200, body: { data: [] } }, /did not answer with embeddings/],
    ["hang", /no answer in 0.2 s.*memory.embedding_timeout_seconds/],
  ]) {
    it(`falls back to full text, and says ${said.source}`, async () => {
      const { endpoint, add, call, env } = await withVectors();
      if (reply === "hang")
        writeFileSync(env.PALYRA_CONFIG, endpoint.config("small", "embedding_timeout_seconds = 0.2"));
      endpoint.override = () => reply;
      assert.match((await call("ingest", { text: "A puppy barks" })).warnings[0], said);
      await add("Unrelated");
      const { items, warnings } = await call("search", { query: "puppy" });
      assert.deepEqual(
        items.map(({ text }) => text),
        ["A puppy barks"],
      );
      assert.match(warnings[0], /^Memory was searched by full text only/);
      assert.match(warnings[0], said);
      await assert.rejects(call("reindex"), said);
    });
  }

  it("never compares the vectors of two models, and makes new ones on reindex", async () => {
    const { endpoint, call, find, env } = await withVectors();
    writeFileSync(env.PALYRA_CONFIG, endpoint.config("large"));
    const { items, warnings } = await call("search", { query: "puppy" });
    assert.deepEqual(items, []);
    assert.match(warnings[0], /3 notes without a vector from vectors\/large. Run palyra memory reindex/);
    assert.equal((await call("status")).vectors, 0);

    assert.equal((await call("reindex")).embedded, 3);
    assert.deepEqual(await find("puppy"), ["The dog is old"]);
    assert.equal((await call("reindex")).embedded, 0);
    assert.equal((await call("reindex", { force: true })).embedded, 3);
  });

  it("notices another model behind the same name, by the size of its vectors", async () => {
    const { endpoint, call, find } = await withVectors();
    endpoint.vectorOf = (text) => (/dog|puppy/.test(text) ? [1, 0] : [0, 1]);
    assert.match((await call("search", { query: "puppy" })).warnings[0], /3 notes without a vector/);
    await call("reindex");
    assert.deepEqual(await find("puppy"), ["The dog is old"]);
  });

  it("embeds the other notes when the model finds one too long", async () => {
    const { endpoint, call, cli } = await withVectors();
    endpoint.override = (input) =>
      input.includes(NOTES[1]) ? refusal(500, "input is too large to process") : undefined;
    const { embedded, warnings } = await call("reindex", { force: true });
    assert.equal(embedded, 2);
    assert.match(warnings.join(), /^Note \w{8} has no vector: input is too large to process$/);
    assert.equal((await cli(["memory", "reindex", "--force"])).code, 1);
  });

  it("ignores a project's endpoint until it is trusted, and never sends it another workspace's notes", async () => {
    const endpoint = await embeddingServer();
    const files = { ".palyra/config.toml": endpoint.config("small", "auto_inject = true") };
    const { gateway, project, call, find } = await notebook(NOTES, { files });
    await notesOf(gateway, folder({}).root).add("Elsewhere");
    await call("reindex");
    assert.deepEqual(await find("puppy"), []);
    assert.deepEqual(endpoint.requests, []);
    const { auto_inject, warnings } = await call("status");
    assert.equal(auto_inject, false);
    assert.match(warnings[0], /Ignored in .*: memory, providers/);

    await gateway.call("trust.grant", { cwd: project.root });
    await call("reindex");
    assert.deepEqual(endpoint.requests.at(-1).input, NOTES);
    assert.deepEqual(await find("puppy"), ["The dog is old"]);
  });

  it("names the setting when its provider makes no embeddings", async () => {
    const { call } = await notebook(NOTES, { config: 'memory.embedding_model = "deterministic/x"' });
    assert.match((await call("status")).warnings[0], /memory.embedding_model is "deterministic\/x", which makes no/);
  });
});
