import { UNKNOWN } from "../../base/disk.ts";
import { inspectTest } from "./conditions.ts";
import { inspectGit } from "./git.ts";
import { type Inspection, shown } from "./inspection.ts";
import { allKnown, list, programName, type Word } from "./part.ts";
import { inspectReader, READERS } from "./readers.ts";
import { obeysInput, withoutHarmlessWrappers } from "./wrappers.ts";
import { inspectWriter, WRITERS } from "./writers.ts";

/** Whatever their arguments are, these do nothing with them but print or count. */
const INERT = list("echo true false : exit break continue");
const VERSIONED =
  list(`bash bun cargo cc clang cmake curl deno docker gcc gh git grep java jq make node npm perl php pip
  pip3 python python3 rg ruby rustc sed tsc uv`);
const EXACTLY = [
  ...VERSIONED.map((program) => `${program} --version`),
  "node -v",
  "npm -v",
  "python -V",
  "python3 -V",
  "ruby -v",
  "cargo -V",
  "rustc -V",
  "java -version",
  "go version",
  "git version",
];
const SHELL_OPTIONS = /^([-+][eux]+ |[-+][eux]*o (pipefail|errexit|nounset|xtrace) )+$/;

/** Decides whether a simple command is read-only. `whole` says that no unknown word can turn into several. */
export function inspectProgram(command: Word[], whole: boolean, inspection: Inspection): void {
  const words = withoutHarmlessWrappers(command);
  const [name, ...args] = words;
  if (name === undefined) return inspection.giveUp("The name of its program is known only when it runs.");
  if (name === "eval") return inspection.giveUp("`eval` runs text as a command.");
  if (INERT.includes(name)) return;
  if (name === "printf") return inspectPrintf(args, inspection);
  if (name === "test" || name === "[") return inspectTest(name === "[" ? args.slice(0, -1) : args, whole, inspection);
  if (!allKnown(args)) return inspection.giveUp(`An argument of ${shown(name)} is known only when it runs.`);

  if (args.length === 1 && EXACTLY.includes(words.join(" "))) return;
  if (name === "set" && SHELL_OPTIONS.test(`${args.join(" ")} `)) return;
  if (name === "command" && /^-[vV]( [\w.+-]+)+$/.test(args.join(" "))) return;
  if (name === "printenv" || (name === "env" && args.length === 0)) {
    return inspection.askToRead(`${shown(name)} shows the environment, which may hold secrets.`);
  }
  if (!inspectIfReader(name, args, inspection)) inspection.ask(`${shown(name)} is not known to be read-only.`);
}

/** False for a program that is never read-only. */
function inspectIfReader(name: string, args: string[], inspection: Inspection): boolean {
  const reader = READERS.get(name);
  if (reader) inspectReader(name, reader, args, inspection);
  else if (name === "git") inspectGit(args, inspection);
  else if (name === "find") inspectFind(args, inspection);
  else return false;
  return true;
}

function inspectPrintf(args: Word[], inspection: Inspection): void {
  const format = args[0] === "--" ? args[1] : args[0];
  if (format === undefined) return inspection.giveUp("The format of `printf` is known only when it runs.");
  if (args[0]?.startsWith("-v") || /%[^a-zA-Z%]*[hjlLtz]*n/.test(format.replaceAll("%%", ""))) {
    inspection.giveUp("`printf` sets a variable here, which can run code.");
  }
}

/** For a command that is not read-only: finds what it visibly writes, and the files that it names. */
export function inspectEffects(commands: Word[][], inspection: Inspection): void {
  const takesInput = commands.some(obeysInput);
  const calls = commands.map(([program, ...args]) => {
    const name = programName(program);
    // Under `xargs`, the arguments that are written do not say what git prints.
    const added = takesInput && name === "git" ? [UNKNOWN] : [];
    return { name, args: [...args.map((arg) => arg ?? UNKNOWN), ...added] };
  });
  if (takesInput) inspection.giveUp("It takes its code or its arguments from its input.");
  const reader = calls.find(({ name, args }) => inspectIfReader(name, args, inspection));
  // `find` is a reader too, and gives the command that it starts other paths and folders.
  const git = reader?.name === "find" ? calls.find(({ name }) => name === "git") : undefined;
  const started = git?.args.flatMap((arg) => (arg === ";" || arg === "+" ? [] : arg.includes("{}") ? UNKNOWN : arg));
  if (started) inspectGit(started, inspection);
  const writer = calls.find(({ name }) => WRITERS.has(name));
  const written = writer ? inspectWriter(writer.name, writer.args, inspection) : [];
  const [call] = calls;
  if (!call || INERT.includes(call.name) || (call === reader && READERS.get(call.name)?.operands === "names")) return;
  for (const arg of call.args.filter((each) => !written.includes(each))) {
    // A path can hide in `--env-file=.env`, `-d @.env` and `-f.env`.
    const spellings = new Set([arg, arg.replace(/^[^=]*=@?|^@|^-\w/, "")]);
    for (const path of [...spellings].filter((word) => inspection.isPresent(word))) {
      inspection.noteSecret(path);
      // A reader has already told its files from its patterns.
      if (!READERS.has(call.name)) inspection.noteRead(path);
    }
  }
}

const ALONE = list(`( ) ! , -a -and -o -or -not -print -print0 -ls -prune -quit -empty -true -false -depth -xdev -mount
  -readable -writable -executable`);
const WITH_TEXT = list(`-name -iname -path -ipath -wholename -lname -regex -iregex -regextype -type -xtype -size -perm
  -maxdepth -mindepth -mtime -mmin -atime -amin -ctime -cmin -newermt -user -group -links -printf`);
const WITH_PATH = list("-newer -samefile");
const WITH_OUTPUT = list("-fprint -fprint0 -fprintf -fls");

function inspectFind(args: string[], inspection: Inspection): void {
  const first = args.findIndex((arg) => /^(-.|[(!]$)/s.test(arg));
  const named = first < 0 ? args : args.slice(0, first);
  const starts = named.length > 0 ? named : ["."];
  const ahead = args.slice(named.length).reverse();
  for (let word = ahead.pop(); word !== undefined; word = ahead.pop()) {
    if (WITH_TEXT.includes(word)) ahead.pop();
    else if (WITH_PATH.includes(word)) inspection.look(ahead.pop() ?? ".");
    else if (!ALONE.includes(word)) inspection.ask(`${shown(`find ${word}`)} is not known to be read-only.`);
    if (word === "-delete") for (const start of starts) inspection.write(start);
    if (WITH_OUTPUT.includes(word)) inspection.write(ahead.pop() ?? ".");
  }
  for (const start of starts) inspection.look(start);
}
