import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { appendFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { checkOut, git, type GitContext } from "../../clone/git.ts";
import type { InputOf, WorkspaceBundle } from "../protocol.ts";
import { tar } from "../tar.ts";
import type { GatewayRpc } from "./gateway-rpc.ts";

/** Makes the clone at `root` from what the gateway has packed. It has no remote, so nothing can be pushed from it. */
export async function unpack(
  context: GitContext,
  rpc: GatewayRpc,
  parcel: WorkspaceBundle,
  root: string,
): Promise<void> {
  const { commit, shallow, hasFiles, folder } = parcel;
  const withPart = async (part: InputOf<"read">["part"], use: (file: string) => Promise<unknown>): Promise<void> => {
    const file = `${root}.${part}`;
    for (let offset = 0; ;) {
      const chunk = Buffer.from(await rpc("read", { part, offset }, context.signal), "base64");
      if (chunk.length === 0) break;
      await appendFile(file, chunk);
      offset += chunk.length;
    }
    await use(file);
    rmSync(file);
  };

  mkdirSync(root, { recursive: true });
  if (commit) {
    const format = commit.length === 64 ? ["--object-format=sha256"] : [];
    await git(context, root, ["init", "--quiet", ...format]);
    if (shallow) writeFileSync(join(root, ".git", "shallow"), shallow);
    const refs = ["HEAD", "+refs/tags/*:refs/tags/*", "+refs/remotes/origin/*:refs/remotes/origin/*"];
    await withPart("bundle", (file) => git(context, root, ["fetch", "--quiet", "--no-auto-gc", file, ...refs]));
    await checkOut(context, root, commit);
  }
  if (hasFiles) {
    const extract = (file: string): string[] => ["-xf", basename(file), "--no-same-owner", "-C", basename(root)];
    await withPart("files", (file) => tar(context, dirname(root), extract(file)));
  }
  mkdirSync(join(root, folder), { recursive: true });
}
