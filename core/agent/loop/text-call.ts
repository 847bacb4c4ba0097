import { PalyraError } from "../../base/errors.ts";
import { answerOf } from "../../schema/events.ts";
import type { Run } from "./run.ts";

/** Markdown in which a call is only quoted. */
const QUOTED = [/^ {0,3}(?<fence>```|~~~)[^]*?(?:^ {0,3}\k<fence>|$(?![^]))/, /`[^`\n]*`/, /^(?: {4}|\t|>).*/];

/** How open-weight models start a call, each with enough of what follows to tell it from a mention of the tag. */
const MARKED_STARTS = [
  /<(?:\w+:)?tool_call>\s*(?:[[{]|[\w.-]+\s*<arg_key>)/,
  /<function(?:=| name=")[\w./-]+"?>/,
  /<(?:｜DSML｜)?invoke name="/,
  /\[TOOL_(?:CALLS|REQUEST)\]\s*(?:[[{]|[\w.-]+(?:\[ARGS\]|\{))/,
  /<\|(?:python_tag|tool_call_start|tool_call_begin|tool_call)\|?>\s*(?:[[{]|\w+[.:(])/,
  /<｜tool▁call▁begin｜>\w/,
  /\bto=functions\.\w/,
];

/** A closing tag, a function's tag with no parameter, a special token, or the end of JSON. */
const CALL_END = /(?:<\/(?:tool_call>[.…]+|[^<>]+>)|<function=[\w./-]+>[.…]*|[|｜]>|[\]}])$/;
const CLOSING_TAG = /<\/(?:\w+:)?(?:tool_call|function|invoke)>/;
/** On a line of its own, unlike a sentence that shows how a call starts. */
const OPENING_LINE = /^<(?:(?:\w+:)?tool_call|function=[\w./-]+)>\n\s*[<[{]/m;
/** A server that stops at the closing tag, or a model that forgets it, leaves the last parameter open. */
const OPEN_PARAMETER = /<(?:parameter=\w+|arg_value)>\n?[^<>\n]*$/;
const LAST_CODE_BLOCK = /^```(json|tool_code|tool_call)?\n((?:(?!^```)[^])*)```$(?![^])/m;
const LEAD_IN_LENGTH = 300;
const ANNOUNCEMENT = /\b(?:let me|let's|I['’]ll|I will|I need to)\b(?!.*\b(?:show|example|explain))/i;

/** Whether a reply ends with a tool call that the server passed on as text. One that it quotes or explains is no call. */
export function endsWithTextCall(reply: string, toolNames: string[]): boolean {
  const text = reply.replaceAll("\r\n", "\n").trimEnd();
  const rest = fromFirstCall(text, toolNames);
  if (rest !== undefined) return CALL_END.test(rest) || stopsInsideCall(rest);

  const block = LAST_CODE_BLOCK.exec(text);
  if (!block) return false;
  const [, language = "", code = ""] = block;
  if (language.startsWith("tool_")) return true;
  const leadIn = text.slice(0, block.index).trimEnd().slice(-LEAD_IN_LENGTH).split("\n").at(-1);
  return (!leadIn || ANNOUNCEMENT.test(leadIn)) && fromFirstCall(code.replace(/^ +/gm, ""), toolNames) !== undefined;
}

function stopsInsideCall(calls: string): boolean {
  return OPEN_PARAMETER.test(calls) || OPENING_LINE.test(calls.split(CLOSING_TAG).at(-1) ?? "");
}

/** The text from the first start of a call that is not quoted. */
function fromFirstCall(text: string, toolNames: string[]): string | undefined {
  // Plain JSON, tags and Python are calls only if they name one of the run's tools.
  const name = `(?:${toolNames.filter((each) => /^[\w-]+$/.test(each)).join("|")})`;
  const starts = [
    ...MARKED_STARTS.map(({ source }) => source),
    `"(?:name|tool)":\\s*"${name}",\\s*"(?:arguments|parameters|args|input)":`,
    `^<${name}>\\s*<\\w+>`,
    `^\\[${name}\\(`,
  ];
  const pattern = new RegExp([...QUOTED.map(({ source }) => source), `(?<call>${starts.join("|")})`].join("|"), "gm");
  for (const match of text.matchAll(pattern)) if (match.groups?.call) return text.slice(match.index);
  return undefined;
}

/**
 * If the last reply ends with a call written as text, this asks the model for a real one, and returns true.
 * It fails the run if the model `wasAsked` just before.
 */
export async function askForRealCall({ log, tools, model }: Run, wasAsked: boolean): Promise<boolean> {
  const reply = (await log.history()).findLast((event) => event.type === "assistant.message");
  const names = tools.map(({ name }) => name);
  if (!reply || !endsWithTextCall(answerOf(reply), names)) return false;
  if (wasAsked) {
    const wayOut = `Check that its server parses tool calls, with "palyra models test-connection", or choose another model.`;
    throw new PalyraError("internal", `The model wrote a tool call as text again, so nothing ran. ${wayOut}`);
  }
  const notice = `${model.name} wrote a tool call as text, so it did not run. Asking for a real call.`;
  await log.append({ type: "notice", level: "warning", text: notice });
  await log.append({
    type: "context",
    text: "Your last reply ended with a tool call written as text, so nothing ran. Make it as a real tool call. If you only meant to show it, say so.",
  });
  return true;
}
