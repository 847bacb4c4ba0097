import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { prose, read, smallSession } from "../../agent/compaction/small-window.ts";
import { palyraHome } from "../../support/home.ts";
import { API_KEY } from "../../support/model-server/index.ts";
import { until } from "../../support/until.ts";

const call = (name, input) => ({ name, input });
const saveLast = ({ cli }) => cli(["case", "save", "last", "--out", "case.json"]);

async function replayLast(user) {
  assert.equal((await saveLast(user)).stderr, "");
  const { status, requests, calls, divergence } = (await user.cli(["case", "run", "case.json", "--json"])).json();
  assert.deepEqual([status, divergence], ["matched", null]);
  return [requests, calls];
}

async function withEdit() {
  const user = await palyraHome({ format: "anthropic", files: { "a.txt": "a\n", "AGENTS.md": "Be brief." } });
  const client = await user.session({ permission: "allow-once" });
  user.server.script(
    { text: "Hello." },
    { thinking: "Hm.", calls: [read("a.txt"), call("nonesuch", {}), call("read_file", "{"), call("shell", {})] },
    { calls: [call("write_file", { path: "b.txt", content: "b\n" }), call("shell", { command: "touch ran; false" })] },
    { text: "Done." },
  );
  await client.prompt("Hi.");
  await client.prompt("Write b.");
  return user;
}

describe("a case", () => {
  it("replays a run with no request and no effect, whatever the files are now", async () => {
    const user = await withEdit();
    for (const name of ["a.txt", "b.txt", "ran", "AGENTS.md"]) rmSync(user.project.path(name));
    assert.deepEqual(await replayLast(user), [3, 6]);
    assert.deepEqual(
      [user.server.requests.length, user.project.has("b.txt"), user.project.has("ran")],
      [4, false, false],
    );
    assert.equal((await user.cli(["runs", "list", "--json"])).json().items.length, 2);
  });

  it("names the first divergence, and exits 1", async () => {
    const user = await withEdit();
    await saveLast(user);
    const saved = user.project.read("case.json");
    const replayEdited = (edit) => {
      const edited = JSON.parse(saved);
      edit((type) => edited.events.find((event) => event.type === type), edited);
      user.project.write("case.json", `\ufeff${JSON.stringify(edited, null, 2).replaceAll("\n", "\r\n")}`);
      return user.cli(["case", "run", "case.json"]);
    };
    const other = await replayEdited((first) => (first("assistant.message").calls[0].arguments = '{"path":"z"}'));
    assert.equal(other.code, 1);
    assert.match(
      other.stdout,
      /Recorded: the call read_file \{"path":"a\.txt"\}\n +Replayed: the call read_file \{"path":"z"\}/,
    );
    const result = await replayEdited((first) => (first("tool.finished").output = "changed"));
    assert.match(result.stdout, /Recorded: another message 5 in request 2\n +Replayed: message 5: .*changed/);
    const short = await replayEdited((_, edited) => edited.events.splice(-2, 1));
    assert.match(short.stdout, /Recorded: the end of the run: done\n +Replayed: a request to the model/);
  });

  it("holds no key or likely secret, and still replays", async () => {
    const [token, password] = ["ghp_0123456789abcdefghij", "hunter2hunter2"];
    const user = await palyraHome({ files: { "a.txt": `${API_KEY} ${token}\n` } });
    user.server.script({ calls: [read("a.txt"), call("search", { pattern: token })] }, { text: `It is ${password}.` });
    await user.cli(["agent", "run", "--prompt", `Read it, for postgres://me:${password}@db/x`]);
    assert.deepEqual(await replayLast(user), [2, 2]);
    for (const secret of [API_KEY, token, password])
      assert.ok(!user.project.read("case.json").includes(secret), secret);
  });

  it("can be made of a run however it ended", async () => {
    const user = await palyraHome({ config: "max_steps = 6" });
    const run = async (...replies) => {
      user.server.script(...replies);
      await user.cli(["agent", "run", "--prompt", "Go."]);
      return replayLast(user);
    };
    const times = (count, reply) => Array.from({ length: count }, (_, index) => reply(index));
    assert.deepEqual(await run({ status: 400 }), [0, 0]);
    assert.deepEqual(await run({ text: "Torn", cut: true }, { text: "Cut", stop: "max_tokens" }), [1, 0]);
    assert.deepEqual(await run({ calls: [call("shell", { command: "touch x" })] }, { text: "Blocked." }), [2, 1]);
    assert.deepEqual(await run(...times(6, (index) => ({ calls: [read(`${index}`)] }))), [6, 6]);
    assert.deepEqual(await run(...times(5, () => ({ calls: [read("same")] }))), [5, 5]);
    assert.deepEqual(
      await run({ calls: [call("delegate", { task: "Look." })] }, { text: "Seen." }, { text: "Done." }),
      [2, 1],
    );

    const client = await user.session({ permission: "allow-once" });
    user.server.script({ calls: [call("shell", { command: "sleep 60" })] });
    void client.prompt("Wait.");
    await until(() => client.toolCalls()[0]?.status === "in_progress");
    await client.kill();
    assert.deepEqual(await replayLast(user), [1, 0]);
  });

  it("is not said to match if it holds a built-in command, which is not replayed", async () => {
    const user = await palyraHome();
    await (await user.session()).prompt("/undo");
    assert.equal((await saveLast(user)).code, 0);
    const { code, stdout, stderr } = await user.cli(["case", "run", "case.json"]);
    assert.deepEqual([code, stdout], [5, ""]);
    assert.equal(stderr, "palyra: Nothing was checked: this case holds the command /undo, which cannot be replayed.\n");
  });

  it("replays a run that was steered and compacted", async () => {
    const user = await smallSession();
    const steer = async () => {
      const [{ id }] = (await user.gateway.call("runs.list", {})).items;
      await user.gateway.steer(id, [{ type: "text", text: "Also this." }]);
      return { text: "Done with that." };
    };
    const steps = Array.from({ length: 12 }, (_, index) => ({ text: prose(600), calls: [read(`${index}`)] }));
    const last = [steer, () => ({ text: "Done." })];
    user.model.reply = () => steps.shift() ?? last.shift()();
    assert.ok((await user.ask("Go.")).compactions.length > 0);
    assert.deepEqual(await replayLast(user), [14, 12]);
  });

  it("is listed as unreadable if it is damaged or too new", async () => {
    const files = {
      "a.json": '{"format":"palyra-case","version":1}',
      "b.json": '{"format":"palyra-case","version":2}',
    };
    const { cli } = await palyraHome({ format: null, files });
    assert.match((await cli(["case", "list", "."])).stdout, /\na\.json +unreadable\s+b\.json +unreadable/);
  });

  it("is listed, and never takes the place of another kind of file", async () => {
    const user = await withEdit();
    await user.cli(["case", "save", "LAST"]);
    assert.match((await user.cli(["case", "list"])).stdout, /\.palyra\/cases\/\w{8}\.json .* done +Write b\./);
    assert.equal((await user.cli(["case", "save", "last", "--out", "a.txt"])).code, 7);
    assert.equal(user.project.read("a.txt"), "a\n");
    assert.match((await user.cli(["case", "run", "a.txt"])).stderr, /not valid JSON/);
  });
});
