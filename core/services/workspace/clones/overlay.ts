import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import type { Dependency } from "../../../base/clone-record.ts";
import { statOf } from "../../../base/disk.ts";
import { PalyraError } from "../../../base/errors.ts";
import { startChild } from "../../../base/processes/child.ts";
import { removeFolder } from "./folders.ts";

// Linux can show the user's dependencies in a clone without a copy: an overlay reads from the user's folder, and writes
// to the clone's own. It takes no privileges, but exists only for the program that it is mounted for.

/**
 * Takes three folders for each overlay, then `--` and a program. They are named by descriptor, since a path may hold
 * a comma or a colon. Without `volatile`, the program's end would wait until the whole disk is flushed.
 */
const MOUNT = `fd=/proc/self/fd
while [ "$1" != -- ]; do
  PATH=/usr/bin:/bin:/run/current-system/sw/bin mount -n --no-canonicalize -t overlay overlay $fd/8 \\
    -o userxattr,volatile,index=off,lowerdir=$fd/7,upperdir=$fd/8,workdir=$fd/9 7<"$1" 8<"$2" 9<"$3" || exit 125
  shift 3
done
shift
exec "$@"`;

const UNSHARE = ["/usr/bin/unshare", "/bin/unshare", "/run/current-system/sw/bin/unshare"];

/** The overlays of a clone, for one program. */
export class Overlays {
  /** Put before a program and its arguments, this runs it with them. The program finds itself to be root. */
  readonly prefix: [string, ...string[]];
  readonly #scratch: string;

  constructor(root: string, dependencies: Dependency[]) {
    this.#scratch = `${root}.overlay-${randomUUID().slice(0, 8)}`;
    const folders = dependencies.flatMap(({ path, from }, index) => {
      const work = join(this.#scratch, String(index));
      mkdirSync(work, { recursive: true });
      return [from, join(root, path), work];
    });
    const unshare = UNSHARE.find(existsSync) ?? "/usr/bin/unshare";
    this.prefix = [unshare, "--map-root-user", "--mount", "/bin/sh", "-c", MOUNT, "sh", ...folders, "--"];
  }

  /** Call it once the program has ended. */
  close(): Promise<void> {
    return removeFolder(this.#scratch);
  }
}

/** Gives `use` a folder in which the dependency can be read as a sandboxed command sees it. */
export async function withOverlay(
  root: string,
  dependency: Dependency,
  signal: AbortSignal,
  use: (folder: string) => Promise<void>,
): Promise<void> {
  const overlays = new Overlays(root, [dependency]);
  const [program, ...args] = [...overlays.prefix, "/bin/sh", "-c", "echo $$; read _"];
  const holder = startChild(program, args, { cwd: "/", env: {}, signal, stdin: true });
  const complaint = text(holder.stderr);
  try {
    const [pid] = await Promise.race([once(createInterface(holder.stdout), "line"), holder.ended.then(() => [])]);
    if (pid === undefined) {
      throw new PalyraError("unsupported", `${dependency.from} cannot be mounted: ${(await complaint).trim()}`);
    }
    await use(join(`/proc/${String(pid)}/root`, root, dependency.path));
  } finally {
    holder.stdin?.on("error", () => {}).end();
    await holder.ended;
    await overlays.close();
  }
}

/** That depends on the kernel, on its settings and on both file systems, so it shows only by trying. */
export async function canOverlay(root: string, dependency: Dependency, signal: AbortSignal): Promise<boolean> {
  // A file of another user's could not be changed in it.
  if (process.platform !== "linux" || statOf(dependency.from)?.uid !== process.getuid?.()) return false;
  return withOverlay(root, dependency, signal, async (folder) => void readdirSync(folder)).then(
    () => true,
    () => false,
  );
}
