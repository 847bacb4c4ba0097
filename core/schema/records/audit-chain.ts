import * as z from "zod";
import { sha256 } from "../../base/sha256.ts";

/** What the first record follows. */
export const NO_HASH = "0".repeat(64);

/** A record as it is exported. Its other fields are its facts, which a later version may add to. */
const FullRecord = z.looseObject({
  seq: z.int(),
  prev_hash: z.string(),
  hash: z.string(),
  chain_length: z.int(),
  content_digest: z.string(),
  /** Null where the content was withheld or erased. */
  salt: z.string().nullable(),
});

/** Stands for a record that a filter left out. */
const Stub = z.strictObject({
  ...FullRecord.pick({ seq: true, prev_hash: true, hash: true, chain_length: true }).shape,
  digest: z.string(),
});

export const ExportedRecord = z.union([FullRecord, Stub]);
export type ExportedRecord = z.infer<typeof ExportedRecord>;

export const Verification = z.object({
  ok: z.boolean(),
  /** How many records were found sound, before the first fault if there is one. */
  records: z.int(),
  /** How many of those were stubs. */
  left_out: z.int(),
  /** How many of those had their content withheld or erased. */
  unchecked: z.int(),
  /** The last sound record's hash. */
  head: z.string(),
  problem: z.string().nullable(),
});
export type Verification = z.infer<typeof Verification>;

/** The salt keeps a short input from being guessed once it has been erased. */
export function contentDigest(salt: string, content: object): string {
  return sha256(salt + canonical(content));
}

export function factsDigest(facts: object): string {
  return sha256(canonical(facts));
}

export function linkHash(previous: string, digest: string): string {
  return sha256(previous + digest);
}

/** Checks records in the form of an export, up to the first fault. */
export async function verifyChain(records: AsyncIterable<unknown>, knownLength = 0): Promise<Verification> {
  const result: Verification = { ok: false, records: 0, left_out: 0, unchecked: 0, head: NO_HASH, problem: null };
  let length = knownLength;
  for await (const value of records) {
    const seq = result.records + 1;
    const { data: record } = ExportedRecord.safeParse(value);
    if (!record) return { ...result, problem: `Record ${seq} is damaged: it is not an audit record.` };
    const problem = faultOf(record, seq, result.head);
    if (problem) return { ...result, problem };

    if (!("salt" in record)) result.left_out += 1;
    else if (record.salt === null) result.unchecked += 1;
    result.records = seq;
    result.head = record.hash;
    length = Math.max(length, record.chain_length);
  }
  if (result.records >= length) return { ...result, ok: true };
  return { ...result, problem: `Records were removed from the end: there are ${result.records} of ${length}.` };
}

function faultOf(record: ExportedRecord, seq: number, previous: string): string | undefined {
  if (record.seq !== seq) return `Record ${seq} was removed or moved: record ${record.seq} is in its place.`;
  if (record.prev_hash !== previous) return `Record ${seq} does not follow from the one before it.`;
  const edited = `Record ${seq} was edited.`;
  if (!("salt" in record)) return linkHash(previous, record.digest) === record.hash ? undefined : edited;

  const { subject, input, reason, details, salt, hash, prev_hash: _, chain_length: __, ...facts } = record;
  if (linkHash(previous, factsDigest(facts)) !== hash) return edited;
  const content = { subject, input, reason, details };
  // Text that cannot be checked could say anything, so a record with no salt may have none.
  if (salt === null) return Object.values(content).every((field) => field === null) ? undefined : edited;
  return contentDigest(salt, content) === record.content_digest ? undefined : edited;
}

/** With sorted keys, so that a tool that reorders them does not break a hash. */
function canonical(value: unknown): string {
  if (typeof value !== "object" || value === null) return JSON.stringify(value ?? null);
  if (Array.isArray(value)) return `[${value.map(canonical).join(",")}]`;
  const fields = value as Record<string, unknown>;
  const names = Object.keys(fields).filter((name) => fields[name] !== undefined);
  const pairs = names.sort().map((name) => `${JSON.stringify(name)}:${canonical(fields[name])}`);
  return `{${pairs.join(",")}}`;
}
