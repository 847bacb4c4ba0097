import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { createInterface } from "node:readline";
import { parseAddress } from "../../bridge/grpc/address.ts";
import { RemoteGateway } from "../../bridge/grpc/client/remote-gateway.ts";
import { afterTest } from "../support/cleanup.ts";
import { gatewayOf } from "../support/gateway.ts";
import { palyraHome } from "../support/home.ts";

export const say = (text) => [{ type: "text", text }];
export const shell = (command) => ({ calls: [{ name: "shell", input: { command } }] });
export const textOf = (updates) => updates.map((update) => (update.type === "delta" ? update.text : "")).join("");

/** Starts a command that serves, and gives its process with the fields of its first line. */
export async function listening(user, args) {
  const child = user.start([...args, "--json"]);
  const log = [];
  createInterface(child.stderr).on("line", (line) => log.push(line));
  const failed = child.exited.then(() => Promise.reject(new Error(log.join("\n"))));
  const [line] = await Promise.race([once(createInterface(child.stdout), "line"), failed]);
  return { ...JSON.parse(line), child, log };
}

export function remoteAt(url, token, caFile) {
  const remote = new RemoteGateway({ address: parseAddress(url), token: () => token, caFile, patient: true });
  afterTest(() => remote.close());
  return remote;
}

/** A user whose project is shared by a real `gateway run`. `own` is a gateway in this process, on the same store. */
export async function withServer({ args = [], ...options } = {}) {
  const user = await palyraHome(options);
  const own = gatewayOf(user);
  await own.call("gateway.workspaces.add", { path: user.project.root });
  const serve = (port = "0") => listening(user, ["gateway", "run", "--port", port, "--http-port", "0", ...args]);
  const served = await serve();
  const token = readFileSync(served.token_file, "utf8").trim();
  return {
    ...user,
    own,
    served,
    token,
    url: served.grpc_url,
    remote: remoteAt(served.grpc_url, token, served.certificate_file ?? undefined),
    restart: () => serve(new URL(served.grpc_url).port),
    tokenFor: async (role) => (await own.call("gateway.tokens.create", { name: `a-${role}`, role })).token,
    through: (command, more) => user.cli([...command, "--gateway", served.grpc_url], more),
  };
}

/** A way to `url` whose connections can be cut, or made to lose what the gateway sends. */
export async function cable(url) {
  const sockets = new Set();
  const deafeners = [];
  const server = createServer((near) => {
    const far = connect(Number(new URL(url).port), "127.0.0.1");
    for (const socket of [near, far]) sockets.add(socket.on("error", () => {}));
    near.pipe(far).pipe(near);
    deafeners.push(() => far.unpipe(near));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const cut = () => sockets.forEach((socket) => socket.destroy());
  afterTest(() => (cut(), void server.close()));
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    cut,
    deafen: () => deafeners.forEach((deafen) => deafen()),
  };
}
