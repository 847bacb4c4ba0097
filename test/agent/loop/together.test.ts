import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { Store } from "../../../core/platform/store/store.ts";
import { afterTest } from "../../support/cleanup.ts";
import { gatewayOf } from "../../support/gateway.ts";
import { palyraHome } from "../../support/home.ts";
import { FORMATS } from "../../support/model-server/index.ts";
import { toolResults } from "../../support/tool-results.ts";
import { until } from "../../support/until.ts";

const shell = (command, more?) => ({ name: "shell", input: { command, ...more } });
const read = (path) => ({ name: "read_file", input: { path } });
const write = (path, content) => ({ name: "write_file", input: { path, content } });
const explore = (task) => ({ name: "delegate", input: { task, agent: "explore" } });
const alphabetically = (a, b) => (a < b ? -1 : 1);
const statuses = (client) => client.toolCalls().map(({ status }) => status);
const hasRunning = (client, count) => statuses(client).filter((status) => status === "in_progress").length === count;
const taskOf = ({ messages }) => /You are a subagent.*?\\n\\n([\w ]+)/.exec(JSON.stringify(messages[0]))?.[1];

/** `cat NAME` goes on until the test calls `release(NAME)`. */
async function withPipes(names, options) {
  const user = await palyraHome(options);
  execFileSync("mkfifo", names, { cwd: user.project.root });
  return { ...user, release: (name) => writeFile(user.project.path(name), `${name}\n`) };
}

/** The parent makes `calls`, and then ends. `explorer` answers each request of a subagent. */
function script(server, calls, explorer) {
  const answer = (request) => {
    server.script(answer);
    if (taskOf(request)) return explorer(taskOf(request), request);
    return request.messages.at(-1).role === "tool" ? { text: "Done." } : { calls };
  };
  server.clear();
  server.script(answer);
}

describe("the calls of one reply", () => {
  for (const format of FORMATS) {
    it(`run together if they only read, and the model gets their results in order (${format})`, async () => {
      const { server, session, release } = await withPipes(["a", "b", "c"], { format });
      const client = await session();
      script(
        server,
        ["a", "b", "c"].map((name) => shell(`echo begun; cat ${name}`)),
      );
      const turn = client.prompt("Go.");
      await until(() => hasRunning(client, 3));
      for (const [index, name] of ["c", "a", "b"].entries()) {
        await release(name);
        await until(() => hasRunning(client, 2 - index));
      }
      await turn;
      assert.deepEqual(toolResults(server), ["begun\na", "begun\nb", "begun\nc"]);
    });
  }

  it("run alone and in order if they change something", async () => {
    const config = `approvals = { default_mode = "accept-edits" }`;
    const { server, session, release, project } = await withPipes(["pipe"], { config });
    const client = await session({ permission: "allow-once" });
    const calls = [
      shell("cat pipe; ls"),
      read("new.txt"),
      write("new.txt", "1\n"),
      read("new.txt"),
      shell("echo 2 > new.txt"),
    ];
    script(server, [...calls, shell("cat new.txt")]);
    const turn = client.prompt("Go.");
    await until(() => statuses(client)[1] === "failed");
    assert.deepEqual([statuses(client), existsSync(project.path("new.txt"))], [["in_progress", "failed"], false]);
    await release("pipe");
    await turn;
    const results = toolResults(server);
    assert.deepEqual([results[0], results[3], results[5]], ["pipe\npipe", "1\t1", "2"]);
  });

  it("are at most eight at a time", async () => {
    const names = "abcdefghi".split("");
    const { server, session, release } = await withPipes(names);
    const client = await session();
    script(
      server,
      names.map((name) => shell(`cat ${name}`)),
    );
    const turn = client.prompt("Go.");
    await until(() => hasRunning(client, 8));
    await release("d");
    await until(() => statuses(client).length === 9);
    const updates = client.updates("tool_call", "tool_call_update");
    const firstEnd = updates.findIndex(({ status }) => status === "completed");
    assert.ok(firstEnd < updates.findIndex(({ title }) => title === "cat i"));
    await Promise.all([turn, ...names.filter((name) => name !== "d").map(release)]);
    assert.deepEqual(toolResults(server), names);
  });

  it("keep a question open while the others print and end", async () => {
    const { server, session, release } = await withPipes(["pipe"], { files: { ".env": "A=1\n" } });
    const client = await session();
    script(server, [shell("cat pipe"), read(".env")]);
    const turn = client.prompt("Go.");
    const request = await client.permissionRequest();
    await release("pipe");
    await until(() => statuses(client)[0] === "completed");
    client.answer(request, "allow-once");
    await turn;
    assert.deepEqual(toolResults(server), ["pipe", "1\tA=1"]);
  });

  for (const ending of ["cancel", "kill"]) {
    it(`each keep their own output and get a result after a ${ending}`, async () => {
      const { server, session, acp } = await palyraHome();
      let client = await session();
      script(server, [shell("echo one; sleep 60"), shell("echo two"), shell("echo three; sleep 60"), write("a", "")]);
      const turn = client.prompt("Go.");
      await until(() =>
        ["one", "three"].every((word) =>
          JSON.stringify(client.toolCalls().map(({ content }) => content)).includes(word),
        ),
      );
      await until(() => statuses(client)[1] === "completed");
      if (ending === "cancel") {
        client.cancel();
        assert.deepEqual(await turn, { stopReason: "cancelled" });
      } else {
        const { sessionId } = client;
        await client.kill();
        client = await acp();
        await client.load(sessionId);
      }
      server.clear();
      server.script({ text: "Yes." });
      await client.prompt("Still there?");
      const results = server.requests.at(-1).messages.filter(({ role }) => role === "tool");
      assert.deepEqual(
        results.map(({ text }) => text.replace(/(?<=Interrupted).*/, "").replace(/\n+/, "\n")),
        ["one\n[Interrupted", "two", "three\n[Interrupted", "Interrupted"],
      );
    });
  }

  it("each get what their own hook has to say, and the hooks take turns", async () => {
    const hook = `mkdir ../lock || exit 0; sleep 0.05; rmdir ../lock; grep -o 'about-[ab]' | head -1; exit 1`;
    const config = `[[hooks.after_tool]]\ncommand = ${JSON.stringify(hook.replaceAll("../lock", "$HOME/lock"))}`;
    const { server, session } = await palyraHome({ config, files: { "about-a": "", "about-b": "" } });
    script(server, [read("about-a"), read("about-b")]);
    await (await session()).prompt("Go.");
    assert.deepEqual(
      toolResults(server).map((text) => text.match(/about-[ab]$/gm)),
      [["about-a"], ["about-b"]],
    );
  });

  it("are told apart in a terminal, and stored and replayed in order", async () => {
    const { server, start, cli, release, project } = await withPipes(["a", "b"]);
    script(server, [shell("cat a"), shell("cat b; false")]);
    const child = start(["agent", "run", "--prompt", "Go.", "--session-key", "k"], { stdin: "" });
    child.stdin.end();
    let shown = "";
    child.stderr.on("data", (chunk) => (shown += chunk));
    await release("b");
    await until(() => shown.includes("Exit code 1."));
    await release("a");
    await child.exited;
    assert.ok(shown.includes("$ cat a\n$ cat b; false\nb\n  Exit code 1.\n… cat a\na\n"), shown);

    const [{ id }] = (await cli(["sessions", "list", "--json"])).json().items;
    const { stdout } = await cli(["sessions", "export", id, "--format", "markdown"]);
    assert.deepEqual(stdout.match(/^(\$ cat )?[ab]\b/gm), ["$ cat a", "a", "$ cat b", "b"]);
    assert.equal((await cli(["case", "save", "last", "--out", project.path("case.json")])).code, 0);
    assert.equal((await cli(["case", "run", project.path("case.json")])).code, 0);
  });
});

describe("explorers", () => {
  it("run together, up to eight, each with its own conversation and only the tools that read", async () => {
    const tasks = "123456789".split("").map((n) => `Task ${n}`);
    const { server, session } = await palyraHome({
      files: Object.fromEntries(tasks.map((task) => [task, `In ${task}`])),
    });
    const client = await session();
    const [asking, reported] = [new Set(), []];
    script(server, tasks.map(explore), async (task, { messages }) => {
      if (messages.length > 1) return reported.push(task) && { text: `Found: ${messages.at(-1).text}` };
      assert.ok(asking.add(task).size <= 8 || reported.length > 0);
      await until(() => asking.size >= 8);
      return { text: "Looking.", calls: [{ ...read(task), id: "same" }] };
    });
    await client.prompt("Go.");

    assert.deepEqual(
      toolResults(server),
      tasks.map((task) => `Found: 1\tIn ${task}`),
    );
    assert.deepEqual(server.requests[1].tools, ["read_file", "list_files", "search", "shell", "web_fetch", "recall"]);
    assert.equal(client.text(), "Done.");
    assert.deepEqual(
      client
        .toolCalls()
        .map(({ title }) => title)
        .sort(alphabetically),
      [...tasks.map((task) => `Explore: ${task}`), ...tasks.map((task) => `↳ [${task}] Read ${task}`)],
    );
  });

  it("stream at the same time, each into its own session", async () => {
    const { server, session, acp } = await palyraHome();
    const options = { capabilities: { subagents: {} } };
    const client = await session(options);
    script(server, [explore("A"), explore("B")], (task) => ({ text: [task, "…"], hang: true }));
    const said = (editor) => {
      const chunks = editor
        .received("session/update")
        .filter(({ params }) => params.update.sessionUpdate === "agent_message_chunk");
      const texts = new Map();
      for (const { params } of chunks)
        texts.set(params.sessionId, (texts.get(params.sessionId) ?? "") + params.update.content.text);
      return [...texts.values()].sort(alphabetically);
    };
    const turn = client.prompt("Go.");
    await until(() => said(client).join() === "A…,B…");
    client.cancel();
    assert.deepEqual(await turn, { stopReason: "cancelled" });

    const reloaded = await acp(options);
    await reloaded.load(client.sessionId);
    assert.deepEqual(said(reloaded), ["A…", "B…"]);
    assert.deepEqual(statuses(reloaded), ["failed", "failed"]);
  });

  it("change nothing in any mode, and a script's run is not blocked by that", async () => {
    const config = `approvals = { default_mode = "full-access", enable_full_access = true }`;
    const { server, cli, project } = await palyraHome({ config });
    const attempts = [
      write("a", "a"),
      shell("touch a"),
      shell("echo a > a"),
      shell("sleep 9", { background: true }),
      explore("B"),
      shell("echo a"),
    ];
    script(server, [{ name: "delegate", input: { task: "A", agent: "Explore" } }], (_, { messages }) =>
      messages.length > 1
        ? { text: messages.slice(2).map(({ text }) => `${text.slice(0, 16)}|`) }
        : { calls: attempts },
    );
    assert.equal((await cli(["agent", "run", "--prompt", "Go."])).code, 0);
    assert.deepEqual(toolResults(server), [`There is no tool|${"Nothing ran: you|".repeat(3)}There is no tool|a|`]);
    assert.equal(existsSync(project.path("a")), false);
  });

  it("ask one question at a time, and a rule from one answer settles the others", async () => {
    const { server, session } = await palyraHome({ files: { ".env": "A=1\n" } });
    const client = await session();
    script(server, ["A", "B", "C"].map(explore), (_, { messages }) =>
      messages.length > 1 ? { text: messages.at(-1).text } : { calls: [read(".env")] },
    );
    const turn = client.prompt("Go.");
    await until(() => server.requests.length === 4);
    client.answer(await client.permissionRequest(), "allow-session");
    await turn;
    assert.equal(client.received("session/request_permission").length, 1);
    assert.deepEqual(toolResults(server), ["1\tA=1", "1\tA=1", "1\tA=1"]);
  });

  it("count as one failure of a model when an outage fails them all", async () => {
    const user = await palyraHome({ config: `fallback_models = ["deterministic"]` });
    const asking = new Set();
    script(user.server, ["A", "B", "C"].map(explore), async (task) => {
      asking.add(task);
      await until(() => asking.size === 3);
      return { status: 503, headers: { "retry-after-ms": "1" } };
    });
    const client = await user.session();
    await client.prompt("Go.");
    const switched = [...client.text().matchAll(/> (\w): .*Switching to/g)].map(([, name]) => name);
    assert.deepEqual(switched.sort(), ["A", "B", "C"]);
    const store = new Store(user.env.PALYRA_STATE_ROOT);
    afterTest(() => store.close());
    assert.deepEqual(store.all("SELECT max(failures) AS most FROM model_health")[0].most, 1);
  });

  it("meet a budget with one question between them, and all stop if it is denied", async () => {
    const user = await palyraHome();
    const budget = { name: "cap", metric: "tokens", interval: "run", hard: 100, action: "ask" };
    await gatewayOf(user).call("budgets.set", budget);
    const client = await user.session({ permission: "reject-once" });
    script(user.server, ["A", "B", "C"].map(explore), () => ({ text: "Report." }));
    await assert.rejects(client.prompt("Go."), /Over budget/);
    assert.deepEqual([client.received("session/request_permission").length, user.server.requests.length], [1, 1]);
  });
});
