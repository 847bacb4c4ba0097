import { randomUUID } from "node:crypto";
import { text } from "node:stream/consumers";
import { textOf } from "../../base/disk.ts";
import { toFailure } from "../../base/errors.ts";
import { isInside, withSafePath } from "../../base/paths.ts";
import { timeoutSignal } from "../../base/timeout.ts";
import { commandEnvironment } from "../../platform/environment.ts";
import type { Services } from "../../platform/services.ts";
import { Settings } from "../../schema/settings/settings.ts";
import { placeOf, type SessionFolders } from "../policy/place.ts";
import { Sandbox } from "./sandbox.ts";

const TRIAL_TIMEOUT_MS = 20_000;

const NAMESPACE_FAILURE = /namespace|uid.map|RTM_NEW|not permitted|permission denied/i;
/** Kernel settings that forbid user namespaces, each with the value that forbids them and one that allows them. */
const NAMESPACE_SETTINGS = [
  ["kernel.apparmor_restrict_unprivileged_userns", "1", "0"],
  ["kernel.unprivileged_userns_clone", "0", "1"],
  ["user.max_user_namespaces", "0", "15000"],
  ["user.max_net_namespaces", "0", "15000"],
] as const;

/** By environment. A trial that failed is not kept, so that installing a package needs no restart. */
const trials = new WeakMap<NodeJS.ProcessEnv, Promise<string | undefined>>();

/** Why commands in this workspace cannot be confined, if they cannot, and what to change. */
export async function sandboxProblem(
  services: Services,
  folders: SessionFolders,
  settings: Settings,
): Promise<string | undefined> {
  if (process.platform !== "linux" && process.platform !== "darwin") return "There is one only on Linux and macOS.";
  const place = placeOf(services, folders, settings);
  const roots = [place.root, ...place.others];
  if (roots.some((root) => isInside(root, place.home))) {
    return "The workspace holds your home folder, with all its start-up files. Open a project's folder instead.";
  }
  // Its profile would take such a path for a glob.
  if (process.platform === "darwin" && roots.some((root) => /[*?[\]]/.test(root))) {
    return "The workspace's path has one of * ? [ ] in it.";
  }
  const trial = trials.get(services.env) ?? tryCommand(services, folders.cwd).catch(explain);
  trials.set(services.env, trial);
  const problem = await trial;
  if (problem) trials.delete(services.env);
  return problem;
}

/** Whether the system lets bubblewrap make namespaces shows only by trying. */
async function tryCommand(services: Services, cwd: string): Promise<undefined> {
  const sandbox = new Sandbox(randomUUID());
  try {
    const settings = Settings.parse({});
    const env = await commandEnvironment(services.env, services.settings());
    const signal = timeoutSignal(TRIAL_TIMEOUT_MS);
    await sandbox.open(services, cwd);
    // An empty folder, since a search of the workspace may take long.
    const place = { cwd: sandbox.temporaryFolder, project: cwd };
    const safe = { ...services, env: withSafePath(services.env, cwd) };
    const child = await sandbox.start({ ...place, command: "true", services: safe, settings, rules: [], env, signal });
    const [output, complaint, { code }] = await Promise.all([text(child.stdout), text(child.stderr), child.ended]);
    if (code !== 0) throw new Error((complaint + output).trim().split("\n")[0] || "A trial of it failed.");
  } finally {
    await sandbox.close();
  }
}

function explain(error: unknown): string {
  const { message } = toFailure(error);
  if (!/^(bwrap|nsenter):/.test(message) || !NAMESPACE_FAILURE.test(message)) return message;
  return `This system forbids the user namespaces that it needs (${message}). ${howToAllowNamespaces(message)}`;
}

function howToAllowNamespaces(complaint: string): string {
  const [name, , allowing] =
    NAMESPACE_SETTINGS.find(([name, forbidding]) => {
      return textOf(`/proc/sys/${name.replace(".", "/")}`).trim() === forbidding;
    }) ?? [];
  if (name) {
    const setting = `${name}=${allowing}`;
    return `To allow them, put ${setting} in a file in /etc/sysctl.d. Until the next restart, run: sudo sysctl -w ${setting}`;
  }
  // The limit may be that of an outer namespace, which cannot be read from here.
  if (/ENOSPC|No space left/.test(complaint)) {
    return "Raise user.max_user_namespaces on the host, or start Palyra outside the container or sandbox that it is in.";
  }
  const options = ["seccomp", "apparmor", "systempaths"].map((option) => `--security-opt ${option}=unconfined`);
  return `If this is a Docker container, start it with ${options.join(" ")}`;
}
