/** Something that users rely on: what is true of it, and its fields, flags or variants by name. */
export interface Entry {
  facts: string[];
  parts: Record<string, Entry>;
}

/** By a heading such as `input runs.list`, whose first word says which way its values travel. */
export type Surface = Record<string, Entry>;

const SAME = "same as ";
const STEP = " > ";
const MIN_LINES_TO_SHARE = 2;

export function entry(facts: (string | false | undefined)[], parts: Entry["parts"] = {}): Entry {
  return { facts: [...new Set(facts.filter((fact) => typeof fact === "string"))], parts };
}

export function pathText(path: string[]): string {
  return path.join(STEP);
}

/** One line for each entry, with its parts indented. Parts that were written before are only pointed at. */
export function writeSurface(surface: Surface): string {
  const written = new Map<string, string>();
  const linesOf = (parts: Entry["parts"], above: string[]): string[] =>
    Object.keys(parts)
      .sort()
      .flatMap((name) => {
        const { facts, parts: own } = parts[name] as Entry;
        const path = [...above, name];
        const key = JSON.stringify(own);
        const twin = written.get(key);
        const line = `${"  ".repeat(above.length)}${name}: ${[...facts, ...(twin ? [SAME + twin] : [])].join(" | ")}`;
        if (twin) return line;
        const below = linesOf(own, path);
        if (below.length >= MIN_LINES_TO_SHARE) written.set(key, pathText(path));
        return [line.trimEnd(), ...below];
      });
  return `${linesOf(surface, []).join("\n")}\n`;
}

export function readSurface(text: string): Surface {
  const root = entry([]);
  const open = [root];
  for (const line of text.split("\n").filter(Boolean)) {
    const [, indent = "", name = "", rest = ""] = /^( *)(.+?):(?: (.*))?$/.exec(line) ?? [];
    const facts = rest ? rest.split(" | ") : [];
    const twin = facts.at(-1)?.startsWith(SAME) ? facts.pop()?.slice(SAME.length).split(STEP) : undefined;
    const shared = twin ? twin.reduce<Entry | undefined>((found, step) => found?.parts[step], root) : entry([]);
    const parent = open[indent.length / 2];
    if (!name || !parent || !shared) throw new Error(`The snapshot has a line that cannot be read: ${line}`);
    open.splice(indent.length / 2 + 1, Infinity, (parent.parts[name] = entry(facts, shared.parts)));
  }
  return root.parts;
}
