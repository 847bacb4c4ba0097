import { stripVTControlCharacters } from "node:util";
import { passwordsIn, type Span, unfinishedPasswordAt } from "./url-passwords.ts";

/** Unlike `[key]`, it is not ordinary code, so an edit that carries it can be recognised. */
export const MASK = "[masked secret]";

const MIN_SECRET_LENGTH = 8;
/** Such as "postgres", "lm-studio" or "12345678", which ordinary text has too. */
const SHORT_AND_PLAIN = /^(?:[A-Z]?[a-z_.-]{1,11}|[A-Z_.-]{1,11}|\d{1,11})$/;
const PATH = /^(?:~|\.{1,2}|[A-Z]:|\/[a-z]+|\/Users)[/\\][\w./\\ -]*$/;
const OPAQUE_RUN = /(?=[\w+/=-]{0,64}\d)[\w+/=-]{20,}/g;
/** Enough to hold a URL's scheme and user, by which its password is told. */
const CONTEXT_LENGTH = 300;

/** Masks known secret values, and passwords in URLs. It never adds or removes a line. */
export class Masker {
  readonly #values: string[];

  constructor(secrets: string[]) {
    this.#values = [...new Set(secrets.flatMap(partsOf).filter(isDistinctive).flatMap(spellingsOf))];
  }

  /** One that also masks `values`, however short or common they are. */
  including(values: string[]): Masker {
    const masker = new Masker([]);
    masker.#values.push(...this.#values, ...values);
    return masker;
  }

  mask(text: string): string {
    return withMasks(text, this.find(text), { start: 0, end: text.length });
  }

  /** For text whose long lines were cut, perhaps in the middle of a secret. `marker` follows each cut. */
  maskShortened(text: string, marker: string): string {
    const parts = text.split(marker);
    const last = parts.pop() ?? "";
    return [...parts.map((part) => new MaskedStream(this).write(part)), this.mask(last)].join(marker);
  }

  /** Where the secrets are, in order. Those that overlap are joined. */
  find(text: string): Span[] {
    const found = passwordsIn(text);
    for (const value of this.#values) {
      for (let start = text.indexOf(value); start >= 0; start = text.indexOf(value, start + value.length)) {
        found.push({ start, end: start + value.length });
      }
    }
    const joined: Span[] = [];
    for (const span of found.sort((a, b) => a.start - b.start)) {
      const last = joined.at(-1);
      if (last && span.start < last.end) last.end = Math.max(last.end, span.end);
      else joined.push(span);
    }
    return joined;
  }

  /** Where a secret may begin that more text would complete. The text's length if none can. */
  unfinishedAt(text: string): number {
    let first = unfinishedPasswordAt(text);
    for (const value of this.#values) {
      let start = text.indexOf(value.charAt(0), text.length - value.length + 1);
      while (start >= 0 && !value.startsWith(text.slice(start))) start = text.indexOf(value.charAt(0), start + 1);
      if (start >= 0) first = Math.min(first, start);
    }
    return first;
  }
}

/** Masks text that comes in pieces. It holds back only an end that may be the start of a secret, so never a whole line. */
export class MaskedStream {
  readonly #masker: Masker;
  /** The end of what has been released, and then what is held back. */
  #text = "";
  #released = 0;

  constructor(masker: Masker) {
    this.#masker = masker;
  }

  /** Returns what can be shown now. */
  write(piece: string): string {
    this.#text += piece;
    return this.#release(this.#masker.unfinishedAt(this.#text));
  }

  /** Returns the rest. */
  end(): string {
    return this.#release(this.#text.length);
  }

  #release(limit: number): string {
    const secrets = this.#masker.find(this.#text);
    const crossing = secrets.find(({ start, end }) => start < limit && limit < end);
    const end = Math.max(this.#released, crossing?.start ?? limit);
    const masked = withMasks(this.#text, secrets, { start: this.#released, end });
    this.#released = Math.min(end, CONTEXT_LENGTH);
    this.#text = this.#text.slice(end - this.#released);
    return this.#maskColoured(masked);
  }

  /** Colour codes may split a secret, as those of `grep --color` do. Such text loses its colours. */
  #maskColoured(text: string): string {
    if (!text.includes("\x1b")) return text;
    const plain = stripVTControlCharacters(text);
    const masked = this.#masker.mask(plain);
    return masked === plain ? text : masked;
  }
}

/** Whether the value can be masked wherever it stands, without masking ordinary text. */
export function isDistinctive(value: string): boolean {
  const isCommon = [SHORT_AND_PLAIN, PATH].some((pattern) => pattern.test(value));
  return value.length >= MIN_SECRET_LENGTH && !isCommon;
}

/** A private key or a JSON document is printed in many layouts, so its opaque parts are masked one by one. */
function partsOf(secret: string): string[] {
  return /^\{"|\n/.test(secret) ? (secret.match(OPAQUE_RUN) ?? []) : [secret];
}

/** As it is, in JSON and in a URL. */
function spellingsOf(value: string): string[] {
  return [value, JSON.stringify(value).slice(1, -1), encodeURIComponent(value.toWellFormed())];
}

function withMasks(text: string, secrets: Span[], part: Span): string {
  let masked = "";
  let next = part.start;
  for (const { start, end } of secrets) {
    if (end <= part.start || start >= part.end) continue;
    masked += text.slice(next, start) + MASK;
    next = end;
  }
  return masked + text.slice(next, part.end);
}
