/** Called as a patch starts to be written. What it returns is called when the files are whole again. */
type Guard = () => () => void;

const inProgress = new Set<Promise<unknown>>();
let guard: Guard | undefined;

/** Runs `work`, during which a workspace is half changed, so this process should not end. */
export async function whileWriting<Result>(work: () => Promise<Result>): Promise<Result> {
  const release = guard?.();
  const writing = work();
  inProgress.add(writing);
  try {
    return await writing;
  } finally {
    inProgress.delete(writing);
    release?.();
  }
}

export function guardWrites(given: Guard): void {
  guard = given;
}

/** Resolves when this process is writing no patch. */
export async function writesFinished(): Promise<void> {
  while (inProgress.size > 0) await Promise.allSettled(inProgress);
}
