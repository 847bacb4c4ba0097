import {
  closeSync,
  fstatSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import module, { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { Script } from "node:vm";

/** An editor may kill its agent, so the cache is saved while it runs too. */
const SAVE_AFTER_MS = [10_000, 300_000];
/** Less than this is not worth a write. */
const GROWTH = 1.02;
const CHECKSUM_BYTES = 4;
const MAX_AGE_MS = 30 * 24 * 3_600_000;

/** Has Node 22 and later keep the compiled code of what loads from now on in `folder`. Returns whether a cache is on. */
export function enableCodeCache(folder: string): boolean {
  if (!module.enableCompileCache || process.env.NODE_DISABLE_COMPILE_CACHE !== undefined) return false;
  try {
    // Node would make it, and the state folder above it, readable by everybody.
    mkdirSync(folder, { recursive: true, mode: 0o700 });
  } catch {
    return false;
  }
  module.enableCompileCache(folder);
  return module.getCompileCacheDir() !== undefined;
}

/**
 * Loads a CommonJS file with the code that earlier processes have compiled for it. Node's own cache is made before a
 * module runs, and so lacks nearly every function. The file must not use `import()`.
 */
export function requireWarm(file: string, cacheFolder: string): unknown {
  const { ino, ctimeMs } = statSync(file);
  const edition = `${ino}-${ctimeMs}`;
  // Not named by its edition, so that an update's cache replaces the one before.
  const cacheFile = join(cacheFolder, `palyra-${crc32(`${file} ${process.versions.v8} ${process.arch}`)}`);
  const cachedData = ifIntact(readOwn(cacheFile), edition);
  // Joined as bytes, since Node keeps a long string that it decodes outside the heap. A copy there would bring on a full collection.
  const opening = Buffer.from("(function (exports, require, module, __filename, __dirname) {");
  const source = Buffer.concat([opening, readFileSync(file), Buffer.from("\n})")]).toString();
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
      if (!cachedData) removeOldFiles(cacheFolder);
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

/** Each version of Node and of the extension leaves files behind. One that is still in use is made again. */
function removeOldFiles(folder: string): void {
  for (const name of readdirSync(folder, { recursive: true, encoding: "utf8" })) {
    const stats = statSync(join(folder, name));
    if (stats.isFile() && stats.mtimeMs < Date.now() - MAX_AGE_MS) rmSync(join(folder, name));
  }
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

/** It is code, and under sudo the folder may be another user's. */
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
