import { statSync } from "node:fs";
import { parse, TomlError } from "smol-toml";
import { PalyraError, validate } from "../../base/errors.ts";
import { readSettingsText } from "../../base/whole-files.ts";
import { Settings } from "../../schema/settings/settings.ts";

/** The coarsest file systems keep times to two seconds, so a file that is younger could change and look the same. */
const SETTLED_MS = 2000;

let last: { text: string; settings: Readonly<Settings>; stamp: string | undefined } | undefined;

/** Looks at the file each time, so that an edit needs no restart, and parses it again only when it has changed. */
export function loadSettings(file: string): Readonly<Settings> {
  const stamp = stampOf(file);
  if (stamp !== undefined && stamp === last?.stamp) return last.settings;
  const text = readSettingsText(file);
  const settings = last?.text === text ? last.settings : validate(Settings, parseToml(text, file), file);
  last = { text, settings, stamp };
  return settings;
}

/** Undefined where only reading the file can tell whether it has changed. */
function stampOf(file: string): string | undefined {
  try {
    const stats = statSync(file, { throwIfNoEntry: false });
    if (!stats) return `${file} is absent`;
    const isSettled = stats.isFile() && Date.now() - stats.ctimeMs > SETTLED_MS;
    return isSettled ? `${file} ${stats.ino} ${stats.size} ${stats.ctimeMs}` : undefined;
  } catch {
    return undefined;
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
