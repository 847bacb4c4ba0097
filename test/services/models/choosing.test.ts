import assert from "node:assert/strict";
import { gatewayOf, updatesUntil } from "../../support/gateway.ts";
import { palyraHome } from "../../support/home.ts";
import { modelServer } from "../../support/model-server/index.ts";

const times = (count, reply) => Array.from({ length: count }, () => reply);
const read = { calls: [{ name: "read_file", input: { path: "a" } }] };

/** `cheap/s` speaks Chat Completions and `dear/l` Anthropic's format. Time passes only in waits. */
async function twoProviders(top) {
  const [cheap, dear] = [await modelServer("chat"), await modelServer("anthropic")];
  const config = `${top}
[providers.cheap]
kind = "openai-compatible"
base_url = "${cheap.url}/v1"
models.s = { context_window = 100000, input_usd_per_mtok = 0.1, output_usd_per_mtok = 0.4, vision = false }
[providers.dear]
kind = "anthropic"
base_url = "${dear.url}"
models.l = { context_window = 200000, input_usd_per_mtok = 5, output_usd_per_mtok = 25, reasoning = true }`;
  const user = await palyraHome({ format: null, config, files: { a: "a" } });
  const clock = { time: Date.now(), now: () => clock.time, sleep: async (ms) => void (clock.time += ms) };
  const gateway = gatewayOf(user, { clock });
  const { id } = await gateway.call("sessions.open", { cwd: user.project.root });
  async function ask(text) {
    const { cursor } = await gateway.startRun({ session_id: id, prompt: [{ type: "text", text }] });
    const events = await updatesUntil(gateway, id, cursor);
    const notices = events.flatMap((event) => (event.type === "notice" ? event.text : [])).join("\n");
    return { ...events.at(-1), started: events[0], notices };
  }
  return { ...user, cheap, dear, clock, gateway, ask };
}

describe("failover", () => {
  const FALLBACK = 'model = "dear/l"\nfallback_models = ["cheap/s"]';

  it("goes on in mid-run in another format, says so, and rests the model that failed in every process", async () => {
    const { dear, cheap, ask, clock, cli } = await twoProviders(FALLBACK);
    dear.script({ thinking: "Hm.", ...read }, ...times(3, { status: 529 }));
    cheap.script(read, { text: "One." }, { text: "Two." });
    const first = await ask("Go.");
    assert.equal(first.status, "done");
    assert.match(first.notices, /dear\/l failed: .* Switching to cheap\/s\./);
    assert.match((await cli(["models", "list"])).stdout, /dear\/l .* premium +resting/);

    assert.equal((await cli(["runs", "list", "--json"])).json().items[0].model, "cheap/s");
    assert.match((await ask("More.")).notices, /dear\/l is resting/);
    assert.deepEqual([dear.requests.length, cheap.requests.length], [4, 3]);
    clock.time += 61_000;
    dear.script({ text: "Back." });
    assert.deepEqual([(await ask("Again.")).notices, dear.requests.length], ["", 5]);
  });

  it("leaves a rejected request to the user, and names each failure when no model answers", async () => {
    const { dear, cheap, ask } = await twoProviders(FALLBACK);
    dear.script({ status: 400, error: "Bad prompt." }, { status: 401 });
    assert.match((await ask("Go.")).error.message, /Bad prompt/);
    assert.equal(cheap.requests.length, 0);
    cheap.script({ status: 401 });
    assert.match((await ask("Go.")).error.message, /^No model answered\. dear\/l failed: .* cheap\/s failed: /);
  });

  it("outwaits a long rate limit when the fallback fails too", async () => {
    const { dear, cheap, ask } = await twoProviders(FALLBACK);
    const limited = { status: 429, headers: { "retry-after": "60" } };
    dear.script(limited, limited, { text: "Done." });
    cheap.script({ status: 401 });
    assert.equal((await ask("Go.")).status, "done");
  });
});

describe("the model auto", () => {
  const HARD = "Find the root cause of the deadlock, and refactor the scheduler.";

  it("chooses by complexity, stays on one model within a run, and records why", async () => {
    const { cheap, dear, ask } = await twoProviders('model = "Auto"');
    cheap.script(read, { text: "A." });
    dear.script(read, { text: "B." }, { text: "C." });
    assert.match(
      (await ask("What is in a?")).notices,
      /^Auto: Complexity 15 calls for the low tier.* cheap\/s is the cheapest/,
    );
    const { started } = await ask(HARD);
    assert.deepEqual([started.model, started.routing.complexity], ["dear/l", 70]);
    assert.equal((await ask("yes, do that")).started.model, "dear/l");
    assert.deepEqual([cheap.requests.length, dear.requests.length], [2, 3]);
  });

  it("passes over a model that is down, and explains itself without a request", async () => {
    const { cheap, dear, ask, cli } = await twoProviders('model = "auto"');
    cheap.script(...times(3, { status: 503 }));
    dear.script({ text: "Hello." });
    assert.equal((await ask("hi")).status, "done");
    assert.match((await cli(["models", "explain", "hi"])).stdout, /^dear\/l\n[^]*cheap\/s is resting after a failure/);
    assert.equal((await cli(["models", "status", "--json"])).json().model, "auto");
  });

  it("takes the fastest that fits when it optimises for latency", async () => {
    const { cheap, dear, ask, clock } = await twoProviders('model = "auto"\nrouting.optimize = "latency"');
    const after = (ms) => () => ((clock.time += ms), { text: "Hi." });
    cheap.script(after(900));
    dear.script(after(100), after(100));
    const models = [await ask("hi"), await ask("hi"), await ask("hi")].map(({ started }) => started.model);
    assert.deepEqual(models, ["cheap/s", "dear/l", "dear/l"]);
  });

  it("leaves out a model that has no key here, and says so", async () => {
    const { cheap, ask, cli } = await twoProviders('model = "auto"\nrouting.models = ["openai", "cheap/s"]');
    cheap.script({ text: "Hi." });
    const { status, notices } = await ask("hi");
    assert.equal(status, "done");
    assert.match(notices, /openai is left out: openai needs an API key/);
    assert.equal((await cli(["models", "status"])).stdout, "auto\n");
  });

  it("fails when none of its models has a key, or one names no provider", async () => {
    const explain = async (models) =>
      (await twoProviders(`model = "auto"\nrouting.models = ${models}`)).cli(["models", "explain"]);
    assert.deepEqual([(await explain('["openai"]')).code, (await explain('["cheap/s", "chaep/t"]')).code], [3, 2]);
  });

  it("compares no price with one that is unknown", async () => {
    const config = `[providers.llamacpp]\nbase_url = "https://llm.example"\nmodels.s.cost_tier = "low"`;
    const { cli } = await twoProviders(`model = "auto"\nrouting.models = ["dear/l", "llamacpp/s"]\n${config}`);
    assert.match((await cli(["models", "explain", "hi"])).stdout, /^llamacpp\/s\n[^]*dear\/l is of a higher tier than/);
  });

  it("says so when there is nothing to choose among", async () => {
    const { code, stderr } = await (
      await palyraHome({ format: null })
    ).cli(["agent", "run", "--model", "auto", "--prompt", "hi"]);
    assert.deepEqual([code, /routing\.models/.test(stderr)], [7, true]);
  });
});

describe("reasoning effort", () => {
  it("is a config option of a session whose model reasons, and reaches the request", async () => {
    const { session, dear } = await twoProviders('model = "dear/l"');
    const client = await session();
    const choice = { sessionId: client.sessionId, configId: "reasoning_effort", value: "low" };
    const { configOptions } = await client.request("session/set_config_option", choice);
    assert.deepEqual([configOptions.at(-1).category, configOptions.at(-1).currentValue], ["thought_level", "low"]);
    dear.script({ text: "Hi." });
    await client.prompt("hi");
    assert.match(JSON.stringify(dear.requests[0].body), /"effort":"low"/);
  });
});
