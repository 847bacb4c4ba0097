import { splitGitOptions } from "./git.ts";
import { list, programName, type Word } from "./part.ts";

/** Wrappers that change only how long or how eagerly a command runs, each with the options that may follow it. */
const HARMLESS = new Map([
  ["command", /^$/],
  ["nice", /^(-n \d+|-\d+|)$/],
  ["nohup", /^$/],
  ["time", /^(-p|)$/],
  ["timeout", /^(--foreground |--preserve-status |-k [\d.]+s? |-s \w+ |--(kill-after|signal)=\w+ )*[\d.]+[smhd]?$/],
]);
const MAX_LAYERS = 5;
const MAX_WRAPPER_OPTIONS = 6;
const MAX_WRAPPED_WORDS = 64;

const WRAPPERS =
  list(`builtin busybox bunx caffeinate chronic chroot chrt command doas env exec find flock ionice ltrace
  nice nohup npx parallel pnpx setsid stdbuf strace sudo taskset time timeout unbuffer uvx watch xargs xvfb-run`);
const RUNNERS = list("bundle npm pipenv pnpm poetry uv yarn");
const SHELLS = list("ash bash dash fish ksh sh zsh");
const INTERPRETER = /^(python[\d.]*|node(js)?|deno|bun|tsx|ruby|perl|php|lua|pwsh|powershell|source|\.)$/;
/** The common options of shells and interpreters whose value is not a script. */
const TAKES_VALUE = /^([-+][a-z]*[oO]|-[IWX]|--(require|import|input-type|rcfile))$/;

/** Drops `timeout 60`, `nice` and the like from the front. */
export function withoutHarmlessWrappers(words: Word[], layers = MAX_LAYERS): Word[] {
  const options = layers > 0 ? HARMLESS.get(words[0] ?? "") : undefined;
  for (let count = Math.min(MAX_WRAPPER_OPTIONS, words.length - 2); options && count >= 0; count--) {
    const given = words.slice(1, count + 1);
    const rest = words.slice(count + 1);
    const plain = given.every((word) => word !== undefined && /^\S+$/.test(word));
    if (plain && options.test(given.join(" ")) && !rest[0]?.startsWith("-"))
      return withoutHarmlessWrappers(rest, layers - 1);
  }
  return words;
}

/** The command and all that it may start. No wrapper's options are known, so any later word may begin a command. */
export function possibleCommands(words: Word[]): Word[][] {
  const name = programName(words[0]);
  const looksUp = name === "command" && /^-[vV]$/.test(words[1] ?? "");
  const wraps = WRAPPERS.includes(name) || (RUNNERS.includes(name) && /^(exec|run|dlx)$/.test(words[1] ?? ""));
  const from = name === "find" ? words.findIndex((word) => /^-(exec|ok)(dir)?$/.test(word ?? "")) : 0;
  const starts = wraps && !looksUp && from >= 0 ? words.slice(from + 1, from + 1 + MAX_WRAPPED_WORDS) : [];
  const commands = [words, ...starts.map((_, nth) => words.slice(from + 1 + nth))];
  return commands.flatMap((command) => {
    const [program, ...args] = command;
    if (programName(program) === "git") return [command, [program, ...splitGitOptions(args).rest]];
    return programName(program).startsWith("python") && args[0] === "-m" ? [command, args.slice(1)] : [command];
  });
}

export function isShell(word: Word): boolean {
  return SHELLS.includes(programName(word));
}

/** The shell text that a command is given to run, as by `bash -c`. */
export function scriptsOf([program, ...args]: Word[]): string[] {
  const name = programName(program);
  const known = args.filter((arg) => arg !== undefined);
  if (name === "eval" || name === "watch") return [known.join(" "), ...known.filter((arg) => arg.includes(" "))];
  if (name === "trap") return known.slice(0, 1);
  const flag = name === "env" ? /^(-\w*S|--split-string)$/ : /^-\w*c\w*$/;
  const at = known.findIndex((arg) => flag.test(arg));
  const takesScript = isShell(name) || list("env su flock script npx").includes(name);
  return takesScript && at >= 0 ? known.slice(at + 1).filter((arg) => !arg.startsWith("-")) : [];
}

/** Whether the command takes its code or its arguments from its input, so that its words say little. */
export function obeysInput([program, ...args]: Word[]): boolean {
  const name = programName(program);
  if (name === "xargs" || name === "parallel") return true;
  if (!isShell(name) && !INTERPRETER.test(name)) return false;
  if (args.some((arg) => /^\/dev\/(stdin|fd\/)/.test(arg ?? ""))) return true;
  if (isShell(name) && /^-[a-z]*s/.test(args[0] ?? "")) return true;
  const script = args.find((arg, at) => !/^[-+]./.test(arg ?? "") && !TAKES_VALUE.test(args[at - 1] ?? ""));
  return script === "-" || (script === undefined && !args.some((arg) => /^--(test|help|version)$/.test(arg ?? "")));
}
