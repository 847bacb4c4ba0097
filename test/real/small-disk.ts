import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { afterTest } from "../support/cleanup.ts";

const BYTES = 8 * 2 ** 20;

/**
 * Mounts an empty 8 MiB tmpfs at `folder`, for the programs that are started `under(cwd)`. The test itself reaches it
 * at `path`.
 */
export async function smallDisk(folder) {
  mkdirSync(folder, { recursive: true });
  const mounts = ["--unshare-user", "--dev-bind", "/", "/", "--size", String(BYTES), "--tmpfs", folder];
  const holder = spawn("bwrap", [...mounts, "sh", "-c", "echo $$; read _"], { stdio: ["pipe", "pipe", "inherit"] });
  afterTest(() => void holder.stdin.end());
  const failed = once(holder, "exit").then(() => Promise.reject(new Error("bubblewrap cannot mount a tmpfs.")));
  const pid = String(await Promise.race([once(holder.stdout, "data"), failed])).trim();
  const path = `/proc/${pid}/root${folder}`;
  const enter = ["nsenter", "--target", pid, "--user", "--mount", "--preserve-credentials"];
  return {
    path,
    under: (cwd) => [...enter, "env", "--chdir", cwd],
    /** Takes all of its space but `spare` bytes. */
    fill(spare = 0) {
      writeFileSync(`${path}/spare`, Buffer.alloc(spare));
      spawnSync("dd", ["if=/dev/zero", `of=${path}/filler`, "bs=4096"]);
      rmSync(`${path}/spare`);
    },
    free: () => rmSync(`${path}/filler`),
  };
}

/** What to start a program under, for it to find `folder` on a read-only file system. */
export function readOnly(folder) {
  return ["bwrap", "--die-with-parent", "--dev-bind", "/", "/", "--ro-bind", folder, folder];
}
