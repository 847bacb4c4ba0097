import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

export function onPath(name) {
  const path = process.env.PATH.split(delimiter)
    .map((entry) => join(entry, name))
    .find(existsSync);
  if (!path) throw new Error(`${name} is not on PATH. .ci/run shows how to install it.`);
  return path;
}
