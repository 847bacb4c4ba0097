import { isUtf8 } from "node:buffer";
import { createReadStream } from "node:fs";
import { createInterface } from "node:readline/promises";
import { errorCode, PalyraError, toFailure } from "../../core/base/errors.ts";
import { readUpTo } from "../../core/base/read-up-to.ts";
import { Timeout } from "../../core/base/timeout.ts";
import type { Prompt } from "../../core/schema/events.ts";
import { MAX_PROMPT_LENGTH, PROMPT_TOO_LONG } from "../../core/schema/run-request.ts";
import { slashCommandOf, trimPrompt } from "../../core/schema/slash-commands.ts";
import { linesWithinLimit, MAX_LINE_BYTES } from "../acp/lines.ts";

/** Reads `file`, or stdin for `-`, up to soon after `maxBytes`. */
export async function readInput(file: string, maxBytes: number): Promise<Buffer> {
  try {
    return await readUpTo(file === "-" ? process.stdin : createReadStream(file), maxBytes);
  } catch (error) {
    if (errorCode(error) === "ENOENT") throw new PalyraError("not_found", `${file} does not exist.`);
    throw new PalyraError("invalid", `Cannot read ${file === "-" ? "stdin" : file}: ${toFailure(error).message}`);
  }
}

/** The lines of a script or a file, without their endings. Unlike `readline`, it gives up on one that never ends. */
export async function* readLines(input: AsyncIterable<Buffer>): AsyncGenerator<string, undefined> {
  const refuse = (): never => {
    throw new PalyraError("invalid", `A line is over the limit of ${MAX_LINE_BYTES / 2 ** 20} MiB.`);
  };
  for await (const bytes of linesWithinLimit(input, refuse)) {
    const lines = bytes.toString().split(/\r\n?|\n/);
    if (lines.at(-1) === "") lines.pop();
    yield* lines;
  }
}

/** The limit counts UTF-16 units, and UTF-8 takes up to three bytes for one. */
const MAX_BYTES = 3 * MAX_PROMPT_LENGTH;
const SILENCE_SECONDS = 3;

export interface PromptOptions {
  prompt?: string;
  promptStdin?: boolean;
}

/** The prompt of `agent run`, with what is piped to it. A bad one is refused here, before a session is opened for it. */
export async function readPrompt({ prompt, promptStdin = false }: PromptOptions): Promise<Prompt> {
  if (prompt === undefined && !promptStdin) {
    throw new PalyraError("invalid", "Give a prompt, with --prompt TEXT or --prompt-stdin.");
  }
  const command = slashCommandOf([textPart(prompt ?? "")]);
  const wantsPatch = command?.name === "patch" && !command.argument.trim();
  const hasUseForStdin = !command || wantsPatch;
  if (promptStdin && !hasUseForStdin) throw new PalyraError("invalid", `This /${command.name} does not read stdin.`);

  let bytes: Buffer = Buffer.alloc(0);
  if (promptStdin) bytes = await readStdin(prompt !== undefined);
  else if (hasUseForStdin && !process.stdin.isTTY && (await pipeHasBegun())) bytes = await readStdin(true);
  const { text: piped, isExact } = decode(bytes);
  if (bytes.length > MAX_BYTES || piped.length + (prompt?.length ?? 0) > MAX_PROMPT_LENGTH) {
    throw new PalyraError("invalid", `The prompt: ${PROMPT_TOO_LONG}.`);
  }
  if (piped.includes("\0")) throw new PalyraError("invalid", "What came on stdin is not text.");

  const typed = wantsPatch ? `/patch\n${piped}` : (prompt ?? piped);
  if (!typed.trim()) throw new PalyraError("invalid", "The prompt is empty.");
  if (!isExact && slashCommandOf([textPart(typed)])?.name === "patch") {
    throw new PalyraError("invalid", "The patch is not UTF-8. Apply it with palyra patch apply.");
  }
  if (wantsPatch || prompt === undefined) return [textPart(trimPrompt(typed))];
  return piped.trim() ? [textPart(prompt), { type: "resource", uri: "stdin", text: piped }] : [textPart(prompt)];
}

function textPart(text: string): Prompt[number] {
  return { type: "text", text };
}

/** Many programs start a command with a pipe that they never write to or close. */
async function pipeHasBegun(): Promise<boolean> {
  const { stdin } = process;
  const hasBegun = await new Promise<boolean>((resolve) => {
    const silence = new Timeout(SILENCE_SECONDS * 1000, () => resolve(false));
    const begin = (): void => {
      silence.stop();
      resolve(true);
    };
    stdin.once("readable", begin).once("error", begin);
  });
  if (hasBegun) return !stdin.destroyed;
  stdin.destroy();
  notify(
    `Nothing came on stdin in ${SILENCE_SECONDS} s, so Palyra goes on without it. Add --prompt-stdin to wait for it.`,
  );
  return false;
}

async function readStdin(announcesWait: boolean): Promise<Buffer> {
  const slow = new Timeout(SILENCE_SECONDS * 1000, () => announcesWait && notify("Waiting for the end of stdin."));
  return readInput("-", MAX_BYTES).finally(() => slow.stop());
}

/** Windows PowerShell writes UTF-16 to a file that output is redirected to. */
function decode(bytes: Buffer): { text: string; isExact: boolean } {
  const isUtf16 = bytes[0] === 0xff && bytes[1] === 0xfe;
  return { text: new TextDecoder(isUtf16 ? "utf-16le" : "utf-8").decode(bytes), isExact: isUtf16 || isUtf8(bytes) };
}

function notify(text: string): void {
  process.stderr.write(`${text}\n`);
}

const MAX_SECRET_BYTES = 1024 * 1024;

/** Reads what must not show on the screen or in a process list: typed without echo, or else all of stdin. */
export async function readSecret(question: string): Promise<string> {
  if (!process.stdin.isTTY) return readPiped();
  // With no output stream, nothing is echoed.
  const readline = createInterface({ input: process.stdin, terminal: true });
  process.stderr.write(question);
  try {
    return await readline.question("");
  } finally {
    readline.close();
    process.stderr.write("\n");
  }
}

async function readPiped(): Promise<string> {
  const bytes = await readInput("-", MAX_SECRET_BYTES);
  if (bytes.length > MAX_SECRET_BYTES)
    throw new PalyraError("invalid", "stdin is over the limit of 1 MiB. Send only the secret.");
  return new TextDecoder().decode(bytes);
}
