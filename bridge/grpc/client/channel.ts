import { X509Certificate } from "node:crypto";
import { isIP } from "node:net";
import { checkServerIdentity } from "node:tls";
import { type ChannelCredentials, type ChannelOptions, credentials } from "@grpc/grpc-js";
import { isThisMachine } from "../../../core/base/hosts.ts";
import { GatewayServiceClient } from "../../../proto/generated/palyra/v1/gateway.ts";
import { type Address, hostAndPort, MAX_REQUEST_BYTES } from "../address.ts";
import { readPem } from "../pem.ts";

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
export function openChannel(address: Address, caFile: string | undefined): GatewayServiceClient {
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
