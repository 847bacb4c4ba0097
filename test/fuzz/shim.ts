import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { ndJsonStream } from "@agentclientprotocol/sdk";
import * as v04 from "acp-client-0.4";
import fc from "fast-check";
import * as z from "zod";
import { acpAgent } from "../../bridge/acp/agent.ts";
import { connectOlderClient } from "../../bridge/shim/serve.ts";
import { PARAMS } from "../bridge/shim/pre-v1-schema.ts";
import { gatewayOf } from "../support/gateway.ts";
import { palyraHome } from "../support/home.ts";
import { until } from "../support/until.ts";

/** Only for a shim that has stopped answering. */
const PATIENCE_MS = 30_000;
const oneOf = (...all) => fc.constantFrom(...all);

// No value here is an absolute path, an MCP server or a prompt that runs a command, so a case keeps to its own folder.
const junk = oneOf(
  null,
  true,
  0,
  -1,
  1.5,
  1e300,
  "",
  " ",
  "x",
  "\0",
  "\ud800",
  "a\nb",
  "__proto__",
  [],
  [null],
  [[]],
  {},
  { id: {} },
);
const prompts = oneOf(
  "hi",
  "read a.txt",
  "write b.txt new",
  "write a.txt new",
  "read missing",
  "/undo",
  "/compact",
  "/x",
  "",
);

/** What to do to a message: one of its values is replaced or left out, or its line is cut short. */
const damage = fc.option(
  fc.record({ kind: oneOf("replace", "replace", "replace", "omit", "cut"), at: fc.noBias(fc.nat(1000)), junk }),
  { freq: 3 },
);

function lineOf(message, slip) {
  const whole = JSON.stringify(message);
  if (!slip) return whole;
  if (slip.kind === "cut") return whole.slice(0, slip.at % whole.length);
  let count = 0;
  JSON.stringify(message, (_, value) => (count++, value));
  let left = slip.at % count;
  const put = slip.kind === "omit" ? undefined : slip.junk;
  return JSON.stringify(message, (_, value) => (left-- === 0 ? put : value)) ?? "";
}

const Id = z.union([z.string(), z.number(), z.null()]);
const envelope = { jsonrpc: z.literal("2.0"), id: Id };
const Request = z.object({ ...envelope, method: z.string() });
const Frame = z.union([
  z.strictObject({ ...envelope, id: Id.optional(), method: z.string(), params: z.looseObject({}) }),
  z.strictObject({ ...envelope, result: z.looseObject({}).nullable() }),
  z.strictObject({ ...envelope, error: z.object({ code: z.int(), message: z.string().min(1) }) }),
]);
/** How the engine words a fault in a program, as against a refusal that was written for the user. */
const ACCIDENT =
  /Cannot read prop|is not a function|is not iterable|Cannot use 'in'|Cannot destructure|must be of type|Received |constraint failed/;

const CONFIRMATIONS = ["allow", "alwaysAllow", "reject", "cancel"];
const PRE_V1 = {
  greeting: ["initialize", { protocolVersion: "0.0.10" }],
  prompt: (text) => ["sendUserMessage", { chunks: [{ text }, { path: "a.txt" }].slice(0, text === "hi" ? 2 : 1) }],
  others: () => [PRE_V1.greeting, ["authenticate", null], ["cancelSendMessage", null], ["session/new", {}]],
  asks: PARAMS,
  answer: ({ method, id }, choice) =>
    ({
      pushToolCall: { id },
      requestToolCallConfirmation: { id, outcome: CONFIRMATIONS[choice % CONFIRMATIONS.length] },
      readTextFile: { content: "one\n" },
    })[method] ?? null,
};

const OPTIONS = ["allow-once", "allow-session", "reject-once"];
const EARLY_V1 = {
  greeting: [
    "initialize",
    { protocolVersion: 1, clientCapabilities: { fs: { readTextFile: true, writeTextFile: true }, terminal: true } },
  ],
  opening: (cwd) => ["session/new", { cwd, mcpServers: [] }],
  prompt: (text, sessionId) => ["session/prompt", { sessionId, prompt: [{ type: "text", text }] }],
  others: (sessionId, cwd) => [
    EARLY_V1.greeting,
    EARLY_V1.opening(cwd),
    ["authenticate", { methodId: "api-key" }],
    ["session/load", { sessionId, cwd, mcpServers: [] }],
    ["session/set_mode", { sessionId, modeId: "plan" }],
    ["session/set_mode", { sessionId, modelId: "x" }],
    ["session/set_model", { sessionId, modelId: "deterministic" }],
    ["session/prompt", { sessionId, prompt: [{ type: "resource_link", uri: "a.txt", name: "a.txt" }] }],
    ["session/prompt", { sessionId, prompt: [{ type: "resource", resource: { uri: "a.txt", text: "one" } }] }],
    ["session/prompt", { sessionId, prompt: [{ type: "image", mimeType: "image/png", data: "AAAA" }] }],
    ["session/cancel", { sessionId }, "notification"],
  ],
  asks: {
    "session/update": v04.sessionNotificationSchema,
    "session/request_permission": v04.requestPermissionRequestSchema,
    "fs/read_text_file": v04.readTextFileRequestSchema,
    "fs/write_text_file": v04.writeTextFileRequestSchema,
  },
  answer: ({ method }, choice) =>
    ({
      "session/request_permission": { outcome: { outcome: "selected", optionId: OPTIONS[choice % OPTIONS.length] } },
      "fs/read_text_file": { content: "one\n" },
    })[method] ?? null,
};
const DIALECTS = { "0.0.x": PRE_V1, "early v1": EARLY_V1 };

const conversations = fc.record({
  dialect: oneOf(...Object.keys(DIALECTS)),
  /** A line that comes before the greeting. */
  noise: fc.option(junk, { freq: 2, nil: undefined }),
  steps: fc.array(fc.record({ message: fc.oneof(prompts, fc.nat(100)), damage, waits: fc.boolean() }), {
    maxLength: 8,
  }),
  answers: fc.array(fc.record({ choice: fc.nat(11), fails: oneOf(false, false, true), damage }), { maxLength: 8 }),
});

/** An old client on a pair of streams, which holds all that it is sent to its dialect. */
class Client {
  frames = [];
  faults = [];
  /** The ids of the well-formed requests that have had no answer. */
  owed = [];
  #arrivals = new EventEmitter();
  #input;
  #nextId = 1000;

  constructor(dialect, answers) {
    const input = new ReadableStream({ start: (controller) => void (this.#input = controller) });
    const output = new WritableStream({
      write: (bytes) => this.#receive(JSON.parse(Buffer.from(bytes)), dialect, answers),
    });
    this.stream = ndJsonStream(output, input);
  }

  write(line) {
    this.#input?.enqueue(Buffer.from(`${line}\n`));
  }

  send([method, params, isNotification], slip) {
    const id = isNotification ? undefined : this.#nextId++;
    const line = lineOf({ jsonrpc: "2.0", id, method, params }, slip);
    const request = slip?.kind === "cut" || line === "" ? undefined : Request.safeParse(JSON.parse(line)).data;
    if (request) this.owed.push(request.id);
    this.write(line);
    return id;
  }

  async ask(message) {
    const id = this.send(message);
    await this.settled();
    return this.frames.find((frame) => frame.id === id && !frame.method);
  }

  async settled() {
    const signal = AbortSignal.timeout(PATIENCE_MS);
    while (this.owed.length > 0 && this.faults.length === 0) {
      await once(this.#arrivals, "frame", { signal }).catch(() => assert.fail("a request got no answer"));
    }
    assert.deepEqual(this.faults, []);
  }

  end() {
    this.#input.close();
    this.#input = undefined;
  }

  #receive(frame, dialect, answers) {
    this.frames.push(frame);
    this.#arrivals.emit("frame");
    const isValid =
      Frame.safeParse(frame).success && (!frame.method || dialect.asks[frame.method]?.safeParse(frame.params).success);
    if (!isValid || ACCIDENT.test(JSON.stringify(frame))) this.faults.push(JSON.stringify(frame));
    if (!frame.method && this.owed.includes(frame.id)) this.owed.splice(this.owed.indexOf(frame.id), 1);
    if (!frame.method || frame.id === undefined) return;

    const { choice = 0, fails, damage: slip } = answers.shift() ?? {};
    const proper = { jsonrpc: "2.0", id: frame.id, result: dialect.answer(frame, choice) };
    const answer = fails ? { jsonrpc: "2.0", id: frame.id, error: { code: -32603, message: "No." } } : proper;
    this.write(lineOf(answer, slip));
    // The damage may have taken its id, and an agent rightly waits for an answer that it has not had.
    if (slip) this.write(JSON.stringify(proper));
  }
}

const scriptLines = fc.array(
  fc.record({
    message: fc.oneof(
      fc.record(
        {
          prompt: prompts,
          session_key: oneOf("k", "l"),
          session_label: oneOf("m"),
          require_existing: fc.boolean(),
          reset_session: fc.boolean(),
        },
        { requiredKeys: ["prompt"] },
      ),
      oneOf({ approval_id: "none", approved: true }, { cancel: true }),
    ),
    damage,
  }),
  { minLength: 10, maxLength: 30 },
);
const EVENT = /^(run\.status|model\.token|tool\.(proposal|result|approval\.(request|response))|input\.error)$/;

export async function shim() {
  const home = await palyraHome({ format: null, files: { "a.txt": "one\n" }, env: { PALYRA_MODEL: "deterministic" } });
  const gateway = gatewayOf(home);
  const cwd = home.project.root;

  async function checkConversation({ dialect: name, noise, steps, answers }) {
    const dialect = DIALECTS[name];
    const client = new Client(dialect, [...answers]);
    const connecting = connectOlderClient(acpAgent(gateway, {}), client.stream, cwd);
    const open = async () => dialect.opening && (await client.ask(dialect.opening(cwd))).result.sessionId;
    try {
      if (noise !== undefined) client.write(JSON.stringify(noise));
      assert.equal((await client.ask(dialect.greeting)).result?.protocolVersion, dialect.greeting[1].protocolVersion);
      const sessionId = await open();
      const others = dialect.others(sessionId, cwd);
      for (const { message, damage: slip, waits } of steps) {
        client.send(
          typeof message === "string" ? dialect.prompt(message, sessionId) : others[message % others.length],
          slip,
        );
        if (waits) await client.settled();
      }
      await client.settled();
      // A damaged prompt that was taken all the same may still be running.
      const prompt = dialect.prompt("hi", await open());
      const answer = await until(() =>
        client.ask(prompt).then((one) => one.error?.data?.kind !== "precondition" && one),
      );
      assert.equal(answer.error, undefined, "the next prompt fails");
    } finally {
      client.end();
      await (
        await connecting
      )?.closed;
    }
  }

  async function checkScript(lines) {
    const written = lines.map(({ message, damage: slip }) => lineOf(message, slip));
    // A key that no session has, so that the last line is answered by its number.
    const last = JSON.stringify({ prompt: "hi", session_key: "absent", require_existing: true });
    const { stdout } = await home.cli(["acp", "shim", "--ndjson-stdin"], { stdin: [...written, last].join("\n") });
    const events = stdout
      .trimEnd()
      .split("\n")
      .map((line) => JSON.parse(line));
    for (const event of events) {
      assert.match(event.type, EVENT);
      assert.notEqual(event.kind, "internal", event.message);
      assert.doesNotMatch(JSON.stringify(event), ACCIDENT);
    }
    const statuses = events.filter(({ type }) => type === "run.status").map(({ kind }) => kind);
    assert.match(
      statuses.map((kind) => `${kind} `).join(""),
      /^(accepted (in_progress )*(done|failed|cancelled|blocked) )*$/,
    );
    const refused = events.filter(({ type }) => type === "input.error").length;
    const answerable = written.filter((line) => line !== "" && line !== '{"cancel":true}').length + 1;
    assert.equal(
      refused + statuses.filter((kind) => kind === "accepted").length,
      answerable,
      "a line got no answer, or two",
    );
    assert.equal(events.at(-1).line, written.length + 1);
  }

  return [
    {
      name: "an old client gets valid answers, and can go on",
      cases: conversations,
      check: checkConversation,
      share: 1,
      isAsync: true,
    },
    { name: "each NDJSON line is run or refused", cases: scriptLines, check: checkScript, share: 0.01, isAsync: true },
  ];
}
