import { join, resolve } from "node:path";
import * as z from "zod";
import { namesIn } from "../../agent/prompt/instructions.ts";
import { replayCase } from "../../app/replay-case.ts";
import { PalyraError } from "../../base/errors.ts";
import { pageOf } from "../../base/page.ts";
import { excerpt } from "../../base/text.ts";
import { operation } from "../../platform/operation.ts";
import { titleOf } from "../../schema/run-request.ts";
import { type Case, isCaseFile, readCase } from "./case-file.ts";
import { finishedRun, saveCase } from "./save.ts";

const FOLDER = join(".palyra", "cases");
const QUOTE_LENGTH = 1000;

/** `id` is its file. */
const CaseRecord = z.object({
  id: z.string(),
  title: z.string(),
  status: z.string(),
  recorded_at: z.string().nullable(),
});

export const save = operation({
  name: "cases.save",
  input: z.object({ cwd: z.string(), run: z.string(), out: z.string().optional() }),
  output: z.object({ id: z.string(), run_id: z.string(), masked: z.int() }),
  async run(context, { cwd, run: typed, out }) {
    const run = finishedRun(context, typed);
    const file = resolve(cwd, out ?? join(FOLDER, `${run.id.slice(0, 8)}.json`));
    return { id: file, run_id: run.id, masked: await saveCase(context, run, file, replayCase) };
  },
});

export const replay = operation({
  name: "cases.run",
  input: z.object({ cwd: z.string(), file: z.string() }),
  output: z.object({
    id: z.string(),
    status: z.enum(["matched", "diverged"]),
    requests: z.int(),
    calls: z.int(),
    /** `seq` is that of an event in the case. */
    divergence: z.object({ seq: z.number(), recorded: z.string(), replayed: z.string() }).nullable(),
  }),
  async run(_, { cwd, file }) {
    const id = resolve(cwd, file);
    const { requests, calls, divergence } = await replayCase(readCase(id));
    const counts = { id, requests: requests.length, calls };
    if (!divergence) return { ...counts, status: "matched" as const, divergence: null };
    const quotes = {
      recorded: excerpt(divergence.recorded, QUOTE_LENGTH),
      replayed: excerpt(divergence.replayed, QUOTE_LENGTH),
    };
    return { ...counts, status: "diverged" as const, divergence: { seq: divergence.seq, ...quotes } };
  },
});

export const list = operation({
  name: "cases.list",
  input: z.object({ cwd: z.string(), folder: z.string().default(FOLDER) }),
  output: pageOf(CaseRecord),
  run(_, { cwd, folder }) {
    const files = namesIn(resolve(cwd, folder)).map((name) => resolve(cwd, folder, name));
    return { items: files.filter(isCaseFile).map(describeFile), next: null };
  },
});

/** One case that is damaged, or from a newer version, must not hide the rest. */
function describeFile(file: string): z.infer<typeof CaseRecord> {
  try {
    return toRecord(file, readCase(file));
  } catch (error) {
    if (!(error instanceof PalyraError)) throw error;
    return { id: file, title: "", status: "unreadable", recorded_at: null };
  }
}

function toRecord(id: string, { events }: Case): z.infer<typeof CaseRecord> {
  const end = events.find((event) => event.type === "run.finished");
  const title = titleOf(events.find((event) => event.type === "user.message")?.prompt ?? []);
  return { id, title, status: end?.status ?? "", recorded_at: end?.at ?? null };
}
