// npx tsx test/bench/memory.ts
import { writeFileSync } from "node:fs";
import { Store } from "../../core/platform/store/store.ts";
import { scopesIn, seqsIn } from "../../core/services/memory/notes.ts";
import { saveVectors } from "../../core/services/memory/vectors.ts";
import { embeddingServer, notebook } from "../services/memory/notebook.ts";
import { mochaHooks } from "../support/cleanup.ts";

const NOTES = 100_000;
const WORDS_IN_NOTE = 25;
const VOCABULARY = 50_000;
const DIMENSIONS = 768;

let state = 7;
const random = () => (state = (state * 48_271) % 2_147_483_647) / 2_147_483_647;
const times = (length, make) => Array.from({ length }, (_, n) => make(n));
/** Made-up words, of which the commoner are the shorter. */
const word = (rank) => `w${rank.toString(36).replace(/\d/g, (digit) => `q${"abcdfghjkm"[digit]}`)}x`;
/** By Zipf's law, so the commonest word is in four notes of five. */
const prose = (length) => times(length, () => word(Math.floor(VOCABULARY ** random()))).join(" ");
const vector = () => times(DIMENSIONS, () => random() - 0.5);

const QUERIES = {
  "a rare word": (n) => word(20_000 + n),
  "a word that every note has": () => "note",
  "the ten commonest words": () => times(10, (n) => word(n + 1)).join(" "),
  "the hundred commonest words": () => times(100, (n) => word(n + 1)).join(" "),
  "a question of 12 words": () => prose(12),
  "a message of 300 words": () => prose(300),
  "a paste of 20,000 words": () => prose(20_000),
};

async function measure(name, count, prepare, work) {
  const samples = [];
  for (let n = 0; n < count; n++) {
    const input = await prepare(n);
    const start = performance.now();
    await work(input);
    samples.push(performance.now() - start);
  }
  samples.sort((a, b) => a - b);
  const [median, worst] = [samples[count >> 1], samples.at(-1)].map((ms) => ms.toFixed(1));
  console.log(`${name}: median ${median} ms, worst ${worst} ms (${count} samples)`);
}

const { add, call, find, env } = await notebook();
const oldest = times(200, () => prose(WORDS_IN_NOTE));
for (const text of oldest) await add(`note ${text}`);
for (let part = 0; part < 100; part++) {
  const text = times((NOTES - oldest.length) / 100, () => `# note\n${prose(WORDS_IN_NOTE)}`).join("\n\n");
  await add(text, { file: `/${part}.md`, scope: part % 10 === 0 ? "user" : "workspace" });
}
console.log((await call("status")).notes);

async function search(query) {
  const { items, warnings } = await call("search", { query });
  if (items.length === 0 || warnings.length > 0) throw new Error(`No sound result for ${query}: ${warnings.join()}`);
}
for (const [name, query] of Object.entries(QUERIES)) await measure(`Full text, ${name}`, 21, query, search);

// Speed comes from not reading all of a common word's notes, which costs the oldest ones most.
let found = 0;
for (const text of oldest) found += Number((await find(text.split(" ", 5).join(" "))).includes(`note ${text}`));
console.log(`Of the ${oldest.length} oldest notes, five of their words put ${found} in the first ten`);

const store = new Store(env.PALYRA_STATE_ROOT);
const seqs = seqsIn(store, scopesIn(store, {}));
while (seqs.length > 0)
  saveVectors(store, "vectors/small", new Map(seqs.splice(0, 1000).map((seq) => [seq, vector()])));
store.close();
const endpoint = Object.assign(await embeddingServer(), { vectorOf: vector });
writeFileSync(env.PALYRA_CONFIG, endpoint.config());
await measure(`Hybrid, ${DIMENSIONS} dimensions, from an endpoint on loopback`, 7, () => prose(12), search);

const newNote = async () => [(await add(prose(WORDS_IN_NOTE))).id];
await measure("Deleting a note", 7, newNote, (ids) => call("delete", { ids }));
await measure(
  "Purging 998 notes",
  3,
  (n) => `/${n}.md`,
  (file) => call("purge", { file }),
);
await mochaHooks.afterEach();
