import { homedir } from "node:os";
import type { Readable } from "node:stream";
import { startChild } from "../../../base/processes/child.ts";
import { type Invocation, powerShell } from "../../../base/processes/windows.ts";
import { endOf } from "../../../base/text.ts";
import { timeoutSignal } from "../../../base/timeout.ts";
import { commandEnvironment } from "../../../platform/environment.ts";
import { rememberSecret } from "../../../platform/secrets/credentials.ts";
import type { Services } from "../../../platform/services.ts";
import { ModelError } from "../model-error.ts";
import { withProfileLock } from "./lock.ts";
import type { Profile } from "./profiles.ts";

const DEFAULT_TTL_SECONDS = 300;
/** A password manager may wait for a fingerprint. */
const TIMEOUT_SECONDS = 60;
const MAX_OUTPUT_LENGTH = 16_384;
const COMPLAINT_LENGTH = 300;

type CommandProfile = Profile & { command: string };

/** By command. In memory only: whoever takes a key from a password manager wants it in no file. */
const printed = new Map<string, { token: string; at: number }>();

export async function commandToken(
  services: Services,
  profile: CommandProfile,
  signal: AbortSignal,
  refused?: string,
): Promise<string> {
  const { id, command, ttl_seconds = DEFAULT_TTL_SECONDS } = profile;
  const fresh = (): string | undefined => {
    const last = printed.get(command);
    return last && last.token !== refused && services.clock.now() < last.at + ttl_seconds * 1000
      ? last.token
      : undefined;
  };
  const renew = async (): Promise<string> => {
    const token = await runCommand(services, profile, signal);
    rememberSecret(token);
    printed.set(command, { token, at: services.clock.now() });
    return token;
  };
  return fresh() ?? withProfileLock(services, id, async () => fresh() ?? renew(), signal);
}

async function runCommand(services: Services, { id, command }: CommandProfile, signal: AbortSignal): Promise<string> {
  const env = await commandEnvironment(services.env, services.settings(), signal);
  const shell: Invocation = process.platform === "win32" ? powerShell(command) : ["/bin/sh", ["-c", command]];
  const limit = AbortSignal.any([signal, timeoutSignal(TIMEOUT_SECONDS * 1000)]);
  // Not in the workspace, where the model could plant what the command loads.
  const child = startChild(...shell, { cwd: homedir(), env, signal: limit });
  const [token, complaint, exit] = await Promise.all([readStart(child.stdout), readStart(child.stderr), child.ended]);
  signal.throwIfAborted();

  const failure = (what: string, detail?: string): ModelError =>
    new ModelError("auth", `The command of the auth profile ${id} ${what}.`, {
      detail,
      advice: `Fix it, then try it with: palyra auth profiles health ${id} --refresh`,
    });
  if (exit.stopped) throw failure(`did not end in ${TIMEOUT_SECONDS} s`);
  if (exit.code !== 0) {
    throw failure(`failed (${exit.code ?? exit.signal})`, endOf(complaint.replace(/\s+/g, " "), COMPLAINT_LENGTH));
  }
  if (token === "") throw failure("printed nothing");
  if (/[^!-~]/.test(token) || token.length > MAX_OUTPUT_LENGTH) throw failure("printed more than one token");
  return token;
}

/** Reads to the end, and keeps no more than it takes to see that there was too much. */
async function readStart(stream: Readable): Promise<string> {
  let text = "";
  for await (const chunk of stream.setEncoding("utf8")) if (text.length <= MAX_OUTPUT_LENGTH) text += chunk;
  return text.trim();
}
