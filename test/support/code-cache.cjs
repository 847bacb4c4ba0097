// Shares the compiled code of dist/ among the tests' processes, for which compiling it is about half of a start.
const { mkdirSync, readFileSync, renameSync, statSync, utimesSync, writeFileSync } = require("node:fs");
const Module = require("node:module");
const path = require("node:path");
const { cachedDataVersionTag } = require("node:v8");
const { Script } = require("node:vm");

const DIST = path.join(__dirname, "../../dist");
/** Saving takes a while, so all processes together do it only this often for each file. */
const SAVE_EVERY_MS = 20_000;
const SCOPE = "exports, require, module, __filename, __dirname, setTimeout, setInterval";

/** Each build removes dist/, and so the code of the build before. The tag stands for V8's version and flags. */
const folder = path.join(DIST, "code-cache", String(cachedDataVersionTag()));
const scripts = new Map();

/** A function that runs `file` as a module and returns its exports, anew at each call. `own` replaces parts of its scope. */
exports.compile = (file, source = readFileSync(file, "utf8")) => {
  const saved = path.join(folder, `${path.basename(file)}-${statSync(file).mtimeMs}`);
  const cachedData = statOf(saved) && readFileSync(saved);
  const script = new Script(`(function (${SCOPE}) {${source.replace(/^#!/, "//")}\n})`, { filename: file, cachedData });
  scripts.set(saved, script);
  const run = script.runInThisContext();
  return (own) => {
    const scope = { module: { exports: {} }, require: Module.createRequire(file), setTimeout, setInterval, ...own };
    const { module: loaded } = scope;
    run.call(loaded.exports, loaded.exports, scope.require, loaded, file, DIST, scope.setTimeout, scope.setInterval);
    return loaded.exports;
  };
};

/** Has `require` use the cache for the files of dist/. Cached code cannot `import()`, so a file that does is left out. */
exports.useForRequire = () => {
  const load = Module._extensions[".js"];
  Module._extensions[".js"] = (loaded, file) => {
    const source = path.dirname(file) === DIST ? readFileSync(file, "utf8") : undefined;
    if (source === undefined || source.includes("import(")) load(loaded, file);
    else exports.compile(file, source)({ module: loaded });
  };
};

/** Adds the functions that have run since the code was loaded. */
exports.save = () => {
  for (const [saved, script] of scripts) {
    const before = statOf(saved);
    const now = new Date();
    if (before && now - before.mtime < SAVE_EVERY_MS) continue;
    if (before) utimesSync(saved, now, now);
    const code = script.createCachedData();
    if (before && code.length <= before.size) {
      scripts.delete(saved);
      continue;
    }
    mkdirSync(folder, { recursive: true });
    writeFileSync(`${saved}.${process.pid}`, code);
    renameSync(`${saved}.${process.pid}`, saved);
  }
};

function statOf(file) {
  return statSync(file, { throwIfNoEntry: false });
}
