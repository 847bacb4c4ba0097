// `npx tsx test/bench/extension.ts [activation] [mentions]`. Activation needs code-server and chromium-headless-shell.
import { mkdirSync, writeFileSync } from "node:fs";
import { cpus, loadavg } from "node:os";
import { join } from "node:path";
import { rgPath } from "@vscode/ripgrep";
import { searchFiles } from "../../extension/chat/file-search.ts";
import { codeServer } from "../real/vscode/code-server.ts";
import { bundleForHost, CHECKOUT, packageExtension } from "../real/vscode/package.ts";
import { twoRoots } from "../real/vscode/two-roots.ts";
import { mochaHooks } from "../support/cleanup.ts";
import { folder } from "../support/folder.ts";

const ROUNDS = Number(process.env.ROUNDS ?? 5);

const mib = (bytes) => `${(bytes / 2 ** 20).toFixed(0)} MiB`;

function summary(times) {
  const sorted = times.toSorted((a, b) => a - b);
  return `median ${sorted[times.length >> 1].toFixed(0)} ms, worst ${sorted.at(-1).toFixed(0)} ms`;
}

/** Each round is a new window, and so a new extension host. */
async function activation() {
  packageExtension();
  const { workspace, home, env } = twoRoots();
  const editor = await codeServer({ env: { ...env, HOME: home }, install: false, allBuiltIns: true });
  const entry = await bundleForHost(join(CHECKOUT, "test/real/vscode/activation.ts"));
  const [elapsed, busy] = [[], []];
  for (let round = 0; round < ROUNDS; round++) {
    const { code, output } = await editor.runInHost(workspace, entry);
    if (code !== 0) throw new Error(output);
    const [, wall, cpu] = /activation ([\d.]+) ([\d.]+)/.exec(output);
    elapsed.push(Number(wall));
    busy.push(Number(cpu));
  }
  console.log(`activation: ${summary(elapsed)}; the host's processor time: ${summary(busy)}`);
}

async function mentions() {
  const { root } = folder();
  for (let outer = 0; outer < 5000; outer++) {
    const dir = join(root, `package${outer % 100}`, `module${outer}`);
    mkdirSync(dir, { recursive: true });
    const names = Array.from({ length: 100 }, (_, inner) => `file${outer * 100 + inner}.ts`);
    for (const name of names) writeFileSync(join(dir, name), "");
  }
  const before = process.memoryUsage().heapUsed;
  let most = before;
  const sampling = setInterval(() => (most = Math.max(most, process.memoryUsage().heapUsed)), 20);
  for (const query of ["", "file12", "file499999.ts", "nothing-like-it"]) {
    const times = [];
    let found;
    for (let round = 0; round < ROUNDS; round++) {
      const start = performance.now();
      found = await searchFiles({ ripgrep: rgPath, roots: [root], query, signal: new AbortController().signal });
      times.push(performance.now() - start);
    }
    console.log(`@${query} in 500,000 files, ${found.length} offered: ${summary(times)}`);
  }
  clearInterval(sampling);
  console.log(`the heap went from ${mib(before)} to at most ${mib(most)}`);
}

const benchmarks = { activation, mentions };
console.log(`${cpus().length} × ${cpus()[0].model}, load ${loadavg()[0].toFixed(1)}, Node ${process.version}`);
for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(benchmarks)) {
  try {
    await benchmarks[name]();
  } finally {
    await mochaHooks.afterEach();
  }
}
