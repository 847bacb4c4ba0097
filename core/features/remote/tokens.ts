import { createHash, randomBytes, randomUUID } from "node:crypto";
import * as z from "zod";
import { choice } from "../../base/choice.ts";
import { timestamp } from "../../base/clock.ts";
import { PalyraError } from "../../base/errors.ts";
import type { OperationContext } from "../../platform/operation.ts";
import { resolveId, type Store } from "../../platform/store/store.ts";
import { appendAudit } from "../../services/audit/log.ts";

export const Role = choice(["viewer", "approver", "operator", "worker"]);

/** The principal of the token in the state root. */
export const OWNER = "owner";
/** That of the workers' token there. No named token can have a space in its name. */
export const OWN_WORKER = "own worker";
/** The audit gives these names to Palyra's own deeds. */
const RESERVED = [OWNER, "agent", "palyra", "policy"];

export const TokenName = z
  .string()
  .trim()
  .regex(/^[\p{L}\d][\p{L}\d._@-]{0,63}$/u, "expected up to 64 letters, digits and . _ @ -")
  .refine((name) => !RESERVED.includes(name.toLowerCase()), "the audit uses that name for Palyra itself");

export const Token = z.object({ id: z.string(), name: z.string(), role: Role, created_at: z.string() });
export type Token = z.infer<typeof Token>;

const SELECT = "SELECT id, name, role, created_at FROM gateway_tokens";

export function newSecret(): string {
  return `palyra_${randomBytes(32).toString("base64url")}`;
}

/** A secret has 256 random bits, so a fast hash keeps it as safe as a slow one would. */
export function digestOf(secret: string): string {
  return createHash("sha256").update(secret).digest("hex");
}

export function listTokens(store: Store): Token[] {
  return store.all(`${SELECT} ORDER BY name`);
}

export function tokenByDigest(store: Store, digest: string): Token | undefined {
  return store.get(`${SELECT} WHERE sha256 = ?`, digest);
}

export function createToken(
  context: OperationContext,
  wanted: Pick<Token, "name" | "role">,
): Token & { token: string } {
  const { store, clock, caller } = context;
  const created = { id: randomUUID(), ...wanted, created_at: timestamp(clock) };
  const token = newSecret();
  store.transaction(() => {
    const sql = `INSERT INTO gateway_tokens (id, name, role, sha256, created_at) VALUES (?, ?, ?, ?, ?)
      ON CONFLICT DO NOTHING`;
    if (store.run(sql, created.id, created.name, created.role, digestOf(token), created.created_at) === 0) {
      throw new PalyraError(
        "precondition",
        `There is a token "${created.name}" already. Revoke it, or use another name.`,
      );
    }
    appendAudit(context, caller, { event: "token.created", subject: created.name, input: created });
  });
  return { ...created, token };
}

/** `typed` is its name, or the start of its id. */
export function revokeToken(context: OperationContext, typed: string): Token {
  const { store, caller } = context;
  return store.durably(() => {
    const token =
      store.get<Token>(`${SELECT} WHERE name = ?`, typed.trim()) ??
      (store.get(`${SELECT} WHERE id = ?`, resolveId(store, "gateway_tokens", "token", typed)) as Token);
    store.run("DELETE FROM gateway_tokens WHERE id = ?", token.id);
    appendAudit(context, caller, { event: "token.revoked", subject: token.name, input: token });
    return token;
  });
}
