import { listening } from "../../app/serving.ts";
import { routineHome } from "../../features/routines/home.ts";
import { palyraHome } from "../../support/home.ts";
import { modelServer } from "../../support/model-server/index.ts";
import { until } from "../../support/until.ts";
import { freePort } from "../local-server.ts";
import { valkey } from "./valkey.ts";

export const shell = (command) => ({ calls: [{ name: "shell", input: { command } }] });

/**
 * A real gateway with a queue, and no model of its own. Each `worker` is on a machine of its own, with a state root and
 * the key to the scripted model `server`. `queue` are the flags that name the queue, and by default a new Valkey does.
 */
export async function farm({ config = "", leaseSeconds = 2, queue, args = [], ...options } = {}) {
  const redis = queue ? undefined : await valkey();
  const flags = queue ?? ["--queue", redis.url];
  const server = await modelServer("chat");
  const hub = await routineHome({
    format: null,
    config: `gateway.worker_lease_seconds = ${leaseSeconds}\n${config}`,
    ...options,
  });
  const { own } = hub;
  const { token } = await own.call("gateway.tokens.create", { name: "farm", role: "worker" });
  const port = String(await freePort());
  const url = `http://127.0.0.1:${port}`;
  const status = () => own.call("gateway.status", {});
  const workerArgs = ["worker", "--gateway", url, ...flags];
  const machine = (env) =>
    palyraHome({
      format: null,
      config: server.config,
      env: { ...options.env, ...server.env, PALYRA_TOKEN: token, ...env },
    });

  const made = {
    ...hub,
    server,
    redis,
    token,
    url,
    status,
    machine,
    workerArgs,
    startGateway: async () => void (made.served = await hub.serve("--port", port, ...flags, ...args)),
    worker: async (...more) => {
      const user = await machine();
      return { ...user, ...(await listening(user, [...workerArgs, ...more])) };
    },
    /** The id of a new execution. */
    dispatch: async (id = "job") => (await own.call("routines.run_now", { id })).id,
    execution: (id) => own.call("executions.show", { id }),
    /** The oldest first. */
    runs: async () => (await own.call("runs.list", { limit: 1000 })).items.toReversed(),
    asked: (count = 1) => until(() => server.requests.length >= count),
    approval: () => until(async () => (await own.call("approvals.list", { pending: true })).items[0]),
  };
  await made.startGateway();
  return made;
}

export async function end({ child }, signal = "SIGKILL") {
  child.kill(signal);
  return (await child.exited)[0];
}
