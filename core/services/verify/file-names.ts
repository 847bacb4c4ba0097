import { posix } from "node:path";

/** Matches a text that one of the patterns, which have space between them, matches whole. */
function anyOf(patterns: string, flags = "i"): RegExp {
  return new RegExp(`^(?:${patterns.trim().split(/\s+/).join("|")})$`, flags);
}

const TEST_FILE = anyOf(String.raw`
  .+[._](tests?|specs?|test-d|cy|e2e)\.\w+   test_.+\.\w+   .+\.(snap|ambr|golden|feature|bats|t|tftest\.hcl)`);
const TEST_CLASS = anyOf(String.raw`\w+(Tests?|Spec|IT)\.(java|kt|scala|groovy|cs|fs|swift|php|m)`, "");
/** At the top these are tests. Further down, one may be the source of a library for testing. */
const PLAIN_TEST_FILE = anyOf(String.raw`(tests?|specs?)\.\w+`);
const PLAIN_TEST_FOLDER = anyOf(String.raw`tests? specs? e2e t cypress (unit|integration|e2e)[_-]?tests? .+\.tests?`);
const TEST_FOLDER = anyOf(String.raw`__(tests?|snapshots|mocks|fixtures)__ test[_-]?data`);
/** What tests often compare with or build on, and the product sometimes does. */
const SUPPORT_FOLDER = anyOf(
  String.raw`fixtures? snapshots goldens? expected mocks testing test[_-]?(cases|utils?|helpers?|support)`,
);
const SUPPORT_FILE = anyOf(String.raw`
  (fixtures?|test[_-]?(cases|utils?|helpers?|support))\.\w+
  (expected|golden|snapshot|cases)([._-].*)?\.(txt|json|jsonl|ya?ml|csv|xml|html|out)   .+[._-]expected(\.\w+)?`);
/** Some runners take it for a test, but `test-connection.ts` may well be the product's. */
export const MAYBE_TEST_FILE = anyOf(String.raw`(.*/)?(tests?-[^/]+|[^/]+-(tests?|specs?))\.\w+`);
const DOCUMENT = /\.(md|mdx|rst|adoc)$/i;

/** What runners, linters, compilers and build tools read or load without being told to. */
const DEFINITION = anyOf(String.raw`
  (jest|vitest|vite|playwright|cypress|karma|ava|wdio|babel|eslint|prettier|stylelint|nyc|c8|oxlint|web-test-runner)[.-](.+\.)?(config|conf|setup|workspace|preset)\..+
  \.(mocha|nyc|c8|tap|babel|swc|eslint|oxlint|oxfmt|prettier|stylelint|jshint|npm|yarn|coverage|pylint|shellcheck|bazel)rc(\..+)?
  \.(eslint|prettier|stylelint|git)?ignore   \.editorconfig   \.env(\..+)?   \.pnpmfile\.cjs   \.pnp\..+   mocha\.opts
  (ts|js)config(\..+)?\.json   (biome|deno|turbo|nx|jasmine|pyrightconfig)\.jsonc?   bunfig\.toml   pnpm-workspace\.yaml
  setup-?tests?\.\w+   (gulp|grunt)file\.\w+
  (conftest|noxfile|sitecustomize|usercustomize)\.py   \.?(pytest|tox|mypy|ruff)\.(ini|toml)   setup\.cfg   \.flake8   pylintrc   .+\.pth
  (gnu)?makefile   .+\.(mk|cmake|bzl)   \.?justfile   taskfile\.ya?ml   rakefile   cmakelists\.txt   meson\.build   build\.(bazel|zig|rs|sbt)
  \.rspec   \.rubocop\.yml   (phpunit|phpcs|psalm)\.xml(\.dist)?   phpstan\.neon(\.dist)?   \.golangci\.\w+   go\.work
  \.?(clippy|rustfmt|nextest)\.toml   rust-toolchain(\.toml)?   \.pre-commit-config\.yaml
  pom\.xml   (build|settings)\.gradle(\.kts)?   gradle\.properties   gradlew   mvnw   .+\.runsettings   directory\.build\.\w+`);
/** Installed programs, and folders of settings. */
const DEFINITION_FOLDER = anyOf(String.raw`node_modules \.?venv \.cargo \.yarn \.mvn \.bundle .+\.(dist|egg)-info`);
/** Python finds a module at the top of the project before the runner's own. */
const SHADOWS_RUNNER = anyOf(String.raw`(_?pytest|unittest|doctest|pluggy)(\.py)?`);

export interface Role {
  kind: "test" | "definition";
  /** False for a file that may be part of the product instead. */
  isCertain: boolean;
}

/** What a file's path says of its part in the checks. */
export function roleByName(path: string): Role | undefined {
  const parts = path.split("/");
  const [top = ""] = parts;
  const name = posix.basename(path);
  const isDefinition =
    DEFINITION.test(name) || SHADOWS_RUNNER.test(top) || parts.some((part) => DEFINITION_FOLDER.test(part));
  if (isDefinition) return { kind: "definition", isCertain: true };
  const isInTests = PLAIN_TEST_FOLDER.test(top) || parts.some((part) => TEST_FOLDER.test(part));
  if (isInTests) return { kind: "test", isCertain: true };
  if (DOCUMENT.test(name) && !isInTestFolder(path)) return undefined;
  if (TEST_FILE.test(name) || TEST_CLASS.test(name) || PLAIN_TEST_FILE.test(path))
    return { kind: "test", isCertain: true };
  const mayBeTest = isInTestFolder(path) || PLAIN_TEST_FILE.test(name) || SUPPORT_FILE.test(name);
  return mayBeTest ? { kind: "test", isCertain: false } : undefined;
}

export function isInTestFolder(path: string): boolean {
  const folders = path.split("/").slice(0, -1);
  return folders.some((name) => [PLAIN_TEST_FOLDER, TEST_FOLDER, SUPPORT_FOLDER].some((pattern) => pattern.test(name)));
}
