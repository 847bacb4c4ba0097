// `npm run bench`: the built agent over ACP, against a scripted model. Linux only, since it reads memory from /proc.
import { cpus, loadavg } from "node:os";
import { mochaHooks } from "../support/cleanup.ts";
import { everyday } from "./agent/everyday.ts";
import { JOBS } from "./agent/growth.ts";

const ROUNDS = 7;

const measured = (work) => work.finally(() => mochaHooks.afterEach());
const shown = (value) => value.toLocaleString("en", { maximumFractionDigits: value < 20 ? 1 : 0 });

function printTable(headings, ...columns) {
  const rows = Object.keys(columns[0]).map((name) => [name, ...columns.map((figures) => shown(figures[name]))]);
  const rule = ["---", ...columns.map(() => "--:")];
  console.log(`\n${[headings, rule, ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n")}`);
}

console.log(`${cpus().length} cores, load ${loadavg()[0].toFixed(2)}, Node ${process.versions.node}`);
printTable(["", `Median of ${ROUNDS}`], await measured(everyday(ROUNDS)));
for (const [unit, size, job] of JOBS) {
  const headings = ["", ...[size, size * 10].map((count) => `${shown(count)} ${String(unit)}`)];
  printTable(headings, await measured(job(size)), await measured(job(size * 10)));
}
