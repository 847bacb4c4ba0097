import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { findRegistries } from "../../../core/services/registries/find.ts";
import { folder } from "../../support/folder.ts";
import { gatewayOf } from "../../support/gateway.ts";
import { palyraHome } from "../../support/home.ts";

const NPM = { "package.json": "{}" };
const PYPI = ["pypi.org", "files.pythonhosted.org"];
const CRATES = ["index.crates.io", "static.crates.io"];

function hostsOf(files, { home = {}, env = {}, cwd = "." } = {}) {
  const found = findRegistries(folder(files).path(cwd), { HOME: folder(home).root, ...env });
  return found.map(({ host }) => host);
}

const CASES = {
  "no project": [{ "a.txt": "" }, [], { home: { ".npmrc": "registry=https://a.example" } }],
  npm: [NPM, ["registry.npmjs.org"]],
  "npm's mirror and scopes, over the user's mirror": [
    {
      ...NPM,
      ".npmrc": 'registry = "https://A.example:8443/npm/"\n; registry=https://old.example\n//a.example/:_authToken=t\n',
    },
    ["a.example:8443", "b.example"],
    { home: { ".npmrc": "registry=https://c.example\n@b:registry=https://me:secret@b.example\n" } },
  ],
  "npm's variable, which also replaces the public registry in a lock file": [
    {
      ...NPM,
      "package-lock.json":
        '{\n"resolved": "https://registry.npmjs.org/a.tgz",\n"resolved": "https://b.example/@b/c.tgz",\n"resolved": "git+ssh://git@c.example/c"}',
    },
    ["a.example", "b.example"],
    { env: { NPM_CONFIG_REGISTRY: "https://a.example" } },
  ],
  pnpm: [
    {
      ...NPM,
      "pnpm-workspace.yaml": "registries:\n  default: https://a.example\n",
      "pnpm-lock.yaml": "resolution: {tarball: https://b.example/b.tgz}\n",
    },
    ["a.example", "b.example"],
  ],
  bun: [
    {
      ...NPM,
      "bunfig.toml":
        '[install]\nregistry = { url = "https://a.example", token = "t" }\nscopes.b = "https://b.example"\n',
    },
    ["a.example", "b.example"],
  ],
  "yarn 1, with a workspace": [
    { ...NPM, "packages/a/package.json": "{}", "yarn.lock": 'a@1:\n  resolved "https://a.example/a.tgz#1"\n' },
    ["registry.yarnpkg.com", "a.example"],
  ],
  "yarn 4": [
    {
      ...NPM,
      ".yarnrc.yml":
        'npmRegistryServer: "${MIRROR:-https://a.example}"\nnpmScopes:\n  b:\n    npmRegistryServer: https://b.example\n',
    },
    ["a.example", "b.example"],
  ],
  "pip's requirements": [
    {
      "requirements-dev.txt":
        "-i https://pypi.org/simple\n--extra-index-url=https://${USER}:${KEY}@a.example/simple\n# -f https://old.example\n",
    },
    [...PYPI, "a.example"],
  ],
  "pip.conf": [
    { "setup.py": "" },
    ["a.example", "b.example", "c.example"],
    {
      home: {
        ".config/pip/pip.conf":
          "[global]\nindex-url = https://a.example\nextra-index-url =\n  https://b.example\n  https://c.example\n",
      },
    },
  ],
  uv: [
    {
      "uv.lock": 'url = "https://c.example/c.whl"',
      "pyproject.toml": '[[tool.uv.index]]\nurl = "https://a.example"\ndefault = true\n',
    },
    ["a.example", "b.example", "c.example"],
    { env: { UV_INDEX: "b=https://b.example" } },
  ],
  "uv.toml": [
    { "uv.toml": 'index-url = "https://pypi.org/simple"\nextra-index-url = ["https://a.example"]' },
    [...PYPI, "a.example"],
  ],
  poetry: [
    {
      "poetry.lock": "",
      "pyproject.toml": '[[tool.poetry.source]]\nurl = "https://a.example"\npriority = "explicit"\n',
    },
    [...PYPI, "a.example"],
  ],
  cargo: [
    {
      "Cargo.toml": "",
      "Cargo.lock":
        'source = "registry+https://github.com/rust-lang/crates.io-index"\nsource = "sparse+https://a.example/"\n',
    },
    [...CRATES, "a.example"],
  ],
  "cargo's mirror": [
    {
      "Cargo.toml": "",
      ".cargo/config.toml": 'source.crates-io.replace-with = "a"\nsource.a.registry = "sparse+https://a.example/"\n',
    },
    ["a.example"],
  ],
  "vendored crates": [
    { "Cargo.toml": "", ".cargo/config.toml": 'source.crates-io.replace-with = "v"\nsource.v.directory = "vendor"\n' },
    [],
  ],
  go: [{ "go.mod": "" }, ["proxy.golang.org", "sum.golang.org"]],
  GOPROXY: [
    { "go.mod": "" },
    ["a.example", "b.example"],
    { env: { GOPROXY: "https://a.example|https://b.example,direct" } },
  ],
  "workspaces two levels down, but no deeper and not among dependencies": [
    { "apps/api/Cargo.toml": "", "a/b/c/go.mod": "", "node_modules/a/package.json": "{}" },
    CRATES,
  ],
  "a subfolder of a repository": [
    { ".git/HEAD": "", "go.mod": "", ".npmrc": "registry=https://a.example", "web/package.json": "{}" },
    ["a.example"],
    { cwd: "web" },
  ],
};

describe("a project's package registries", () => {
  for (const [name, [files, hosts, options]] of Object.entries(CASES)) {
    it(`finds those of ${name}`, () => {
      assert.deepEqual(hostsOf(files, options), hosts);
      const saved = Object.entries(files).map(([path, text]) => [path, `\ufeff${text.replaceAll("\n", "\r\n")}`]);
      assert.deepEqual(hostsOf(Object.fromEntries(saved), options), hosts);
    });
  }

  it("gives only plain hosts, and nothing of a secret", () => {
    const addresses = [
      "https://*",
      "https://*.example",
      "https://a,b.example",
      "https://${TOKEN}.example",
      "https://${TOKEN}",
      "https://sec/ret@a.example",
      "http://169.254.0.1",
      "file:///srv/packages",
      "${MIRROR}/npm",
    ];
    const npmrc = addresses.map((address, index) => `@s${index}:registry=${address}`).join("\n");
    const env = { TOKEN: "secret", MIRROR: "https://me:secret@b.example" };
    assert.deepEqual(hostsOf({ ...NPM, ".npmrc": npmrc }, { env }), ["registry.npmjs.org", "b.example"]);
  });

  it("passes over a malformed file and a named pipe, and finds none in a home folder", () => {
    const project = folder({ ...NPM, "bunfig.toml": "[install", "pnpm-workspace.yaml": "a: [" });
    execFileSync("mkfifo", [project.path(".npmrc")]);
    assert.deepEqual(findRegistries(project.root, { HOME: folder().root }), [
      { host: "registry.npmjs.org", reason: "npm, its public registry" },
    ]);
    assert.deepEqual(findRegistries(project.root, { HOME: project.root }), []);
  });

  it("are shown by setup, allowed only by a yes, and not offered once a rule covers them", async () => {
    const user = await palyraHome({
      format: null,
      env: { PALYRA_MODEL: "deterministic" },
      config: 'sandbox.allowed_hosts = ["b.example"]\napprovals.deny.host = ["c.example"]',
      files: {
        ...NPM,
        ".npmrc": ["a", "b", "c"].map((name) => `@${name}:registry=https://me:pw@${name}.example\n`).join(""),
      },
    });
    const gateway = gatewayOf(user);
    const rules = async () =>
      (await gateway.call("approvals.rules.list", {})).items.map((rule) => `${rule.kind}:${rule.pattern}`);
    const { stderr } = await user.cli(["setup"], { stdin: "\n\n" });
    assert.deepEqual(stderr.match(/^ {2}.*/gm), [
      "  registry.npmjs.org  npm, its public registry",
      "  a.example           npm, named in the project's .npmrc",
    ]);
    assert.deepEqual(await rules(), []);
    await user.cli(["setup"], { stdin: "\ny\n" });
    assert.deepEqual(await rules(), ["host:registry.npmjs.org", "host:a.example"]);
    assert.doesNotMatch((await user.cli(["setup"], { stdin: "\n" })).stderr, /packages/);
  });
});
