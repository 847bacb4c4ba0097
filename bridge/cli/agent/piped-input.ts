import { readLines } from "../read-input.ts";
import type { Input } from "./input.ts";

/** A script's lines. One that is no answer to a question is kept for the next prompt. */
export function pipedInput(): Input {
  const lines = readLines(process.stdin);
  let upcoming: Promise<IteratorResult<string, undefined>> | undefined;
  const peek = async (): Promise<string | undefined> => (await (upcoming ??= lines.next())).value;
  return {
    nextPrompt: () => peek().finally(() => (upcoming = undefined)),
    async answer(question, isAnswer, withdrawn) {
      process.stderr.write(`${question}\n`);
      const line = await peek();
      if (line === undefined || withdrawn.aborted || !isAnswer(line)) return undefined;
      upcoming = undefined;
      return line;
    },
    close: () => void process.stdin.destroy(),
  };
}
