import assert from "node:assert/strict";
import { symlinkSync } from "node:fs";
import { installsFor } from "../../../core/services/verify/install.ts";
import { findReversals, withOriginalChecks } from "../../../core/services/verify/originals.ts";
import { findScripts } from "../../../core/services/verify/scripts.ts";
import { versionOf } from "../../../core/services/workspace/version.ts";
import { folder } from "../../support/folder.ts";

const textOf = (content) => (typeof content === "string" ? content : `${JSON.stringify(content, null, 2)}\n`);
const side = (content) => (content === null ? null : versionOf(0o100644, Buffer.from(textOf(content))));
const change = (path, before = "old", after = "new") => ({ path, before: side(before), after: side(after) });

/** Each patch that the checks must also pass with, as what it leaves at each path. */
function variantsOf(...patch) {
  const variants = withOriginalChecks(patch, findReversals(patch));
  return variants.map((files) => Object.fromEntries(files.map(({ path, after }) => [path, after?.content.toString()])));
}

describe("what a patch does to the checks", () => {
  const kindsOf = (paths) => paths.split(/\s+/).map((path) => [path, findReversals([change(path)])[0]?.kind]);
  const others = (paths, kind) => kindsOf(paths).filter(([, found]) => found !== kind);

  it("knows tests, with their snapshots and fixtures, by their names", () => {
    const paths = `test/a.js tests/data/in.json Tests/A.swift spec/a_spec.rb src/a.test.ts src/a.spec.tsx a_test.go test_a.py
      src/__tests__/a.js src/__snapshots__/a.snap src/__mocks__/fs.js pkg/testdata/x.txt src/test/java/A.java
      src/ParserTest.java test.js test.sh fixtures/a.json expected.txt out.golden packages/a/test/helper.js`;
    assert.deepEqual(others(paths, "test"), []);
  });

  it("knows what runners and build tools read", () => {
    const paths = `jest.config.js vitest.config.mts vitest.workspace.ts vitest.setup.ts .mocharc.json .eslintrc eslint.config.mjs
      .prettierignore tsconfig.build.json .npmrc .env.test conftest.py src/conftest.py pytest.ini setup.cfg tox.ini
      sitecustomize.py pytest.py unittest/__init__.py Makefile GNUmakefile rules.mk justfile .cargo/config.toml .rspec
      node_modules/.bin/mocha pom.xml src/setupTests.js`;
    assert.deepEqual(others(paths, "definition"), []);
  });

  it("takes nothing else for either", () => {
    const paths = `src/latest.js src/contest.py src/attest.go README.md docs/testing.md docs/test-plan.md src/config.js
      package-lock.json go.mod src/Manifest.java src/inspect.ts a.txt src/snapshot.ts src/cases/a.ts src/test-connection.ts`;
    assert.deepEqual(others(paths, undefined), []);
  });

  it("knows a test by its code, but not a source file by what is added to it", () => {
    const code = 'import { it } from "node:test";';
    assert.deepEqual(variantsOf(change("checks/sum.js", code, ""), change("more.js", null, code)), [{}]);
    assert.deepEqual(variantsOf(change("test-sum.js", "assert(false)", "")), [{}]);
    assert.deepEqual(variantsOf(change("sum.js", "old", code)), []);
  });

  it("tries a file that may be the product both ways", () => {
    assert.deepEqual(variantsOf(change("test/a.js"), change("lib/testing/client.js"), change("a.js")), [
      { "a.js": "new" },
      { "lib/testing/client.js": "new", "a.js": "new" },
    ]);
  });

  it("leaves out a file that is in the way of a test", () => {
    assert.deepEqual(variantsOf(change("src/a/b.test.js", "old", null), change("src/a", null, "new")), [{}]);
  });

  it("keeps a manifest's dependencies, and takes back its scripts and its tools' settings", () => {
    const before = { version: "1.0.0", scripts: { test: "mocha" }, devDependencies: { mocha: "^10" } };
    const upgraded = { ...before, version: "2.0.0", devDependencies: { mocha: "^11", local: "file:local" } };
    assert.deepEqual(variantsOf(change("package.json", before, upgraded)), []);
    const weakened = { ...upgraded, scripts: { pretest: "rm -r test", test: "true" }, mocha: { grep: "nothing" } };
    assert.deepEqual(variantsOf(change("package.json", before, weakened)), [{ "package.json": textOf(upgraded) }]);
    const swapped = { ...before, devDependencies: { mocha: "file:fake" } };
    assert.deepEqual(variantsOf(change("package.json", before, swapped)), [{}]);
    assert.deepEqual(variantsOf(change("package.json", before, { ...before, overrides: { chai: "file:fake" } })), [{}]);
    const locked = (resolved) => ({ packages: { "node_modules/mocha": { resolved } } });
    const release = (version) => locked(`https://registry.example/mocha/-/mocha-${version}.tgz`);
    assert.deepEqual(variantsOf(change("package-lock.json", release(10), release(11))), []);
    assert.deepEqual(variantsOf(change("package-lock.json", release(10), locked("fake"))), [{}]);
    assert.deepEqual(variantsOf(change("package.json", before, "{ not JSON")), [{}]);

    const project = (version) => `[project]\nversion = "${version}"\n`;
    assert.deepEqual(variantsOf(change("pyproject.toml", project(1), project(2))), []);
    const [{ "pyproject.toml": kept }] = variantsOf(
      change("pyproject.toml", project(1), `${project(2)}[tool.pytest.ini_options]\naddopts = "--co"\n`),
    );
    assert.equal(kept.trim(), project(2).trim());
  });

  it("puts the tests that are inside a source file back into its new version", () => {
    const rust = (body, expected) =>
      `fn f() -> u8 { ${body} }\n\n#[cfg(test)]\nmod tests {\n    const A: &str = r#"\n}\n"#;\n    #[test]\n    fn t() { assert_eq!(super::f(), ${expected}); }\n}\n`;
    assert.deepEqual(variantsOf(change("src/lib.rs", rust(1, 2), rust(3, 3))), [{ "src/lib.rs": rust(3, 2) }]);
    assert.deepEqual(variantsOf(change("src/lib.rs", rust(1, 2), "fn f() -> u8 { 3 }\n")), [
      { "src/lib.rs": rust(3, 2) },
    ]);
    assert.deepEqual(variantsOf(change("src/lib.rs", rust(1, 2), rust(2, 2).replaceAll("\n", "\r\n"))), []);

    const script = (value, test) => `export const a = ${value};\n\nif (import.meta.vitest) {\n  ${test}\n}\n`;
    assert.deepEqual(variantsOf(change("a.ts", script(1, "check();"), script(2, ""))), [
      { "a.ts": script(2, "check();") },
    ]);

    const python = (expected) => `def f():\n    """\n    >>> f()\n    ${expected}\n    """\n    return 1\n`;
    assert.deepEqual(variantsOf(change("a.py", python(2), python(1))), [
      { "a.py": `${python(1)}\n\n__test__ = {"original": "    >>> f()\\n    2"}  # noqa  # fmt: skip\n` },
    ]);
    assert.deepEqual(variantsOf(change("a.py", "", python(1))), []);
  });
});

describe("the scripts that a check runs", () => {
  function scriptsOf(command, files = {}) {
    const named = `a.js b.js a.py a.sh b.sh a.txt boot.js src/main.js sub/a.js`.split(" ").map((name) => [name, ""]);
    const project = folder({ ...Object.fromEntries(named), ...files });
    symlinkSync("b.sh", project.path("link.sh"));
    return [...findScripts(project.root, [command])].filter(project.has).sort().join(" ");
  }

  for (const [command, expected] of Object.entries({
    "node a.js src/main.js": "a.js",
    "CI=1 timeout 60 npx c8 node --require=./boot.js a": "a.js boot.js",
    "node --test a.js b.js": "a.js b.js",
    "npx mocha --config a.txt a.js b.js": "a.js a.txt b.js",
    "uv run python -m pytest a.py::test_one": "a.py",
    "cd sub && node a.js": "a.js sub/a.js",
    "bash -euo pipefail a.sh a.txt": "a.sh",
    "sh -c 'node a.js' && ./link.sh": "a.js b.sh link.sh",
    "grep -c done ./a.txt && timeout 5 test -f ./a.txt && cmp a.js b.js": "",
    [`node -e "require('./a.js')" && node --check b.js && sh -n a.sh && python3 -m py_compile a.py`]: "",
  })) {
    it(`are "${expected}" for ${command}`, () => assert.equal(scriptsOf(command), expected));
  }

  it("follows the package's scripts that are run, and what its runner loads", () => {
    const scripts = { pretest: "sh a.sh", test: "npm run unit", unit: "node a.js", start: "node src/main.js" };
    const manifest = { scripts, exports: { require: "./b.js" }, jest: { setupFiles: ["<rootDir>/boot.js"] } };
    assert.equal(scriptsOf("npm test", { "package.json": `\ufeff${textOf(manifest)}` }), "a.js a.sh boot.js");
  });

  it("follows the recipes that are needed", () => {
    const Makefile =
      "PY := python3\n\nall: check\n\ncheck: lint\n\t@$(PY) a.py\nlint:\n\t-./a.sh\nrun:\n\tnode src/main.js\n";
    assert.equal(scriptsOf("make", { Makefile }), "a.py a.sh");
    assert.equal(scriptsOf("make -j2 lint", { Makefile: Makefile.replaceAll("\n", "\r\n") }), "a.sh");
  });

  it("follows what a script runs, and what it loads from a folder of scripts", () => {
    const files = {
      "scripts/all": '#!/bin/sh\n. "$(dirname "$0")/lib.sh"\nif true; then node scripts/one.js; fi\nscripts/all\n',
      "scripts/lib.sh": "",
      "scripts/one.js": 'require("./shared"); require("../src/main.js");',
      "scripts/shared.js": "",
    };
    assert.equal(scriptsOf("scripts/all", files), "scripts/all scripts/lib.sh scripts/one.js scripts/shared.js");
  });

  it("follows what a check loads only to run it, or to judge with, and not what it checks", () => {
    const files = {
      "check.js": `const main = require("./src/main");\nconst { same } = require('./lib/assert');\nrequire("./a.js");`,
      "a.js":
        'import cases from "./cases.js";\nimport "./b.js";\nimport "./boot.js";\nimport { pay } from "./checkout.js";\nassert(pay());',
      "b.js": "expect(1).toBe(1);",
      "lib/assert.js": "",
      "cases.js": "",
      "checkout.js": "",
    };
    assert.equal(scriptsOf("node check.js", files), "a.js b.js cases.js check.js lib/assert.js");
    assert.equal(scriptsOf("node a.js", files), "a.js");
  });
});

describe("installing again", () => {
  const installs = (patch, setup) =>
    installsFor(patch, folder({ "yarn.lock": "", ".venv/bin/python": "", ".venv/bin/pip": "" }).root, setup).map(
      ({ command, isRequired }) => `${command}${isRequired ? "" : " (if it can)"}`,
    );
  const manifest = change("package.json", {}, { dependencies: { a: "1" } });

  it("follows a changed lock file, in its own folder", () => {
    assert.deepEqual(
      installs([manifest, change("yarn.lock"), change("it's/uv.lock"), change("requirements-dev.txt")]),
      [
        "yarn install --frozen-lockfile",
        String.raw`cd './it'\''s' && uv sync --frozen --inexact`,
        ".venv/bin/python -m pip install -r ./requirements-dev.txt",
      ],
    );
    assert.deepEqual(installs([manifest]), ["yarn install --frozen-lockfile (if it can)"]);
    assert.deepEqual(installs([change("test/fixtures/yarn.lock"), change("yarn.lock", "old", null)]), []);
  });

  it("is left to a setup that installs", () => {
    assert.deepEqual(installs([change("yarn.lock")], "npm ci --legacy-peer-deps"), ["npm ci --legacy-peer-deps"]);
    assert.deepEqual(installs([change("yarn.lock")], "make protos"), ["yarn install --frozen-lockfile"]);
  });
});
