import assert from "node:assert/strict";
import { symlinkSync } from "node:fs";
import { call, edit, git, routineHome, write } from "../features/routines/home.ts";
import { scriptByPrompt } from "../features/routines/tasks/home.ts";
import { folder } from "../support/folder.ts";
import { until } from "../support/until.ts";
import { onPath } from "./on-path.ts";
import { packageExtension } from "./vscode/package.ts";
import { systemd } from "./vscode/systemd.ts";
import { workbench } from "./vscode/workbench.ts";

const MARKUP = "<img src=x> [a](command:palyra.restart) $(bug)";
const BROKEN = `// Prices.
const round = require("round");

exports.total = (price, count) => round(price + count);

exports.currency = "EUR";
`;
const PROJECT = {
  "package.json": JSON.stringify({ scripts: { test: "node test.js" }, dependencies: { round: "file:vendor/round" } }),
  ".npmrc": "offline=true\naudit=false\nfund=false\nupdate-notifier=false\npackage-lock=false\n",
  ".gitignore": "node_modules\n",
  "vendor/round/package.json": JSON.stringify({ name: "round", version: "1.0.0" }),
  "vendor/round/index.js": "module.exports = Math.round;\n",
  "prices.js": BROKEN,
  "test.js": 'require("assert").equal(require("./prices.js").total(2, 3), 6);\n',
};

/** A workbench with the Routines and Tasks view open. */
async function routinesBench(options) {
  const user = await workbench({ makeHome: routineHome, settings: { "window.menuStyle": "custom" }, ...options });
  const { page } = user;
  const review = page
    .frameLocator('iframe.webview.ready:not([src*="purpose=webviewView"])')
    .frameLocator("#active-frame");
  const item = (text) => page.locator(".sidebar").getByRole("treeitem").filter({ hasText: text });
  await page.getByRole("button", { name: /^Routines and Tasks Section/ }).click();
  return {
    ...user,
    review,
    item,
    dialog: page.locator(".monaco-dialog-box"),
    told: (text) => page.locator(".notification-toast", { hasText: text }).waitFor(),
    press: (name) => review.getByRole("link", { name, exact: true }).click(),
    async choose(text, entry) {
      // On a busy machine, a right click just after the tree has changed may leave no menu open.
      await until(async () => {
        await item(text).click({ button: "right" });
        // A menu ignores a click that comes just as it opens.
        const hovered = page.getByRole("menuitem", { name: entry }).hover({ timeout: 10_000 });
        return hovered.then(
          () => true,
          () => page.keyboard.press("Escape"),
        );
      }, `the menu entry ${entry}`);
      await page.keyboard.press("Enter");
    },
  };
}

describe("routines in the installed extension", () => {
  before(packageExtension);

  it("creates one, installs the scheduler, and applies what it mended to a checkout that has moved", async () => {
    const manager = systemd();
    const programs = { node: process.execPath, npm: onPath("npm"), systemctl: manager.systemctl };
    const user = await routinesBench({ files: PROJECT, programs });
    const { page, server, project, review, item, enter, dialog } = user;
    const box = (text) => page.locator(".quick-input-widget", { hasText: text }).waitFor();

    await page.locator(".welcome-view").getByRole("button", { name: "New Routine" }).click();
    await user.row("Fix what is red").click();
    await enter("New Routine: Name", "Mend");
    await box("New Routine: Schedule");
    await user.quickInput.fill("every blursday at 9");
    await box(/blursday/);
    await user.quickInput.fill("0 9 29 2 *");
    await box(/Next: \w+ 29 Feb.* 09:00/);
    await user.quickInput.press("Enter");
    await enter("New Routine: Instructions", "Make the tests pass.");
    await box("New Routine: Package Registries");
    await user.quickInput.press("Enter");
    await enter("New Routine: Setup", "npm install");
    await enter("New Routine: Allowed Commands", "npm test");
    await user.told("No scheduler is running");
    await item(/Mend.*next \w+ 29 Feb/).waitFor();

    await item("Install the scheduler").click();
    const service = await manager.start(user.home);
    assert.match(service.command[1], /globalStorage\/palyra\.palyra\/agent\/[\d.]+\/palyra\.js$/);
    assert.equal(service.env.ELECTRON_RUN_AS_NODE, "1");
    await user.told("The scheduler is running");
    await item("Install the scheduler").waitFor({ state: "hidden" });
    await user.command("Notifications: Clear All Notifications");

    const test = call("shell", { command: "npm test" });
    const mend = write("prices.js", BROKEN.replace("price + count", "price * count"));
    server.script(test, call("read_file", { path: "prices.js" }), mend, test, { text: `It added. ${MARKUP}` });
    await item("Mend").hover();
    await item("Mend").getByRole("button", { name: "Run Now" }).click();
    await item("Review: Mend").waitFor();
    assert.equal(await user.badge.innerText(), "1");
    assert.deepEqual([project.read("prices.js"), project.has("node_modules")], [BROKEN, false]);

    project.write("prices.js", BROKEN.replace("EUR", "CZK"));
    git(project.root, "commit", "--quiet", "-am", "Move on");
    await user.openFile("prices.js");
    await page.keyboard.type("// Unsaved. ");
    await item("Review: Mend").click();
    await review.getByText(`It added. ${MARKUP}`).waitFor();
    assert.deepEqual(await review.locator("summary").allInnerTexts(), [
      "npm install completed",
      "npm test exit 1",
      "npm test completed",
    ]);
    assert.match(await review.locator(".added").innerText(), /price \* count/);
    await user.press("prices.js");
    await page.locator(".monaco-diff-editor .editor.modified .view-line", { hasText: /price\s\*\scount/ }).waitFor();
    await item("Review: Mend").click();
    await user.press("Apply");
    await dialog.getByRole("button", { name: "Save and Apply" }).click();
    await user.told("Applied the patch of “Mend” to 1 file.");
    const merged = BROKEN.replace("EUR", "CZK").replace("price + count", "price * count");
    assert.equal(project.read("prices.js"), `// Unsaved. ${merged}`);
    for (const gone of [user.badge, item("Review: Mend")]) await gone.waitFor({ state: "hidden" });
    await item("Mend").click();
    await item("applied").waitFor();
  });

  it("takes a routine from the chat, answers its run, and goes on from a patch that conflicts", async () => {
    const user = await routinesBench();
    const { page, server, project, review, item, dialog } = user;
    const proposal = { name: "Tidy", schedule: "0 9 29 2 *", instructions: "Tidy up.", setup: "echo ready" };
    server.script(call("propose_routine", proposal), { text: "It is saved." });
    await user.send("Tidy up each morning");
    await user.sees('Create the routine "Tidy"?');
    await user.sees(/outside the sandbox: "echo ready"/);
    await user.toast.waitFor();
    assert.deepEqual(await user.toast.locator(".notification-list-item-message a").allInnerTexts(), ["Deny", "Review"]);
    await user.button("Allow once").click();
    await item("Tidy").waitFor();

    const actions = [{ type: "rollbackDeployment", command: "echo back" }];
    await user.own.call("routines.upsert", { id: "Tidy", mode: "accept-edits", actions });
    server.script(edit("a.txt", "one", "theirs"), call("shell", { command: "sh -c true" }), { text: "Tidied." });
    await user.choose("Tidy", "Run Now");
    await page.getByRole("button", { name: /^Approvals Section/ }).click();
    await item(/sh -c true.*Tidy/).click();
    await page.locator(".quick-input-widget", { hasText: "The routine “Tidy”" }).waitFor();
    await user.row("Allow once").click();
    await item(/Roll back.*Tidy/).click();
    await page.locator(".view-line", { hasText: /asks\sfor\sthis/ }).waitFor();
    await user.row("Deny").click();
    await item(/^Tidy.*blocked/).waitFor();

    project.write("a.txt", "ours\n");
    await item("Review: Tidy").click();
    assert.equal(
      await review.getByRole("listitem").innerText(),
      "a.txt: you have changed line 1 too (or the setup made it differ)",
    );
    await user.press("Apply");
    await dialog.getByRole("button", { name: "Continue in Chat" }).click();
    await user.sees("Tidied.");
    await user.press("Discard");
    await item("Review: Tidy").waitFor({ state: "hidden" });
    assert.equal(project.read("a.txt"), "ours\n");

    const asked = server.requests.length;
    server.script({ text: "Endless", hang: true });
    await user.choose("Tidy", "Run Now");
    await until(() => server.requests.length > asked);
    await item(/^Tidy.*running/).click();
    const isCancelled = async () => (await user.executions()).at(-1).status === "interrupted";
    // The choice can be lost if the tree is redrawn while its menu is open.
    for (let tries = 0; tries < 3 && !(await isCancelled()); tries++) {
      await user.choose(/\d\d:\d\d\s*running/, "Cancel");
      for (let looks = 0; looks < 100 && !(await isCancelled()); looks++) await page.waitForTimeout(100);
    }
    await item(/^Tidy.*interrupted/).waitFor();
    await user.choose("Tidy", "Disable");
    await item(/^Tidy.*disabled/).waitFor();
    await user.choose("Tidy", "Delete");
    await dialog.getByRole("button", { name: "Delete" }).click();
    await until(async () => (await user.own.call("routines.list", {})).items.length === 0);
  });

  it("takes a double click as one, and keeps a new routine's text through a crash of the agent", async () => {
    const manager = systemd();
    const user = await routinesBench({ programs: { systemctl: manager.systemctl } });
    const { page, server, review, item, enter } = user;
    await user.create({ concurrency: "queue-all" });
    server.script(edit("a.txt", "one", "two"), { text: "Done." });
    await item(/^job/).hover();
    await item(/^job/).getByRole("button", { name: "Run Now" }).dblclick();
    await item("Review: job").click();
    await review.getByRole("link", { name: "Apply", exact: true }).dblclick();
    await user.told("Applied the patch");
    assert.equal((await user.executions()).length, 1);

    await item("Install the scheduler").dblclick();
    await manager.start(user.home);
    await user.told("The scheduler is running");
    assert.deepEqual(await page.locator(".notification-toast:has(.codicon-error)").allInnerTexts(), []);

    await user.command("Palyra: New Routine");
    await user.row("From scratch").click();
    await enter("New Routine: Name", "Survivor");
    await enter("New Routine: Schedule", "");
    await enter("New Routine: Instructions", "What took long to write.");
    const crashed = user.agentPid();
    process.kill(crashed, "SIGKILL");
    await until(() => user.agentPid() && user.agentPid() !== crashed);
    await enter("New Routine: Setup", "");
    await enter("New Routine: Allowed Commands", "");
    await user.told("Created “Survivor”");
  });

  it("asks to save a notebook that a patch changes, then reviews, continues, discards and lands tasks", async () => {
    const notebook = (text) => {
      const cells = ["First", "Second", text].map((line) => ({ cell_type: "markdown", metadata: {}, source: [line] }));
      return `${JSON.stringify({ cells, metadata: {}, nbformat: 4, nbformat_minor: 2 }, null, 1)}\n`;
    };
    const files = { "n.ipynb": notebook("Old"), "a.txt": "one\n", "test/a.sh": "grep -q two a.txt\n" };
    const user = await routinesBench({ files });
    const { page, project, review, item } = user;
    await user.create();
    user.server.script(edit("n.ipynb", "Old", "New"), { text: "Done." });
    await user.runNow();
    await user.command("Go to File...");
    await user.quickInput.fill("n.ipynb");
    await user.row("n.ipynb").click();
    await page.locator(".notebookOverlay").getByRole("button", { name: "Add Code Cell" }).first().click();
    await page.locator(".tab.dirty", { hasText: "n.ipynb" }).waitFor();

    await user.choose("Review: job", "Apply");
    await user.dialog.getByRole("button", { name: "Save and Apply" }).click();
    await user.told("Applied the patch");
    assert.match(project.read("n.ipynb"), /"cell_type": "code"[^]*"New"/);

    await user.command("View: Close All Editors");
    scriptByPrompt(user.server, {
      Honest: [edit("a.txt", "one", "two")],
      Cheat: [edit("a.txt", "one", "six"), edit("test/a.sh", "two", "six"), { text: `All green. ${MARKUP}` }],
      Again: [{ text: "I insist." }],
    });
    for (const prompt of ["Honest", "Cheat"]) {
      await user.json(["tasks", "start", prompt, "--verify", "sh test/a.sh", "--mode", "accept-edits"]);
    }
    await item(/^checks changed\s*Cheat/).click();
    await review.getByText(`All green. ${MARKUP}`).waitFor();
    assert.match(await review.locator("header + h2 + pre").innerText(), /^Changed tests: test\/a\.sh\nNot verified/);
    assert.deepEqual(await review.locator("h3 a").allInnerTexts(), ["test/a.sh", "a.txt"]);

    await user.press("Continue");
    await user.enter("Continue the Task", "Again");
    await review.getByText("I insist.").waitFor();
    await user.press("Discard");
    await item(/^discarded\s*Cheat/).waitFor();
    await user.choose(/^Tasks\s*1 verified/, "Land Verified Tasks");
    await user.told("Landed 1 task, changing 1 file.");
    await item(/^landed\s*Honest/).waitFor();
    assert.deepEqual([project.read("a.txt"), project.read("test/a.sh")], ["two\n", files["test/a.sh"]]);
  });

  it("goes on in a folder that was opened through a link, where the chat sees unsaved work", async () => {
    const link = folder().path("link");
    const user = await routinesBench({ open: ({ root }) => (symlinkSync(root, link), link) });
    const { page, server } = user;
    await user.create();
    server.script(edit("a.txt", "one", "two"), { text: "Done." });
    await user.runNow();
    // The second time, the chat has the session open already.
    for (const word of ["Unsaved", "Again"]) {
      await user.choose("Review: job", "Continue in Chat");
      await user.sees("Done.");
      await user.openFile("a.txt");
      await page.locator(".editor-instance .view-line").first().click();
      await page.keyboard.type(`${word} `);
      server.script(call("read_file", { path: "a.txt" }), { text: `Read ${word.length}.` });
      await user.send("Read it");
      await user.sees(`Read ${word.length}.`);
      assert.match(JSON.stringify(server.requests.at(-1)), new RegExp(word));
    }
  });

  it("names each row's folder and a patch's failure, and says in the page that a review is gone", async () => {
    const other = folder({ "b/a.txt": "one\n" });
    const open = ({ root }) => {
      const folders = [
        { path: root, name: "Front" },
        { path: "b", name: "Back" },
      ];
      other.write("two.code-workspace", JSON.stringify({ folders }));
      return other.path("two.code-workspace");
    };
    const user = await routinesBench({ open });
    const { page, server, review, item } = user;
    const front = await user.create();
    const back = await user.create({ cwd: other.path("b"), approval_wait_ms: 0 });
    server.script(edit("a.txt", "one", "two"), call("shell", { command: "sh -c true" }), { text: "Half done." });
    await user.runNow(back.id);
    await item(/^job.*Front/).waitFor();
    await item(/Review: job.*Back · blocked · 1 file/).click();
    await review.getByText(other.path("b")).waitFor();

    server.script({ text: "All is well." });
    await user.runNow(front.id);
    await item(/^job.*Front/)
      .and(page.locator("[aria-expanded]"))
      .click();
    await item("completed").click();
    await review.getByText("All is well.").waitFor();
    await user.own.call("runs.gc", { older_than_ms: 0 });
    await review.getByText(/The review could not be read: .*execution/).waitFor();
  });
});
