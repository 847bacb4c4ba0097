import { unescape } from "node:querystring";
import { PalyraError } from "../../core/base/errors.ts";

const USES_TLS = new Map(Object.entries({ valkey: false, redis: false, valkeys: true, rediss: true }));
const DEFAULT_PORT = 6379;

export const DEFAULT_NAMESPACE = "palyra";

/** The flags that name a queue. */
export interface QueueOptions {
  queue?: string;
  cluster?: boolean;
  namespace?: string;
}

export interface QueueAddress {
  /** Without the login. */
  url: string;
  host: string;
  port: number;
  tls: boolean;
  cluster: boolean;
  db: number;
  username?: string;
  password?: string;
}

/** From the flag, or else from the environment, where a password is not in every process list. */
export function queueAddressOf(
  { queue, cluster = false, namespace }: QueueOptions,
  env: NodeJS.ProcessEnv,
): QueueAddress | undefined {
  const typed = (queue ?? env.PALYRA_QUEUE ?? "").trim();
  if (!typed && queue === undefined) {
    if (cluster || namespace) throw new PalyraError("invalid", "--cluster and --namespace need --queue.");
    return undefined;
  }
  const parsed = URL.parse(typed);
  const scheme = parsed?.protocol.slice(0, -1) ?? "";
  const tls = USES_TLS.get(scheme);
  const [isPath, db = "0"] = /^(?:\/(\d+)?\/?)?$/.exec(parsed?.pathname ?? "") ?? [];
  if (!parsed?.hostname || tls === undefined || isPath === undefined || parsed.search || parsed.hash) {
    const form = "valkey://[USER:PASSWORD@]HOST[:PORT][/DB], or with redis://, or for TLS valkeys:// or rediss://";
    throw new PalyraError("invalid", `That is no queue address. Write ${form}. Percent-encode a password's symbols.`);
  }
  if (cluster && Number(db) !== 0)
    throw new PalyraError("invalid", "With --cluster, leave out the database. Use --namespace.");
  const port = Number(parsed.port || DEFAULT_PORT);
  return {
    url: `${scheme}://${parsed.hostname.toLowerCase()}:${port}${Number(db) === 0 ? "" : `/${db}`}`,
    host: parsed.hostname.replace(/^\[(.*)\]$/, "$1"),
    port,
    tls,
    cluster,
    db: Number(db),
    username: unescape(parsed.username) || undefined,
    password: unescape(parsed.password) || undefined,
  };
}
