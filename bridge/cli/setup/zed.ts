import { existsSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { applyEdits, modify, parse, type ParseError } from "jsonc-parser/lib/esm/main.js";
import * as z from "zod";
import { PalyraError, validate } from "../../../core/base/errors.ts";
import { readSettingsText, replaceFile } from "../../../core/base/whole-files.ts";

// The package's main entry is UMD, whose inner requires a bundler cannot follow.

const ZedSettings = z.object({ agent_servers: z.record(z.string(), z.unknown()).default({}) }).prefault({});

/** Zed's settings file, where Zed is installed and does not know Palyra yet. */
export function zedSettingsToChange(): string | undefined {
  const file = join(zedFolder(), "settings.json");
  if (!existsSync(dirname(file))) return undefined;
  const names = Object.keys(parseSettings(readSettingsText(file), file).agent_servers);
  return names.some((name) => name.toLowerCase() === "palyra") ? undefined : file;
}

/** Keeps the file's comments, indentation and line endings. */
export function addToZed(file: string): void {
  const before = readSettingsText(file);
  const text = parse(before) === undefined ? `${before}${/[^\n]$/.test(before) ? "\n" : ""}{}\n` : before;
  const indent = /^[ \t]+(?=")/m.exec(text)?.[0] ?? "  ";
  const [command, ...args] = [...launcher(), "acp"];
  const edits = modify(
    text,
    ["agent_servers", "Palyra"],
    { type: "custom", command, args, env: {} },
    {
      formattingOptions: { insertSpaces: !indent.includes("\t"), tabSize: indent.length },
      // At the end, it would come between the last setting and the comment on that line.
      getInsertionIndex: () => 0,
    },
  );
  const after = applyEdits(text, edits);
  parseSettings(after, file);
  replaceFile(file, after, statSync(file, { throwIfNoEntry: false })?.mode ?? 0o600);
}

function parseSettings(text: string, file: string): z.infer<typeof ZedSettings> {
  const errors: ParseError[] = [];
  const settings: unknown = parse(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  if (!errors[0]) return validate(ZedSettings, settings, file);
  const line = text.slice(0, errors[0].offset).split("\n").length;
  throw new PalyraError("invalid", `${file} has a mistake at line ${line}. Fix it, and run palyra setup again.`);
}

function zedFolder(): string {
  const { APPDATA, XDG_CONFIG_HOME } = process.env;
  if (process.platform === "win32") return join(APPDATA ?? join(homedir(), "AppData", "Roaming"), "Zed");
  return join((process.platform !== "darwin" && XDG_CONFIG_HOME) || join(homedir(), ".config"), "zed");
}

/** The plain name outlives an update of Node. The folders that npx and npm scripts add to PATH will not be in Zed's. */
function launcher(): string[] {
  const folders = (process.env.PATH ?? "").split(delimiter).filter((folder) => !folder.includes("node_modules"));
  const isOnPath = folders.some((folder) => existsSync(join(folder, "palyra")));
  return isOnPath ? ["palyra"] : [process.execPath, ...process.argv.slice(1, 2)];
}
