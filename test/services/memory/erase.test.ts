import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Store } from "../../../core/platform/store/store.ts";
import { notebook } from "./notebook.ts";

/** Digits, which are indexed as they are written. */
const secret = (n) =>
  BigInt(`0x${createHash("sha256").update(`${n}`).digest("hex")}`)
    .toString()
    .slice(1, 25);

function onDisk({ PALYRA_STATE_ROOT: root }) {
  const files = readdirSync(root).filter((name) => /^palyra\.db(-wal)?$/.test(name));
  return files.map((name) => readFileSync(join(root, name), "latin1")).join("");
}

describe("deleting notes", () => {
  it("zeroes their text and words in the store's files, while it is open", async () => {
    const { add, call, find, env } = await notebook();
    const notes = [];
    for (let n = 0; n < 400; n++) notes.push(await add(`${secret(n)} ${"filler ".repeat((n * 37) % 90)}`));
    // The index leaves out what a word shares with the one before it.
    const kept = () => {
      const bytes = onDisk(env);
      return notes.flatMap((_, n) => (bytes.includes(secret(n).slice(8)) ? n : []));
    };
    assert.equal(kept().length, 400);

    for (const remainder of [1, 3, 2]) {
      const ids = notes.filter((_, n) => n % 4 === remainder).map(({ id }) => id);
      assert.deepEqual((await call("delete", { ids })).warnings, []);
    }
    // SQLite can leave a copy behind when it moves a row to another page.
    assert.ok(kept().filter((n) => n % 4 !== 0).length < 10);
    assert.deepEqual(await find(secret(1)), []);
    assert.deepEqual(await find(secret(4)), [notes[4].text]);

    await call("purge", {});
    assert.ok(kept().length < 10);
    const store = new Store(env.PALYRA_STATE_ROOT);
    assert.equal(store.get("PRAGMA integrity_check").integrity_check, "ok");
    store.close();
  });

  it("deletes none if one of the ids is unknown", async () => {
    const { add, call, all } = await notebook();
    const { id } = await add("stays");
    await assert.rejects(call("delete", { ids: [id, "zz"] }), /There is no note "zz"/);
    assert.deepEqual(await all(), ["stays"]);
  });

  it("purges by age", async () => {
    let now = Date.parse("2030-01-01");
    const { add, call, all } = await notebook(["old"], { clock: { now: () => now } });
    now += 10_000;
    await add("new");
    assert.equal((await call("purge", { older_than_ms: 5000 })).deleted, 1);
    assert.deepEqual(await all(), ["new"]);
  });
});
