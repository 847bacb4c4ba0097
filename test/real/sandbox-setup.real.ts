import assert from "node:assert/strict";
import { symlinkSync } from "node:fs";
import { routineHome } from "../features/routines/home.ts";
import { folder } from "../support/folder.ts";
import { onPath } from "./on-path.ts";

const FIX_RED = ["routines", "create-from-template", "fix-red"];

function pathWith(...programs) {
  const bin = folder();
  for (const name of ["git", "bash", "nsenter", ...programs]) symlinkSync(onPath(name), bin.path(name));
  return { env: { PATH: bin.root } };
}

describe("what the sandbox lacks", () => {
  it("is named by doctor, with what to install or change", async () => {
    const { cli } = await routineHome();
    const advice = async (options) =>
      (await cli(["doctor", "--json"], options)).json().items.find(({ id }) => id === "sandbox").message;
    // The limit is that of a new user namespace, so the machine's own stays as it is.
    const limited = (count) => ({
      under: ["unshare", "-Ur", "sh", "-c", `echo ${count} > /proc/sys/user/max_user_namespaces && exec "$@"`, "sh"],
    });
    assert.match(await advice(pathWith("apt", "bwrap")), /It needs socat\. .* run: sudo apt install socat$/);
    assert.match(await advice(pathWith()), /It needs bubblewrap and socat\. Install that with your system's/);
    assert.match(await advice(limited(0)), /run: sudo sysctl -w user\.max_user_namespaces=15000$/);
    assert.match(await advice(limited(1)), /Raise user\.max_user_namespaces on the host/);
  });

  it("is named when a routine that would block is saved", async () => {
    const { json } = await routineHome({ files: { "package.json": "{}" } });
    const warnings = async (name, flags, options) =>
      (await json([...FIX_RED, "--name", name, ...flags], options)).warnings.filter((text) => !/scheduler/.test(text));
    assert.match((await warnings("a", [], pathWith("socat"))).join(), /^No sandbox is available.* It needs bubblewrap/);
    assert.deepEqual(await warnings("b", ["--allow", "npm test"], pathWith("socat")), []);
    assert.match((await warnings("c", [])).join(), /cannot install packages .* --allow host:registry\.npmjs\.org$/);
    assert.deepEqual(await warnings("d", ["--allow", "host:registry.npmjs.org"]), []);
  });
});
