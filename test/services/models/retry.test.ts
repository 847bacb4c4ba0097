import assert from "node:assert/strict";
import { systemClock } from "../../../core/base/clock.ts";
import { withRetries } from "../../../core/services/models/retry.ts";
import { API_KEY, FORMATS } from "../../support/model-server/index.ts";
import { instantClock, scripted } from "./conversation.ts";

const NOW = Date.parse("2030-01-01T00:00:00Z");

async function retried(format, replies, options?) {
  const { server, provider, talk } = await scripted(format, replies, options);
  const clock = instantClock(NOW);
  const notices = [];
  const onRetry = async (notice) => void notices.push(notice);
  talk.messages.push({ role: "user", parts: ["go"] });
  const outcome = await withRetries(() => talk.step(), { clock, signal: new AbortController().signal, onRetry }).catch(
    (error) => error,
  );
  return { outcome, notices, provider, sleeps: clock.sleeps, requests: server.requests.length };
}

for (const format of FORMATS) {
  describe(`failures in ${format}`, () => {
    it("retries an overload inside a stream, and says so", async () => {
      const overload = { text: "Ha", error: { status: 529, type: "overloaded_error", message: "Overloaded" } };
      const { outcome, notices, provider } = await retried(format, [overload, { text: "ok" }]);
      assert.equal(outcome.text, "ok");
      assert.deepEqual(notices, [`${provider} is overloaded (529). Retrying in 1 s, attempt 2 of 5.`]);
    });

    it("shows a 400 inside a stream, without a retry", async () => {
      const { outcome, provider } = await retried(format, [{ error: { status: 400, message: "Bad role." } }]);
      assert.deepEqual(
        [outcome.kind, outcome.message],
        ["invalid", `${provider} rejected the request (400). It said: "Bad role."`],
      );
    });

    it("gives up on a lasting failure", async () => {
      const { outcome, sleeps } = await retried(format, Array(9).fill({ status: 500, error: "Oops." }));
      assert.deepEqual([outcome.kind, sleeps], ["connectivity", [1000, 2000, 4000, 8000]]);
      assert.match(outcome.message, /failed \(500\)\. Gave up after 5 attempts\..*Oops/);
    });

    it("gives up on a stream that goes silent", async () => {
      const silent = Array(9).fill({ text: "One", hang: true });
      const { outcome, requests } = await retried(format, silent, { table: "idle_timeout_seconds = 0.05" });
      assert.deepEqual([outcome.kind, requests], ["connectivity", 3]);
      assert.match(outcome.message, /sent nothing for 0.05 s\..*raise providers\.\w+\.idle_timeout_seconds/);
    });

    it("names the key's variable and never the key", async () => {
      const { outcome, requests } = await retried(format, [{ status: 401, error: `Wrong key ${API_KEY}.\u001b[2J` }]);
      assert.deepEqual([outcome.kind, requests], ["auth", 1]);
      assert.match(outcome.message, /Check the key in \w+_API_KEY\. It said: "Wrong key \[key\]\. \[2J"$/);
    });
  });
}

describe("retries", () => {
  for (const [headers, wait] of [
    [{ "retry-after": "7" }, 7000],
    [{ "retry-after": "Tue, 01 Jan 2030 00:00:30 GMT" }, 30_000],
    [{ "retry-after": "Mon, 01 Jan 2029 00:00:00 GMT" }, 0],
    [{ "retry-after-ms": "1500", "retry-after": "2" }, 1500],
    [{ "retry-after": "soon" }, 1000],
    [{ "retry-after": "-1" }, 1000],
  ] as const) {
    it(`waits ${wait} ms after ${JSON.stringify(headers)}`, async () => {
      const { sleeps, notices } = await retried("chat", [{ status: 429, headers }, { text: "ok" }]);
      assert.deepEqual(sleeps, [wait]);
      assert.deepEqual(notices, [
        `openai is limiting the rate of requests (429). Retrying in ${wait / 1000} s, attempt 2 of 5.`,
      ]);
    });
  }

  const usedUp = (prefix, suffix, reset) => ({
    [`${prefix}remaining${suffix}`]: "0",
    [`${prefix}reset${suffix}`]: reset,
  });
  for (const [vendor, reply, wait] of [
    ["Anthropic", { headers: usedUp("anthropic-ratelimit-tokens-", "", "2030-01-01T00:00:40Z") }, 40_000],
    ["Anthropic's spend limit", { error: "You will regain access on 2030-01-01 at 00:02 UTC." }, 120_000],
    [
      "OpenAI",
      { headers: { ...usedUp("x-ratelimit-", "-tokens", "1m2.5s"), "x-ratelimit-reset-requests": "4m" } },
      62_500,
    ],
    ["OpenAI's message", { error: "Please try again in 820ms." }, 820],
    ["Gemini", { error: { message: "Quota.", code: { retryDelay: "37s" } } }, 37_000],
    ["OpenRouter", { error: { message: "No.", code: { "X-RateLimit-Reset": `${NOW + 9000}` } } }, 9000],
  ] as const) {
    it(`waits for the reset of ${vendor}`, async () => {
      assert.deepEqual((await retried("chat", [{ status: 429, ...reply }, { text: "ok" }])).sleeps, [wait]);
    });
  }

  for (const [format, status, error, reason, message, headers] of [
    ["chat", 429, "Slow down.", "transient", /asks for a wait of 24 h, so Palyra stopped/, { "retry-after": "86400" }],
    ["chat", 429, { code: "insufficient_quota", message: "Pay." }, "quota", /quota or credit at openai is spent/],
    ["chat", 402, "Pay.", "quota", /is spent/],
    ["anthropic", 429, { code: "enforced_spend_limit_reached", message: "Limit." }, "quota", /is spent/],
    ["anthropic", 400, "Your credit balance is too low.", "quota", /is spent/],
    ["anthropic", 400, "prompt is too long: 210000 tokens > 200000 maximum", "overflow", /no longer fits.*210000/],
    ["responses", 400, { code: "context_length_exceeded", message: "Too long." }, "overflow", /Start a new session/],
    ["anthropic", 500, "Never.", "unavailable", /failed \(500\)/, { "x-should-retry": "false" }],
    ["chat", 404, "No.", "rejected", /no model "test-model" at http:\/\/127.0.0.1:\d+\/v1\/chat\/completions/],
  ] as const) {
    it(`stops at once on ${status} ${JSON.stringify(error)}`, async () => {
      const { outcome, notices } = await retried(format, [{ status, error, headers }]);
      assert.deepEqual([outcome.reason, notices], [reason, []]);
      assert.match(outcome.message, message);
    });
  }

  it("retries a limit per minute that calls itself a quota", async () => {
    const { outcome } = await retried("chat", [
      { status: 429, error: "You exceeded your current quota." },
      { text: "ok" },
    ]);
    assert.equal(outcome.text, "ok");
  });

  it("can be cancelled while it waits", async () => {
    const { server, talk } = await scripted("chat", [{ status: 429, headers: { "retry-after": "200" } }]);
    const cancel = new AbortController();
    const onRetry = async () => void setImmediate(() => cancel.abort());
    await assert.rejects(
      withRetries(() => talk.ask("go"), { clock: systemClock, signal: cancel.signal, onRetry }),
      { name: "AbortError" },
    );
    assert.equal(server.requests.length, 1);
  });
});
