import { list } from "./part.ts";

const PACKAGE_SCRIPTS = "test t build lint typecheck check format ls list outdated why";

/** Everyday project commands, with the subcommands after which any arguments are as safe as the first ones were. */
const SUBCOMMANDS = new Map(
  Object.entries({
    bun: "test",
    cargo: "bench build check clippy doc fmt nextest test tree",
    deno: "check fmt lint test",
    dotnet: "build format test",
    flutter: "analyze test",
    git: "add commit",
    go: "build fmt list test vet",
    gradle: "build check test",
    "./gradlew": "build check test",
    make: "build check lint test",
    mix: "compile format test",
    mvn: "compile test verify",
    "./mvnw": "compile test verify",
    npm: "test t ls list outdated why",
    pnpm: PACKAGE_SCRIPTS,
    ruff: "check format",
    swift: "build test",
    yarn: PACKAGE_SCRIPTS,
  }),
);
const WHOLE_TOOLS = list(`biome black ctest eslint flake8 gofmt golangci-lint isort jest mocha mypy oxfmt oxlint phpunit
  prettier pylint pyright pytest rspec rubocop rustfmt shellcheck tsc unittest vitest`);
/** These start the tool that the next word names. */
const RUNNER = /^(npx|bunx|pnpm|yarn|(npm|pnpm|bundle) exec|(uv|poetry|pipenv) run|(\S*\/)?python[\d.]* -m)$/;
const SCRIPT_RUNNER = /^(npm|pnpm|yarn|bun) run [\w][\w:.-]*$/;
const LOCAL_BIN = /^(\.\/)?(node_modules\/\.bin|\.?venv\/bin|vendor\/bin)\//;

/** How many words name an everyday project command, such as 3 for `npm run build`. Undefined for anything else. */
export function projectCommandLength(words: string[]): number | undefined {
  const [program = "", subcommand = ""] = words;
  if (WHOLE_TOOLS.includes(program.replace(LOCAL_BIN, ""))) return 1;
  if (list(SUBCOMMANDS.get(program) ?? "").includes(subcommand)) return 2;
  if (words.length > 2 && SCRIPT_RUNNER.test(words.slice(0, 3).join(" "))) return 3;
  for (const length of [2, 1]) {
    const rest = RUNNER.test(words.slice(0, length).join(" ")) ? projectCommandLength(words.slice(length)) : undefined;
    if (rest !== undefined) return length + rest;
  }
  return undefined;
}
