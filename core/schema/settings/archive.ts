import * as z from "zod";

/** Also the name of the stored secret, which is all that an installed gateway has of the user's environment. */
export const DSN_VARIABLE = "PALYRA_POSTGRES_DSN";

export const archiveSettings = {
  archive: z.strictObject({ postgres_dsn: z.string().trim().optional() }).optional(),
};

/** Those of `dsns` that must be redacted. The password alone is not: it is often a plain word, such as "postgres". */
export function secretDsns(...dsns: (string | undefined)[]): string[] {
  return dsns.flatMap((dsn) => (dsn && /:\/\/[^@]*:.*@|password/is.test(dsn) ? dsn.trim() : []));
}
