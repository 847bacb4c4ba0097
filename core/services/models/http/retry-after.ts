import type { IncomingHttpHeaders } from "node:http";
import type { RetryAfter } from "../model-error.ts";

const MS_PER_UNIT: Record<string, number> = { h: 3_600_000, m: 60_000, s: 1000, ms: 1 };
const SPAN = String.raw`(?:\d+(?:\.\d+)?(?:ms|h|m|s))+`;
/** Gemini's `retryDelay`, and the words of OpenAI and Groq. */
const DELAY_IN_BODY = new RegExp(String.raw`(?:retryDelay\W{1,8}|try again in )(${SPAN})\b`, "i");
/** Anthropic's limit on spending. */
const DATE_IN_BODY = /regain access on (\d{4}-\d\d-\d\d) at (\d\d:\d\d) UTC/;
/** OpenRouter repeats its header in the body. */
const RESET_IN_BODY = /x-ratelimit-reset\W{1,8}(\d{13})\b/i;

export function retryAfterIn(headers: IncomingHttpHeaders): RetryAfter | undefined {
  const ms = Number.parseFloat(String(headers["retry-after-ms"]));
  if (ms >= 0) return { ms };
  const value = headers["retry-after"] ?? "";
  if (/^\d+(\.\d+)?$/.test(value)) return { ms: Number(value) * 1000 };
  return /[a-z]/i.test(value) ? atDate(value) : undefined;
}

/** When a rate limit or a quota ends, as vendors say it. The body comes first: a header says when all of a limit is back. */
export function resetIn(headers: IncomingHttpHeaders, body: string): RetryAfter | undefined {
  const [, delay] = DELAY_IN_BODY.exec(body) ?? [];
  if (delay) return afterSpan(delay);
  const [, day, time] = DATE_IN_BODY.exec(body) ?? [];
  if (day) return atDate(`${day}T${time}Z`);
  const [, epochMs] = RESET_IN_BODY.exec(body) ?? [];
  if (epochMs) return { at: Number(epochMs) };

  const resets = Object.entries(headers).flatMap(([name, left]) => {
    const isUsedUp = /ratelimit.*remaining/.test(name) && left === "0";
    return (isUsedUp && parseReset(String(headers[name.replace("remaining", "reset")]))) || [];
  });
  const size = (reset: RetryAfter): number => ("ms" in reset ? reset.ms : reset.at);
  return resets.sort((a, b) => size(b) - size(a))[0];
}

/** OpenAI gives a span such as `6m0s`, Anthropic a date, and OpenRouter milliseconds since the epoch. */
function parseReset(value: string): RetryAfter | undefined {
  if (new RegExp(`^${SPAN}$`).test(value)) return afterSpan(value);
  if (/^\d{13}$/.test(value)) return { at: Number(value) };
  return /^\d{4}-/.test(value) ? atDate(value) : undefined;
}

function afterSpan(span: string): RetryAfter {
  const parts = [...span.toLowerCase().matchAll(/([\d.]+)([a-z]+)/g)];
  return { ms: parts.reduce((sum, [, amount, unit = ""]) => sum + Number(amount) * (MS_PER_UNIT[unit] ?? 0), 0) };
}

function atDate(text: string): RetryAfter | undefined {
  const at = Date.parse(text);
  return Number.isNaN(at) ? undefined : { at };
}
