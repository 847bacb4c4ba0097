import { instantClock } from "../../services/models/conversation.ts";
import { gatewayOf, updatesUntil } from "../../support/gateway.ts";
import { palyraHome } from "../../support/home.ts";

export const read = (path, more = {}) => ({ name: "read_file", input: { path, ...more } });
export const prose = (tokens, word = "lorem") => `${word} `.repeat((tokens * 4) / (word.length + 1)).trim();
export const lines = (count) => Array.from({ length: count }, (_, i) => `line ${i + 1} of a long file\n`).join("");
export const isSummary = (request) => request.tools.length === 0;
export const textOf = (request) => request.messages.flatMap(({ parts, text }) => parts ?? text).join("\n");

/** A tokenizer a little denser than Palyra's estimate, over all that is sent. */
export const tokensIn = ({ system, body, messages }) =>
  Math.ceil(JSON.stringify([system, body.tools, messages]).length / 3.6);

const TOO_LONG = {
  anthropic: (tokens, window) => `prompt is too long: ${tokens} tokens > ${window} maximum`,
  responses: () => ({
    code: "context_length_exceeded",
    message: "Your input exceeds the context window of this model.",
  }),
  chat: (tokens, window) => `This model's maximum context length is ${window} tokens. You sent ${tokens} tokens.`,
};

/**
 * A user whose model counts tokens, and refuses a request of more than `model.window`. Palyra is told that the window
 * is `told`. Replies come from `model.replies`, then from `model.reply`; summaries from `model.summarise`.
 */
export async function smallWindow({ format = "chat", window = 8192, told = window, files = {}, config = "" } = {}) {
  const user = await palyraHome({ format, files });
  const { server, home, env } = user;
  const [provider, id] = env.PALYRA_MODEL.split("/");
  const tell = (tokens) => {
    const limits = `[providers.${provider}.models."${id}"]\ncontext_window = ${tokens}`;
    home.write("config/config.toml", `${config}\n${server.config}\n${limits}\n`);
  };
  tell(told);

  const model = {
    window,
    refused: 0,
    summaries: 0,
    replies: [],
    reply: (_request) => ({ text: "Done." }),
    summarise: (_request) => ({ text: `SUMMARY ${model.summaries}` }),
  };
  server.script(async function answer(request) {
    server.script(answer);
    const tokens = tokensIn(request);
    if (tokens > model.window) {
      model.refused++;
      return { status: 400, error: TOO_LONG[format](tokens, model.window) };
    }
    if (isSummary(request)) model.summaries++;
    const reply = await Promise.resolve(
      isSummary(request) ? model.summarise(request) : (model.replies.shift() ?? model.reply(request)),
    );
    return { usage: { input: tokens }, ...reply };
  });
  return { ...user, model, tell, last: () => server.requests.at(-1) };
}

/** The same, with a session on a gateway in this process. `ask` gives the events of a run, and its outcome. */
export async function smallSession(options = {}) {
  const user = await smallWindow(options);
  const gateway = gatewayOf(user, { clock: instantClock(Date.UTC(2027, 0, 1, 12)) });
  const { id } = await gateway.call("sessions.open", { cwd: user.project.root, key: "main" });
  async function ask(text, session_id = id) {
    const { cursor, run_id } = await gateway.startRun({ session_id, prompt: [{ type: "text", text }] });
    const events = await updatesUntil(gateway, session_id, cursor);
    const compactions = events.filter(({ type }) => type === "compaction.finished");
    const notices = events.flatMap((event) => (event.type === "notice" ? event.text : []));
    return { ...events.at(-1), run_id, events, compactions, notices };
  }
  /** Some exchanges, each with an answer of `tokens`. */
  async function chat(count, tokens = 300) {
    for (let turn = 1; turn <= count; turn++) {
      user.model.replies.push({ thinking: "Hm.", text: `Answer ${turn}. ${prose(tokens)}` });
      await ask(`Question ${turn}.`);
    }
  }
  return { ...user, gateway, id, ask, chat };
}
