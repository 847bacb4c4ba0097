/** What the queue needs to know about combinations of patches. Each answer but the first costs a run of the checks. */
export interface Trials<Patch> {
  merges(patches: Patch[]): Promise<boolean>;
  passes(patches: Patch[]): Promise<boolean>;
  /** Those of `patches` that share a check with the first, which fails on the checkout by itself. */
  failingAlready(patches: Patch[]): Promise<Patch[]>;
  /** Whether it may turn a failing check green. */
  mayFix(patch: Patch): boolean;
}

export interface Selection<Patch> {
  /** In the order in which they were merged. Exactly this combination has passed, unless it is empty. */
  accepted: Patch[];
  /** For each patch that fails the checks, the combination that showed it. Any other patch does not merge. */
  failed: Map<Patch, Patch[]>;
}

/** Tries all the patches together, and bisects to find each one that breaks the checks. Earlier patches have priority. */
export async function selectPatches<Patch>(patches: Patch[], trials: Trials<Patch>): Promise<Selection<Patch>> {
  const failed = new Map<Patch, Patch[]>();
  let accepted: Patch[] = [];
  for (;;) {
    // A patch that conflicted only with one that has since failed gets its turn now.
    const open = patches.filter((patch) => !accepted.includes(patch) && !failed.has(patch));
    const all = await mergeable(accepted, open, trials);
    if (all.length === accepted.length || (await trials.passes(all))) return { accepted: all, failed };

    const length = await passingLength(all, accepted.length, trials);
    accepted = all.slice(0, length);
    const blocked = length === 0 ? await trials.failingAlready([...new Set([...all, ...open])]) : [];
    if (blocked.length === 0) {
      failed.set(all[length] as Patch, all.slice(0, length + 1));
      continue;
    }
    // Bisecting needs a start that passes.
    const fix = await findFix(blocked, trials);
    if (fix) accepted = [fix];
    else for (const patch of blocked) failed.set(patch, []);
  }
}

async function mergeable<Patch>(start: Patch[], more: Patch[], trials: Trials<Patch>): Promise<Patch[]> {
  const merged = [...start];
  for (const patch of more) if (await trials.merges([...merged, patch])) merged.push(patch);
  return merged;
}

/** How many of `patches` pass where one more does not. The first `known` pass, and all of them together fail. */
async function passingLength<Patch>(patches: Patch[], known: number, trials: Trials<Patch>): Promise<number> {
  let [passing, failing] = [known, patches.length];
  while (failing - passing > 1) {
    const middle = (passing + failing) >>> 1;
    if (await trials.passes(patches.slice(0, middle))) passing = middle;
    else failing = middle;
  }
  return passing;
}

async function findFix<Patch>(patches: Patch[], trials: Trials<Patch>): Promise<Patch | undefined> {
  for (const patch of patches.filter((each) => trials.mayFix(each))) {
    if ((await trials.merges([patch])) && (await trials.passes([patch]))) return patch;
  }
  return undefined;
}
