import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, statSync, utimesSync, writeFileSync } from "node:fs";
import module from "node:module";
import { fileURLToPath } from "node:url";
import { folder } from "../../support/folder.ts";
import { palyraHome } from "../../support/home.ts";

const LOADER = fileURLToPath(new URL("../../../bridge/code-cache.ts", import.meta.url));

function program(text) {
  const dir = folder({ "answer.cjs": `exports.answer = () => "${text}";` });
  mkdirSync(dir.path("cache"));
  const script = `import(process.argv[1]).then((m) => console.log(m.requireWarm(...process.argv.slice(2)).answer()))`;
  const args = ["--import", "tsx", "-e", script, LOADER, dir.path("answer.cjs")];
  const run = (cache = "cache") =>
    execFileSync(process.execPath, [...args, dir.path(cache)], { encoding: "utf8" }).trim();
  return { ...dir, run, caches: () => readdirSync(dir.path("cache")).map((name) => dir.path(`cache/${name}`)) };
}

describe("the cache of compiled code", () => {
  it("is kept in a private folder of the user's, and never in the temporary one", async () => {
    const temporary = folder();
    const { cli, home } = await palyraHome({ format: null, cold: true, env: { TMPDIR: temporary.root } });
    for (const args of [["--version"], ["--gateway", "off", "acp"]]) assert.equal((await cli(args)).code, 0);
    assert.deepEqual(readdirSync(temporary.root), []);
    // Node 20 has no cache.
    if (!module.enableCompileCache) return;
    const cache = home.path(".local/share/palyra/code-cache");
    assert.match(readdirSync(cache).sort().join(" "), /^palyra-\d+ v\d\S+$/);
    assert.equal(statSync(cache).mode & 0o777, 0o700);
  });

  it("drops what is over a month old when it saves a new version's code", () => {
    const { run, write, path } = program("new");
    for (const name of ["old", "v22/old", "v22/recent"]) write(`cache/${name}`, "");
    for (const name of ["old", "v22/old"]) utimesSync(path(`cache/${name}`), 0, 0);
    run();
    assert.match(readdirSync(path("cache")).sort().join(" "), /^palyra-\d+ v22$/);
    assert.deepEqual(readdirSync(path("cache/v22")), ["recent"]);
  });

  it("is replaced for a file that has changed, even to one of the same length", () => {
    const { run, write, caches } = program("old");
    assert.deepEqual([run(), run(), caches().length], ["old", "old", 1]);
    write("answer.cjs", 'exports.answer = () => "new";');
    assert.deepEqual([run(), run(), caches().length], ["new", "new", 1]);
  });

  it("is made again when it is cut short, and done without where it cannot be written", () => {
    const { run, caches } = program("fine");
    run();
    const [file] = caches();
    const whole = readFileSync(file);
    writeFileSync(file, whole.subarray(0, whole.length / 2));
    assert.deepEqual([run(), readFileSync(file).length > whole.length / 2], ["fine", true]);
    assert.equal(run("missing"), "fine");
  });

  it("is not run when bytes in its middle have changed", () => {
    const { run, caches } = program("intact");
    run();
    const [file] = caches();
    writeFileSync(file, readFileSync(file, "latin1").replace("intact", "broken"), "latin1");
    assert.equal(run(), "intact");
  });
});
