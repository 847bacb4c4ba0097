import assert from "node:assert/strict";
import { Store } from "../../../core/platform/store/store.ts";
import { verifyChain } from "../../../core/schema/records/audit-chain.ts";
import { afterTest } from "../../support/cleanup.ts";
import { agentIn, read, shell } from "./agent.ts";

/** Five records: a rule, a call that it allows, a request, its denial, and a read. */
async function audited(options) {
  const agent = await agentIn({ files: { a: "1" }, ...options });
  await agent.addRule("allow", "command", "touch b");
  await agent.attempt(shell("touch b"));
  await agent.attempt(shell("rm a"), { decision: "deny", reason: "Keep it." });
  await agent.attempt(read("a"));
  const store = new Store(agent.env.PALYRA_STATE_ROOT);
  afterTest(() => store.close());
  const exported = async (filters = {}) => (await agent.gateway.call("approvals.export", filters)).items;
  return { ...agent, store, exported, verify: () => agent.gateway.call("approvals.verify", {}) };
}

describe("the audit chain", () => {
  it("records who decided what, where, why and when, for rules too", async () => {
    const { exported } = await audited({ clock: { now: () => Date.UTC(2027, 0, 1) } });
    const records = await exported();
    assert.deepEqual(
      records.map((r) => [r.event, r.subject, r.principal, r.surface, r.decision, r.scope, r.reason]),
      [
        ["rule.added", "allow `touch b`", "tester", "test", null, "always", null],
        ["approval.decided", "touch b", "policy", "rule", "allow", "once", "A rule allows `touch b`."],
        ["approval.requested", "rm a", "agent", "core", null, null, "`rm` is not known to be read-only."],
        ["approval.decided", "rm a", "tester", "test", "deny", "once", "Keep it."],
        ["approval.decided", "Read a", "policy", "mode", "allow", "once", "It only reads, inside the workspace."],
      ],
    );
    assert.deepEqual([records[3].input, records[3].at], [{ command: "rm a" }, "2027-01-01T00:00:00.000Z"]);
  });

  it("finds any edited field, and any removed or swapped record, in an export", async () => {
    const records = await (await audited()).exported();
    assert.equal((await verifyChain(records)).ok, true);
    for (const [at, record] of records.entries()) {
      const edits = [...Object.keys(record), "added"].map((name) => records.with(at, { ...record, [name]: "x" }));
      const swapped = records.with(at, records.at(at - 1)).with(at - 1, record);
      const unsalted = records.with(at, { ...record, salt: null, input: { command: "ls [key]" } });
      for (const tampered of [...edits, unsalted, swapped, records.toSpliced(at, 1)]) {
        assert.equal((await verifyChain(tampered)).ok, false, JSON.stringify(tampered[at]));
      }
    }
  });

  it("finds them in the store, and an approval that no longer says what the chain does", async () => {
    const { store, verify } = await audited();
    store.exec("CREATE TEMP TABLE sound AS SELECT * FROM audit; CREATE TEMP TABLE inbox AS SELECT * FROM approvals");
    for (const [sql, problem] of [
      ["UPDATE audit SET content = replace(content, 'rm a', 'ls')", /^Record 3 was edited/],
      ["UPDATE audit SET facts = replace(facts, 'deny', 'allow')", /^Record 4 was edited/],
      ["UPDATE audit SET facts = 'x' WHERE seq = 2", /^Record 2 is damaged/],
      ["DELETE FROM audit WHERE seq = 2", /^Record 2 was removed or moved/],
      [
        "UPDATE audit SET seq = -3 WHERE seq = 3; UPDATE audit SET seq = 3 WHERE seq = 4; UPDATE audit SET seq = 4 WHERE seq = -3",
        /^Record 3 was removed or moved/,
      ],
      ["DELETE FROM audit WHERE seq = 5", /there are 4 of 5/],
      ["DELETE FROM audit", /there are 0 of 5/],
      ["UPDATE approvals SET resolution = replace(resolution, 'deny', 'allow')", /differs from record 4/],
      ["UPDATE approvals SET resolution = json_set(resolution, '$.surface', 'acp')", /differs from record 2/],
      ["UPDATE approvals SET resolution = NULL WHERE seq = 2", /differs from record 4/],
      ["DELETE FROM approvals WHERE seq = 2", /was removed: record 3/],
      ["UPDATE audit SET salt = NULL, content = replace(content, 'rm a', 'ls') WHERE seq = 3", /^Record 3 was edited/],
      ["DELETE FROM audit WHERE seq > 3; UPDATE sqlite_sequence SET seq = 3 WHERE name = 'audit'", /not in the chain/],
      [
        "UPDATE audit SET hash = '' WHERE seq = 5; UPDATE sqlite_sequence SET seq = 4 WHERE name = 'audit'",
        /^Record 5/,
      ],
    ]) {
      store.exec(sql);
      assert.match((await verify()).problem, problem);
      store.exec("DELETE FROM audit; INSERT INTO audit SELECT * FROM sound");
      store.exec("DELETE FROM approvals; INSERT INTO approvals SELECT * FROM inbox");
    }
    assert.equal((await verify()).problem, null);
  });

  it("finds a pending request that was edited, or answered behind the chain's back", async () => {
    const { store, verify, start } = await audited();
    await start(shell("rm a"));
    assert.equal((await verify()).problem, null);
    store.exec("UPDATE approvals SET request = json_set(request, '$.summary', 'ls') WHERE seq = 3");
    assert.match((await verify()).problem, /differs from record 6/);
    store.exec("UPDATE approvals SET resolution = (SELECT resolution FROM approvals WHERE seq = 1) WHERE seq = 3");
    assert.match((await verify()).problem, /has a decision that is not in the chain/);
  });

  it("still verifies once an input is erased and the sessions are deleted", async () => {
    const { store, verify } = await audited();
    store.exec("UPDATE audit SET content = NULL, salt = NULL WHERE seq = 3; DELETE FROM sessions");
    const { ok, records, unchecked } = await verify();
    assert.deepEqual([ok, records, unchecked], [true, 5, 1]);
  });

  it("leaves only hashes for what a filter leaves out", async () => {
    const records = await (await audited()).exported({ decision: "deny" });
    assert.deepEqual(Object.keys(records[0]), ["seq", "digest", "prev_hash", "hash", "chain_length"]);
    const { ok, left_out } = await verifyChain(records);
    assert.deepEqual([ok, left_out, records[3].subject], [true, 4, "rm a"]);
  });

  it("redacts keys from the environment and from the store, and still verifies", async () => {
    const agent = await agentIn({ env: { ANTHROPIC_API_KEY: "sk-from-the-environment" } });
    agent.home.write("state/credentials.json", '{"profiles":{"openai":{"api_key":"sk-from-the-store"}}}');
    await agent.attempt(shell("login sk-from-the-environment sk-from-the-store"));
    const { items } = await agent.gateway.call("approvals.export", {});
    assert.doesNotMatch(JSON.stringify(items), /sk-from/);
    const { ok, unchecked } = await verifyChain(items);
    assert.deepEqual([items[0].input, ok, unchecked], [{ command: "login [key] [key]" }, true, 0]);
  });

  it("keeps a key out of an export by a process that does not know it", async () => {
    const { attempt, cli } = await agentIn({ env: { ANTHROPIC_API_KEY: "sk-from-the-environment" } });
    await attempt(shell("login sk-from-the-environment"));
    const env = { ANTHROPIC_API_KEY: undefined };
    assert.doesNotMatch((await cli(["approvals", "export"], { env })).stdout, /sk-from/);
    assert.equal((await cli(["approvals", "verify"], { env })).code, 0);
  });

  it("withholds the text of a record that holds a key which became known later", async () => {
    const { attempt, home, gateway } = await agentIn();
    await attempt(shell("login sk-from-the-store"));
    home.write("state/credentials.json", '{"profiles":{"openai":{"api_key":"sk-from-the-store"}}}');
    const { items } = await gateway.call("approvals.export", {});
    const { ok, unchecked } = await verifyChain(items);
    assert.deepEqual([items[1].input, items[1].decision, ok, unchecked], [null, "deny", true, 2]);
  });

  it("ends a page early where its records are large", async () => {
    const { store, gateway } = await audited();
    store.run("UPDATE audit SET content = json_set(content, '$.input', ?)", "x".repeat(3_000_000));
    const { items, next } = await gateway.call("approvals.export", {});
    assert.deepEqual([items.length, next], [2, "2_5"]);
  });

  it("refuses an export that was emptied or cut, and says where", async () => {
    const { cli } = await audited();
    const { stdout: json } = await cli(["approvals", "export", "--format", "json"]);
    const texts = ["", '{"items":[]}', json.slice(0, json.indexOf('"seq":4')), json.slice(0, json.lastIndexOf("]"))];
    const results = await Promise.all(texts.map((stdin) => cli(["approvals", "verify", "-", "--json"], { stdin })));
    assert.deepEqual(
      results.map(({ code, json }) => `${code} ${json().problem}`),
      [
        "7 The export holds no records.",
        "7 The export holds no records.",
        "7 Record 4 is damaged: it is not an audit record.",
        "7 Record 6 is damaged: it is not an audit record.",
      ],
    );
  });

  it("redacts keys from a run's events, from records and from errors", async () => {
    const key = "sk-from-the-environment";
    const agent = await agentIn({ env: { ANTHROPIC_API_KEY: key } });
    const { updates, finish } = await agent.start(read(key));
    assert.equal(updates.find(({ type }) => type === "tool.proposed").title, "Read [key]");
    await finish();
    await agent.attempt(shell(`login ${key}`));
    assert.equal((await agent.gateway.call("approvals.list", {})).items[0].summary, "login [key]");
    await assert.rejects(agent.gateway.call("approvals.show", { id: key }), {
      kind: "not_found",
      message: /"\[key\]"/,
    });
  });

  it("exports over several pages in both formats, and verifies them as other tools save them", async () => {
    const { cli, addRule, project } = await audited();
    for (let n = 0; n < 500; n++) await addRule("allow", "edit", "a");
    const [ndjson, json] = await Promise.all([
      cli(["approvals", "export"]),
      cli(["approvals", "export", "--format", "JSON"]),
    ]);
    const lines = ndjson.stdout.trimEnd().split("\n");
    assert.deepEqual(json.json(), { items: lines.map((line) => JSON.parse(line)), next: null });

    const sorted = json.json().items.map((item) => Object.fromEntries(Object.entries(item).reverse()));
    project.write("pretty.json", JSON.stringify({ items: sorted }, null, 2));
    project.write("windows.ndjson", `\ufeff${lines.join("\r\n")}\r\n`);
    const [inStore, pretty, windows, cut, missing] = await Promise.all([
      cli(["approvals", "verify"]),
      cli(["approvals", "verify", "pretty.json"]),
      cli(["approvals", "verify", "windows.ndjson"]),
      cli(["approvals", "verify", "-"], { stdin: lines.slice(0, -1).join("\n") }),
      cli(["approvals", "verify", "nothing"]),
    ]);
    assert.match(inStore.stdout, /^The chain of 505 records is intact\. Its head is [\da-f]{64}\n$/);
    assert.deepEqual([pretty.stdout, windows.stdout], [inStore.stdout, inStore.stdout]);
    assert.deepEqual([cut.code, missing.code], [7, 8]);
    assert.match(cut.stderr, /removed from the end: there are 504 of 505/);
  });
});
