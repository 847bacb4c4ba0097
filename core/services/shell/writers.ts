import { basename } from "node:path";
import { statOf } from "../../base/disk.ts";
import { type Arguments, hasFlag, parseArguments, valuesOf } from "./flags.ts";
import type { Inspection } from "./inspection.ts";

/** A program whose arguments show what it writes. Only the flags that matter here are declared. */
interface Writer {
  flags: string;
  paths: (args: Arguments, inspection: Inspection) => { written: string[]; read?: string[] };
}

const everyOperand = (flags: string): Writer => ({ flags, paths: ({ operands }) => ({ written: operands }) });
const outputFlag = (flags: string, names: string): Writer => ({
  flags,
  paths: (args) => ({ written: valuesOf(args, names) }),
});

/** The first operand is a mode or an owner, unless it came as a flag, as in `chmod -x`. */
const OWNERSHIP: Writer = {
  flags: "-rwxXst --reference=",
  paths: ({ flags, operands }) => ({ written: operands.slice(flags.length > 0 ? 0 : 1) }),
};
const COPY: Writer = { flags: "-T -tSm= --no-target-directory --target-directory= --suffix= --mode=", paths: copied };
const inPlace = (scriptFlags: string): Writer => ({
  flags: `-i? --in-place? ${scriptFlags.replace(/\S+/g, "$&=")}`,
  paths: (args) => {
    // The empty word is the backup suffix of `sed -i ''` on macOS.
    const operands = args.operands.filter((operand) => operand !== "");
    const files = hasFlag(args, scriptFlags) ? operands : operands.slice(1);
    const backups = valuesOf(args, "-i --in-place").flatMap((suffix) => files.map((file) => file + suffix));
    return { written: hasFlag(args, "-i --in-place") ? [...files, ...backups] : [], read: files };
  },
});

export const WRITERS = new Map<string, Writer>(
  Object.entries({
    chgrp: OWNERSHIP,
    chmod: OWNERSHIP,
    chown: OWNERSHIP,
    cp: {
      ...COPY,
      paths: (args, inspection) => {
        const paths = copied(args, inspection);
        for (const source of paths.read) inspection.readTree(source, () => true);
        return paths;
      },
    },
    curl: outputFlag("-o= --output= -dHuX=", "-o --output"),
    dd: {
      flags: "",
      paths: ({ operands }) => ({ written: operands.flatMap((operand) => /^of=(.*)/s.exec(operand)?.[1] ?? []) }),
    },
    install: COPY,
    ln: COPY,
    mkdir: everyOperand("-m= --mode="),
    mv: {
      ...COPY,
      paths: (args, inspection) => {
        const { written, read } = copied(args, inspection);
        for (const source of read) inspection.site.moved.add(inspection.locate(source) ?? source);
        return { written: [...read, ...written], read };
      },
    },
    perl: inPlace("-e -E"),
    rm: everyOperand(""),
    rmdir: everyOperand(""),
    sed: inPlace("-e -f --expression --file"),
    shred: everyOperand("-ns="),
    sort: outputFlag("-kot= --output=", "-o --output"),
    tee: everyOperand(""),
    touch: everyOperand("-drt= --date= --reference="),
    tree: outputFlag("-oILP=", "-o"),
    truncate: everyOperand("-rs= --size= --reference="),
    unlink: everyOperand(""),
    wget: outputFlag("-OP= --output-document= --directory-prefix=", "-O -P --output-document --directory-prefix"),
  } satisfies Record<string, Writer>),
);

function copied(args: Arguments, inspection: Inspection): { written: string[]; read: string[] } {
  const [folder] = valuesOf(args, "-t --target-directory");
  const { operands } = args;
  // `ln -s path` links into the current folder.
  const named = folder ?? (operands.length === 1 ? "." : undefined);
  const read = named === undefined ? operands.slice(0, -1) : operands;
  const target = named ?? operands.at(-1);
  if (target === undefined) return { written: [], read };
  const isFolder = target.endsWith("/") || statOf(inspection.locate(target) ?? "")?.isDirectory();
  const into = isFolder && !hasFlag(args, "-T --no-target-directory");
  return { written: into ? read.map((source) => `${target}/${basename(source)}`) : [target], read };
}

/** Records what a known writer writes, and returns those arguments. */
export function inspectWriter(name: string, args: string[], inspection: Inspection): string[] {
  const writer = WRITERS.get(name);
  if (!writer) return [];
  const { written, read = [] } = writer.paths(parseArguments(args, writer.flags, { abbreviations: true }), inspection);
  for (const path of written) inspection.write(path);
  for (const path of read) {
    inspection.noteRead(path);
    inspection.noteSecret(path);
  }
  return written;
}
