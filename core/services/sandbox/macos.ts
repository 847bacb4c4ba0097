import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { wrapCommandWithSandboxMacOS } from "@anthropic-ai/sandbox-runtime/dist/sandbox/macos-sandbox-utils.js";
import { startChild } from "../../base/processes/child.ts";
import { shellProgram } from "../../base/processes/shell-program.ts";
import type { Backend, BackendOptions } from "./launch.ts";
import type { View, ViewEntry } from "./view.ts";

/** Commands share the machine's loopback, so there is no network to hold and no port to forward. */
export async function openMacSandbox({ folder, proxy, env, signal }: BackendOptions): Promise<Backend> {
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  // It only waits, so that the folder is removed even if Palyra is killed.
  const holder = startChild("/bin/cat", [], { cwd: "/", env, signal, scratch: folder, stdin: true });
  holder.stdout.resume();
  return {
    proxyPort: (proxy.address() as AddressInfo).port,
    ended: holder.ended,
    forwardPorts: async () => new Map(),
    relayToHost: async () => {},
    start({ command, view, env: inner, place, signal }) {
      const script = `PATH=$PALYRA_PATH; unset PALYRA_PATH; exec "$BASH" -c "$PALYRA_COMMAND" bash`;
      // The programs that start the sandbox must not come from the workspace.
      const outer = { ...inner, PATH: env.PATH, PALYRA_PATH: inner.PATH, PALYRA_COMMAND: command, BASH_ENV: undefined };
      const invocation = shellProgram(env).invocation(seatbeltCommand(view, script));
      return startChild(...invocation, { cwd: place.cwd, env: outer, signal });
    },
  };
}

/** A shell command that runs `script` under `sandbox-exec`. A file cannot be replaced there, so it is hidden instead. */
export function seatbeltCommand(view: View, script: string): string {
  const entries = view.entries().filter(({ path }) => path !== "/");
  const select = (test: (entry: ViewEntry) => boolean): string[] => entries.filter(test).map(({ path }) => path);
  const isHidden = ({ access, source }: ViewEntry): boolean => access === "hidden" || source !== undefined;
  const isInWritable = ({ path }: ViewEntry): boolean => view.entryAbove(path)?.access === "write";
  const writable = select(({ access }) => access === "write");
  // The library reads these as globs, in which `?` stands for a bracket too.
  const asGlobs = (paths: string[]): string[] => paths.map((path) => path.replace(/[*[\]]/g, "?"));
  return wrapCommandWithSandboxMacOS({
    command: script,
    binShell: "/bin/bash",
    needsNetworkRestriction: true,
    allowLocalBinding: true,
    allowUnixSockets: writable,
    readConfig: { denyOnly: asGlobs(select(isHidden)), allowWithinDeny: select((entry) => !isHidden(entry)) },
    writeConfig: {
      allowOnly: [...writable, "/dev/stdout", "/dev/stderr", "/dev/null", "/dev/tty", "/dev/dtracehelper"],
      denyWithinAllow: asGlobs(select((entry) => entry.access !== "write" && isInWritable(entry))),
    },
  });
}
