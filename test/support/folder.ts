import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync, existsSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterTest } from "./cleanup.ts";

/** A temporary folder holding `files` (relative path to content), removed when the test ends. */
export function folder(files = {}, parent = tmpdir()) {
  const root = realpathSync(mkdtempSync(join(parent, "palyra-test-")));
  afterTest(() => rmSync(root, { recursive: true, force: true, maxRetries: 3 }));
  const path = (name) => join(root, name);
  const write = (name, content) => {
    mkdirSync(dirname(path(name)), { recursive: true });
    writeFileSync(path(name), content);
  };
  for (const [name, content] of Object.entries(files)) write(name, content);
  return {
    root,
    path,
    write,
    read: (name) => readFileSync(path(name), "utf8"),
    bytes: (name) => readFileSync(path(name)),
    has: (name) => existsSync(path(name)),
  };
}
