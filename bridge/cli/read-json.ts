import { parse, type ParseErrorCode, printParseErrorCode, visit } from "jsonc-parser/lib/esm/main.js";
import { PalyraError } from "../../core/base/errors.ts";

const OPTIONS = { allowTrailingComma: true };
/** The parser calls itself for each level. */
const MAX_DEPTH = 500;

/** JSON as people type it, with comments and trailing commas. A refusal names the place of the first mistake. */
export function parseTypedJson(text: string, subject: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    assertReadable(text, subject);
    return parse(text, [], OPTIONS);
  }
}

/** Left to itself, the parser guesses its way past each mistake, and lists them all. */
function assertReadable(text: string, subject: string): void {
  const refusal = (problem: string): PalyraError =>
    new PalyraError("invalid", `${subject} is not JSON in UTF-8: ${problem}.`);
  let depth = 0;
  const enter = (): void => {
    if (++depth > MAX_DEPTH) throw refusal("it is nested too deeply");
  };
  const leave = (): void => {
    depth--;
  };
  const onError = (code: ParseErrorCode, _offset: number, _length: number, line: number, column: number): never => {
    const problem = printParseErrorCode(code)
      .replace(/(?<=.)[A-Z]/g, " $&")
      .toLowerCase();
    throw refusal(`${problem} at line ${line + 1}, column ${column + 1}`);
  };
  visit(text, { onObjectBegin: enter, onArrayBegin: enter, onObjectEnd: leave, onArrayEnd: leave, onError }, OPTIONS);
}
