// Run `npm run build`, then `npx tsx test/limits/measure.ts`. See docs/limits.md.
import { mochaHooks } from "../support/cleanup.ts";
import { feed, OVERSIZED } from "./oversized.ts";

for (const [name, input] of Object.entries(OVERSIZED)) {
  const { output, peakMib, ms } = await feed(input);
  await mochaHooks.afterEach();
  const verdict = input.says.test(output) ? "refused" : `NOT REFUSED: ${JSON.stringify(output.slice(0, 200))}`;
  console.log(`${name.padEnd(36)} ${String(ms).padStart(6)} ms ${String(peakMib).padStart(5)} MiB  ${verdict}`);
}
