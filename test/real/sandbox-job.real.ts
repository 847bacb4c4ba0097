import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { git, shell } from "../services/approvals/agent.ts";
import { AcpClient } from "../support/acp-client.ts";
import { afterTest } from "../support/cleanup.ts";
import { folder } from "../support/folder.ts";
import { palyraHome } from "../support/home.ts";
import { toolResults } from "../support/tool-results.ts";
import { installPackage, packTarball } from "./npm-package.ts";
import { installedPackage, library, privateNetwork, REGISTRY, REGISTRY_HOST } from "./registry.ts";
import { CHECKOUT, packageExtension, VSIX } from "./vscode/package.ts";

/** Each installs Palyra far from the checkout, and gives the command that starts it. */
const INSTALLS = {
  "the installed package": () => [installPackage(packTarball())],
  "the .vsix alone"() {
    const dir = folder();
    packageExtension();
    execFileSync("python3", ["-m", "zipfile", "--extract", VSIX, dir.root]);
    return [process.execPath, dir.path("extension/agent/palyra.js")];
  },
};

/** In each, `price` is off by one. */
const PROJECTS = {
  npm: {
    files: {
      ".gitignore": "node_modules\n",
      "package.json": JSON.stringify({
        type: "module",
        scripts: { test: "tsx test.ts", dev: "tsx server.ts" },
        dependencies: { first: "1.0.0", tsx: "*" },
      }),
      "price.ts": 'import { answer } from "first";\nexport const price: number = answer + 1;\n',
      "test.ts": 'import assert from "node:assert";\nimport { price } from "./price.ts";\nassert.equal(price, 42);\n',
      "server.ts": `import { createServer } from "node:http";
import { price } from "./price.ts";
createServer((_, response) => response.end(\`price \${price}\`)).listen(3000, () => console.log("ready"));`,
    },
    source: "price.ts",
    dependencies: "node_modules",
    install: "npm install",
    test: "npm test",
    serve: "npm run dev",
  },
  Python: {
    files: {
      ".gitignore": ".venv\n__pycache__\n",
      "requirements.txt": "first==1.0.0\n",
      "price.py": "from first import answer\nprice = answer + 1\n",
      "test_price.py": `import multiprocessing, unittest
from price import price
class Price(unittest.TestCase):
    def test_in_other_processes(self):
        with multiprocessing.Manager() as manager, multiprocessing.Pool(2) as pool:
            self.assertEqual(list(manager.list(pool.map(abs, [price]))), [42])`,
      "server.py": `from wsgiref.simple_server import make_server
from price import price
def app(_, respond):
    respond("200 OK", [])
    return [f"price {price}".encode()]
server = make_server("127.0.0.1", 3000, app)
print("ready", flush=True)
server.serve_forever()`,
    },
    source: "price.py",
    dependencies: ".venv",
    install: "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt",
    test: ".venv/bin/python -m unittest",
    serve: ".venv/bin/python server.py",
  },
};

describe("a day's job in auto mode", () => {
  for (const [name, install] of Object.entries(INSTALLS)) {
    it(`asks about the registry once, and nothing else, from ${name}`, async () => {
      const palyra = install();
      const packages = { ...library("first"), ...installedPackage(join(CHECKOUT, "node_modules"), "tsx") };
      for (const project of Object.values(PROJECTS)) await workOn(project, palyra, packages);
    });
  }
});

async function workOn(job, palyra, packages) {
  const config = 'approvals.default_mode = "auto"';
  const { project, home, server, env } = await palyraHome({ files: job.files, config });
  home.write(".npmrc", `registry=${REGISTRY}/npm/\n`);
  home.write(
    ".config/pip/pip.conf",
    `[global]\nproxy = http://127.0.0.1:3128\nindex-url = ${REGISTRY}/pypi/\ntrusted-host = ${REGISTRY_HOST}\n`,
  );
  home.write(".gitconfig", "[user]\nname = Ada\nemail = ada@example.com\n");
  for (const args of [["init"], ["add", "."], ["commit", "-m", "Start"]]) git(project.root, ...args);
  const network = await privateNetwork(packages, server);

  async function session(message) {
    const [program, ...args] = [...network.under, ...palyra, "acp"];
    const child = spawn(program, args, { cwd: project.root, env });
    child.exited = once(child, "exit");
    afterTest(() => void child.kill("SIGKILL"));
    const client = new AcpClient(child, project.root, { permission: "allow-always" });
    await client.initialize();
    await client.newSession();
    const calls = [
      shell(job.install),
      ["read_file", { path: job.source }],
      ["edit_file", { path: job.source, old_text: "answer + 1", new_text: "answer" }],
      shell(job.test),
      shell(`git add -A && git commit -m "${message}"`),
      shell(job.serve, { background: true }),
      shell("curl -sS http://127.0.0.1:3000/"),
    ];
    server.script(...calls.map(([name, input]) => ({ calls: [{ name, input }] })), { text: "Done." });
    await client.prompt("Fix the price.");

    const results = toolResults(server);
    const transcript = results.join("\n");
    assert.equal(results.length, calls.length);
    assert.deepEqual(new Set(client.toolCalls().map(({ status }) => status)), new Set(["completed"]), transcript);
    assert.doesNotMatch(transcript, /exit code|\bwarn(?! install-scripts)/i);
    assert.match(results.at(-1), /^price 42/);
    const [address] = /http:\/\/127\.0\.0\.1:\d+\//.exec(/is open at .*/.exec(transcript)?.[0]) ?? [transcript];
    assert.equal(await network.run(`curl -sS ${address}`), "price 42");
    assert.equal(git(project.root, "log", "-1", "--format=%an: %s"), `Ada: ${message}\n`);
    assert.equal(git(project.root, "status", "--short"), "");
    child.stdin.end();
    await child.exited;
    return client.received("session/request_permission").map(({ params }) => params.toolCall.title);
  }

  assert.deepEqual(await session("Fix the price"), [`Connect to ${REGISTRY_HOST} for: ${job.install}`]);

  git(project.root, "reset", "--hard", "HEAD~");
  rmSync(project.path(job.dependencies), { recursive: true });
  network.requested.length = 0;
  assert.deepEqual(await session("Fix it again"), []);
  assert.notDeepEqual(network.requested, []);
}
