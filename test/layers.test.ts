import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";

const CORE = new URL("../core/", import.meta.url);
const LAYERS = ["base", "schema", "platform", "services", "agent", "features", "app"];

/** The folder that owns each shared table, followed by the other places that may query it. */
const TABLES = {
  // `platform` and `usage` lie below `sessions`, and cannot import it. The archive copies whole tables.
  runs: ["services/sessions/", "features/archive/", "platform/gateway-listener.ts"],
  sessions: ["services/sessions/", "features/archive/", "platform/remote-scope.ts", "services/usage/"],
  events: ["services/sessions/", "features/archive/"],
  approvals: ["services/inbox/"],
  // The rows that are a chat's posts have columns of their own, which `channels` adds.
  outbox: ["platform/outbox/", "features/channels/"],
};

function sources() {
  const files = readdirSync(CORE, { recursive: true }).map((name) => name.replaceAll("\\", "/"));
  return files.filter((file) => file.endsWith(".ts"));
}

/** Every import within `core` as `[from, to]`, also of types and on first use. Operations rank as `app`. */
function imports() {
  return sources()
    .filter((file) => !file.endsWith("operations.ts"))
    .flatMap((file) => {
      const found = readFileSync(new URL(file, CORE), "utf8").matchAll(/(?:from |import\()"(\.[^"]+\.ts)"/g);
      return [...found].map(([, path]) => [file, posix.join(posix.dirname(file), path)]);
    });
}

function rankOf(file) {
  return LAYERS.indexOf(file.endsWith("operations.ts") ? "app" : file.split("/")[0]);
}

/** A layer's own files count as one folder, and so does all of `agent`. */
function folderOf(file) {
  const [layer, folder, rest] = file.split("/");
  return rest === undefined || layer === "agent" ? layer : `${layer}/${folder}`;
}

function findCycle(edges, path = []) {
  const next = path.length === 0 ? edges.keys() : (edges.get(path.at(-1)) ?? []);
  for (const folder of next) {
    const cycle = path.includes(folder) ? [...path, folder] : findCycle(edges, [...path, folder]);
    if (cycle) return cycle;
  }
  // No cycle passes through it, so it need not be visited again.
  edges.delete(path.at(-1));
  return undefined;
}

describe("the layers of core", () => {
  it("are all that is at its top", () => {
    assert.deepEqual(readdirSync(CORE).sort(), LAYERS.toSorted());
  });

  it("import only downward", () => {
    assert.ok(imports().length > 1000);
    assert.deepEqual(
      imports().filter(([from, to]) => rankOf(to) > rankOf(from)),
      [],
    );
  });

  it("have no cycle between their folders", () => {
    const edges = new Map();
    for (const [from, to] of imports().map((pair) => pair.map(folderOf))) {
      if (from !== to) edges.set(from, (edges.get(from) ?? new Set()).add(to));
    }
    assert.equal(findCycle(edges)?.join(" -> "), undefined);
  });

  for (const [table, places] of Object.entries(TABLES)) {
    it(`query the table ${table} from ${places[0]}`, () => {
      const query = new RegExp(`\\b(FROM|JOIN|INTO|UPDATE)\\s+${table}\\b`);
      const found = sources()
        .filter((file) => !/(tables|migrations)\.ts$/.test(file))
        .filter((file) => query.test(readFileSync(new URL(file, CORE), "utf8")))
        .map((file) => places.find((place) => file.startsWith(place)) ?? file);
      assert.deepEqual(new Set(found), new Set(places));
    });
  }
});
