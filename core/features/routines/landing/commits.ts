import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { PalyraError } from "../../../base/errors.ts";
import { repositoryOf } from "../../../base/project.ts";
import { formatHead, type GitChange, parseHead, PREFIXES } from "../../../schema/workspace/git-change.ts";
import { type GitState, readGitState, valueIn } from "../../../services/workspace/checkpoints/git-state.ts";
import { type GitOptions, runGit } from "../../../services/workspace/git.ts";
import { mergeFile } from "../../../services/workspace/merge.ts";
import { type Change, kindOf, sameState, type Version, versionOf } from "../../../services/workspace/version.ts";
import type { WorkContext } from "../../../services/workspace/workspace.ts";

const SUBMODULE_MODE = "160000";
const IDENTITY_VARIABLES = /^GIT_(AUTHOR|COMMITTER)_(NAME|EMAIL|DATE)$/;

type Side = Version | null;

export interface CommitRequest {
  id: string;
  /** With paths from the top of the repository. */
  changes: Change[];
  message: string;
}

export interface Commits {
  /** By the id of their request. One whose changes are committed already has none. */
  made: Map<string, string>;
  /** What moves the branch and the index to them. */
  git: GitChange[];
}

/**
 * Builds commits on top of HEAD, each with only its own change, whatever else is in the files or the index. It writes
 * only objects, so nothing shows until the plan that holds `Commits.git` is written.
 */
export class CommitBuilder {
  readonly #context: WorkContext;
  readonly #root: string;
  readonly #scratch: string;

  /** The workspace's root is a real path. */
  constructor(context: WorkContext, scratch: string) {
    this.#context = context;
    this.#root = context.workspace.root;
    this.#scratch = scratch;
  }

  /** Refuses what `build` would, so that the user need not wait for the checks to hear it. */
  async assertPossible(requests: Omit<CommitRequest, "message">[]): Promise<void> {
    const state = await this.#readState();
    await this.#git(["var", "GIT_COMMITTER_IDENT"]).catch(() => {
      throw refusal("Git does not know who you are. Set user.name and user.email with git config");
    });
    for (const request of requests) await this.#indexChanges(state, await this.#merge(state, request, new Map()));
  }

  async build(requests: CommitRequest[]): Promise<Commits> {
    const state = await this.#readState();
    const head = parseHead(valueIn(state, "HEAD"));
    const inOwnIndex = { env: { GIT_INDEX_FILE: join(this.#scratch, `index-${randomUUID()}`) } };
    const isSigned = (await this.#git(["config", "--type=bool", "--default=false", "commit.gpgSign"])) === "true\n";
    await this.#git(["read-tree", head.commit || "--empty"], inOwnIndex);

    const files = new Map<string, Change>();
    const made = new Map<string, string>();
    let tip = head.commit;
    for (const request of requests) {
      const changes = await this.#merge(state, request, files);
      if (changes.length === 0) continue;
      let input = "";
      // Mode 0 removes an entry. Removals come first, since a file may take the place of a folder.
      for (const { path, before } of changes) if (before) input += `0 ${await this.#store(before)}\t${path}\0`;
      for (const { path, after } of changes) if (after) input += `${await this.#entryFor(after)}\t${path}\0`;
      await this.#git(["update-index", "-z", "--index-info"], { ...inOwnIndex, input });
      const tree = (await this.#git(["write-tree"], inOwnIndex)).trim();
      const flags = [...(tip ? ["-p", tip] : []), ...(isSigned ? ["-S"] : [])];
      tip = (await this.#git(["commit-tree", ...flags, tree], { input: request.message })).trim();
      made.set(request.id, tip);
    }
    if (made.size === 0) return { made, git: [] };

    const git = [
      { name: "HEAD", before: formatHead(head), after: formatHead({ ...head, commit: tip }) },
      ...(head.ref ? [{ name: head.ref, before: head.commit || null, after: tip }] : []),
      ...(await this.#indexChanges(state, [...files.values()])),
    ];
    return { made, git: git.map((change) => ({ ...change, attributed: true })) };
  }

  async #readState(): Promise<GitState> {
    const state = repositoryOf(this.#root) === this.#root && (await readGitState(this.#context, this.#root));
    if (!state) throw refusal(`${this.#root} is not a git repository that git can read`);
    const { operation } = parseHead(valueIn(state, "HEAD"));
    if (operation) throw refusal(`A ${operation} is in progress. Finish it first`);
    return state;
  }

  /** What one commit changes. `files` holds the change from HEAD to the commits so far, and is brought up to date. */
  async #merge(
    state: GitState,
    { id, changes }: Omit<CommitRequest, "message">,
    files: Map<string, Change>,
  ): Promise<Change[]> {
    const merged: Change[] = [];
    for (const { path, before, after } of changes) {
      if (isInSubmodule(state, path)) throw refusal(`${id.slice(0, 8)} changes ${path}, which is in a submodule`);
      const file = files.get(path) ?? (await this.#committed(state, path));
      const result = mergeFile(await this.#asStored(path, before), await this.#asStored(path, after), file.after);
      if ("conflict" in result) {
        throw refusal(`What ${id.slice(0, 8)} does to ${path} builds on work that is not committed. Commit that first`);
      }
      if (!sameState(file.after, result.merged)) merged.push({ path, before: file.after, after: result.merged });
      files.set(path, { ...file, after: result.merged });
    }
    return merged;
  }

  /** What the user has staged stays staged, on top of the new commits. */
  async #indexChanges(state: GitState, files: Change[]): Promise<GitChange[]> {
    const changes: GitChange[] = [];
    for (const { path, before, after } of files) {
      const name = indexName(path);
      const entry = valueIn(state, name);
      const [mode, object, stage = "0", ...flags] = entry?.split(" ") ?? [];
      const result = stage === "0" ? mergeFile(before, after, await this.#load(mode, object)) : undefined;
      if (!result || "conflict" in result) {
        throw refusal(`What is staged in ${path} conflicts with the commits. Commit or unstage it first`);
      }
      const merged = result.merged && [await this.#entryFor(result.merged), "0", ...flags].join(" ");
      if (merged !== entry) changes.push({ name, before: entry, after: merged });
    }
    return changes;
  }

  async #committed(state: GitState, path: string): Promise<Change> {
    const { commit } = parseHead(valueIn(state, "HEAD"));
    const listed = commit && (await this.#git(["ls-tree", "-z", commit, "--", `:(literal)${path}`]));
    const [, mode, object] = /^(\d+) blob (\w+)/.exec(listed) ?? [];
    const version = await this.#load(mode, object);
    return { path, before: version, after: version };
  }

  /** A working file as `git add` would store it, with the line endings and filters that the user has set up. */
  async #asStored(path: string, version: Side): Promise<Side> {
    if (!version) return null;
    if (kindOf(version) === "link") return versionOf(0o120000, version.content);
    return this.#load(version.mode & 0o100 ? "100755" : "100644", await this.#store(version, `--path=${path}`));
  }

  async #load(mode: string | undefined, object: string | undefined): Promise<Side> {
    if (!mode || !object) return null;
    const content = await this.#git(["cat-file", "blob", object], { encoding: "latin1" });
    return versionOf(Number.parseInt(mode, 8), Buffer.from(content, "latin1"));
  }

  async #store({ content }: Version, conversion = "--no-filters"): Promise<string> {
    const options = { input: content.toString("latin1"), encoding: "latin1" } as const;
    return (await this.#git(["hash-object", "-w", "--stdin", conversion], options)).trim();
  }

  async #entryFor(version: Version): Promise<string> {
    return `${version.mode.toString(8)} ${await this.#store(version)}`;
  }

  #git(args: string[], options: GitOptions = {}): Promise<string> {
    const identity = Object.entries(this.#context.env).filter(([name]) => IDENTITY_VARIABLES.test(name));
    return runGit(this.#context, this.#root, args, {
      ...options,
      env: { ...Object.fromEntries(identity), ...options.env },
    });
  }
}

function indexName(path: string): string {
  return PREFIXES.index + Buffer.from(path).toString("latin1");
}

function isInSubmodule(state: GitState, path: string): boolean {
  const parts = path.split("/");
  return parts.some((_, at) => valueIn(state, indexName(parts.slice(0, at + 1).join("/")))?.startsWith(SUBMODULE_MODE));
}

function refusal(why: string): PalyraError {
  return new PalyraError("precondition", `Nothing was landed. ${why}, or land without --commit.`);
}
