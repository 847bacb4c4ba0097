const GAP = "\n[Cut to fit the context window. If you need this, fetch a smaller part.]\n";

/** The start and the end of `text`, in about `maxBytes`. Clipping the result again changes nothing. */
export function clip(text: string, maxBytes: number, gap = GAP): string {
  const bytes = Buffer.byteLength(text);
  if (bytes <= maxBytes) return text;
  const half = Math.floor(Math.max(0, maxBytes - Buffer.byteLength(gap)) / 2);
  return startInBytes(text, half) + gap + endOf(text, half);
}

/** As many whole characters as fit in `maxBytes`. */
export function startInBytes(text: string, maxBytes: number): string {
  return text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(maxBytes)).read);
}

function endOf(text: string, maxBytes: number): string {
  const bytes = Buffer.from(text.slice(text.length - Math.min(text.length, maxBytes)));
  // A character that was cut in two decodes as replacement characters.
  return bytes.toString("utf8", Math.max(0, bytes.length - maxBytes)).replace(/^\ufffd+/, "");
}
