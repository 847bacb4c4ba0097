import { randomUUID } from "node:crypto";
import { PalyraError } from "../../base/errors.ts";
import type { Services } from "../../platform/services.ts";
import type { Check } from "../../schema/check.ts";
import type { Reply, ToolSpec } from "../../schema/model.ts";
import { openModel } from "./choose.ts";
import { listedModels, loadedWindow } from "./discovery/model-list.ts";
import { Breakers } from "./health.ts";
import { isJsonObject } from "./history.ts";
import { ModelError } from "./model-error.ts";
import type { ApiChoice } from "./select.ts";

/** Only the count of the prompt is wanted from most of these requests. */
const BRIEF_TOKENS = 16;
/** Enough to think first. */
const CALL_TOKENS = 4000;
const SAMPLE_WORDS = 200;
/** Past the windows that local servers default to, for a few cents at a vendor. */
const PROBE_TOKENS = 12_000;
const SHARE_OF_WINDOW = 0.9;

const READ_FILE: ToolSpec = {
  name: "read_file",
  description: "Reads a file.",
  parameters: { type: "object", properties: { path: { type: "string" } }, required: ["path"] },
};

type Finding = Omit<Check, "id">;

/** Real requests, with no retry. It throws if the model does not answer at all. */
export async function testConnection(services: Services, choice: ApiChoice, fullWindow: boolean): Promise<Check[]> {
  const start = services.clock.now();
  const bare = await sendFiller(choice, 0);
  const seconds = ((services.clock.now() - start) / 1000).toFixed(1);
  new Breakers(services).close(choice.name);
  return [
    { id: "connection", status: "ok", message: `${new URL(choice.baseUrl).host} answered in ${seconds} s` },
    { id: "tools", ...(await checkTools(choice).catch(toFinding)) },
    { id: "window", ...(await checkWindow(choice, bare, fullWindow).catch(toFinding)) },
  ];
}

function toFinding(error: unknown): Finding {
  if (!(error instanceof PalyraError)) throw error;
  return { status: "failed", message: error.message };
}

async function checkTools(choice: ApiChoice): Promise<Finding> {
  const { calls } = await send(choice, "Read the file a.txt with the read_file tool.", CALL_TOKENS, [READ_FILE]);
  if (calls.some((call) => call.name === READ_FILE.name && isJsonObject(call.arguments))) {
    return { status: "ok", message: "It called a tool when asked" };
  }
  const wayOut = "Choose a model that was trained for tools, and check the server's chat template.";
  return { status: "failed", message: `It made no valid tool call when asked, so it cannot read or edit. ${wayOut}` };
}

async function checkWindow(choice: ApiChoice, bare: Reply, fullWindow: boolean): Promise<Finding> {
  const { contextWindow } = await (await openModel(choice)).limits();
  const setting = `context_window under [providers.${choice.provider}.models.${JSON.stringify(choice.id)}]`;
  const wayOut = `Raise the server's context size, or lower ${setting}.`;
  const reported = await reportedWindow(choice);
  if (reported !== undefined && reported < contextWindow) {
    const mismatch = `The server's window is ${count(reported)} tokens, and Palyra counts on ${count(contextWindow)}.`;
    return { status: "failed", message: `${mismatch} ${wayOut}` };
  }
  if (reported !== undefined && !fullWindow) {
    const unused = reported > contextWindow ? `. Palyra uses ${count(contextWindow)}; for more, raise ${setting}` : "";
    return { status: "ok", message: `${count(reported)} tokens, says the server${unused}` };
  }

  const size = Math.floor(Math.min(contextWindow * SHARE_OF_WINDOW, fullWindow ? Infinity : PROBE_TOKENS));
  const finding = await probe(choice, bare, size);
  const sequel = finding.status === "failed" ? wayOut : `Palyra counts on ${count(contextWindow)}.`;
  return { ...finding, message: `${finding.message} ${sequel}` };
}

async function reportedWindow(choice: ApiChoice): Promise<number | undefined> {
  try {
    if (choice.kind === "ollama") return await loadedWindow(choice);
    const listed = await listedModels(choice);
    // llama.cpp answers to any name with its one model.
    return (listed.length === 1 ? listed[0] : listed.find(({ id }) => id === choice.id))?.context_window;
  } catch (error) {
    // Many servers have no list. The probe does without one.
    if (error instanceof PalyraError) return undefined;
    throw error;
  }
}

/** Sends about `size` tokens, and compares the server's count. A short sample first shows what a word costs. */
async function probe(choice: ApiChoice, bare: Reply, size: number): Promise<Finding> {
  const base = bare.usage?.input_tokens ?? 0;
  const perWord = (((await sendFiller(choice, SAMPLE_WORDS)).usage?.input_tokens ?? 0) - base) / SAMPLE_WORDS;
  if (perWord < 0.5) return { status: "warning", message: "Not checked, since the server does not count tokens." };
  const prompt = `a prompt of about ${count(size)} tokens`;
  try {
    const counted = (await sendFiller(choice, Math.max(0, (size - base) / perWord))).usage?.input_tokens ?? 0;
    if (counted >= size * 0.8) return { status: "ok", message: `It took ${prompt} whole.` };
    return { status: "failed", message: `The server cut ${prompt} to ${count(counted)}, with no error.` };
  } catch (error) {
    if (!(error instanceof ModelError) || error.reason !== "overflow") throw error;
    return { status: "failed", message: `The server refused ${prompt}.` };
  }
}

/** The new id at its start keeps it out of the cache, which some servers leave out of their count. */
function sendFiller(choice: ApiChoice, words: number): Promise<Reply> {
  return send(choice, `Test ${randomUUID().slice(0, 8)}.${" word".repeat(words)}\nAnswer with OK.`, BRIEF_TOKENS);
}

async function send(choice: ApiChoice, text: string, outputTokens: number, tools: ToolSpec[] = []): Promise<Reply> {
  const model = await openModel({ ...choice, settings: { ...choice.settings, max_output_tokens: outputTokens } });
  const messages = [{ role: "user" as const, parts: [text] }];
  return model.reply({ sessionId: randomUUID(), system: "", tools, messages }, () => {}, new AbortController().signal);
}

function count(tokens: number): string {
  return tokens.toLocaleString("en");
}
