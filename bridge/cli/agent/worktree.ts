import type { Gateway } from "../../../core/app/gateway.ts";
import type { InputOf, OutputOf } from "../../../core/app/operations.ts";
import { count, printable } from "../../../core/base/text.ts";
import type { Task } from "../../../core/schema/records/task.ts";
import { shortId } from "../output.ts";

type Binding = InputOf<"sessions.open">;

export interface OpenedSession extends OutputOf<"sessions.open"> {
  /** Tells the user of the worktree that it works in, if it does. */
  notice?: string;
}

/** Opens a terminal's sessions, each in its worktree if it has one, and leaves those worktrees at the end. */
export class SessionOpener {
  readonly #gateway: Gateway;
  readonly #wantsWorktree: boolean;
  /** By task: the first session that worked there. */
  readonly #entered = new Map<string, string>();
  /** The worktree of the latest session. A new session starts there too. */
  #current: string | undefined;

  constructor(gateway: Gateway, wantsWorktree = false) {
    this.#gateway = gateway;
    this.#wantsWorktree = wantsWorktree;
  }

  async open(binding: Binding): Promise<OpenedSession> {
    const { cwd } = binding;
    const start = (!binding.id && this.#current) || cwd;
    const session = await this.#gateway.call("sessions.open", { ...binding, cwd: start, keep_worktree: true });
    if (session.cwd === cwd && !this.#wantsWorktree) {
      this.#current = undefined;
      return session;
    }
    const worktree = await this.#gateway.call("tasks.enter", { session_id: session.id, cwd });
    if (!this.#entered.has(worktree.id)) this.#entered.set(worktree.id, session.id);
    this.#current = worktree.cwd;
    const notice = `This is a worktree: a private copy of ${cwd}, which stays as it is until you apply the changes.`;
    return { ...session, cwd: worktree.cwd, notice };
  }

  async close(): Promise<void> {
    for (const [id, session_id] of this.#entered) {
      // Nothing may go on writing once the changes are stored.
      await this.#gateway.detach(session_id);
      const { task } = await this.#gateway.call("tasks.leave", { id, session_id });
      // `--continue` passes over a script's session if the folder has a chat.
      const latest = task && (await this.#gateway.call("sessions.latest", { cwd: task.workspace }).catch(() => null));
      process.stderr.write(`${printable(describeLeaving(task, latest?.id === session_id))}\n`);
    }
  }
}

function describeLeaving(task: Task | null, isLatest: boolean): string {
  if (!task) return "Nothing was changed in the worktree, so it has been removed.";
  const id = shortId(task.id);
  const back = `  ${(isLatest ? "palyra --continue" : "palyra, then /sessions").padEnd(30)}  go back into it`;
  if (!task.patch) return ["The worktree is kept, but has no patch to apply.", ...task.notes, back].join("\n");
  return [
    `The worktree's changes to ${count(task.patch.files, "file")} wait as task ${id}.`,
    ...task.notes,
    `  palyra tasks review ${id}    show them`,
    `  palyra tasks apply ${id}     bring them into your folder`,
    `  palyra tasks land ${id}      the same, if the project's checks pass`,
    `  palyra tasks discard ${id}   drop them`,
    back,
  ].join("\n");
}
