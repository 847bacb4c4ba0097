import { join } from "node:path";
import { gatewayFolderOf } from "../../../platform/gateway-listener.ts";
import type { Services } from "../../../platform/services.ts";
import { Authority } from "./authority.ts";
import { enrol, type Visit } from "./enrol.ts";
import { admit, type Credentials, NodeLink } from "./node-link.ts";

/** Decides what becomes of each connection. A refusal is thrown, for the caller to pass on. */
export class ConnectionAuthorizer {
  readonly authority: Authority;
  readonly #services: Services;

  private constructor(services: Services, authority: Authority) {
    this.#services = services;
    this.authority = authority;
  }

  static async open(services: Services): Promise<ConnectionAuthorizer> {
    const file = join(gatewayFolderOf(services.paths), "device-authority.pem");
    return new ConnectionAuthorizer(services, await Authority.open(file, services.clock));
  }

  pair(visit: Visit): Promise<void> {
    return enrol(this.#services, this.authority, visit);
  }

  /** Throws unless the certificate is a paired device's. What it returns serves that device until it leaves. */
  admit(credentials: Credentials): { name: string; serve(visit: Visit): Promise<void> } {
    const admitted = admit(this.#services.store, credentials);
    return {
      name: admitted.name,
      serve: ({ line, address }) => new NodeLink(this.#services, this.authority, admitted, line).serve(address),
    };
  }
}
