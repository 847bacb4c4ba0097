import { randomUUID } from "node:crypto";
import { addAbortListener } from "node:events";
import { homedir } from "node:os";
import { delimiter } from "node:path";
import { text } from "node:stream/consumers";
import { credentialsIn } from "../base/masking/variables.ts";
import { resolvePath, withSafePath } from "../base/paths.ts";
import { startChild } from "../base/processes/child.ts";
import { timeoutSignal } from "../base/timeout.ts";
import { DSN_VARIABLE } from "../schema/settings/archive.ts";
import { credentialVariables } from "../schema/settings/built-in-providers.ts";
import type { Settings } from "../schema/settings/settings.ts";

const LOGIN_TIMEOUT_MS = 5000;

/** Nobody can answer a pager, an editor or a password prompt. */
const NON_INTERACTIVE = { TERM: "dumb", PAGER: "cat", GIT_PAGER: "cat", GIT_EDITOR: "true", GIT_TERMINAL_PROMPT: "0" };

const REPOSITORY_VARIABLES = /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|PREFIX)$/;

/** These may hold a password, but without them no host can be reached, or git does not start. */
const NEEDED = /^(?:(?:https?|all)_proxy|GIT_CONFIG_(?:KEY|VALUE)_\d+)$/i;

const loginEnvironments = new WeakMap<NodeJS.ProcessEnv, Promise<NodeJS.ProcessEnv>>();

/** What a user's command runs in: our environment, filled up from their login shell, which GUI editors skip. */
export async function commandEnvironment(
  own: NodeJS.ProcessEnv,
  settings: Settings,
  signal?: AbortSignal,
): Promise<NodeJS.ProcessEnv> {
  const login = await loginEnvironment(own, settings, signal);
  const merged = { ...login, ...own, ...(login.PATH && { PATH: mergePaths(own, login.PATH) }) };
  return { ...withoutKeys(merged, settings), ...NON_INTERACTIVE, PALYRA_AGENT: "1" };
}

/** The variables of the user's login shell, which is started once. Empty if `signal` aborts first. */
export function loginEnvironment(
  own: NodeJS.ProcessEnv,
  settings: Settings,
  signal?: AbortSignal,
): Promise<NodeJS.ProcessEnv> {
  if (!loginEnvironments.has(own)) loginEnvironments.set(own, readLoginEnvironment(withoutKeys(own, settings)));
  // A slow profile must not hold up a cancel. It goes on loading, for the next command.
  return new Promise((resolve) => {
    const listener = signal && addAbortListener(signal, () => resolve({}));
    void loginEnvironments
      .get(own)
      ?.then(resolve)
      .finally(() => listener?.[Symbol.dispose]());
  });
}

/** `env` without anybody's credentials, except those that `shell.pass_env` names. */
export function withoutCredentials(
  env: NodeJS.ProcessEnv,
  settings: Settings,
  platform = process.platform,
): NodeJS.ProcessEnv {
  const names = Object.keys(env).filter((name) => !NEEDED.test(name) && credentialsIn(name, env[name]).length > 0);
  return { ...withhold([...names, "SSH_AUTH_SOCK"], env, settings, platform), ...emptiedGitSettings(env, settings) };
}

/** Git does not start if one of its numbered settings is missing, so one with a credential gives way to an empty one. */
function emptiedGitSettings(env: NodeJS.ProcessEnv, { shell }: Settings): NodeJS.ProcessEnv {
  const emptied: NodeJS.ProcessEnv = {};
  for (const [keyName, key = ""] of Object.entries(env).filter(([name]) => /^GIT_CONFIG_KEY_\d+$/.test(name))) {
    const valueName = keyName.replace("KEY", "VALUE");
    const lastPart = key.slice(key.lastIndexOf(".") + 1);
    const isPassed = shell.pass_env.includes(keyName) || shell.pass_env.includes(valueName);
    const isProxy = lastPart.toLowerCase() === "proxy";
    const credentials = [...credentialsIn("", key), ...credentialsIn(lastPart, env[valueName])];
    if (credentials.length > 0 && !isPassed && !isProxy)
      Object.assign(emptied, { [keyName]: "palyra.withheld", [valueName]: "" });
  }
  return emptied;
}

/** What Palyra's own helper programs run in. They run unasked, so none may come from where the model can write. */
export function toolEnvironment(env: NodeJS.ProcessEnv, settings: Settings, workspace: string): NodeJS.ProcessEnv {
  const writable = settings.sandbox.writable_paths.map((path) => resolvePath(workspace, path));
  return [workspace, ...writable].reduce(withSafePath, withoutKeys(env, settings));
}

/** A git hook that starts Palyra has these set, and in a clone they would point git at the user's own repository. */
export function withoutRepository(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  const kept = Object.entries(env).filter(([name]) => !REPOSITORY_VARIABLES.test(name));
  // The same object where it can be, since the login shell is read once for each.
  return kept.length === Object.keys(env).length ? env : Object.fromEntries(kept);
}

/** `env` without model credentials and whatever else is meant for Palyra alone. */
export function withoutKeys(
  env: NodeJS.ProcessEnv,
  settings: Settings,
  platform = process.platform,
): NodeJS.ProcessEnv {
  const own = [DSN_VARIABLE, "ANTHROPIC_AUTH_TOKEN", "PALYRA_TOKEN", "PALYRA_QUEUE", "ELECTRON_RUN_AS_NODE"];
  return withhold([...credentialVariables(settings), ...own], env, settings, platform);
}

function withhold(names: string[], env: NodeJS.ProcessEnv, settings: Settings, platform: string): NodeJS.ProcessEnv {
  const fold = (name: string): string => (platform === "win32" ? name.toUpperCase() : name);
  const withheld = new Set(names.map(fold));
  for (const name of settings.shell.pass_env) withheld.delete(fold(name));
  return Object.fromEntries(Object.entries(env).filter(([name]) => !withheld.has(fold(name))));
}

/** From a terminal, our order is the user's latest choice, as of a toolchain. From a desktop, the login shell's is. */
function mergePaths(own: NodeJS.ProcessEnv, login: string): string {
  const paths = own.TERM ? [own.PATH, login] : [login, own.PATH];
  return [...new Set(paths.flatMap((path) => path?.split(delimiter) ?? []))].filter(Boolean).join(delimiter);
}

async function readLoginEnvironment(own: NodeJS.ProcessEnv): Promise<NodeJS.ProcessEnv> {
  if (process.platform === "win32" || !own.SHELL) return {};
  // Start-up files may print anything, so the marker shows where the variables begin.
  const marker = randomUUID();
  const options = { cwd: homedir(), env: own, signal: timeoutSignal(LOGIN_TIMEOUT_MS) };
  const shell = startChild(own.SHELL, ["-l", "-i", "-c", `echo ${marker}; env -0`], options);
  shell.stderr.resume();
  try {
    const [output] = await Promise.all([text(shell.stdout), shell.ended]);
    const entries = output.split(`${marker}\n`)[1]?.split("\0").slice(0, -1) ?? [];
    const pairs = entries.map((entry) => entry.split(/=(.*)/s, 2) as [string, string]);
    return Object.fromEntries(pairs.filter(([name]) => !/^(PALYRA_CHILD_.*|PWD|OLDPWD|SHLVL|_)$/.test(name)));
  } catch {
    // A broken login shell leaves commands with our own environment, which is what they would have had anyway.
    return {};
  }
}
