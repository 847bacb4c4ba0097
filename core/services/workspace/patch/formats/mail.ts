import { PalyraError } from "../../../../base/errors.ts";
import { type Bytes, isBlank, quote } from "../lines.ts";

/** A run of header lines: a mail's, or those of one of its MIME parts. */
interface Headers {
  /** Unfolded, and by their names in lower case. */
  fields: Map<string, Bytes>;
  /** The index of the first line under them. */
  end: number;
}

/** A stretch of the patch's lines, with its transfer encoding undone. */
export interface MailPart {
  lines: Bytes[];
  wasEncoded: boolean;
}

const FIELD = /^([A-Za-z][\w-]*):[ \t]*(.*?)\r?$/s;
const MBOX_SEPARATOR = /^From \S+ +\w{3} \w{3} /;
const ENCODING = "content-transfer-encoding";
const UNENCODED = ["7bit", "8bit", "binary"];

/** Splits a mail, or a mailbox, at each header, and decodes what is under it. Other text is one part, as it is. */
export function decodeMail(lines: Bytes[]): MailPart[] {
  if (!lines.some((line) => /^content-(transfer-encoding|type):/i.test(line))) return [{ lines, wasEncoded: false }];

  const parts: MailPart[] = [];
  const boundaries = new Set<Bytes>();
  let body: { start: number; fields?: Headers["fields"] } = { start: 0 };
  for (let index = 0; index < lines.length;) {
    const line = (lines[index] ?? "").replace(/\r$/, "");
    const isBoundary = boundaries.has(line) || (line.endsWith("--") && boundaries.has(line.slice(0, -2)));
    const isSeparator = isBoundary || MBOX_SEPARATOR.test(line);
    const { fields, end } = readHeaders(lines, isSeparator ? index + 1 : index);
    if (isSeparator || opensMail(fields, body.fields === undefined)) {
      parts.push(decodeBody(lines.slice(body.start, index), body.fields, boundaries.size > 0));
      // Under a hunk, a boundary would read as a removed line.
      if (!isBoundary) parts.push({ lines: lines.slice(index, end), wasEncoded: false });
      const boundary = /^multipart\/.*?\bboundary=(?:"([^"]+)"|([^\s;]+))/is.exec(fields.get("content-type") ?? "");
      if (boundary) boundaries.add(`--${boundary[1] ?? boundary[2]}`);
      body = { start: end, fields };
    }
    index = Math.max(end, index + 1);
  }
  return [...parts, decodeBody(lines.slice(body.start), body.fields, boundaries.size > 0)];
}

function readHeaders(lines: Bytes[], start: number): Headers {
  const fields = new Map<string, Bytes>();
  let name = "";
  let end = start;
  for (; end < lines.length; end++) {
    const line = lines[end] ?? "";
    const [, key, value = ""] = FIELD.exec(line) ?? [];
    if (key) fields.set((name = key.toLowerCase()), value);
    else if (name && /^[ \t]/.test(line) && !isBlank(line)) fields.set(name, `${fields.get(name)} ${line.trim()}`);
    else break;
  }
  return { fields, end };
}

/** Without a separator, headers below the first ones may be git's own, or be quoted by a commit message. */
function opensMail(fields: Headers["fields"], isFirst: boolean): boolean {
  const isMime = fields.has(ENCODING) || fields.has("content-type");
  return isFirst ? isMime || fields.has("subject") : fields.has("subject") && (isMime || fields.has("message-id"));
}

function decodeBody(lines: Bytes[], fields: Headers["fields"] | undefined, isInMultipart: boolean): MailPart {
  const type = fields?.get("content-type") ?? "";
  // The same mail again, or a picture or a signature beside the patch.
  if (isInMultipart && /^(text\/html|image\/|application\/\S*signature)/i.test(type)) {
    return { lines: [], wasEncoded: false };
  }
  if (/\bformat="?flowed/i.test(type) && lines.some((line) => /^(@@|\*{3}) /.test(line))) {
    const problem = "The patch was mailed as format=flowed, which changes its spaces and line breaks";
    throw new PalyraError("unsupported", `${problem}. Have it sent with git send-email, or as an attachment.`);
  }
  const encoding = /[\w-]+/.exec(fields?.get(ENCODING) ?? "")?.[0].toLowerCase();
  if (encoding === undefined || UNENCODED.includes(encoding)) return { lines, wasEncoded: false };
  const decoded = decode(`${lines.join("\n")}\n`, encoding).replace(/\n$/, "");
  return { lines: decoded.split("\n"), wasEncoded: true };
}

function decode(body: Bytes, encoding: string): Bytes {
  if (encoding === "quoted-printable") {
    return body.replace(/=(?:([\dA-F]{2})|[ \t\r]*\n)/gi, (_, hex?: string) =>
      hex ? String.fromCharCode(parseInt(hex, 16)) : "",
    );
  }
  if (encoding === "base64" && !/[^\w+/=\s]/.test(body)) return Buffer.from(body, "base64").toString("latin1");
  const problem = encoding === "base64" ? "but its body is not base64" : "which cannot be decoded";
  throw new PalyraError(
    "unsupported",
    `The patch is a mail with the Content-Transfer-Encoding ${quote(encoding)}, ${problem}. Save the diff as plain text.`,
  );
}
