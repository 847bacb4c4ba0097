import { someOf } from "../../base/text.ts";
import type { Effect } from "../../schema/approval.ts";
import type { StoredEvent } from "../../schema/events.ts";
import { askAboutHosts } from "../loop/ask-about-hosts.ts";
import type { Run } from "../loop/run.ts";

const MAX_HOSTS = 40;

/** What works in the sandbox, so that the model need not find out by failing. */
export async function describeSandbox({ sandbox, host, audience }: Run): Promise<string> {
  const rules = await host.hostRules();
  const hostsTo = (wanted: Effect): string =>
    someOf([...new Set(rules.filter(({ effect }) => effect === wanted).map(({ pattern }) => pattern))], MAX_HOSTS);
  const denied = hostsTo("deny") && ` Denied: ${hostsTo("deny")}.`;
  const others =
    audience === "chat"
      ? "For another host the user is asked while the command waits, so just run it."
      : "Another host is refused at once, and the user is asked about it only if the command then exits with an error.";
  const git =
    process.platform === "linux"
      ? "git add, commit, branch, checkout and stash work. Changing git's settings, remotes or hooks, or adding a worktree or submodule, needs outside_sandbox."
      : "Git can only read, so a commit needs outside_sandbox.";
  const servers =
    process.platform === "linux"
      ? " The user's own localhost is apart, except for ports that are listed below. Once a server listens you are told an address that works only for the user: give them that one."
      : "";
  return [
    "Commands run in a sandbox:",
    `They can write in the workspace and in $TMPDIR (${sandbox.temporaryFolder}), which the file tools can use too, unlike /tmp. Package managers have caches of their own.`,
    "Besides those they see only the system and toolchains. Likely secrets and paths that a rule denies are hidden.",
    git,
    `They share one localhost, so a later command reaches a background server. Stop that with the background tool, not kill.${servers}`,
    `They reach the network through $HTTPS_PROXY. Allowed hosts: ${hostsTo("allow") || "none yet"}.${denied} ${others}`,
  ].join("\n- ");
}

/** Tells the user and the model of servers that have begun to listen, and of what background commands have left. */
export async function reportSandbox(run: Run): Promise<void> {
  const { background, sandbox, log } = run;
  // Each note is told once, and the background commands are its parent's.
  if (run.subagent === "explore") return;
  await askAboutHosts(run);
  const hasServers = background.all.some(({ sandboxed, exit }) => sandboxed && !exit);
  const servers = hasServers ? await sandbox.describeServers() : [];
  for (const text of servers) {
    const isIn = (events: readonly StoredEvent[], type: "notice" | "context"): boolean =>
      events.some((event) => event.type === type && event.text === text);
    if (!isIn(await log.journal(), "notice")) await log.append({ type: "notice", level: "info", text });
    // The history lacks what only a subagent was told.
    if (!isIn(await log.history(), "context")) await log.append({ type: "context", text });
  }
  for (const text of background.all.flatMap((command) => command.takeNotes())) {
    await log.append({ type: "notice", level: "warning", text });
    await log.append({ type: "context", text });
  }
}
