import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, realpathSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { format } from "node:util";
import { afterTest } from "../../support/cleanup.ts";
import { folder } from "../../support/folder.ts";
import { until } from "../../support/until.ts";
import { launchChromium } from "../chromium.ts";
import { onPath } from "../on-path.ts";
import { UNPACKED, VSIX } from "./package.ts";

export const QUIET_SETTINGS = {
  "workbench.startupEditor": "none",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "workbench.welcomePage.walkthroughs.openOnInstall": false,
  "chat.disableAIFeatures": true,
  "workbench.reduceMotion": "on",
  "editor.cursorBlinking": "solid",
  "editor.minimap.enabled": false,
  "files.autoSave": "off",
  "git.enabled": false,
  "typescript.disableAutomaticTypeAcquisition": true,
  "json.schemaDownload.enable": false,
};

const SERVER_FLAGS = [
  ["--bind-addr", "127.0.0.1:0", "--auth", "none", "--disable-telemetry", "--disable-update-check"],
  ["--disable-getting-started-override"],
].flat();

const PAGE_OPTIONS = {
  permissions: ["clipboard-read", "clipboard-write"],
  // Otherwise the server compresses 16 MB of scripts for each window.
  extraHTTPHeaders: { "accept-encoding": "identity" },
};

/** Those of the editor's own extensions that the tests use. Loading all 90 is much of the time that a start takes. */
const USED_BUILT_INS = ["ipynb", "json", "json-language-features", "theme-defaults"];

/**
 * Real VS Code, served on loopback and shown in Chromium. Both programs are found on PATH, and ended after the test.
 * The editor has `env`, and a PATH with neither `node` nor `rg`, unless `programs` gives their paths. A null
 * there takes a program away. `under` is a command that starts the editor. With `proxy`, it forwards ports.
 * With `install`, it has the .vsix. It has only a few of its built-in extensions, unless `allBuiltIns` is set.
 */
export async function codeServer({
  env,
  settings = {},
  install = true,
  allBuiltIns = false,
  trust = false,
  programs = {},
  under = [],
  proxy = false,
}) {
  const launcher = onPath("code-server");
  const data = folder({
    "data/User/settings.json": JSON.stringify({ ...QUIET_SETTINGS, ...settings }),
    "bin/.keep": "",
  });
  for (const name of readdirSync("/usr/bin")) {
    if (!["node", "nodejs", "rg"].includes(name)) symlinkSync(join("/usr/bin", name), data.path(`bin/${name}`));
  }
  // The launcher looks for its Node on PATH. VSCODE_CLI keeps a login shell from adding to that PATH.
  symlinkSync(join(dirname(launcher), "node"), data.path("bin/node"));
  const options = { env: { ...env, PATH: data.path("bin"), EXTENSIONS_GALLERY: "{}", VSCODE_CLI: "1" } };
  const flags = [
    "--user-data-dir",
    data.path("data"),
    "--extensions-dir",
    install ? installedExtensions(launcher) : data.path("extensions"),
    ...(allBuiltIns ? [] : ["--builtin-extensions-dir", usedBuiltIns(launcher)]),
    ...SERVER_FLAGS,
    ...(trust ? [] : ["--disable-workspace-trust"]),
    ...(proxy ? [] : ["--disable-proxy"]),
  ];
  const [program, ...args] = [...under, launcher, ...flags];
  const server = spawn(program, args, { ...options, detached: true });
  const exited = once(server, "exit");
  afterTest(() => {
    process.kill(-Number(server.pid), "SIGKILL");
    return exited;
  });
  let output = "";
  for (const stream of [server.stdout, server.stderr]) stream.on("data", (chunk) => (output += chunk));
  const url = await until(() => /listening on (http:\/\/\S+)/.exec(output)?.[1], "code-server to listen");
  rmSync(data.path("bin/node"));
  for (const [name, path] of Object.entries(programs)) {
    rmSync(data.path(`bin/${name}`), { force: true });
    if (path) symlinkSync(path, data.path(`bin/${name}`));
  }

  const browser = await launchChromium();
  afterTest(() => browser.close());
  const page = await browser.newPage({ ...PAGE_OPTIONS, viewport: { width: 1360, height: 820 } });
  page.setDefaultTimeout(60_000);
  const addressOf = (path, query = {}) =>
    `${url}?${new URLSearchParams({ [path.endsWith(".code-workspace") ? "workspace" : "folder"]: path, ...query })}`;

  return {
    page,
    /** A folder, or a workspace file. */
    open: (path) => page.goto(addressOf(path)),

    /** The id of the agent's process, from among this server's own. */
    agentPid() {
      const processes = execFileSync("ps", ["-A", "-o", "pid=,pgid=,args="], { encoding: "utf8" }).split("\n");
      const own = new RegExp(`^\\s*(\\d+)\\s+${server.pid}\\s.*palyra\\.js acp$`);
      return Number(processes.map((line) => own.exec(line)?.[1]).find(Boolean));
    },

    /** Calls `run` of the module `entry` in the extension host, as `--extensionTestsPath` does on a desktop. */
    async runInHost(path, entry) {
      const lines = [];
      let exit;
      const exited = new Promise((resolve) => (exit = resolve));
      const tab = await browser.newPage(PAGE_OPTIONS);
      await tab.exposeFunction("codeAutomationExit", exit);
      await tab.exposeFunction("codeAutomationLog", (_, args) => lines.push(format(...args)));
      const remote = (file) => `vscode-remote://${new URL(url).host}${file}`;
      const payload = [
        ["extensionDevelopmentPath", remote(UNPACKED)],
        ["extensionTestsPath", remote(entry)],
      ];
      await tab.goto(addressOf(path, { payload: JSON.stringify(payload) }));
      const code = await exited;
      await tab.close();
      return { code, output: lines.join("\n") };
    },
  };
}

let installed;
let builtIns;

/** Installs the .vsix once for all the tests of this process, and returns the folder. */
function installedExtensions(launcher) {
  if (installed) return installed;
  const root = folderUntilExit();
  const target = join(root, "installed");
  const env = { HOME: root, PATH: `${dirname(launcher)}:/usr/bin`, EXTENSIONS_GALLERY: "{}" };
  execFileSync(launcher, ["--extensions-dir", target, "--install-extension", VSIX], { env, stdio: "pipe" });
  return (installed = target);
}

function usedBuiltIns(launcher) {
  if (builtIns) return builtIns;
  const root = folderUntilExit();
  const shipped = join(realpathSync(launcher), "../../share/code-server/lib/vscode/extensions");
  for (const name of USED_BUILT_INS) symlinkSync(realpathSync(join(shipped, name)), join(root, name));
  return (builtIns = root);
}

function folderUntilExit() {
  const root = mkdtempSync(join(tmpdir(), "palyra-extensions-"));
  process.once("exit", () => rmSync(root, { recursive: true, force: true }));
  return root;
}
