import { parse, TomlError } from "smol-toml";
import { PalyraError } from "../../base/errors.ts";

export function parseToml(text: string, file: string): unknown {
  try {
    return parse(text);
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    // The rest of the message quotes the file, which may hold a key.
    const [problem] = error.message.split("\n");
    throw new PalyraError("invalid", `${file}:${error.line}:${error.column}: ${problem}`);
  }
}
