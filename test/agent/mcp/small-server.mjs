// A server that starts quickly and misbehaves on request. It leaves its traces in the folder that it runs in.
import { appendFileSync, existsSync, writeFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

const { NAME = "small", TOOLS, GATE } = process.env;
const text = (value) => ({ content: [{ type: "text", text: value }] });
const behaviours = {
  about: () => text(JSON.stringify({ args: process.argv.slice(2), env: process.env })),
  long: () => text(`start${"x".repeat(100_000)}end`),
  fail: () => ({ ...text("No such ticket."), isError: true }),
  hang: () => undefined,
  crash: () => void process.stderr.write("out of cheese\n", () => process.exit(3)),
};
const tools = (TOOLS ? JSON.parse(TOOLS) : Object.keys(behaviours).map((name) => ({ name }))).map((tool) => ({
  inputSchema: { type: "object" },
  annotations: { readOnlyHint: true },
  ...tool,
}));
const methods = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: NAME, version: "1" },
  }),
  "tools/list": () => ({ tools }),
  "tools/call": ({ name }) => (name in behaviours ? behaviours[name]() : text(`ran ${name}`)),
};

writeFileSync(`${NAME}.pid`, String(process.pid));
// Like many real ones, it logs to stdout and does not end with its stdin.
console.log('Starting up\n{"level":"info"}');
setInterval(() => {}, 1000);
if (GATE) while (!existsSync(GATE)) await sleep(10);
createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  appendFileSync(`${NAME}.log`, `${method}\n`);
  if (id === undefined) return;
  const result = methods[method](params);
  if (result) console.log(JSON.stringify({ jsonrpc: "2.0", id, result }));
});
