import { closeSync, fstatSync, openSync, readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { Script } from "node:vm";

/** An editor may kill its agent, so the cache is saved while it runs too. */
const SAVE_AFTER_MS = [10_000, 300_000];
/** Less than this is not worth a write. */
const GROWTH = 1.02;
const CHECKSUM_BYTES = 4;

/**
 * Loads a CommonJS file with the code that earlier processes have compiled for it. Node's own cache is made before a
 * module runs, and so lacks nearly every function. The file must not use `import()`.
 */
export function requireWarm(file: string, cacheFolder: string): unknown {
  const { ino, ctimeMs } = statSync(file);
  const edition = `${ino}-${ctimeMs}`;
  // Named by its path alone, so that an update's cache replaces the one before.
  const cacheFile = join(cacheFolder, `palyra-${crc32(file)}`);
  const cachedData = ifIntact(readOwn(cacheFile), edition);
  const source = `(function (exports, require, module, __filename, __dirname) {${readFileSync(file, "utf8")}\n})`;
  const script = new Script(source, { filename: file, cachedData });

  let savedBytes = cachedData && !script.cachedDataRejected ? cachedData.length : 0;
  const save = (): void => {
    const code = script.createCachedData();
    if (code.length < savedBytes * GROWTH) return;
    savedBytes = code.length;
    try {
      const saved = Buffer.concat([code, checksum(code, edition)]);
      writeFileSync(`${cacheFile}.${process.pid}`, saved, { mode: 0o600, flag: "wx", flush: true });
      renameSync(`${cacheFile}.${process.pid}`, cacheFile);
    } catch {
      // The next start is only slower for it.
    }
  };
  for (const ms of SAVE_AFTER_MS) setTimeout(save, ms).unref();
  process.once("exit", save);

  const loaded = { exports: {} };
  const run = script.runInThisContext() as (...scope: unknown[]) => void;
  run(loaded.exports, createRequire(file), loaded, file, dirname(file));
  return loaded.exports;
}

/** V8 checks only a header and the source's length. Damaged or outdated code would crash, or do something else. */
function ifIntact(saved: Buffer | undefined, edition: string): Buffer | undefined {
  if (!saved || saved.length <= CHECKSUM_BYTES) return undefined;
  const code = saved.subarray(0, -CHECKSUM_BYTES);
  return checksum(code, edition).equals(saved.subarray(-CHECKSUM_BYTES)) ? code : undefined;
}

function checksum(code: Buffer, edition: string): Buffer {
  const sum = Buffer.alloc(CHECKSUM_BYTES);
  sum.writeUInt32LE(crc32(code, crc32(edition)));
  return sum;
}

function crc32(data: string | Buffer, sumSoFar = 0): number {
  // An import would load it for every other command too.
  return process.getBuiltinModule("node:zlib").crc32(data, sumSoFar);
}

/** It is code, in a folder that other users may be able to write to. */
function readOwn(file: string): Buffer | undefined {
  try {
    const descriptor = openSync(file, "r");
    const isOwn = fstatSync(descriptor).uid === (process.getuid?.() ?? 0);
    const code = isOwn ? readFileSync(descriptor) : undefined;
    closeSync(descriptor);
    return code;
  } catch {
    return undefined;
  }
}
