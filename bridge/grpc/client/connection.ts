import { X509Certificate } from "node:crypto";
import { isIP } from "node:net";
import { checkServerIdentity } from "node:tls";
import {
  type ChannelCredentials,
  type ChannelOptions,
  connectivityState,
  credentials,
  Metadata,
  type ServiceError,
  status,
} from "@grpc/grpc-js";
import { PalyraError } from "../../../core/base/errors.ts";
import { isThisMachine } from "../../../core/base/hosts.ts";
import { GatewayServiceClient } from "../../../proto/generated/palyra/v1/gateway.ts";
import { type Address, hostAndPort, MAX_REQUEST_BYTES, urlOf } from "../address.ts";
import { readPem } from "../pem.ts";
import { fromStatus } from "../status.ts";

const CONNECT_TIMEOUT_MS = 10_000;

export interface GatewayTarget {
  address: Address;
  /** Asked for each call, once the gateway has been reached. */
  token(): string | undefined;
  caFile?: string;
}

/** The gateway gave no answer. */
export class ConnectionLost extends PalyraError {
  /** If so, it may have been carried out. */
  readonly wasSent: boolean;

  constructor(message: string, wasSent: boolean) {
    super("connectivity", message);
    this.wasSent = wasSent;
  }
}

/** A channel to one gateway, which says in Palyra's words why a call on it failed. */
export class Connection {
  readonly url: string;
  readonly client: GatewayServiceClient;
  /** Until then a failure is more likely a wrong address than a passing fault. */
  hasEverConnected = false;
  readonly #target: GatewayTarget;

  constructor(target: GatewayTarget) {
    this.#target = target;
    this.url = urlOf(target.address);
    this.client = openChannel(target.address, target.caFile);
  }

  /** Connects if need be, and gives the headers for one call. */
  async ready(): Promise<Metadata> {
    if (!(await this.#connect())) throw new ConnectionLost(await this.#whyUnreachable(), false);
    this.hasEverConnected = true;
    const headers = new Metadata();
    const token = this.#target.token();
    if (token) headers.set("authorization", `Bearer ${token}`);
    return headers;
  }

  explain(error: ServiceError): PalyraError {
    const answer = fromStatus(error);
    if (answer) return answer;
    if (error.code === status.RESOURCE_EXHAUSTED) {
      return new PalyraError(
        "invalid",
        `The request is over the gateway's limit of ${MAX_REQUEST_BYTES / 2 ** 20} MiB.`,
      );
    }
    if (error.code === status.UNIMPLEMENTED) {
      return new PalyraError("unsupported", `${this.url} is no Palyra gateway, or an older one: ${error.details}`);
    }
    return new ConnectionLost(`Lost the connection to the gateway at ${this.url} (${error.details}).`, true);
  }

  close(): void {
    this.client.close();
  }

  async #connect(): Promise<boolean> {
    const channel = this.client.getChannel();
    const deadline = Date.now() + CONNECT_TIMEOUT_MS;
    for (;;) {
      const state = channel.getConnectivityState(true);
      if (state !== connectivityState.IDLE && state !== connectivityState.CONNECTING) {
        return state === connectivityState.READY;
      }
      const timedOut = await new Promise((resolve) => channel.watchConnectivityState(state, deadline, resolve));
      if (timedOut) return false;
    }
  }

  /** A channel tells why it failed only to a call, so this makes one that carries nothing. */
  async #whyUnreachable(): Promise<string> {
    const options = { deadline: Date.now() + 1000 };
    const error = await new Promise<ServiceError | null>((resolve) => {
      this.client.call({ name: "", input_json: "" }, new Metadata(), options, resolve);
    });
    const details = error?.code === status.UNAVAILABLE ? error.details : "it did not answer";
    const cause = details.replace(/^.*Last error: (?:Error: )?|\.? Resolution note:.*$/gs, "").trim();
    const wayOut = /certificate/i.test(cause)
      ? "Copy the gateway's certificate here, and name it with --gateway-ca."
      : "Check that it is running, and use the address that palyra gateway status prints there.";
    return `Cannot reach the gateway at ${this.url} (${cause || "it closed the connection"}). ${wayOut}`;
  }
}

const OPTIONS: ChannelOptions = {
  "grpc.max_send_message_length": MAX_REQUEST_BYTES,
  // A session's export has no bound.
  "grpc.max_receive_message_length": -1,
  // After a laptop's sleep a connection is dead without having been closed. Only a ping finds that out.
  "grpc.keepalive_time_ms": 10_000,
  "grpc.keepalive_timeout_ms": 10_000,
  "grpc.keepalive_permit_without_calls": 1,
  "grpc.initial_reconnect_backoff_ms": 100,
  "grpc.max_reconnect_backoff_ms": 2000,
  "grpc.use_local_subchannel_pool": 1,
  "grpc.service_config_disable_resolution": 1,
  "grpc.enable_channelz": 0,
};

/** Without `caFile`, it trusts the authorities that Node does. */
function openChannel(address: Address, caFile: string | undefined): GatewayServiceClient {
  const { host, tls } = address;
  return new GatewayServiceClient(
    `dns:${hostAndPort(address)}`,
    tls ? secured(host, caFile) : credentials.createInsecure(),
    {
      ...OPTIONS,
      ...(isThisMachine(host) && { "grpc.enable_http_proxy": 0 }),
      // TLS takes no address as the server's name. The certificate is still checked against the address.
      ...(tls && isIP(host) && { "grpc.ssl_target_name_override": "palyra" }),
    },
  );
}

/** A gateway that shows the very certificate that the user named is the right one, whatever it is called today. */
function secured(host: string, caFile: string | undefined): ChannelCredentials {
  const trusted = caFile ? readPem(caFile, "certificate") : null;
  const pinned = trusted && new X509Certificate(trusted).fingerprint256;
  return credentials.createSsl(trusted, null, null, {
    checkServerIdentity: (_, shown) => (shown.fingerprint256 === pinned ? undefined : checkServerIdentity(host, shown)),
  });
}
