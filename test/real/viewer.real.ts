import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { Store } from "../../core/platform/store/store.ts";
import { listening, say, shell } from "../app/serving.ts";
import { edit, routineHome } from "../features/routines/home.ts";
import { taskHome } from "../features/routines/tasks/home.ts";
import { pricedHome } from "../services/usage/priced-home.ts";
import { afterTest } from "../support/cleanup.ts";
import { gatewayOf, updatesUntil } from "../support/gateway.ts";
import { launchChromium } from "./chromium.ts";

const MARKUP = '<img src="x" onerror="document.title=1"><script>document.title=1</script> [a](javascript:1)';

/** Copies the store's one run, each copy a minute earlier and with a prompt of its own. */
function multiply({ PALYRA_STATE_ROOT }, copies) {
  const store = new Store(PALYRA_STATE_ROOT);
  const each = `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ${copies})`;
  const earlier = (column) => `strftime('%Y-%m-%dT%H:%M:%fZ', ${column}, -i || ' minutes')`;
  store.exec(`${each} INSERT INTO runs (id, session_id, owner, status, mode, started_at, finished_at)
      SELECT printf('copy-%05d', i), session_id, owner, iif(i % 1000, status, 'failed'),
      mode, ${earlier("started_at")}, ${earlier("finished_at")} FROM runs, n;
    ${each} INSERT INTO events (session_id, run_id, type, at, data)
      SELECT session_id, printf('copy-%05d', i), type, at, replace(data, '"Go."', printf('"Task no%05d"', i)) FROM n, events
      WHERE type IN ('run.started', 'user.message', 'assistant.message', 'run.finished') ORDER BY i, seq`);
  store.close();
}

describe("the run viewer in Chromium", () => {
  let browser;
  before(async () => (browser = await launchChromium()));
  after(() => browser.close());

  /** The test fails if the page throws, breaks its CSP or asks for any other address. */
  async function open(user) {
    const { url } = await listening(user, ["dev", "--port", "0"]);
    const page = await browser.newPage({ viewport: { width: 1200, height: 800 } });
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
    await page.route(
      (address) => address.origin !== new URL(url).origin,
      (route) => faults.push(route.request().url()) && route.abort(),
    );
    afterTest(async () => {
      await page.close();
      assert.deepEqual(faults, []);
    });
    await page.goto(url);
    return page;
  }

  it("follows a run live, with its diff, approval, timeline and cost, and keeps markup as text", async () => {
    const user = await pricedHome();
    const page = await open(user);
    await page.getByText("No runs.").waitFor();
    assert.doesNotMatch(page.url(), /token/);
    const write = { name: "write_file", input: { path: "sub/new.txt", content: `${MARKUP}\n` } };
    const usage = { input: 9000, output: 1000 };
    user.server.script(
      { text: MARKUP, calls: [write], usage },
      { ...shell(`echo '${MARKUP}'`), usage },
      { text: "Nearly", hang: true },
    );
    const run = await user.startRun({ prompt: say(`Fix ${MARKUP}`) });
    const { approval_id } = (await run.until(({ type }) => type === "approval.requested")).at(-1);

    await page.getByRole("link", { name: "Fix <img" }).click();
    await page.getByText("Answer with: palyra approvals decide").waitFor();
    assert.equal(await page.locator(".added").textContent(), `+${MARKUP}`);
    await user.gateway.call("approvals.decide", { id: approval_id, decision: "allow" });
    await page.getByText("Decision: allow (once), by tester").waitFor();
    await page.getByText("Nearly").waitFor();
    await user.gateway.cancel(run.run_id);
    await page.getByText("The run was cancelled.").waitFor();
    assert.match(
      await page.getByRole("figure", { name: "Timeline" }).innerText(),
      /Model \d[^]*Waiting for approval \d/,
    );
    assert.deepEqual([await page.locator("main img, main script").count(), await page.title()], [0, "Palyra runs"]);

    await page.reload();
    await page.getByRole("link", { name: "Usage" }).click();
    await page.getByRole("heading", { name: "Cost: $0.02" }).waitFor();
    assert.equal(await page.locator(".chart rect[height='1']").count(), 2);
  });

  it("marks a subagent's calls, and shows neither its words nor a denial's advice", async () => {
    const user = await pricedHome();
    const page = await open(user);
    const write = { name: "write_file", input: { path: "new.txt", content: "a\n" } };
    user.server.script(
      { calls: [{ name: "delegate", input: { task: "Write it." } }] },
      { text: "I am the subagent.", calls: [write] },
      { text: "It was denied." },
      { text: "That is all." },
    );
    const run = await user.startRun({ prompt: say("Pass it on") });
    const { approval_id } = (await run.until(({ type }) => type === "approval.requested")).at(-1);
    await page.getByRole("link", { name: "Pass it on" }).click();
    await page.getByText("↳ Create new.txt").waitFor();
    await user.gateway.call("approvals.decide", { id: approval_id, decision: "deny" });
    await page.getByText("That is all.").waitFor();
    const shown = await page.getByRole("region", { name: "Transcript" }).innerText();
    assert.match(shown, /The user denied this call\./);
    assert.doesNotMatch(shown, /I am the subagent|Nothing was done/);
  });

  it("lists and filters executions, and shows one with its commands, diff, actions, deliveries and run", async () => {
    const user = await routineHome();
    const hook = createServer((_, response) => response.writeHead(503).end()).listen(0, "127.0.0.1");
    await once(hook, "listening");
    afterTest(() => hook.close());
    await user.create({
      name: "Fix",
      setup: "echo ready",
      allow: ["false"],
      actions: [{ type: "rollbackDeployment", command: "true", require_approval: false }],
      destinations: [{ type: "webhook", url: `http://127.0.0.1:${hook.address().port}/` }],
    });
    await user.create({ name: "Broken", setup: "echo no such tool; exit 3" });
    user.server.script(shell("false"), edit("a.txt", "one", MARKUP), { text: `Mended ${MARKUP}` });
    await user.runNow("Fix");
    await user.runNow("Broken");

    const page = await open(user);
    const row = (text) => page.locator("tbody tr", { hasText: text });
    const section = (name) => page.getByRole("region", { name }).innerText();
    await page.getByRole("link", { name: "Executions" }).click();
    await row("completed, undelivered").waitFor();
    await page.getByText("No scheduler is running. 1 result not delivered.").waitFor();
    await page.getByLabel("Status").selectOption("failed");
    await row("Fix").waitFor({ state: "hidden" });
    await page.getByRole("link", { name: "Broken" }).click();
    assert.match(await section("Commands"), /exit 3 echo no such tool; exit 3\s+no such tool/);

    await page.getByRole("link", { name: "Executions", exact: true }).click();
    await row("Fix").waitFor();
    await page.getByLabel("Patch").selectOption("waiting");
    await row("Broken").waitFor({ state: "hidden" });
    await page.getByRole("link", { name: "Fix" }).click();
    assert.equal(await section("Summary"), `Summary\n\nMended ${MARKUP}`);
    assert.match(await section("Commands"), /completed echo ready\s+exit 1 false/);
    assert.equal(await page.locator(".added").textContent(), `+${MARKUP}`);
    assert.match(await section("Actions"), /done rollbackDeployment/);
    assert.match(await section("Deliveries"), /pending webhook .*503/);
    assert.equal(await page.locator("main img, main script").count(), 0);
    await page.getByRole("link", { name: "Its run" }).click();
    await page.getByRole("figure", { name: "Timeline" }).waitFor();
  });

  it("lists a task, and begins its review with the test that it changed", async () => {
    const user = await taskHome({ files: { "a.txt": "one\n", "test/a.sh": "grep -q two a.txt\n" } });
    user.server.script(edit("a.txt", "one", "six"), edit("test/a.sh", "two", "six"), { text: "All green." });
    await user.runTask(`Fix ${MARKUP}`, { verify: [`echo '${MARKUP}'; sh test/a.sh`] });

    const page = await open(user);
    await page.getByRole("link", { name: "Tasks" }).click();
    await page.locator("tbody tr", { hasText: "checks changed" }).getByRole("link").click();
    const first = await page.getByRole("region").first().innerText();
    assert.match(first, /^Verification\s+Changed tests: test\/a\.sh\nNot verified/);
    assert.ok(first.endsWith(`| ${MARKUP}`), first);
    assert.deepEqual(await page.locator(".added").allTextContents(), ["+grep -q six a.txt", "+six"]);
    assert.equal(await page.locator("main img, main script").count(), 0);
  });

  it("pages, filters and searches 10,000 runs, with 100 rows in the page", async () => {
    const user = await pricedHome();
    const gateway = gatewayOf(user);
    const { id } = await user.open();
    user.server.script({ text: "Done." });
    await updatesUntil(gateway, id, (await gateway.startRun({ session_id: id, prompt: say("Go.") })).cursor);
    multiply(user.env, 9999);
    const page = await open(user);
    const rows = page.locator("tbody tr");
    const shows = async (prompt, count) => {
      await page.getByRole("link", { name: prompt }).waitFor();
      assert.equal(await rows.count(), count);
    };
    await shows("Task no00099", 100);
    await page.getByRole("link", { name: "Older" }).click();
    await shows("Task no00199", 100);
    await page.getByLabel("Status").selectOption("failed");
    await shows("Task no09000", 9);
    await page.getByLabel("Status").selectOption("");
    await page.getByLabel("Search").pressSequentially("NO09876 done");
    await shows("Task no09876", 1);
    await page.getByRole("link", { name: "Task no09876" }).click();
    await page.getByText("Done.", { exact: true }).waitFor();
  });
});
