import { once } from "node:events";
import { truncateSync } from "node:fs";
import { request } from "node:http";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { palyraHome } from "../support/home.ts";

const MIB = 2 ** 20;
const HEAP_MIB = 256;
/** Far past every limit. A reader that has none runs out of memory first, and does not hold up the test. */
const ENDLESS_MIB = 1024;
const REPORT_PEAK = `data:text/javascript,process.on("exit",()=>console.error("peak",process.resourceUsage().maxRSS))`;

function* endless(piece, start = "") {
  yield start;
  const chunk = Buffer.alloc(piece.length * Math.ceil(65_536 / piece.length), piece);
  for (let sent = 0; sent < ENDLESS_MIB * MIB; sent += chunk.length) yield chunk;
}

const piped = (command, says, piece = "a", start = "") => ({
  command,
  says,
  stdin: () => endless(piece, start),
  isEndless: true,
});
const sent = (command, says, make) => ({ command, says, stdin: () => [make()] });
/** `huge` is a file of a gibibyte that takes no room on the disk. */
const onFile = (command, says, huge, more) => ({ command, says, huge, ...more });
const many = (item, count) => `[${`${item},`.repeat(count)}${item}]`;
const asking = (prompt) => ["agent", "run", "--model", "deterministic", "--mode", "auto", "--prompt", prompt];

/** Sends a body to a gateway until it answers, and then stops the gateway. */
async function postEndlessly(gateway) {
  const [line] = await once(createInterface({ input: gateway.stdout }), "line");
  const post = request(`${JSON.parse(line).http_url}/v1/hooks/a/webhook`, { method: "POST" }).on("error", () => {});
  Readable.from(endless("a")).pipe(post);
  const [response] = await once(post, "response");
  const answer = `${response.statusCode} ${await text(response)}`;
  post.destroy();
  gateway.kill("SIGTERM");
  return answer;
}

/** Each way in, with input past its limit and what Palyra then `says`. One that `goesOn` is left once it has said so. */
export const OVERSIZED = {
  "a prompt on stdin": piped("agent run --prompt-stdin", /over the limit of 8 MiB/),
  "a piped conversation": piped("agent interactive", /A line is over the limit of 32 MiB/),
  "answers to setup": piped("setup", /A line is over the limit of 32 MiB/),
  "empty answers to setup": piped("setup", /over the limit of 1000 answers/, "\n"),
  "an ACP line": { ...piped("acp", /"id":7,.*over the limit of 32 MiB/, "a", '{"id":7,"params":"'), goesOn: true },
  "a line for the shim": { ...piped("acp shim", /over the limit of 32 MiB/), goesOn: true },
  "an NDJSON line": { ...piped("acp shim --ndjson-stdin", /"line":1,.*over the limit of 32 MiB/), goesOn: true },
  "a patch on stdin": piped("patch apply --stdin", /over the limit of 8 MiB/, "+a\n"),
  "a patch in a file": onFile("patch apply big", /over the limit of 8 MiB/, "big"),
  "a patch of too many files": sent("patch apply --stdin", /over the limit of 1000/, () =>
    Array.from({ length: 200_000 }, (_, index) => `*** Delete File: ${index}\n`).join(""),
  ),
  "a file to patch": {
    ...sent("patch apply --stdin", /over the limit of 16 MiB/, () => "--- a/big\n+++ b/big\n@@\n-a\n+b\n"),
    huge: "big",
  },
  "the config": onFile("config validate", /over the limit of 4 MiB/, "big", { env: { PALYRA_CONFIG: "big" } }),
  "a project's config": onFile("config validate", /at most 1 MiB/, ".palyra/config.toml"),
  "a project's .mcp.json": onFile("config validate", /at most 1 MiB/, ".mcp.json"),
  "a routine's JSON": piped("routines upsert --body-file -", /over the limit of 16 MiB/),
  "a routine with too long a list": sent(
    "routines upsert --body-file -",
    /triggers: Too big/,
    () => `{"name":"a","instructions":"b","triggers":${many("0", 4_000_000)}}`,
  ),
  "an import": piped("routines import --stdin", /over the limit of 16 MiB/),
  "an import of too many routines": sent(
    "routines import --stdin",
    /routines: Too big/,
    () => `{"format":"palyra-routines","version":1,"routines":${many("0", 4_000_000)}}`,
  ),
  "a SKILL.md": onFile("skill list --json", /Not read: .*over 16 MiB/, ".palyra/skills/a/SKILL.md"),
  "an AGENTS.md": onFile("agent run --prompt hi", /Not read: .*over 16 MiB/, "AGENTS.md", { format: "chat" }),
  "text for the memory": piped("memory ingest --file -", /over the limit of 2 MiB/),
  "a case": onFile("case run big", /at most 256 MiB/, "big"),
  "a routine's secret": piped("routines secrets set A", /over the limit of 1 MiB/),
  "an API key": piped("auth profiles set a --provider openai --api-key-stdin", /over the limit of 1 MiB/),
  "a certificate": onFile(
    "sessions list --gateway https://127.0.0.1:1 --gateway-ca big",
    /over the limit of 4 MiB/,
    "big",
    {
      env: { PALYRA_GATEWAY_TOKEN: "a" },
    },
  ),
  "a line of an audit export": piped("approvals verify -", /A line is over the limit of 32 MiB/),
  "an audit export in one JSON value": piped(
    "approvals verify -",
    /over the limit of 64 MiB/,
    `${" ".repeat(999)}1,\n`,
    "[\n",
  ),
  "a webhook": {
    command: "gateway run --json --port 0 --http-port 0",
    says: /^413 .*over the limit of 1 MiB/m,
    visit: postEndlessly,
  },
  "a file for read_file": onFile(asking("read big"), /big is over 16 MiB/, "big"),
  "a file for write_file": onFile(asking("write big a"), /over the limit of 16 MiB/, "big"),
};

/** Runs one of those under a cap on the heap. */
export async function feed({ command, says, stdin, huge, env, goesOn, visit, format = null }) {
  const home = await palyraHome({ format, files: huge ? { [huge]: "" } : {} });
  home.server?.script({ text: "Hello." });
  if (huge) truncateSync(home.project.path(huge), ENDLESS_MIB * MIB);
  const NODE_OPTIONS = `--max-old-space-size=${HEAP_MIB} --import=${encodeURI(REPORT_PEAK)}`;
  const source = Readable.from(stdin?.() ?? []);
  const started = performance.now();
  const child = home.start(Array.isArray(command) ? command : command.split(" "), { env: { NODE_OPTIONS, ...env } });
  source.pipe(child.stdin);

  let output = "";
  const hear = (said) => {
    output += said;
    if (!goesOn || !says.test(output)) return;
    source.unpipe();
    child.stdin.end();
  };
  for (const stream of [child.stdout, child.stderr]) stream.setEncoding("utf8").on("data", hear);
  const closed = once(child, "close");
  if (visit) hear(`\n${await visit(child)}\n`);
  await closed;
  // What only the model is told.
  output += home.server?.requests[0]?.system ?? "";
  const peakMib = Math.round(/^peak (\d+)$/m.exec(output)?.[1] / 1024);
  return { output, peakMib, ms: Math.round(performance.now() - started), isAllRead: source.readableEnded };
}
