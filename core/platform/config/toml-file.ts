import { parse, TomlError } from "smol-toml";
import { errorCode, PalyraError, toFailure } from "../../base/errors.ts";
import { readFileWithin } from "../../base/read-file-within.ts";

const MAX_MIB = 4;

/** A settings file's text. One that is not there is empty. */
export function readSettingsText(file: string): string {
  try {
    return new TextDecoder().decode(readFileWithin(file, MAX_MIB));
  } catch (cause) {
    if (errorCode(cause) === "ENOENT" || errorCode(cause) === "ENOTDIR") return "";
    throw new PalyraError("invalid", `Cannot read ${file}: ${toFailure(cause).message}`, { cause });
  }
}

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
