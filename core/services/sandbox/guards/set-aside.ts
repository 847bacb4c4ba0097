import {
  chmodSync,
  cpSync,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  readlinkSync,
  renameSync,
  rmSync,
  symlinkSync,
  unlinkSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { errorCode, PalyraError } from "../../../base/errors.ts";
import { displayPath, overlap, realLocation } from "../../../base/paths.ts";
import { printable, someOf } from "../../../base/text.ts";
import type { Services } from "../../../platform/services.ts";
import type { Store } from "../../../platform/store/store.ts";
import type { Action } from "../../../schema/action.ts";
import { decidedPlans, openApproval } from "../../inbox/inbox.ts";
import { lookAt, systemMessage } from "../../workspace/disk.ts";
import { spellingsOf } from "./undecodable.ts";

type Restore = Extract<Action, { type: "restore" }>;

/** Something that a command made, and that would have an effect outside the sandbox. */
export interface Finding {
  path: string;
  /** What it is, as in "git hooks". */
  what: string;
}

/** Where the findings were made. */
export interface Origin {
  root: string;
  /** Nothing is put back into a routine's clone, which is deleted. */
  isClone: boolean;
}

/** What the inbox knows about a path. */
export interface Decisions {
  /** A person has allowed it to be written or put back, since the given time. */
  isAllowed(path: string): boolean;
  /** It was set aside at any time, and not put back. */
  isWithheld(path: string): boolean;
}

/** Moves the findings into Palyra's state, and asks the user whether to put them back. Returns what to tell them. */
export function setAside(services: Services, findings: Finding[], { root, isClone }: Origin): string[] {
  if (findings.length === 0) return [];
  const nameOf = (path: string): string => `\`${printable(displayPath(root, path)).replaceAll("\n", " ")}\``;
  const home = join(services.paths.stateRoot, "set-aside");
  mkdirSync(home, { recursive: true, mode: 0o700 });
  const folder = mkdtempSync(`${home}/`);
  const notes: string[] = [];
  const sources = findings.flatMap((finding) => spellingsOf(finding.path).map((source) => ({ ...finding, source })));
  const files = sources.flatMap(({ path, what, source }, index) => {
    // The number keeps equal names apart, and keeps git from taking this folder for a repository.
    const kept = join(folder, `${index + 1}-${basename(path).slice(0, 50)}`);
    try {
      return { path, what, kept: move(source, kept) };
    } catch (error) {
      notes.push(`${nameOf(path)} (${what}) is new, and could not be set aside: ${systemMessage(error)}. Check it.`);
      return [];
    }
  });
  if (files.length === 0) return notes;

  const described = someOf(files.map(({ path, what }) => `${nameOf(path)} (${what})`));
  const fact = `Set aside, since a sandboxed command may not add it: ${described}. It is kept in ${folder}.`;
  if (isClone) return [...notes, `${fact} Do not make it again.`];
  const request = {
    subject_type: "tool" as const,
    summary: `Put back ${someOf(files.map(({ path }) => printable(displayPath(root, path))))}`,
    cause: `${fact} Look at it before you allow this.`,
    offers: { allow: [], deny: [] },
    session_id: "",
    run_id: "",
    call_id: "",
    cwd: root,
    tool: "sandbox",
    input: { files },
    plan: { type: "restore" as const, files: files.map(({ path, kept }) => ({ path, kept })) },
  };
  const id = openApproval(services, request, undefined).slice(0, 8);
  const wayOut = `The user can put it back from the inbox, or with \`palyra approvals decide ${id} --decision allow\`.`;
  return [...notes, `${fact} Do not make it again. ${wayOut}`];
}

export function putBack({ files }: Restore): void {
  // All are checked first, so that a refusal changes nothing.
  for (const { path, kept } of files) {
    const refusal = (problem: string): PalyraError =>
      new PalyraError("precondition", `${path} cannot be put back, since ${problem}.`);
    if (!lookAt(kept)) throw refusal(`${kept} is gone`);
    if (lookAt(path)?.isSymbolicLink() === false) throw refusal("something else is there now. Move that away first");
    if (realLocation(dirname(path)) !== dirname(path)) throw refusal("a link has taken the place of its folder");
  }
  for (const { path, kept } of files) {
    mkdirSync(dirname(path), { recursive: true });
    // It takes the place of the link that it had replaced.
    if (lookAt(path)) unlinkSync(path);
    if (!rename(kept, path)) copyAndRemove(kept, path);
  }
}

export function decisionsOn(store: Store, since: string): Decisions {
  const allowed: string[] = [];
  const withheld: string[] = [];
  for (const { plan, ...row } of decidedPlans(store, since)) {
    if (plan.type !== "edit" && plan.type !== "restore") continue;
    const paths = plan.files.map(({ path }) => path);
    if (row.decision === "allow" && (row.decided_at ?? "") >= since) allowed.push(...paths.map(realLocation), ...paths);
    else if (row.decision !== "allow" && plan.type === "restore") withheld.push(...paths);
  }
  return {
    isAllowed: (path) => allowed.some((each) => overlap(path, each)),
    isWithheld: (path) => withheld.some((each) => overlap(path, each)),
  };
}

/** Gives the owner of a folder all rights to it. Returns how to take them back. */
export function openFolder(folder: string): () => void {
  const stats = lookAt(folder);
  if (!stats?.isDirectory() || stats.uid !== process.getuid?.() || (stats.mode & 0o700) === 0o700) return () => {};
  chmodSync(folder, stats.mode | 0o700);
  return () => {
    if (lookAt(folder)?.ino === stats.ino) chmodSync(folder, stats.mode);
  };
}

/** Returns where it is now. */
function move(source: Buffer, kept: string): string {
  const path = source.toString();
  // A command that is still running could have it lead to other files.
  if (realLocation(dirname(path)) !== dirname(path)) throw new Error("its folder was replaced by a link");
  const closers = [dirname(path), path].map(openFolder);
  try {
    if (rename(source, kept)) return kept;
    // A copy takes time and may fail, so it first gets a name that means nothing, in a folder that git ignores.
    const holder = mkdtempSync(join(dirname(path), ".set-aside-"));
    const held = join(holder, "content");
    writeFileSync(join(holder, ".gitignore"), "*\n");
    renameSync(source, held);
    try {
      copyAndRemove(held, kept);
    } catch {
      return held;
    }
    if (!lookAt(held)) rmSync(holder, { recursive: true });
    return kept;
  } finally {
    for (const close of closers.toReversed()) close();
  }
}

/** False if the two are on different file systems. */
function rename(from: string | Buffer, to: string): boolean {
  try {
    renameSync(from, to);
    return true;
  } catch (error) {
    if (errorCode(error) === "EXDEV") return false;
    throw error;
  }
}

function copyAndRemove(from: string, to: string): void {
  if (lstatSync(from).isSymbolicLink()) symlinkSync(readlinkSync(from), to);
  else cpSync(from, to, { recursive: true, verbatimSymlinks: true, preserveTimestamps: true });
  try {
    rmSync(from, { recursive: true });
  } catch {
    // The copy is whole, and what is left of the original has no effect where it is.
  }
}
