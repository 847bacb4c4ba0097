import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";

const { renameSync } = fs;
const NEEDS_SPACE = ["open", "writeFile", "mkdir", "symlink"];
const WRITES = [...NEEDS_SPACE, "rename", "unlink", "rmdir", "chmod", "fsync"];

function fail(code, message) {
  throw Object.assign(new Error(`${code}: ${message}, injected`), { code });
}

function waitAt(gate) {
  fs.writeFileSync(gate, "");
  while (fs.existsSync(gate)) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
}

/**
 * Makes the calls that write under `root` go wrong, until the function that it returns is called.
 *
 * - `kill:N`: the process dies just before call N.
 * - `fail:N`: call N fails with EIO.
 * - `full:N`: from call N on, whatever needs space fails with ENOSPC.
 * - `busy:N`: the first N renames fail with EPERM.
 * - `wait:N`: before call N, it creates the file FAULT_GATE and waits until that is removed.
 */
export function injectFault(description, root) {
  const [fault, number] = description.split(":");
  const at = Number(number);
  const openFiles = new Set();
  let calls = 0;
  let renames = 0;

  function interfere(name) {
    const isDue = ++calls === at;
    if (fault === "kill" && isDue) process.kill(process.pid, "SIGKILL");
    if (fault === "wait" && isDue) waitAt(process.env.FAULT_GATE);
    if (fault === "fail" && isDue) fail("EIO", "i/o error");
    if (fault === "full" && calls >= at && NEEDS_SPACE.includes(name)) fail("ENOSPC", "no space left on device");
    if (fault === "busy" && name === "rename" && ++renames <= at) fail("EPERM", "operation not permitted");
  }

  function wrap(module, key, name) {
    const original = module[key];
    if (!original) return () => {};
    module[key] = (...args) => {
      const target = name === "symlink" ? args[1] : args[0];
      const isInside = openFiles.has(target) || String(target).startsWith(`${root}/`);
      const isWrite = isInside && (name !== "open" || /[wa]/.test(args[1]));
      if (isWrite) interfere(name);
      // Renames that are left to Node's threads may or may not be done when the process dies.
      if (fault === "kill" && key === "rename") return Promise.resolve(renameSync(...args));
      const result = original(...args);
      if (name === "open") openFiles[isWrite ? "add" : "delete"](result);
      return result;
    };
    return () => (module[key] = original);
  }

  const restorers = WRITES.flatMap((name) => [wrap(fs, `${name}Sync`, name), wrap(fs.promises, name, name)]);
  syncBuiltinESMExports();
  return () => {
    for (const restore of restorers) restore();
    syncBuiltinESMExports();
  };
}

// As a preload of the built program.
if (process.env.FAULT) injectFault(process.env.FAULT, process.env.FAULT_ROOT);
