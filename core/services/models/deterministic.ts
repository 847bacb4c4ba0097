import { fenced } from "../../base/text.ts";
import type { Message, Model, ToolCall } from "../../schema/model.ts";

const NOT_A_MODEL = `This is Palyra's offline stand-in, not a model. To get one, run \`palyra setup\`, \
or set \`ANTHROPIC_API_KEY\` or \`OPENAI_API_KEY\` in Palyra's environment.`;

const COMMAND_HELP = `Until then, these try the real tools and approvals:

- \`read PATH\`
- \`search TEXT\`
- \`write PATH TEXT\`
- \`run COMMAND\``;

/** Stands in where no model is set up, so that the whole path from prompt to disk can be tried offline. */
export function deterministicModel(name: string): Model {
  return {
    name,
    limits: () => Promise.resolve({ contextWindow: 1_000_000, maxOutputTokens: null }),
    cost: () => Promise.resolve(0),
    reply({ messages }, emit) {
      const call = nextCall(messages);
      if (!call) emit({ channel: "text", text: answer(messages.at(-1)) });
      return Promise.resolve({ calls: call ? [call] : [], stop: "end" });
    },
  };
}

/** The call that the last prompt names. Like a model, it reads a file when a write says that it must, and tries again. */
function nextCall(messages: Message[]): ToolCall | undefined {
  const start = messages.findLastIndex(({ role }) => role === "user");
  const prompt = messages[start];
  if (prompt?.role !== "user") return undefined;
  const text = prompt.parts.findLast((part) => typeof part === "string") ?? "";
  const call = toCall(text);
  const [first, read, retry] = messages.slice(start).filter((message) => message.role === "tool");
  if (!first) return call;
  if (call?.name !== "write_file" || !first.failed || !first.text.includes("with read_file") || retry) return undefined;
  if (read) return read.failed ? undefined : call;
  const [path] = splitWord(splitWord(text)[1]);
  return { id: "", name: "read_file", arguments: JSON.stringify({ path }) };
}

function answer(last: Message | undefined): string {
  if (last?.role !== "tool") return `${NOT_A_MODEL}\n\n${COMMAND_HELP}`;
  return `${last.failed ? "That did not work" : "The tool answered"}:\n\n${fenced(last.text)}\n\n${NOT_A_MODEL}`;
}

function toCall(prompt: string): ToolCall | undefined {
  const [verb, rest] = splitWord(prompt);
  if (!rest) return undefined;
  const [path, text] = splitWord(rest);
  const call = (name: string, input: object): ToolCall => ({ id: "", name, arguments: JSON.stringify(input) });
  switch (verb.toLowerCase()) {
    case "read":
      return call("read_file", { path: text ? rest : path });
    case "search":
      return call("search", { pattern: rest, literal: true });
    case "write":
      return call("write_file", { path, content: text });
    case "run":
      return call("shell", { command: rest });
    default:
      return undefined;
  }
}

/** The first word, which may be in quotes, and what follows it. */
function splitWord(text: string): [word: string, rest: string] {
  const [, doubleQuoted, singleQuoted, bare, rest = ""] = /^(?:"(.+?)"|'(.+?)'|(\S+))\s*(.*)$/s.exec(text.trim()) ?? [];
  return [doubleQuoted ?? singleQuoted ?? bare ?? "", rest];
}
