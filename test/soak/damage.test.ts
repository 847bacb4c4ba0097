import assert from "node:assert/strict";
import { closeSync, openSync, readFileSync, renameSync, statSync, truncateSync, writeSync } from "node:fs";
import { Store } from "../../core/platform/store/store.ts";
import { listening } from "../app/serving.ts";
import { palyraHome } from "../support/home.ts";

const DAMAGED = /Cannot use \S+palyra\.db: .+\. It is damaged: move it aside, with any palyra\.db-wal, /;
const RUN = ["agent", "run", "--session-key", "main", "--prompt"];
const SERVE = ["gateway", "run", "--port", "0", "--http-port", "0"];
const PAGE_BYTES = 4096;
const ANSWER = `${"A long answer. ".repeat(1000)}MIDDLE${" It goes on.".repeat(1000)}`;

function overwrite(file, position, length) {
  const handle = openSync(file, "r+");
  writeSync(handle, Buffer.alloc(length), 0, length, position);
  closeSync(handle);
}

function startOfTable(stateRoot, name) {
  const store = new Store(stateRoot);
  const { rootpage } = store.get("SELECT rootpage FROM sqlite_schema WHERE name = ?", name);
  store.close();
  return (rootpage - 1) * PAGE_BYTES;
}

async function withHistory() {
  const user = await palyraHome();
  user.server.script({ text: ANSWER });
  await user.cli([...RUN, "One."]);
  const [{ id }] = (await user.cli(["sessions", "list", "--json"])).json().items;
  return { ...user, id, file: user.home.path("state/palyra.db") };
}

describe("a damaged store", () => {
  const unopenable = {
    "is cut off half way": ({ file }) => truncateSync(file, statSync(file).size / 2),
    "is cut off inside its header": ({ file }) => truncateSync(file, 50),
    "has its header overwritten": ({ file }) => overwrite(file, 0, 100),
  };
  for (const [name, damage] of Object.entries(unopenable)) {
    it(`that ${name} is refused by the CLI, an editor and the gateway, and left as it is`, async () => {
      const user = await withHistory();
      damage(user);
      const bytes = readFileSync(user.file);
      for (const args of [[...RUN, "Two."], SERVE]) {
        const { code, stderr } = await user.cli(args);
        assert.match(stderr, DAMAGED);
        assert.equal(code, 1);
      }
      await assert.rejects(user.session(), { message: DAMAGED });
      assert.ok(readFileSync(user.file).equals(bytes));
    });
  }

  const unreadable = {
    "a page of a table": ({ file, env }) => overwrite(file, startOfTable(env.PALYRA_STATE_ROOT, "events"), PAGE_BYTES),
    "the text of a row": ({ file }) => overwrite(file, readFileSync(file).lastIndexOf("MIDDLE"), 6),
  };
  for (const [name, damage] of Object.entries(unreadable)) {
    it(`in ${name} is named by whatever reads it, and by the doctor`, async () => {
      const user = await withHistory();
      await user.cli(["gateway", "workspaces", "add", user.project.root]);
      damage(user);
      assert.match((await user.cli([...RUN, "Two."])).stderr, DAMAGED);
      assert.match((await user.cli(["doctor"])).stdout, DAMAGED);
      const { grpc_url } = await listening(user, SERVE);
      for (const args of [[], ["--gateway", grpc_url]]) {
        await assert.rejects((await user.acp({ args })).load(user.id), { message: DAMAGED });
      }
      assert.equal(user.server.requests.length, 1);
    });
  }

  it("that is emptied keeps its log, which has the latest writes", async () => {
    const { session, cli, home } = await palyraHome();
    await (await session()).kill();
    truncateSync(home.path("state/palyra.db"), 0);
    const log = home.bytes("state/palyra.db-wal");
    assert.match((await cli(["sessions", "list"])).stderr, DAMAGED);
    assert.ok(home.bytes("state/palyra.db-wal").equals(log));
  });

  it("gives way to a backup, in an editor that has met the damage", async () => {
    const user = await withHistory();
    await user.cli(["store", "backup", user.home.path("backup.db")]);
    overwrite(user.file, 0, 100);
    const client = await user.acp();
    await assert.rejects(client.load(user.id), { message: DAMAGED });
    renameSync(user.file, user.home.path("aside.db"));
    renameSync(user.home.path("backup.db"), user.file);
    await client.load(user.id);
    assert.equal(client.text(), ANSWER);
  });
});
