import { readdirSync } from "node:fs";
import { basename, dirname, join, resolve, sep } from "node:path";
import { statOf } from "../../base/disk.ts";
import { unlessItFails } from "../../base/errors.ts";
import { contains, nameIn, realLocation } from "../../base/paths.ts";
import { readFileWithin } from "../../base/whole-files.ts";
import { analyzeCommand } from "../shell/analyze.ts";
import { list, programName } from "../shell/part.ts";

const MAX_SCRIPT_MIB = 1;
const MAX_COMMANDS = 2000;

/** Each starts the program that follows its own options. */
const WRAPPERS = list(`env time timeout nice nohup exec command xargs xvfb-run npx pnpx bunx cross-env dotenv c8 nyc
  uv uvx poetry pdm pipenv hatch bundle run`);
const SHELLS = list("sh bash dash zsh ksh source .");
/** Each runs the first file that it is given. */
const INTERPRETER = /^(node|tsx|ts-node|deno|bun|zx|python[\d.]*|pypy3?|coverage|ruby|perl|php|lua|rscript|pwsh)$/;
/** Each runs all the files that it is given. */
const RUNNERS = list("mocha _mocha jest vitest ava tap tape jasmine pytest py.test unittest rspec bats prove phpunit");
const PACKAGE_MANAGERS = list("npm pnpm yarn bun npm-run-all run-s run-p concurrently turbo lerna nx");
const RECIPE_FILES = new Map([
  ["make", list("GNUmakefile makefile Makefile")],
  ["just", list("justfile Justfile .justfile")],
]);

/** With one of these an interpreter runs no file, or only parses it. */
const RUNS_NO_FILE = list("-e -p -c -n -l --eval --print --check check lint fmt");
const LOADS_FILE = list("-r -c -p --require --import --loader --preload --file --project");
/** These name a file of settings, to whichever program. */
const NAMES_SETTINGS = /^--(config|rcfile|ignore-path)([-_]?(file|path))?$/;
const RUNNER_SETTINGS = /^(package\.json|\.mocharc\..+|(jest|vitest|vite|playwright|ava)\.config\..+|bunfig\.toml)$/;
const LOADING_SETTING =
  /\b(?:setupFiles\w*|global(?:Setup|Teardown)|testEnvironment|testRunner|preload|require|file)["']?\s*[:=]\s*(\[[^\]]*\]|.+)/g;
const PATH_IN_TEXT = /[\w@.-]+(?:\/[\w@.-]+)*/g;
const NAME_OF_A_RUNNER = /(?:^|[/._-])(?:tests?|specs?|checks?|verify)[/._-]/i;
const NAME_OF_A_HELPER =
  /(?:^|[/._-])(?:tests?|specs?|checks|assert(?:s|ions?)?|expect(?:ed|ations)?|harness|cases)[/._-]/i;
/** The first group is there if nothing is taken from the module, which is then loaded only to be run. */
const RELATIVE_IMPORT = /(?:(^[ \t]*(?:await )?)|\b)(?:require|import|from)[\s(]*["'](\.\.?\/[^"']+)["']/gm;
const OMITTED_ENDINGS = ["", ...list(".js .cjs .mjs .ts .py")];

/**
 * The files that the commands run or take their settings from, relative to `root` and with `/`. It follows package
 * scripts, recipes and shell scripts. A file that a command only looks at, as in `grep -q done notes.txt`, is not one.
 */
export function findScripts(root: string, commands: string[]): Set<string> {
  const search = new ScriptSearch(realLocation(root));
  for (const command of commands) search.follow(command, search.root);
  return search.found;
}

class ScriptSearch {
  readonly root: string;
  readonly found = new Set<string>();
  readonly #followed = new Set<string>();

  constructor(root: string) {
    this.root = root;
    for (const name of namesIn(root).filter((each) => RUNNER_SETTINGS.test(each))) this.#loadedBy(join(root, name));
  }

  follow(command: string, start: string): void {
    if (!this.#isNew(`${start}\0${command}`)) return;
    // Which of the folders a part runs in depends on subshells and conditions, so each is tried.
    const folders = new Set([start]);
    let latest = start;
    for (const part of analyzeCommand(command, { cwd: start, roots: [this.root], home: this.root }).parts) {
      const words = part.words.map((word) => word ?? "");
      if (words[0] === "cd") folders.add((latest = resolve(latest, words[1] ?? "")));
      else for (const cwd of folders) this.#program(words, cwd);
    }
  }

  #program([program = "", ...given]: string[], cwd: string): void {
    const name = program === "." ? program : programName(program);
    const args = given.flatMap((word) => /^(--[\w-]+)=(.*)/s.exec(word)?.slice(1) ?? word);
    if (program.includes("/")) this.#script(program, cwd);
    for (const file of valuesOf(args, (flag) => NAMES_SETTINGS.test(flag))) this.#settings(file, cwd);

    const recipeFiles = RECIPE_FILES.get(name);
    if (recipeFiles) this.#recipes(recipeFiles, args, cwd);
    if (PACKAGE_MANAGERS.includes(name) || args.includes("--run")) this.#packageScripts(args, cwd);
    if (WRAPPERS.includes(name) || PACKAGE_MANAGERS.includes(name)) {
      const start = given.findIndex((word) => !/^(-|\d|\w+=)/.test(word));
      if (start >= 0) this.#program(given.slice(start), cwd);
    }
    if (SHELLS.includes(name)) this.#shell(args, cwd);
    if (INTERPRETER.test(name) || RUNNERS.includes(name) || name === "tsc") this.#interpreter(name, args, cwd);
  }

  #shell(args: string[], cwd: string): void {
    const [inline] = valuesOf(args, (flag) => /^-[a-z]*c$/.test(flag));
    if (inline !== undefined) return this.follow(inline, cwd);
    const file = args.find((word) => !/^[-+]|^pipefail$/.test(word));
    if (file && !args.includes("-n")) this.#script(file, cwd, true);
  }

  #interpreter(name: string, args: string[], cwd: string): void {
    const isRunner = RUNNERS.includes(name) || args.includes("--test") || args[0] === "test";
    const first = args.findIndex(
      (word, index) => !/^-|^run$/.test(word) && !LOADS_FILE.includes(args[index - 1] ?? ""),
    );
    const options = first < 0 ? args : args.slice(0, first + 1);
    if (name !== "tsc" && !isRunner && options.some((word) => RUNS_NO_FILE.includes(word))) return;
    const loaded = valuesOf(isRunner ? args : options, (flag) => LOADS_FILE.includes(flag));
    for (const file of loaded) this.#settings(file, cwd);
    if (name === "tsc") return;

    const main = args[first] ?? "";
    if (args[first - 1] === "-m" && !isRunner) {
      const module = main.replaceAll(".", "/");
      for (const file of [`${module}.py`, `${module}/__main__.py`]) this.#script(file, cwd);
      return this.#program(args.slice(first), cwd);
    }
    const files = isRunner ? args.filter((word) => !word.startsWith("-")) : [main];
    for (const file of files) this.#script(file.replace(/::.*/, ""), cwd);
  }

  /** Any word may name a script, as in `npm run lint`, `yarn lint` or `run-s lint test:*`. */
  #packageScripts(args: string[], cwd: string): void {
    const elsewhere = valuesOf(args, (flag) => list("--prefix -C --dir --cwd -w --workspace").includes(flag));
    const wanted = args.map((word) => (word === "t" ? "test" : word.replace(/^npm:/, "")));
    const isWanted = (name: string): boolean =>
      wanted.some((word) => (word.endsWith("*") ? name.startsWith(word.replace(/\*+$/, "")) : name === word));
    for (const folder of [cwd, ...elsewhere.map((path) => resolve(cwd, path))]) {
      const text = this.#read(join(folder, "package.json"));
      const scripts = unlessItFails(() => Object.entries((JSON.parse(text) as { scripts: object }).scripts)) ?? [];
      for (const [name, command] of scripts) {
        if (isWanted(name) || isWanted(name.replace(/^(pre|post)/, ""))) this.follow(String(command), folder);
      }
    }
  }

  /** The recipes of the targets that are asked for, and of those that they need. */
  #recipes(defaults: string[], args: string[], start: string): void {
    const cwd = resolve(start, ...valuesOf(args, (flag) => flag === "-C"));
    const named = valuesOf(args, (flag) => list("-f --file --justfile").includes(flag));
    for (const file of named) this.#add(resolve(cwd, file));
    const text = (named.length > 0 ? named : defaults).map((file) => this.#read(resolve(cwd, file))).join("\n");
    const variables = new Map(Array.from(text.matchAll(/^(\w+)\s*[:?]?=\s*(.*)/gm), ([, key, value]) => [key, value]));
    const expanded = text
      .replaceAll("\\\n", " ")
      .replace(/\$[({](\w+)[)}]/g, (_, key: string) => variables.get(key) ?? (key === "MAKE" ? "make" : ""));
    const rules = Array.from(
      expanded.matchAll(/^([\w/][^:=\n]*):(?!=)([^;\n]*);?(.*(?:\n(?:[ \t#].*)?$)*)/gm),
      ([, targets = "", needs = "", recipe = ""]) => ({ targets: list(targets), needs: list(needs), recipe }),
    );
    const asked = args.filter((word) => rules.some(({ targets }) => targets.includes(word)));
    const wanted = new Set(asked.length > 0 ? asked : rules[0]?.targets);
    for (const target of wanted) {
      for (const { needs, recipe } of rules.filter(({ targets }) => targets.includes(target))) {
        for (const need of needs) wanted.add(need);
        this.follow(recipe.replace(/^\s*[@+-]*/gm, "").replaceAll("$$", "$"), cwd);
      }
    }
  }

  #script(named: string, cwd: string, isShell = false): void {
    const file = this.#add(resolve(cwd, named));
    if (!file || !this.#isNew(`${file}\0${cwd}`)) return;
    const text = this.#read(file);
    const folder = dirname(file);
    if (isShell || /^#!.*\b(ba|da|z|k)?sh\b/.test(text) || file.endsWith(".sh")) {
      const ownFolder = /\$\(dirname (?:-- )?"?\$\{?(?:0|BASH_SOURCE(?:\[0\])?)\}?"?\)|\$\{0%\/\*\}/g;
      const resolved = text.replace(ownFolder, () => folder);
      return this.follow(resolved, cwd);
    }
    if (NAME_OF_A_RUNNER.test(this.#nameOf(file))) this.#partsOfCheck(file);
    // What it loads from a folder of scripts is part of it. What it loads from elsewhere is what it checks.
    if (!/^(scripts?|tools?|ci|checks?|\.github)\//.test(this.#nameOf(file))) return;
    for (const path of new Set(text.match(PATH_IN_TEXT))) {
      const other = withEnding(resolve(folder, path));
      if (other && contains(folder, other)) this.#script(other, cwd);
    }
  }

  /** The modules that a check loads for their assertions, or that are named as a test's helpers are. */
  #partsOfCheck(file: string): void {
    for (const [, alone, path = ""] of this.#read(file).matchAll(RELATIVE_IMPORT)) {
      const other = withEnding(resolve(dirname(file), path));
      if (!other) continue;
      const isTest = alone !== undefined && /\b(assert|expect)\b/.test(this.#read(other));
      if (!isTest && !NAME_OF_A_HELPER.test(this.#nameOf(other))) continue;
      this.#add(other);
      if (isTest && this.#isNew(other)) this.#partsOfCheck(other);
    }
  }

  #settings(named: string, cwd: string): void {
    const file = this.#add(resolve(cwd, named));
    if (file) this.#loadedBy(file);
  }

  /** The files that a runner's settings have it load before the tests. */
  #loadedBy(file: string): void {
    const text = this.#read(file);
    // A package's `exports` has a key `require` too.
    const settings = basename(file) === "package.json" ? runnerSettingsIn(text) : text;
    for (const [, value = ""] of settings.matchAll(LOADING_SETTING)) {
      for (const path of value.replaceAll("<rootDir>", ".").match(PATH_IN_TEXT) ?? []) {
        const loaded = withEnding(resolve(dirname(file), path));
        if (loaded) this.#add(loaded);
      }
    }
  }

  /** A path counts even if the base has no such file, since the patch may add it. Returns the file, if there is one. */
  #add(path: string): string | undefined {
    const file = withEnding(path);
    for (const each of file ? [file, realLocation(file)] : [path]) {
      if (contains(this.root, each)) this.found.add(this.#nameOf(each));
    }
    return file;
  }

  #read(file: string): string {
    if (!contains(this.root, realLocation(file)) || !statOf(file)?.isFile()) return "";
    const content = unlessItFails(() => readFileWithin(file, MAX_SCRIPT_MIB));
    return new TextDecoder().decode(content).replaceAll("\r\n", "\n");
  }

  #nameOf(file: string): string {
    return nameIn(this.root, file).replaceAll(sep, "/");
  }

  #isNew(key: string): boolean {
    if (this.#followed.has(key) || this.#followed.size >= MAX_COMMANDS) return false;
    this.#followed.add(key);
    return true;
  }
}

function valuesOf(args: string[], isFlag: (word: string) => boolean): string[] {
  return args.filter((_, index) => index > 0 && isFlag(args[index - 1] ?? ""));
}

export function withEnding(path: string): string | undefined {
  return OMITTED_ENDINGS.map((ending) => path + ending).find((file) => statOf(file)?.isFile());
}

function namesIn(folder: string): string[] {
  return unlessItFails(() => readdirSync(folder)) ?? [];
}

function runnerSettingsIn(manifest: string): string {
  const { jest, mocha, ava } = unlessItFails(() => JSON.parse(manifest) as Record<string, unknown> | null) ?? {};
  return JSON.stringify({ jest, mocha, ava }, null, 1);
}
