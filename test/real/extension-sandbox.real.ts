import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { call, routineHome } from "../features/routines/home.ts";
import { afterTest } from "../support/cleanup.ts";
import { folder } from "../support/folder.ts";
import { onPath } from "./on-path.ts";
import { packageExtension } from "./vscode/package.ts";
import { workbench } from "./vscode/workbench.ts";

const NODE = { node: process.execPath, npm: onPath("npm") };
/** The limit is that of a new user namespace, so the machine's own stays as it is. */
const WITHOUT_NAMESPACES = [
  "unshare",
  "-Ur",
  "sh",
  "-c",
  'echo 0 > /proc/sys/user/max_user_namespaces && exec "$@"',
  "sh",
];

/** An npm registry with the one package `round`. Commands take 127.0.0.1 for the sandbox's own, so it is next to that. */
async function npmRegistry() {
  const { root } = folder({
    "package/package.json": JSON.stringify({ name: "round", version: "1.0.0" }),
    "package/index.js": "module.exports = Math.round;\n",
  });
  const tarball = execFileSync("tar", ["-cz", "package"], { cwd: root });
  const server = createServer(({ url, headers }, response) => {
    const version = { name: "round", version: "1.0.0", dist: { tarball: `http://${headers.host}/round.tgz` } };
    response.end(url.endsWith(".tgz") ? tarball : JSON.stringify({ name: "round", versions: { "1.0.0": version } }));
  });
  await once(server.listen(0, "127.0.0.2"), "listening");
  afterTest(() => server.close());
  return `127.0.0.2:${server.address().port}`;
}

async function sandboxBench(options) {
  const user = await workbench({ makeHome: routineHome, ...options });
  const { page } = user;
  const step = (text) => page.locator(".quick-input-widget", { hasText: text }).waitFor();
  return {
    ...user,
    step,
    told: (text) => page.locator(".notification-toast", { hasText: text }),
    async chooseAuto() {
      await user.button("Mode: Ask").click();
      await user.chat.getByRole("option", { name: /^Auto/ }).click();
    },
    /** Starts the wizard from its first template, and takes what it proposes for these steps. */
    async acceptDefaults(...steps) {
      await user.command("Palyra: New Routine");
      await user.row("Fix what is red").click();
      for (const name of steps) {
        await step(`New Routine: ${name}`);
        await user.quickInput.press("Enter");
      }
    },
  };
}

describe("the sandbox in the installed extension", () => {
  before(packageExtension);

  it("installs and tests unattended, in a routine made with the wizard's defaults", async () => {
    const registry = await npmRegistry();
    const files = {
      "package.json": JSON.stringify({ scripts: { test: "node test.js" }, dependencies: { round: "1.0.0" } }),
      ".npmrc": `registry=http://${registry}/\naudit=false\nupdate-notifier=false\npackage-lock=false\n`,
      ".gitignore": "node_modules\n",
      "test.js": 'console.log("rounded to", require("round")(5.6));\n',
    };
    const user = await sandboxBench({ files, programs: NODE });
    await user.acceptDefaults("Name", "Schedule", "Instructions", "Package Registries", "Setup", "Allowed Commands");
    user.server.script(...["npm install", "npm test"].map((command) => call("shell", { command })), { text: "Green." });
    await user.told("Created “Fix what is red”").getByRole("button", { name: "Run Now" }).click();

    const [routine] = (await user.own.call("routines.list", {})).items;
    assert.deepEqual([routine.allow, routine.setup, routine.mode], [[`host:${registry}`], null, "auto"]);
    // Its row can be opened only once it has an execution.
    await user.page.locator(".sidebar [role=treeitem][aria-expanded=false]", { hasText: "Fix what is red" }).click();
    await user.page.locator(".sidebar").getByRole("treeitem").filter({ hasText: "completed" }).first().waitFor();
    assert.match(JSON.stringify(user.server.requests.at(-1).messages.at(-1)), /rounded to 6/);
    const { items } = await user.own.call("approvals.list", {});
    assert.deepEqual([...new Set(items.map(({ principal }) => principal))], ["policy"]);
    assert.equal(user.project.has("node_modules"), false);
  });

  it("saves the registries that stay ticked, and links a dev server through the editor's port forwarding", async () => {
    const files = {
      "package.json": "{}",
      ".npmrc": "@corp:registry=https://me:hunter2@npm.corp.example/\n",
      "serve.js":
        'require("http").createServer((_, to) => to.end("From inside")).listen(3000, () => console.log("up"));',
    };
    const user = await sandboxBench({ files, programs: NODE, proxy: true });
    const { page } = user;
    await user.command("Palyra: Allow Package Registries");
    await user.row("npm.corp.example").getByRole("checkbox").click();
    await page.locator(".quick-input-widget").getByRole("button", { name: "OK" }).click();

    await user.chooseAuto();
    const wait = call("shell", { command: "curl -s --retry 9 --retry-connrefused localhost:3000" });
    user.server.script(call("shell", { command: "node serve.js", background: true }), wait, { text: "It is up." });
    await user.send("Serve it");
    await user.sees("It is up.");
    const opened = page.waitForEvent("popup");
    await user.chat.getByLabel("Note").getByRole("link").click();
    const tab = await opened;
    await tab.getByText("From inside").waitFor();
    assert.match(tab.url(), new RegExp(`^${new URL(page.url()).origin}/proxy/\\d+/$`));

    const { items } = await user.own.call("approvals.rules.list", {});
    assert.deepEqual(
      items.map(({ effect, kind, pattern }) => `${effect} ${kind} ${pattern}`),
      ["allow host registry.npmjs.org"],
    );
  });

  for (const { lack, command, ...options } of [
    { lack: "bubblewrap", programs: { bwrap: null }, command: "sudo apt install bubblewrap" },
    { lack: "user namespaces", under: WITHOUT_NAMESPACES, command: "sudo sysctl -w user.max_user_namespaces=15000" },
  ]) {
    it(`says what to run without ${lack}, on choosing Auto and before a routine is saved`, async () => {
      const user = await sandboxBench(options);
      const { page } = user;
      await user.chooseAuto();
      await user.told(command).waitFor();
      await user.told(command).getByRole("button", { name: "Copy Command" }).click();
      await page.waitForFunction(async (text) => (await navigator.clipboard.readText()) === text, command);

      await user.acceptDefaults("Name", "Schedule", "Instructions", "Setup", "Allowed Commands");
      const dialog = page.locator(".monaco-dialog-box", { hasText: command });
      await dialog.waitFor();
      await dialog.getByRole("button", { name: "Go Back" }).click();
      assert.deepEqual((await user.own.call("routines.list", {})).items, []);
      await user.enter(command, "npm test");
      await user.told("Created “Fix what is red”").waitFor();
    });
  }
});
