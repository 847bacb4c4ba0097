import { PalyraError } from "../../errors.ts";
import { ripgrep } from "../../tools/ripgrep.ts";
import type { WorkContext } from "../../tools/tool.ts";

const LISTING_SECONDS = 10;

export class TooLarge extends PalyraError {
  constructor(message: string) {
    super("precondition", message);
  }
}

/** The paths, from `root` and with `/`, of the regular files that no ignore file excludes, of `more`, and of their folders. */
export async function listUnignored(context: WorkContext, root: string, more: string[] = []): Promise<Set<string>> {
  const { max_files } = context.settings.checkpoints;
  const listed = new Set<string>();
  let files = 0;
  const onLine = (file: string): boolean => {
    for (let path = file; path && !listed.has(path); path = path.slice(0, Math.max(0, path.lastIndexOf("/")))) {
      listed.add(path);
    }
    return ++files <= max_files;
  };
  more.forEach(onLine);

  const timeout = AbortSignal.timeout(LISTING_SECONDS * 1000);
  const signal = AbortSignal.any([context.signal, timeout]);
  await ripgrep({ path: root, flags: ["--files"], onLine }, { ...context, signal }).catch((error: unknown) => {
    throw timeout.aborted ? new TooLarge(`listing the workspace takes over ${LISTING_SECONDS} s`) : error;
  });
  if (files <= max_files) return listed;
  throw new TooLarge(`the workspace has over ${max_files} files (the setting checkpoints.max_files)`);
}
