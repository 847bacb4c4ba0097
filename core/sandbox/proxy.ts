import { createServer, type Server } from "node:http";
import type { AfterCommand, Launch } from "./launch.ts";

/** The only way from the sandbox to other hosts. */
export class SandboxProxy {
  readonly server: Server = createServer((_, response) => response.writeHead(403).end());

  prepare({ env }: Launch, port: number): AfterCommand {
    for (const name of ["http_proxy", "https_proxy"]) env[name] = env[name.toUpperCase()] = `http://127.0.0.1:${port}`;
    env.no_proxy = env.NO_PROXY = "localhost,127.0.0.1,::1";
    return async () => [];
  }

  close(): void {
    this.server.close().closeAllConnections();
  }
}
