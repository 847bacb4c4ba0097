import { randomBytes, randomInt, randomUUID } from "node:crypto";
import { choice } from "../../base/choice.ts";
import { timestamp } from "../../base/clock.ts";
import type { Services } from "../../platform/services.ts";
import { digestOf } from "../remote/tokens.ts";
import { DEVICES } from "./devices.ts";
import { refusal } from "./protocol.ts";

const PIN_DIGITS = 8;
const MAX_WRONG_GUESSES = 5;
const KEPT_MS = 24 * 60 * 60 * 1000;
const WAY_OUT = "Get a new one with palyra pairing code.";

export const Method = choice(["pin", "qr"]);

export interface Code {
  id: string;
  code: string;
  expires_at: string;
}

export function createCode(services: Services, method: "pin" | "qr", ttlMs: number): Code {
  const { store, clock } = services;
  const code = method === "qr" ? randomBytes(16).toString("hex") : newPin();
  const created = { id: randomUUID(), code, expires_at: new Date(clock.now() + ttlMs).toISOString() };
  forgetOldCodes(services);
  const sql = "INSERT OR REPLACE INTO pairing_codes (id, sha256, expires_at) VALUES (?, ?, ?)";
  store.run(sql, created.id, digestOf(code), created.expires_at);
  store.changes.notify(DEVICES);
  return created;
}

export function withdrawCode({ store }: Services, id: string): void {
  store.run("DELETE FROM pairing_codes WHERE id = ?", id);
}

export function forgetOldCodes({ store, clock }: Services): void {
  store.run("DELETE FROM pairing_codes WHERE expires_at < ?", new Date(clock.now() - KEPT_MS).toISOString());
}

/** Spends the code on `use`. If that throws, the code is still good. */
export function spendCode<Result>({ store, clock }: Services, code: string, use: () => Result): Result {
  const now = timestamp(clock);
  const sql = "SELECT id, expires_at, used_at, wrong_guesses FROM pairing_codes WHERE sha256 = ?";
  const found = store.get<Omit<Code, "code"> & { used_at: string | null; wrong_guesses: number }>(sql, digestOf(code));
  if (!found) {
    // Against every open code, wherever it comes from: a guesser may have many addresses.
    store.run(
      "UPDATE pairing_codes SET wrong_guesses = wrong_guesses + 1 WHERE used_at IS NULL AND expires_at > ?",
      now,
    );
    throw refusal(`The pairing code is wrong. Check it: ${MAX_WRONG_GUESSES} wrong guesses void the open codes.`);
  }
  if (found.used_at) throw refusal(`The pairing code was already used, at ${found.used_at}. ${WAY_OUT}`);
  if (found.expires_at <= now) throw refusal(`The pairing code expired at ${found.expires_at}. ${WAY_OUT}`);
  if (found.wrong_guesses >= MAX_WRONG_GUESSES) {
    throw refusal(`The pairing code is void, after ${MAX_WRONG_GUESSES} wrong guesses. ${WAY_OUT}`);
  }
  // Only the one gateway spends codes, and nothing was awaited since the read.
  return store.durably(() => {
    store.run("UPDATE pairing_codes SET used_at = ? WHERE id = ?", now, found.id);
    return use();
  });
}

function newPin(): string {
  return String(randomInt(10 ** PIN_DIGITS)).padStart(PIN_DIGITS, "0");
}
