import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync } from "node:fs";
import { afterTest } from "../../support/cleanup.ts";
import { folder } from "../../support/folder.ts";
import { until } from "../../support/until.ts";

const UNIT = ".config/systemd/user/palyra-gateway.service";

/** Stands in for the user's systemd: a `systemctl` that only takes notes, and a way to run the unit as it is written. */
export function systemd() {
  const bin = folder({ systemctl: '#!/bin/sh\necho "$@" >> "$HOME/asked"\n' });
  chmodSync(bin.path("systemctl"), 0o755);
  return {
    systemctl: bin.path("systemctl"),

    /** Once it is asked to. The service has only the unit's environment, and any free ports. */
    async start(home) {
      await until(() => home.has("asked") && home.read("asked").includes("restart"));
      const words = (key) =>
        [...home.read(UNIT).matchAll(new RegExp(`^${key}=(.*)$`, "gm"))].flatMap(([, line]) =>
          line.match(/"(?:[^"\\]|\\.)*"/g).map((word) => JSON.parse(word)),
        );
      const command = words("ExecStart").map((word, index, all) => (/^--.*port$/.test(all[index - 1]) ? "0" : word));
      const env = Object.fromEntries(words("Environment").map((entry) => entry.split(/=(.*)/, 2)));
      const service = spawn(command[0], command.slice(1), { env: { HOME: home.root, ...env }, stdio: "ignore" });
      const exited = once(service, "exit");
      afterTest(() => {
        service.kill("SIGKILL");
        return exited;
      });
      return { command, env };
    },
  };
}
