import assert from "node:assert/strict";
import { API_KEY, modelServer } from "../support/model-server/index.ts";
import { isRunning } from "../support/processes.ts";
import { until } from "../support/until.ts";
import { packageExtension } from "./vscode/package.ts";
import { workbench } from "./vscode/workbench.ts";

const numbered = (count) => Array.from({ length: count }, (_, index) => `line ${index + 1}\n`).join("");
const call = (name, input) => ({ calls: [{ name, input }] });
const lastHeard = ({ server }) => JSON.stringify(server.requests.at(-1).messages.slice(-2));

async function allClear({ toast, waiting, badge, button, page }) {
  const surfaces = [toast, waiting, badge, button("Allow once"), page.getByRole("tab", { name: /proposed/ })];
  for (const surface of surfaces) await surface.waitFor({ state: "hidden" });
}

// An editor takes a while to start, so each test goes through several steps.
describe("the installed extension", () => {
  before(packageExtension);

  it("chats, and takes an answer from the card, the notification or the Approvals view", async () => {
    const user = await workbench({ files: { "hello.txt": "needle\n" } });
    const { page, server, project } = user;
    const probe = "command -v node rg > found.txt; true";
    server.script(call("search", { pattern: "needle" }), call("shell", { command: probe }), { text: "**All** done." });
    await user.send("Look around");
    await user.toast.waitFor();
    assert.match(lastHeard(user), /hello\.txt:1:needle/);
    assert.equal((await user.waiting.innerText()).trim(), "Palyra: 1 waiting");
    assert.equal(await user.badge.innerText(), "1");
    await user.button("Allow once").click();
    await user.sees("All done.");
    await allClear(user);
    assert.match(project.read("found.txt"), /^\S+@vscode\/ripgrep\S+\/rg\n$/);

    server.script(call("shell", { command: "touch denied" }), { text: "Understood." });
    await user.send("Touch");
    await user.chat.getByLabel("Reason").fill("Not that name.");
    await user.button("Deny").click();
    await user.sees("Understood.");
    assert.match(lastHeard(user), /Not that name\./);
    assert.equal(project.has("denied"), false);
    await allClear(user);

    const command = "touch toast # $(whoami) [x](command:palyra.restart) [y]$(z)(command:palyra.restart) [";
    server.script(call("shell", { command }), { text: "Touched." });
    await user.send("Again");
    await user.toast.waitFor();
    assert.deepEqual(await user.toast.locator(".notification-list-item-message a").allInnerTexts(), [
      "Allow\u00a0once",
      "Deny",
      "Review",
    ]);
    assert.match(await user.toast.innerText(), /\(whoami\)/);
    await user.toast.getByText("Allow once").click();
    await user.sees("Touched.");
    await allClear(user);
    assert.equal(project.has("toast"), true);

    server.script(call("shell", { command: "touch zed" }), { text: "Done in Zed." });
    const turn = (await user.session()).prompt("From another editor");
    await page.getByRole("button", { name: /^Approvals Section/ }).click();
    const request = page.getByRole("treeitem", { name: /touch zed/ });
    await request.hover();
    await request.getByRole("button", { name: "Allow once" }).click();
    await turn;
    await allClear(user);
    assert.equal(project.has("zed"), true);

    server.script(call("shell", { command: "touch later" }), { text: "Not now, then." });
    const refused = (await user.session()).prompt("Once more");
    await user.waiting.click();
    await page.locator(".view-line", { hasText: /touch\slater/ }).waitFor();
    await user.row("Deny with a reason").click();
    await user.enter("The model reads this", "Not now.");
    await refused;
    assert.match(lastHeard(user), /Not now\./);
    await allClear(user);
  });

  it("accepts part of an edit in the diff editor, undoes the run, and reports new problems", async () => {
    const user = await workbench({ files: { "a.txt": numbered(20), "b.json": "{}\n" } });
    const { page, server, project } = user;
    const content = numbered(20).replace("line 2\n", "two\n").replace("line 15\n", "fifteen\n");
    server.script(call("edit_file", { path: "a.txt", old_text: numbered(20), new_text: content }), {
      text: "Edited.",
    });
    await user.send("Edit");
    const bar = (text) => page.locator(".review-widget", { hasText: text });
    await bar("Change 2 of 2").getByRole("button", { name: "Reject Change" }).click();
    await bar("Change 2 of 2: rejected").waitFor();
    await until(async () => !(await user.chat.getByLabel("Keep change 2 of 2 in a.txt").isChecked()));
    await bar("Change 1 of 2").getByRole("button", { name: "Accept Change" }).click();
    await user.sees("Edited.");
    await allClear(user);
    assert.equal(project.read("a.txt"), numbered(20).replace("line 2\n", "two\n"));
    assert.match(lastHeard(user), /kept 1 of the 2 hunks in a\.txt/);

    await user.button("Undo").click();
    await page.getByRole("button", { name: "Accept File" }).click();
    await until(() => project.read("a.txt") === numbered(20));
    await allClear(user);

    // The language server is up once it has something to say of another file.
    project.write("warm.json", "{");
    await user.openFile("warm.json");
    await page.locator(".squiggly-error").waitFor();
    server.script(call("edit_file", { path: "b.json", old_text: "{}", new_text: '{ "a": }' }), { text: "Oops." });
    await user.send("Break it");
    await user.button("Allow once").click();
    await user.sees("Oops.");
    assert.match(lastHeard(user), /b\.json:1.*Value expected/);
  });

  it("inserts and applies code blocks, leaves an edit to the editor's undo, and sends a pasted image", async () => {
    const user = await workbench({ files: { "a.txt": "\none\n" } });
    const { page, server, project } = user;
    const line = (text) => page.locator('.monaco-editor[data-uri^="vscode-remote"] .view-line', { hasText: text });
    await user.openFile("a.txt");
    server.script({ text: "```\nzero\n```\n\n```diff\n--- a/a.txt\n+++ b/a.txt\n@@ -2 +2 @@\n-one\n+two\n```" });
    await user.send("Suggest");
    await user.chat
      .getByRole("button", { name: /^Insert/ })
      .first()
      .click();
    await line("zero").waitFor();
    await user.chat
      .getByRole("button", { name: /^Apply/ })
      .nth(1)
      .click();
    await user.button("Allow once").click();
    await user.sees("1 file changed");
    assert.equal(project.read("a.txt"), "zero\ntwo\n");
    await line("two").click();
    await page.keyboard.press("ControlOrMeta+z");
    await line("one").waitFor();

    server.script({ text: "On it." });
    await user.chat
      .getByRole("button", { name: /^Apply/ })
      .first()
      .click();
    await user.sees("On it.");
    assert.match(lastHeard(user), /Apply this code to the file/);

    await page.evaluate(async () => {
      const canvas = new OffscreenCanvas(40, 30);
      canvas.getContext("2d").fillRect(0, 0, 20, 30);
      await navigator.clipboard.write([new ClipboardItem({ "image/png": await canvas.convertToBlob() })]);
    });
    await user.box.click();
    await page.keyboard.press("ControlOrMeta+v");
    await user.button("Remove image.png").waitFor();
    server.script({ text: "A black bar." });
    await user.send("What is this?");
    await user.sees("A black bar.");
    assert.match(lastHeard(user), /data:image\/png;base64,iVBOR/);
    assert.equal(await user.chat.locator(".user img").evaluate((image) => image.naturalWidth), 40);
  });

  it("survives a recreated view, a reloaded window and a killed agent", async () => {
    const user = await workbench();
    const { page, server, project } = user;
    server.script({ text: "First, a file.", ...call("shell", { command: "touch a" }) }, { text: "Made it." });
    await user.send("Start");
    await user.button("Allow once").waitFor();
    await user.box.fill("my draft");
    await page.locator(".activitybar").getByRole("tab", { name: "Explorer" }).click();
    await page.locator("iframe.webview").waitFor({ state: "detached" });
    await user.showChat();
    await user.sees("First, a file.");
    assert.equal(await user.box.inputValue(), "my draft");
    await user.button("Allow once").click();
    await user.sees("Made it.");
    assert.equal(project.has("a"), true);

    const before = user.agentPid();
    await Promise.all([page.waitForEvent("load"), user.command("Developer: Reload Window")]);
    await user.sees("Made it.");
    await user.sees("1 file changed");
    await until(() => !isRunning(before));

    server.script({ text: "Half an ans", hang: true }, { text: "The rest." });
    await user.send("Go on");
    await user.sees("Half an ans");
    process.kill(user.agentPid(), "SIGKILL");
    await user.sees("The run was interrupted");
    await user.sees("Half an ans");
    await user.button("Continue").click();
    await user.sees("The rest.");

    server.script({ text: "Endless", hang: true });
    await user.send("More");
    await user.sees("Endless");
    await user.box.press("Escape");
    await user.sees("Stopped.");
  });

  it("waits for trust, sets up a model, and keeps a history", async () => {
    const server = await modelServer("chat");
    const user = await workbench({ format: null, trust: true, files: { "src/notes.md": "the notes\n", "go.mod": "" } });
    const { page, quickInput, row, enter } = user;
    await user.button("Manage Workspace Trust").click();
    assert.ok(Number.isNaN(user.agentPid()));
    await page
      .getByRole("button", { name: /^Trust/ })
      .first()
      .click();
    await page.getByText("You trust this folder").waitFor();
    await page
      .locator(".monaco-modal-editor-block")
      .getByRole("button", { name: /^Close/ })
      .first()
      .click();

    await user.button("Set Up a Model").click();
    await row("Another server").click();
    await enter("base URL", `${server.url}/v1`);
    await enter("model's name", "coder");
    await page.locator('.quick-input-widget input[type="password"]').waitFor();
    await enter("API key", API_KEY);
    await row("proxy.golang.org").waitFor();
    await quickInput.press("Escape");
    assert.deepEqual((await user.cli(["approvals", "rules", "list", "--json"])).json().items, []);
    await user.sees("What shall we work on?");

    server.script({ text: "About zebras." }, { text: "Terminal answer." });
    await user.box.pressSequentially("Explain @notes");
    await user.chat.getByRole("option", { name: /notes\.md/ }).click();
    await user.box.press("Enter");
    await user.sees("About zebras.");
    assert.match(lastHeard({ server }), /the notes/);

    assert.equal((await user.cli(["agent", "run", "--prompt", "From the terminal"])).code, 0);
    await user.command("Palyra: Show Session History");
    await row("From the terminal").click();
    await user.sees("Terminal answer.");

    await user.command("Palyra: Show Session History");
    await row("From the terminal").waitFor();
    await quickInput.fill("zebras");
    await row("From the terminal").waitFor({ state: "hidden" });
    await row("Explain").hover();
    await row("Explain").getByRole("button", { name: "Rename" }).click();
    await enter("Rename Session", "Zoo");
    await row("Zoo").hover();
    await row("Zoo").getByRole("button", { name: "Delete" }).click();
    await page.locator(".monaco-dialog-box").getByRole("button", { name: "Delete" }).click();
    await row("From the terminal").waitFor();
    const { items } = (await user.cli(["sessions", "list", "--json"])).json();
    assert.deepEqual(items.map(({ title }) => title).filter(Boolean), ["From the terminal"]);
  });
});
