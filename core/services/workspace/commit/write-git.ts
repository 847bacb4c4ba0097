import { join } from "node:path";
import { PalyraError, toFailure } from "../../../base/errors.ts";
import { repositoryOf } from "../../../base/project.ts";
import { someOf } from "../../../base/text.ts";
import {
  type GitChange,
  gitNames,
  ofKind,
  parseHead,
  parseStash,
  sameValue,
  withoutPrefix,
} from "../../../schema/workspace/git-change.ts";
import { readGitState, readStash, valueIn } from "../checkpoints/git-state.ts";
import { lookAt } from "../disk.ts";
import { type GitOptions, runGit } from "../git.ts";
import { contextWithoutRun, type WorkContext, type Workspace } from "../workspace.ts";

/** Writes one plan's changes to a repository, through git, with no hook or filter. Nothing cancels it. */
export class GitWriter {
  readonly #context: WorkContext;
  readonly #repository: string;
  readonly #reflogMessage: string;

  constructor(workspace: Workspace, { root, title }: { root: string; title: string }) {
    this.#context = contextWithoutRun(workspace);
    this.#repository = repositoryOf(root) ?? root;
    this.#reflogMessage = `palyra: ${title}`;
  }

  /** Those of `changes` whose `side` is not what the repository has now. */
  async differingFrom(side: "before" | "after", changes: GitChange[]): Promise<GitChange[]> {
    const state = await readGitState(this.#context, this.#repository);
    return changes.filter((change) => !state || !sameValue(change.name, valueIn(state, change.name), change[side]));
  }

  async verify(changes: GitChange[]): Promise<void> {
    const stale = await this.differingFrom("before", changes);
    if (stale.length === 0) return;
    throw new PalyraError("precondition", `In git, ${someOf(gitNames(stale)) || "HEAD"} changed meanwhile.`);
  }

  /** Writes all of `changes`, or takes back what it wrote. */
  async write(changes: GitChange[]): Promise<void> {
    await this.verify(changes);
    try {
      await this.#write(changes);
    } catch (cause) {
      const written = await this.#writtenOf(changes);
      await this.#write(written.map(({ name, before, after }) => ({ name, before: after, after: before }))).catch(
        () => {},
      );
      const left = someOf(gitNames(await this.#writtenOf(changes)));
      const { kind, message } = toFailure(cause);
      throw new PalyraError(kind, left ? `${message} These had been written, and stay so: ${left}.` : message, {
        cause,
      });
    }
  }

  async #writtenOf(changes: GitChange[]): Promise<GitChange[]> {
    const unwritten = new Set(await this.differingFrom("after", changes));
    return changes.filter((change) => !unwritten.has(change));
  }

  async #write(changes: GitChange[]): Promise<void> {
    const refs = ofKind(changes, "branch", "tag");
    const deleted = refs.filter(({ after }) => !after);
    // Git cannot create `a/b` in the transaction that deletes `a`, or the other way round.
    const isBlocked = ({ name }: GitChange): boolean =>
      deleted.some((other) => name.startsWith(`${other.name}/`) || other.name.startsWith(`${name}/`));
    const kept = refs.filter(({ after }) => after);
    await this.#writeRefs(kept.filter((change) => !isBlocked(change)));
    for (const change of ofKind(changes, "head")) await this.#writeHead(change);
    await this.#writeIndex(ofKind(changes, "index"));
    await this.#writeRefs(deleted);
    await this.#writeRefs(kept.filter(isBlocked));
    for (const change of ofKind(changes, "upstream")) {
      const key = withoutPrefix(change);
      await this.#git([
        "config",
        "--local",
        ...(change.after === null ? ["--unset-all", key] : ["--replace-all", key, change.after]),
      ]);
    }
    await this.#writeStash(ofKind(changes, "stash"));
  }

  /** One transaction, which fails unless each ref still has its old value. */
  async #writeRefs(changes: GitChange[], message = this.#reflogMessage, flags: string[] = []): Promise<void> {
    if (changes.length === 0) return;
    const lines = changes.map(({ name, before, after }) => {
      if (!after) return `delete ${name} ${before}\n`;
      return before ? `update ${name} ${after} ${before}\n` : `create ${name} ${after}\n`;
    });
    await this.#git(["update-ref", "--no-deref", ...flags, "-m", message, "--stdin"], { input: lines.join("") });
  }

  async #writeHead({ name, before, after }: GitChange): Promise<void> {
    const [from, to] = [parseHead(before), parseHead(after)];
    if (to.ref) {
      if (to.ref !== from.ref) await this.#git(["symbolic-ref", "-m", this.#reflogMessage, name, to.ref]);
    } else if (from.ref) {
      // The branch that HEAD leaves may have just been moved, so its commit is no value to compare with.
      await this.#git(["update-ref", "--no-deref", "-m", this.#reflogMessage, name, to.commit]);
    } else if (to.commit !== from.commit) await this.#writeRefs([{ name, before: from.commit, after: to.commit }]);
  }

  async #writeIndex(changes: GitChange[]): Promise<void> {
    if (changes.length === 0) return;
    const emptied = await this.#filterSettings();
    const feed = async (args: string[], records: string[]): Promise<void> => {
      const input = records.map((record) => `${record}\0`).join("");
      if (input) await this.#git(args, { input, emptied, encoding: "latin1" });
    };
    const flagged = (flag: string): string[] => changes.filter(({ after }) => after?.includes(flag)).map(withoutPrefix);

    // Mode 0 removes all stages of a path.
    const removals = changes.flatMap((change) =>
      change.before ? `0 ${change.before.split(" ")[1]}\t${withoutPrefix(change)}` : [],
    );
    const entries = changes.flatMap((change) => {
      const stages = change.after?.match(/^\d+ \w+ \d/gm) ?? [];
      return stages.map((stage) => `${stage}\t${withoutPrefix(change)}`);
    });
    await feed(["update-index", "-z", "--index-info"], [...removals, ...entries]);
    for (const flag of ["assume-unchanged", "skip-worktree"]) {
      await feed(["update-index", `--${flag}`, "-z", "--stdin"], flagged(flag));
    }
    // Only `git add` can make such an entry, and only for a file that is there and has none.
    const intended = flagged("intent-to-add");
    await feed(["update-index", "--force-remove", "-z", "--stdin"], intended);
    await feed(
      ["add", "--intent-to-add", "--force", "--pathspec-from-file=-", "--pathspec-file-nul"],
      intended
        .filter((path) => lookAt(join(this.#repository, Buffer.from(path, "latin1").toString())))
        .map((path) => `:(literal)${path}`),
    );
  }

  /** When git writes the index, it runs the clean filter on files that changed at about the time of their entry. */
  async #filterSettings(): Promise<string[]> {
    const keys = (await this.#git(["config", "--list", "--name-only", "-z"])).split("\0");
    return keys.filter((key) => /^filter\..*\.(clean|process|required)$/s.test(key));
  }

  /** Git adds only at the top, so the entries above a restored one are added again before their old copies are dropped. */
  async #writeStash(changes: GitChange[]): Promise<void> {
    if (changes.length === 0) return;
    const read = async (): Promise<(ReturnType<typeof parseStash> & { name: string })[]> =>
      [...(await readStash(this.#context, this.#repository))].map(([name, value]) => ({
        name,
        ...parseStash(name, value),
      }));
    const current = await read();
    const wanted = current.filter((entry) => !changes.some(({ name }) => name === entry.name));
    const restored = changes.flatMap(({ name, after }) => (after ? { name, ...parseStash(name, after) } : []));
    for (const entry of restored.sort((a, b) => a.depth - b.depth)) wanted.splice(entry.depth, 0, entry);

    const firstNew = wanted.findIndex((entry) => restored.includes(entry));
    const staying = firstNew < 0 ? wanted : wanted.slice(0, firstNew);
    let top = current.at(-1)?.commit ?? null;
    for (const { commit, message } of wanted.slice(staying.length)) {
      await this.#writeRefs([{ name: "refs/stash", before: top, after: commit }], message || "stash", [
        "--create-reflog",
      ]);
      top = commit;
    }
    for (const { commit, depth } of current.filter((entry) => !staying.includes(entry)).reverse()) {
      // Entries are dropped by number, and a new one shifts the numbers.
      const entries = await read();
      if (entries[depth]?.commit !== commit) throw new PalyraError("precondition", "The stash changed meanwhile.");
      await this.#git(["stash", "drop", "--quiet", `refs/stash@{${entries.length - 1 - depth}}`]);
    }
  }

  #git(args: string[], options?: GitOptions): Promise<string> {
    return runGit(this.#context, this.#repository, args, options);
  }
}
