import { once } from "node:events";
import { createInterface } from "node:readline";
import { dialler } from "../../../bridge/node/dialler.ts";
import { listening, withServer } from "../../app/serving.ts";
import { afterTest } from "../../support/cleanup.ts";
import { palyraHome } from "../../support/home.ts";
import { until } from "../../support/until.ts";

/** A real gateway, and a second machine with a state root of its own. `options` are that machine's. */
export async function fleet(options = {}) {
  const hub = await withServer({ format: null, args: ["--node-port", "0"] });
  const machine = await palyraHome({ format: null, ...options });
  const call = (name, input = {}) => hub.own.call(name, input);
  const identityFile = (name) => `state/nodes/${name}.json`;

  /** Starts `node run`. `seen` waits for the nth event of a kind, and `ended` for the exit code and the error. */
  function node(...args) {
    const child = machine.start(["node", "run", "--json", ...args]);
    const events = [];
    let [stderr, isClosed] = ["", false];
    createInterface(child.stdout).on("line", (line) => events.push(JSON.parse(line)));
    child.stderr.on("data", (text) => (stderr += text));
    const ended = once(child, "close").then(([code]) => ((isClosed = true), { code, stderr }));
    const seen = (kind, nth = 1) =>
      until(() => {
        const found = events.filter(({ event }) => event === kind)[nth - 1];
        if (!found && isClosed) throw new Error(`The node ended before "${kind}": ${stderr}`);
        return found;
      });
    return { child, events, seen, ended };
  }

  async function asking(name, ...args) {
    const started = node("--name", name, "--pair", (await call("pairing.code")).url, ...args);
    return { ...started, ...(await started.seen("waiting")) };
  }

  async function paired(name, ...args) {
    const started = await asking(name, ...args);
    await call("pairing.approve", { id: name });
    await started.seen("connected");
    return started;
  }

  /** Pairs a device whose process has then ended. */
  async function offline(name) {
    const { child, ended, id } = await paired(name);
    child.kill();
    await ended;
    await until(async () => (await call("devices.show", { id })).status === "offline");
    return id;
  }

  return {
    hub,
    machine,
    call,
    node,
    asking,
    paired,
    offline,
    invoke: async (capability, input, device = "box") =>
      (await call("nodes.invoke", { device, capability, input })).output,
    identity: (name) => JSON.parse(machine.home.read(identityFile(name))),
    setIdentity: (identity) => machine.home.write(identityFile(identity.name), JSON.stringify(identity)),
    /** With no --node-port, so it has to remember its port. */
    restart: () => listening(hub, ["gateway", "run", "--port", "0", "--http-port", "0"]),
    kill: async () => {
      hub.served.child.kill("SIGKILL");
      await hub.served.child.exited;
    },
    audit: async () => (await call("approvals.export")).items.filter(({ event }) => /^(device|node)\./.test(event)),
  };
}

/** A connection on which the test itself speaks for a node. */
export async function rawLine(purpose, identity) {
  const over = new AbortController();
  afterTest(() => over.abort());
  const line = await dialler.dial(purpose, identity, over.signal);
  return { ...line, next: async () => JSON.parse((await line.receive()) ?? "null") };
}

export const hello = (capabilities = []) => ({ type: "hello", platform: "test", version: "1", capabilities });

export function isRunning(pid) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}
