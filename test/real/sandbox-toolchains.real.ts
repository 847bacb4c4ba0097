import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chmodSync, mkdirSync, readdirSync, symlinkSync, utimesSync } from "node:fs";
import { homedir } from "node:os";
import { dirname } from "node:path";
import { shell } from "../services/approvals/agent.ts";
import { afterTest } from "../support/cleanup.ts";
import { folder } from "../support/folder.ts";
import { palyraHome } from "../support/home.ts";
import { runCalls } from "../support/tool-results.ts";
import { until } from "../support/until.ts";
import { inAuto } from "./in-sandbox.ts";
import { library, privateNetwork, REGISTRY, REGISTRY_HOST } from "./registry.ts";

/** Not in a temporary folder, which is writable in the sandbox. */
function homeWith(files, links = {}) {
  const home = folder(files, homedir());
  // Go's folders are read-only.
  afterTest(() => void execFileSync("chmod", ["-R", "u+rwx", home.root]));
  for (const [name, text] of Object.entries(files)) if (text.startsWith("#!")) chmodSync(home.path(name), 0o755);
  for (const [name, target] of Object.entries(links)) {
    mkdirSync(dirname(home.path(name)), { recursive: true });
    symlinkSync(target, home.path(name));
  }
  return home;
}

describe("package managers in the sandbox", () => {
  const node = (dependency) => JSON.stringify({ name: "app", license: "MIT", dependencies: { [dependency]: "1.0.0" } });
  const files = {
    "package.json": node("first"),
    "yarn1/package.json": node("second"),
    "yarn4/package.json": node("second"),
    "yarn4/yarn.lock": "",
    "rust/Cargo.toml": '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n[dependencies]\nfirst = "1"\n',
    "rust/src/lib.rs": "pub use first::ANSWER;\n",
    "go/go.mod": "module app\n",
    "go/a.go": 'package app\nimport "example.test/first"\nconst A = first.Answer\n',
  };
  const settings = {
    ".npmrc": `registry=${REGISTRY}/npm/\r\n//${REGISTRY_HOST}/:_authToken=\${NPM_TOKEN}\r\n`,
    ".yarnrc": `registry "${REGISTRY}/npm/"\nproxy "http://127.0.0.1:3128"\n`,
    ".yarnrc.yml": `npmRegistryServer: "${REGISTRY}/npm"\nunsafeHttpWhitelist: ["${REGISTRY_HOST}"]\nnpmAuthToken: hunter2\n`,
    ".config/uv/uv.toml": `[[index]]\nurl = "http://me:hunter2@${REGISTRY_HOST}/pypi"\ndefault = true\n`,
    ".config/go/env": `GOPROXY=${REGISTRY}/go\nGOSUMDB=off\n`,
    ".cargo/config.toml": `[source.crates-io]\nreplace-with = "own"\n[source.own]\nregistry = "sparse+${REGISTRY}/cargo/"\n`,
  };

  it("use what was installed outside, and install more into a cache that lasts and is not the user's", async () => {
    const home = homeWith(settings);
    const user = await palyraHome({
      files,
      config: `approvals.default_mode = "auto"\nsandbox.allowed_hosts = ["${REGISTRY_HOST}"]`,
      env: { HOME: home.root, NPM_TOKEN: "hunter2", NPM_CONFIG_CACHE: home.path(".npm") },
    });
    const network = await privateNetwork({ ...library("first"), ...library("second") }, user.server);
    const outside = (script) => network.run(script, { cwd: user.project.root, env: user.env });
    const inside = async (script) => {
      const client = await user.session({ permission: "reject-once", under: network.under });
      user.project.write("script.sh", `set -e\n${script}`);
      return (await runCalls(client, user.server, shell("bash script.sh")))[0];
    };
    const usersFiles = () =>
      outside(
        "cd; find . -path ./.cache/palyra -prune -o -path ./.local/share/palyra -prune -o -type f -printf '%p %T@\\n'",
      );
    await outside("pnpm install; cd rust; cargo check; cd ../go; go mod tidy");
    const before = await usersFiles();

    network.requested.length = 0;
    const built = await inside(`node -p 'require("first").answer'; cd rust; cargo check 2>&1; cd ../go; go build`);
    assert.match(built, /^42\n +Finished [^\n]*$/);
    assert.deepEqual(network.requested, []);

    const install = `answer() { "$@" -p 'require("second").answer'; }
      quietly() { "$@" >"$TMPDIR/log" 2>&1 || cat "$TMPDIR/log"; grep -i warn "$TMPDIR/log" || true; }
      quietly npm config get cache
      quietly pnpm add second; answer node
      (cd yarn1; rm -rf node_modules; yarnpkg install >/dev/null 2>&1; answer node)
      (cd yarn4; quietly yarn install; answer yarn node)
      rm -rf .venv; quietly uv venv; quietly uv pip install second; .venv/bin/python -c 'import second; print(second.answer)'
      (cd rust; grep -q second Cargo.toml || echo 'second = "1"' >>Cargo.toml; quietly cargo check; grep -c '"second"' Cargo.lock)
      (cd go; quietly go get example.test/second; go list example.test/second)`;
    const installed = "42\n42\n42\n42\n2\nexample.test/second";
    const downloads = () => network.requested.splice(0).filter((path) => /\.(tgz|zip)$|download$/.test(path));
    assert.equal(await inside(install), installed);
    assert.equal(downloads().filter((path) => path.includes("second")).length, 5);
    assert.equal(await inside(install), installed);
    assert.deepEqual(downloads(), []);

    assert.equal(await usersFiles(), before);
    const expected = ".venv go node_modules package.json pnpm-lock.yaml rust script.sh yarn1 yarn4";
    assert.equal(readdirSync(user.project.root).join(" "), expected);
    await outside("pnpm remove second");
  });

  it("lose a cache after 30 days without use, and work where none can be made", async () => {
    const [old, recent] = [".cache/palyra/projects/old", ".cache/palyra/projects/recent"];
    const files = { [`${old}/tools/go/a`]: "", [`${recent}/tools/a`]: "", "Documents/a": "" };
    const home = homeWith(files, { [`${old}/tools/link`]: "../../../../../Documents" });
    chmodSync(home.path(`${old}/tools/go`), 0o555);
    const daysAgo = (days) => new Date(Date.now() - days * 86_400_000);
    utimesSync(home.path(old), daysAgo(31), daysAgo(31));
    utimesSync(home.path(recent), daysAgo(29), daysAgo(29));
    const script = 'mkdir -p "$npm_config_cache" && echo made';
    assert.equal(await (await inAuto({ env: { HOME: home.root } })).runUnseen(script), "made");
    await until(() => readdirSync(home.path(".cache/palyra/projects")).length === 2);
    assert.deepEqual([old, recent, "Documents/a"].map(home.has), [false, true, true]);

    const broken = homeWith({ ".cache": "a file" });
    assert.equal(await (await inAuto({ env: { HOME: broken.root } })).runUnseen(script), "made");
  });
});

describe("the home folder in the sandbox", () => {
  const program = (name) => `#!/bin/sh\necho ${name}\n`;
  const withLibrary = (file) => `#!/bin/sh\ncat "$(dirname "$(readlink -f "$0")")/${file}"\n`;

  it("has the toolchains and their settings, but no credential, document or other project", async () => {
    const node = ".nvm/versions/node/v22";
    const home = homeWith(
      {
        ".nvm/nvm.sh": "",
        ".nvm/package.json": "{}",
        [`${node}/bin/of-nvm`]: program("nvm"),
        [`${node}/etc/npmrc`]: "_auth = hunter2\n",
        "data/uv/tools/ruff/bin/ruff": withLibrary("../lib/name"),
        "data/uv/tools/ruff/lib/name": "uv\n",
        "apps/tool-1.2/bin/tool": withLibrary("../lib/tool.jar"),
        "apps/tool-1.2/lib/tool.jar": "tool\n",
        "apps/tool-1.2/notes.txt": "hunter2",
        "conda/conda-meta/state": "hunter2",
        "conda/.condarc": "channels:\n  - https://conda.example/t/hunter2-0123456789/own\n",
        "conda/bin/of-conda": program("conda"),
        "pythons/3.12/bin/python": withLibrary("../lib/python3.12/os.py"),
        "pythons/3.12/lib/python3.12/os.py": "python\n",
        "code/other/.git/HEAD": "hunter2",
        "code/other/bin/of-other": program("other"),
        "code/other/bin/main.js": "hunter2",
        "code/other/lib/a.jar": "hunter2",
        "code/no-git/bin/none": program("none"),
        "code/no-git/lib/a.rb": "hunter2",
        "Downloads/downloaded": program("downloaded"),
        "Downloads/taxes.txt": "hunter2",
        "Documents/bin/plan": `${program("hunter2")}`,
        "Documents/lib/a.jar": "hunter2",
        ".local/bin/.env": "hunter2",
        ".local/bin/deploy": "#!/bin/sh\nexport API_TOKEN=hunter2hunter2\n",
        ".local/share/keyrings/login": "hunter2",
        ".cargo/credentials.toml": "hunter2",
        ".cargo/config.toml": `token = "hunter2"\n${"#\n".repeat(600_000)}`,
        "dotfiles/npmrc": "\uFEFF//npm.example/:_authToken = 'hunter2'\r\nregistry=https://me:hunter2@npm.example/\r\n",
        "dotfiles/zshrc": "hunter2",
        "config/pip/pip.conf": "[global]\nindex-url = https://hunter2@pypi.example/simple\n",
      },
      {
        ".npmrc": "dotfiles/npmrc",
        "apps/current": "tool-1.2",
        ".local/bin/tool": "../../apps/current/bin/tool",
        ".local/bin/ruff": "../../data/uv/tools/ruff/bin/ruff",
        ".local/bin/taxes": "../../Downloads/taxes.txt",
        "shells/1": `../${node}`,
      },
    );
    const onPath = "shells/1/bin .local/bin conda/bin code/other/bin code/other code/no-git/bin Downloads .".split(" ");
    const project = folder();
    const { runUnseen, ...user } = await inAuto({
      config: `sandbox.writable_paths = ["${project.root}"]`,
      env: {
        HOME: home.root,
        PATH: [...onPath.map(home.path), project.path("bin"), project.path("linked"), process.env.PATH].join(":"),
        XDG_DATA_HOME: home.path("data"),
        XDG_CONFIG_HOME: home.path("config"),
        VIRTUAL_ENV: home.path("code/other"),
        JAVA_HOME: home.path("code"),
        SSL_CERT_DIR: home.path("dotfiles"),
        PIP_CERT: home.path("Downloads/taxes.txt"),
      },
    });
    user.project.write(".venv/pyvenv.cfg", `home = ${home.path("pythons/3.12/bin")}\r\n`);
    await runUnseen(`mkdir venv; echo "home = $HOME/Documents/bin" >venv/pyvenv.cfg; cd ${project.root}
      mkdir bin; ln -s ~/Documents/bin/plan bin/plan; ln -s ~/Documents/bin linked`);
    const script = `of-nvm; ruff; tool; of-conda; ~/pythons/3.12/bin/python; of-other; downloaded
      npm config get registry; tail -1 ~/config/pip/pip.conf; grep -rls hunter2 ~; touch ~/.nvm/a 2>/dev/null || echo read-only`;
    const expected = "nvm uv tool conda python other downloaded https://npm.example/".split(" ");
    expected.push("index-url = https://pypi.example/simple", "read-only");
    assert.deepEqual((await runUnseen(script)).split("\n"), expected);

    home.write(".local/bin/new.key", "hunter2");
    symlinkSync(home.path("code/no-git/bin/none"), home.path(".local/bin/added"));
    assert.equal(await runUnseen("added; grep -rls hunter2 ~; true"), "none");
  });
});
