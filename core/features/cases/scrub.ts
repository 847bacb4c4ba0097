import { isCredentialName, TOKEN_FORMATS } from "../../base/masking/variables.ts";
import { KEY_MASK } from "../../platform/secrets/redact.ts";
import type { StoredEvent } from "../../schema/events.ts";

const MIN_SECRET_LENGTH = 8;
/** One transparent pixel. */
const BLANK_PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg==";

/** Each finds a secret by its look, as its last group. No secret holds a quote or a backslash, so JSON stays JSON. */
const LOOKS = [
  ...TOKEN_FORMATS,
  /:\/\/[^\s/:@"\\]{0,256}:([^\s/@"\\]{1,256})@/g,
  /\b(?:Bearer|Basic) ((?=[\w.~+/-]{0,64}\d)[\w.~+/=-]+)/g,
  /(?:KEY|TOKEN|SECRET|PASSWORD|PASSWD)=([^\s"'\\$<({][^\s"'\\]*)/g,
  /(?:(?:api|access|secret|private)[_-]?key|token|secret|passw(?:or)?d)["']? ?[:=] ?["']([^\s"'\\$<{][^\s"'\\]*)["']/gi,
  /(?:(?:api|access|secret)[_-]?key|token|secret|passw(?:or)?d) ?[:=] ?((?=[\w+/-]{0,64}\d)[\w+/=-]+)(?![\w+/=.(-])/gi,
];
const PRIVATE_KEY = /-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,10}-----((?:[^-]|-(?!----))*)/g;

/** What the loop goes by. None of it is free text. */
const STRUCTURAL = new Set(["type", "status", "channel", "level", "kind", "incomplete", "limit", "at", "run_id"]);

/**
 * The events without what looks like a secret, and without what cannot be searched for one: images, and the
 * provider's own copy of a reply. A secret that is found once is masked wherever it stands, so a call's
 * arguments still match its input.
 */
export function scrub(events: StoredEvent[], env: NodeJS.ProcessEnv): { events: StoredEvent[]; masked: number } {
  const found = new Set(Object.entries(env).flatMap(([name, value = ""]) => (isCredentialName(name) ? value : [])));
  const json = JSON.stringify(events.map(withoutCopies), (_, value: unknown) => {
    if (typeof value === "string") for (const secret of secretsIn(value)) found.add(secret);
    return isImage(value) ? { ...value, mime_type: "image/png", data: BLANK_PNG } : value;
  });

  const secrets = [...found].filter((secret) => secret.length >= MIN_SECRET_LENGTH && !/["\\\n]/.test(secret));
  const escaped = secrets.sort((a, b) => b.length - a.length).map((secret) => secret.replace(/\W/g, "\\$&"));
  const anySecret = new RegExp(escaped.join("|") || "(?!)", "g");
  const masked = new Set<string>();
  const mask = (secret: string): string => (masked.add(secret), KEY_MASK);
  const scrubbed = JSON.parse(json, (name, value: unknown) =>
    typeof value === "string" && !STRUCTURAL.has(name) ? value.replace(anySecret, mask) : value,
  ) as StoredEvent[];
  return { events: scrubbed, masked: masked.size };
}

function withoutCopies(event: StoredEvent): StoredEvent {
  if (event.type === "assistant.message") return { ...event, native: undefined };
  return event.type === "tool.finished" ? { ...event, streamed: undefined } : event;
}

function isImage(value: unknown): value is object {
  return typeof value === "object" && value !== null && "mime_type" in value && "data" in value;
}

function secretsIn(text: string): string[] {
  const keyLines = [...text.matchAll(PRIVATE_KEY)].flatMap(([, body = ""]) => body.match(/[\w+/=]{16,}/g) ?? []);
  return [...keyLines, ...LOOKS.flatMap((look) => [...text.matchAll(look)].map(([, secret = ""]) => secret))];
}
