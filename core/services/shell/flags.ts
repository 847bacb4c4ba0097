import { list } from "./part.ts";

/**
 * Flags are declared as words: `-abc` and `--all` take no value, `-n=` takes text, `-f<` takes a file that is read,
 * `--color?` takes a value only if it is attached, and `-#` is a number such as `-20`. `--arg==` takes two values.
 */
type Arity = "" | "=" | "==" | "<" | "?";

export interface Flag {
  name: string;
  value?: string;
}

export interface Arguments {
  /** All of them, as given. */
  words: string[];
  flags: Flag[];
  operands: string[];
  /** How many of the operands come before `--`, if that is given. */
  separator?: number;
  /** The values of flags that are declared with `<`. */
  files: string[];
  /** Flags that are not declared. */
  unknown: string[];
}

function declare(declarations: string): Map<string, Arity> {
  const arities = new Map<string, Arity>();
  for (const word of list(declarations)) {
    const arity = (["==", "=", "<", "?"] as const).find((mark) => word.endsWith(mark)) ?? "";
    const name = word.slice(0, word.length - arity.length);
    const names = name.startsWith("--") ? [name] : Array.from(name.slice(1), (letter) => `-${letter}`);
    for (const each of names) arities.set(each, arity);
  }
  return arities;
}

/** Reads arguments as getopt does. With `inOrder`, the first operand ends the flags. */
export function parseArguments(
  args: string[],
  declarations: string,
  { inOrder = false, abbreviations = false } = {},
): Arguments {
  const arities = declare(declarations);
  const parsed: Arguments = { words: args, flags: [], operands: [], files: [], unknown: [] };
  const ahead = args.toReversed();

  const take = (name: string, attached: string | undefined): void => {
    const arity = arities.get(name);
    if (arity === undefined) return void parsed.unknown.push(name);
    if (arity === "==") ahead.pop();
    const value = attached ?? (arity === "" || arity === "?" ? undefined : ahead.pop());
    parsed.flags.push({ name, value });
    if (arity === "<" && value !== undefined) parsed.files.push(value);
  };

  const spelledOut = (name: string): string =>
    (abbreviations ? [...arities.keys()].find((full) => full.startsWith(name)) : undefined) ?? name;

  const takeCluster = (cluster: string): void => {
    if (/^-\d+$/.test(cluster) && arities.has("-#")) return take("-#", cluster.slice(1));
    for (let at = 1; at < cluster.length; at++) {
      const name = `-${cluster.charAt(at)}`;
      if (arities.get(name)) return take(name, cluster.slice(at + 1) || undefined);
      take(name, undefined);
    }
  };

  for (let arg = ahead.pop(); arg !== undefined; arg = ahead.pop()) {
    const [, long, attached] = /^(--[^=]+)(?:=(.*))?$/s.exec(arg) ?? [];
    if (long !== undefined) take(spelledOut(long), attached);
    else if (arg !== "--" && /^-./s.test(arg)) takeCluster(arg);
    else {
      if (arg === "--") parsed.separator = parsed.operands.length;
      else parsed.operands.push(arg);
      if (arg === "--" || inOrder) parsed.operands.push(...ahead.splice(0).reverse());
    }
  }
  return parsed;
}

export function hasFlag({ flags }: Arguments, names: string): boolean {
  return flags.some(({ name }) => list(names).includes(name));
}

export function valuesOf({ flags }: Arguments, names: string): string[] {
  return flags.filter(({ name }) => list(names).includes(name)).flatMap(({ value }) => value ?? []);
}
