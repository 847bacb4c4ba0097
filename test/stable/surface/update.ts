// `npm run surface`: records what has been added to the public surface, unless something in it has been broken.
import { existsSync, writeFileSync } from "node:fs";
import { breaksBetween } from "./breaks.ts";
import { currentSurface } from "./current.ts";
import { IMAGE, protoBreaks, writeImage } from "./proto.ts";
import { recordedSurface, SNAPSHOT } from "./snapshot.ts";
import { writeSurface } from "./tree.ts";

const current = await currentSurface();
const breaks = [
  ...(existsSync(SNAPSHOT) ? breaksBetween(recordedSurface(), current) : []),
  ...(existsSync(IMAGE) ? protoBreaks() : []),
];
if (breaks.length > 0) {
  console.error(`${breaks.join("\n")}\n\nNothing was recorded: these would break users. See CONTRIBUTING.md.`);
  process.exitCode = 1;
} else {
  writeFileSync(SNAPSHOT, writeSurface(current));
  writeImage();
}
