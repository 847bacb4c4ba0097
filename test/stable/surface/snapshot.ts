import { readFileSync } from "node:fs";
import { join } from "node:path";
import { readSurface, type Surface } from "./tree.ts";

export const SNAPSHOT = join(import.meta.dirname, "../surface.txt");

export function recordedSurface(): Surface {
  return readSurface(readFileSync(SNAPSHOT, "utf8"));
}
