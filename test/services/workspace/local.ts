import { LocalGateway } from "../../../core/app/local-gateway.ts";
import { afterTest } from "../../support/cleanup.ts";
import { folder } from "../../support/folder.ts";
import { seedStore } from "../../support/store-template.ts";

/** The patch operations in this process, for tests that need many of them. `call` fills in the workspace. */
export function localPatches(cwd, { env = stateIn(folder()), clock } = {}) {
  seedStore(env);
  const gateway = new LocalGateway({ principal: "test", surface: "test", access: "local" }, env, clock);
  afterTest(() => gateway.close());
  const call = (name, input = {}) => gateway.call(`patches.${name}`, { cwd, ...input });
  return {
    call,
    apply: (patch) => call("apply", { patch: Buffer.from(patch).toString("base64"), encoding: "base64" }),
  };
}

export function stateIn(home) {
  return { PATH: process.env.PATH, PALYRA_STATE_ROOT: home.path("state"), PALYRA_CONFIG: home.path("config.toml") };
}
