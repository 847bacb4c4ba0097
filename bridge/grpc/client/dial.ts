import { LocalGatewayInfo } from "../../../core/app/daemon/local-gateway-info.ts";
import type { Gateway } from "../../../core/app/gateway.ts";
import { PalyraError } from "../../../core/base/errors.ts";
import { parseAddress, urlOf } from "../address.ts";
import { RemoteGateway } from "./remote-gateway.ts";

export interface Dialling {
  url: string;
  caFile?: string;
  patient: boolean;
}

/** Runs `work` against the gateway at `url`. One on this state root needs neither a token nor a certificate named. */
export async function withRemoteGateway(
  { url, caFile, patient }: Dialling,
  env: NodeJS.ProcessEnv,
  work: (gateway: Gateway) => Promise<void>,
): Promise<void> {
  const address = parseAddress(url);
  const given = checkedToken(env.PALYRA_TOKEN);
  const localGateway = new LocalGatewayInfo(urlOf(address), env);
  const gateway = new RemoteGateway({
    address,
    patient,
    token: () => given ?? localGateway.token(),
    caFile: caFile ?? (address.tls ? localGateway.certificateFile() : undefined),
  });
  try {
    await work(gateway);
  } finally {
    await gateway.close();
    await localGateway.close();
  }
}

export function checkedToken(typed = ""): string | undefined {
  const token = typed.trim().replace(/^bearer\s+/i, "");
  if (/^[!-~]{0,256}$/.test(token)) return token || undefined;
  throw new PalyraError("auth", "The token has a space or a character that no token has. Copy it again.");
}
