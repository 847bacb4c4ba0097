import assert from "node:assert/strict";
import * as z from "zod";
import { runLoop } from "../../../core/agent/loop/loop.ts";
import { RunJournal, RunLog } from "../../../core/agent/loop/run-log.ts";
import { BackgroundCommands } from "../../../core/agent/tools/background-commands.ts";
import { tool } from "../../../core/agent/tools/tool.ts";
import { Engine } from "../../../core/app/engine.ts";
import { systemClock } from "../../../core/base/clock.ts";
import { Mutex } from "../../../core/base/mutex.ts";
import { Settings } from "../../../core/schema/settings/settings.ts";
import { Sandbox } from "../../../core/services/sandbox/sandbox.ts";
import { afterTest } from "../../support/cleanup.ts";
import { folder } from "../../support/folder.ts";

const prompt = (text) => ({ type: "user.message", prompt: [{ type: "text", text }] });
const ping = (serial) => ({ id: `call_${serial}`, name: "ping", arguments: JSON.stringify({ serial }) });

/**
 * The loop on a host that keeps its journal in an array, with one tool. `callsOf` gives the calls of the model's nth
 * reply, and `adjust` what replaces parts of the host. `steps` is what has happened, in order.
 */
function loopWith(callsOf, adjust = (_host, _store) => ({})) {
  const [journal, steps, requests] = [[], [], []];
  const store = (event) => void journal.push({ ...event, seq: journal.length + 1, run_id: "run", at: "" });
  const record = (step, result) => (steps.push(step), result);
  const host = {
    history: async (afterSeq) => journal.slice(afterSeq),
    append: async (_, event) => record(event.type, store(event)),
    stream: async () => {},
    effectiveMode: async () => ({ mode: "ask" }),
    authorize: async () => record("authorize", { allowed: true, read_only: true }),
    reserve: async () => record("reserve", { outcome: "granted", warnings: [] }),
    settle: async () => record("settle"),
    admitInputs: async () => record("admitInputs"),
    closeInputs: async () => record("closeInputs"),
  };
  const model = {
    name: "test/scripted",
    limits: async () => ({ contextWindow: Infinity, maxOutputTokens: null }),
    cost: async () => null,
    reply: async (request) => record("reply", { calls: callsOf(requests.push(request)), stop: "end" }),
  };
  const execute = async () => record("execute", { output: "pong" });
  const plan = () => ({ title: "Ping", action: { type: "lookup" }, execute });

  const { root, path } = folder();
  const engine = new Engine({ PALYRA_STATE_ROOT: path("state"), PALYRA_CONFIG: path("config.toml") }, systemClock);
  afterTest(() => engine.close());
  const adjusted = { ...host, ...adjust(host, store) };
  const run = {
    sessionId: "session",
    host: adjusted,
    log: new RunLog(new RunJournal(adjusted, assert.ifError)),
    afterHooks: new Mutex(),
    model,
    tools: [tool({ name: "ping", description: "Ping.", input: z.object({ serial: z.int() }), plan })],
    settings: Settings.parse({}),
    workspace: { root, services: engine.services() },
    configFolder: root,
    outputFolder: root,
    background: new BackgroundCommands(root),
    sandbox: new Sandbox("session"),
    audience: "chat",
    env: {},
    clock: systemClock,
    signal: new AbortController().signal,
  };
  store(prompt("Go."));
  return { run: () => runLoop(run), journal, steps, requests };
}

const pingOnce = (serial) => (serial === 1 ? [ping(1)] : []);

describe("the loop and its host", () => {
  it("reserves before a request, and has a call authorized and stored before it acts", async () => {
    const { run, steps } = loopWith(pingOnce);
    assert.deepEqual(await run(), { status: "done" });
    const request = ["reserve", "reply", "settle", "assistant.message"];
    const call = ["authorize", "tool.started", "execute", "tool.finished"];
    assert.deepEqual(steps.slice(steps.indexOf("reserve")), [
      ...request,
      ...call,
      "admitInputs",
      ...request,
      "closeInputs",
      "admitInputs",
    ]);
  });

  it("does not run a call whose start could not be stored", async () => {
    const { run, steps } = loopWith(pingOnce, (host) => ({
      append: (ordinal, event) =>
        event.type === "tool.started" ? Promise.reject(new Error("The disk is full.")) : host.append(ordinal, event),
    }));
    await assert.rejects(run(), { message: "The disk is full." });
    assert.equal(steps.at(-1), "authorize");
  });

  it("does not run a call that is refused, and tells the model why", async () => {
    const authorize = async () => ({ allowed: false, message: "Not today." });
    const { run, steps, requests } = loopWith(pingOnce, () => ({ authorize }));
    await run();
    assert.equal(steps.includes("execute"), false);
    assert.match(JSON.stringify(requests[1].messages.at(-1)), /Not today\./);
  });

  it("answers a message that is admitted just as it would end", async () => {
    const waiting = [prompt("One more thing.")];
    const { run, requests } = loopWith(
      () => [],
      (_, store) => ({ admitInputs: async () => waiting.splice(0).forEach(store) }),
    );
    await run();
    assert.equal(requests.length, 2);
    assert.match(JSON.stringify(requests[1].messages.at(-1)), /One more thing\./);
  });

  it("pauses after 500 steps, unless the settings say otherwise", async () => {
    const { run, requests, journal } = loopWith((serial) => [ping(serial)]);
    assert.deepEqual([await run(), requests.length], [{ status: "done", limit: "max_steps" }, 500]);
    assert.match(journal.at(-1).text, /limit of 500 steps/);
  });
});
