import * as z from "zod";
import { choice } from "../../base/choice.ts";
import { PalyraError, unlessItFails } from "../../base/errors.ts";

const SSL_MODES = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"] as const;

/** The parameters of libpq that Palyra honours, under their own names. */
const Dsn = z.strictObject({
  host: z.string().optional(),
  port: z.coerce.number().int().min(1).max(65_535).optional(),
  dbname: z.string().optional(),
  user: z.string().optional(),
  password: z.string().optional(),
  sslmode: choice(SSL_MODES).optional(),
  sslrootcert: z.string().optional(),
  sslcert: z.string().optional(),
  sslkey: z.string().optional(),
  channel_binding: choice(["disable", "prefer", "require"]).optional(),
  connect_timeout: z.coerce.number().positive().max(3600).optional(),
  application_name: z.string().optional(),
  options: z.string().optional(),
});
export type Dsn = z.infer<typeof Dsn>;

type Pair = [name: string, value: string | undefined];

const NAMES = Object.keys(Dsn.shape);
const SCHEME = /^postgres(?:ql)?:\/\//i;
/** Told by its first parameter, since people paste passwords with an unescaped `?`, `/`, `#` or `@`. */
const QUERY = new RegExp(`\\?(?=(?:${NAMES.join("|")})=)|\\?(?=[^@]*$)`, "i");
const LOCATION =
  /^(?:(?<user>[^:]*)(?::(?<password>.*))?@)?(?:\[(?<ipv6>[\da-f:.]+)\]|(?<host>[\w.%-]*))(?::(?<port>\d*))?(?:\/(?<dbname>[^@]*))?$/is;
const KEYWORD = /\s*(\w+)\s*=\s*(?:'((?:\\.|[^'\\])*)'|([^\s']\S*))/gsy;

const FORMS = 'Write it as postgres://USER:PASSWORD@HOST:5432/DATABASE, or as "host=HOST dbname=DATABASE user=USER".';

export function isOff(text: string): boolean {
  return text.trim().toLowerCase() === "off";
}

/** No error quotes the text: where it cannot be read, any part of it may be the password. */
export function parseDsn(typed: string, source: string): Dsn {
  const text = typed.trim();
  const pairs = SCHEME.test(text) ? pairsOfUrl(text.replace(SCHEME, "")) : pairsOfKeywords(text);
  if (!pairs) throw new PalyraError("invalid", `${source} is not a Postgres DSN. ${FORMS}`);
  const given = pairs.filter(([, value]) => value).map(([name, value]) => [name.toLowerCase(), value]);
  const { data, error } = Dsn.safeParse(Object.fromEntries(given));
  if (data) return data;
  const [name] = error.issues[0]?.path ?? [];
  const problem =
    name === undefined
      ? `has a parameter that Palyra does not know. It knows ${NAMES.join(", ")}`
      : `has an invalid ${String(name)}. ${name === "sslmode" ? `Use one of ${SSL_MODES.join(", ")}` : "Correct it"}`;
  throw new PalyraError("invalid", `${source} ${problem}.`);
}

/** Names the database in output, logs and the store. It never holds the password. */
export function addressOf({ user, host = "localhost", port = 5432, dbname = user }: Dsn): string {
  const server = `${host.includes(":") ? `[${host}]` : host}:${port}`;
  return `${user ? `${user}@` : ""}${server}${dbname ? `/${dbname}` : ""}`;
}

/** For listings of the settings. */
export function shownDsn(text: string): string {
  if (!text || isOff(text)) return text;
  try {
    const dsn = parseDsn(text, "");
    const user = dsn.password ? `${dsn.user ?? ""}:[hidden]` : dsn.user;
    return `postgres://${addressOf({ ...dsn, user, dbname: dsn.dbname ?? "" })}${dsn.sslmode ? `?sslmode=${dsn.sslmode}` : ""}`;
  } catch {
    return "[hidden]";
  }
}

function pairsOfUrl(text: string): Pair[] | undefined {
  const queryAt = text.search(QUERY);
  const [location, query] = queryAt < 0 ? [text, ""] : [text.slice(0, queryAt), text.slice(queryAt + 1)];
  const groups = LOCATION.exec(location)?.groups;
  if (!groups) return undefined;
  const { ipv6, host = ipv6, ...others } = groups;
  const parameters = query.split("&").map((parameter) => parameter.split(/=(.*)/s, 2) as Pair);
  const pairs: Pair[] = [["host", host], ...Object.entries(others), ...parameters];
  return pairs.map(([name, value]) => [name, value && unescaped(value)]);
}

function pairsOfKeywords(text: string): Pair[] | undefined {
  const matches = [...text.matchAll(KEYWORD)];
  if (matches.length === 0 || matches.map(([whole]) => whole).join("") !== text) return undefined;
  return matches.map(([, name = "", quoted, bare]) => [name, (quoted ?? bare)?.replace(/\\(.)/gs, "$1")]);
}

function unescaped(text: string): string {
  // A `%` that starts no escape stands for itself.
  return unlessItFails(() => decodeURIComponent(text)) ?? text;
}
