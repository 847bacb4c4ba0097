import { chmodSync } from "node:fs";
import { delimiter } from "node:path";
import { folder } from "./folder.ts";

/** An environment in which bubblewrap fails. */
export function withoutSandbox() {
  const bin = folder({ bwrap: "#!/bin/sh\nexit 1\n" });
  chmodSync(bin.path("bwrap"), 0o755);
  return { PATH: `${bin.root}${delimiter}${process.env.PATH}` };
}
