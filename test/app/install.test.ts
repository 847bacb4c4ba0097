import assert from "node:assert/strict";
import { chmodSync, statSync } from "node:fs";
import { serviceManagerOf } from "../../bridge/cli/gateway/service-files.ts";
import { folder } from "../support/folder.ts";
import { palyraHome } from "../support/home.ts";

const UNIT = ".config/systemd/user/palyra-gateway.service";

function withSystemd() {
  const bin = folder({ systemctl: '#!/bin/sh\necho "$@" >> "$HOME/asked"\n' });
  chmodSync(bin.path("systemctl"), 0o755);
  return palyraHome({ format: null, env: { PATH: `${bin.root}:${process.env.PATH}` } });
}

describe("gateway install", () => {
  it("writes a user unit for this state root, has systemd start it, and takes it away again", async () => {
    const { cli, home } = await withSystemd();
    assert.equal(
      (await cli(["gateway", "install", "--port", "7500", "--state-root", home.path("100% my state")])).stderr,
      "",
    );
    assert.match(home.read(UNIT), /^ExecStart=.*"gateway" "run" "--host" "127\.0\.0\.1" "--port" "7500"/m);
    assert.match(home.read(UNIT), /^Environment="PALYRA_STATE_ROOT=.*100%% my state"$/m);
    assert.equal((await cli(["gateway", "uninstall"])).code, 0);
    assert.match(home.read("asked"), /enable palyra-gateway\.service\n--user restart .*\n--user disable --now/);
    assert.equal(home.has(UNIT), false);
  });

  it("gives the service its queue, with the password off the command line", async () => {
    const { cli, home } = await withSystemd();
    const install = (queue) => cli(["gateway", "install", "--queue", queue, "--cluster", "--namespace", "team"]);
    assert.deepEqual([(await install("127.0.0.1:1")).code, home.has(UNIT)], [2, false]);

    const { code, stdout, stderr } = await install("valkey://:p%40ss@127.0.0.1:1");
    assert.deepEqual([code, /40ss|No model/.test(stdout + stderr)], [0, false]);
    assert.match(home.read(UNIT), /^ExecStart=(?!.*40ss).*"--cluster" "--namespace" "team"$/m);
    assert.match(home.read(UNIT), /^Environment="PALYRA_QUEUE=valkey:\/\/:p%%40ss@127\.0\.0\.1:1"$/m);
    assert.equal(statSync(home.path(UNIT)).mode & 0o077, 0);
  });

  it("gives the service this shell's proxy, in either case", async () => {
    const { cli, home } = await withSystemd();
    const env = { HTTPS_PROXY: "http://ann:p%40ss@127.0.0.1:1", no_proxy: "localhost" };
    assert.equal((await cli(["gateway", "install"], { env })).code, 0);
    assert.deepEqual(home.read(UNIT).match(/^Environment="\w+_proxy=.*/gim), [
      'Environment="HTTPS_PROXY=http://ann:p%%40ss@127.0.0.1:1"',
      'Environment="no_proxy=localhost"',
    ]);
  });

  it("keeps a path as text in a launchd agent", () => {
    const launchd = serviceManagerOf({ platform: "darwin", home: "/Users/a", uid: 501, env: {} });
    assert.match(
      launchd.render({ command: ["/a&b/<node>"], env: {}, drainMs: 0 }),
      /<string>\/a&#38;b\/&#60;node&#62;<\/string>/,
    );
  });
});
