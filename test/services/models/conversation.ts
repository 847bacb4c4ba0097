import { parse } from "smol-toml";
import * as z from "zod";
import { providerSettings } from "../../../core/schema/settings/providers.ts";
import { openModel } from "../../../core/services/models/choose.ts";
import { selectModel } from "../../../core/services/models/select.ts";
import { modelServer } from "../../support/model-server/index.ts";

export const READ_FILE = {
  name: "read_file",
  description: "Reads a file.",
  parameters: {
    type: "object",
    properties: { path: { type: "string" }, line: { type: "number" } },
    required: ["path"],
  },
};

export const read = (path) => ({ name: "read_file", input: { path } });

export function settings(toml = "") {
  return z.strictObject(providerSettings).parse(parse(toml));
}

/** Talks to a model as the loop does: the model is opened for each step, and history passes through JSON. */
export function conversation({ config, env }, messages = []) {
  const talk = {
    system: "Be brief.",
    tools: [READ_FILE],
    messages,

    async step({ signal = new AbortController().signal, onPart = (_part) => {} } = {}) {
      const model = await openModel(selectModel(settings(config), env));
      const shown = { text: "", thinking: "" };
      const emit = (part) => {
        shown[part.channel] += part.text;
        onPart(part);
      };
      const reply = await model.reply(
        { sessionId: "s1", system: talk.system, tools: talk.tools, messages },
        emit,
        signal,
      );
      const said = { role: "assistant", text: shown.text, calls: reply.calls, native: reply.native };
      messages.push(JSON.parse(JSON.stringify(said)));
      for (const { id } of reply.calls) messages.push({ role: "tool", callId: id, text: "done", failed: false });
      return { ...reply, ...shown };
    },

    ask(text, options?) {
      messages.push({ role: "user", parts: [text].flat() });
      return talk.step(options);
    },
  };
  return talk;
}

/** A strict server with `replies` queued, and a conversation with it. `table` adds to the provider's settings. */
export async function scripted(format, replies, { model = "", table = "" } = {}) {
  const server = await modelServer(format);
  server.script(...replies);
  const provider = format === "anthropic" ? "anthropic" : "openai";
  const config = (server.config || `[providers.${provider}]\n`) + table;
  const env = model ? { ...server.env, PALYRA_MODEL: `${provider}/${model}` } : server.env;
  return { server, provider, talk: conversation({ config, env }) };
}

/** A clock that records its sleeps and skips them. */
export function instantClock(now = 0) {
  const sleeps = [];
  return { sleeps, now: () => now, sleep: async (ms) => void sleeps.push(ms) };
}
