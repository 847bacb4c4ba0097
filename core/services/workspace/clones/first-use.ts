// Work on a new clone that can wait until the model has answered, but not until a tool, a hook or a server acts there.

const waiting = new Map<string, { work: () => Promise<void>; begun?: Promise<void> }>();

export function beforeFirstUse(cwd: string, work: () => Promise<void>): void {
  waiting.set(cwd, { work });
}

/** Does that work once. If it fails, so does every use. */
export async function prepareForUse(cwd: string): Promise<void> {
  const entry = waiting.get(cwd);
  if (entry) await (entry.begun ??= entry.work());
}

/** Drops the work, or waits for its end if it has begun. */
export async function forgetFirstUse(cwd: string): Promise<void> {
  await waiting.get(cwd)?.begun?.catch(() => {});
  waiting.delete(cwd);
}
