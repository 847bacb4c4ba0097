import assert from "node:assert/strict";
import { gatewayOf } from "../../support/gateway.ts";
import { API_KEY } from "../../support/model-server/index.ts";
import { until } from "../../support/until.ts";
import { call, clockAt, edit, routineHome } from "./home.ts";
import { httpReceiver, mailReceiver } from "./receivers.ts";
import { hookHome, kill, standardSigned } from "./sender.ts";

/** Runs the routine, and gives its execution once each delivery has had its first try. */
async function runWith({ server, own, executions }, ...replies) {
  server.script(...replies);
  const { id } = await own.call("routines.run_now", { id: "job" });
  await own.call("routines.tick", {});
  return (await executions()).find((execution) => execution.id === id);
}

const stateOf = ({ deliveries }) => deliveries.map(({ status, attempts }) => `${status} ${attempts}`).join();

describe("a webhook destination", () => {
  it("posts the execution, signed, with no key in it", async () => {
    const [user, { url, requests }] = await Promise.all([routineHome(), httpReceiver(204)]);
    await user.create({ destinations: [{ type: "webhook", url: `${url}/done` }] });
    const execution = await runWith(user, edit("a.txt", "one", "two"), { text: `Naïve: ${API_KEY}` });
    assert.equal(stateOf(execution), "delivered 1");

    const [{ path, headers, body, json }] = requests;
    const { id, summary, patch } = json.data;
    assert.deepEqual([path, json.type, id, summary], ["/done", "execution.completed", execution.id, "Naïve: [key]"]);
    assert.equal(patch.files, 1);
    const { secret } = await user.json(["routines", "signing-secret", "job"]);
    const signed = standardSigned(secret, body, { id: headers["webhook-id"], seconds: headers["webhook-timestamp"] });
    assert.equal(headers["webhook-signature"], signed["webhook-signature"]);
  });

  it("takes a redirect, an error and silence as failures", async () => {
    const user = await routineHome();
    const receivers = await Promise.all([307, 404, 500, null].map((status) => httpReceiver(status)));
    await user.create({ destinations: receivers.map(({ url }) => ({ type: "webhook", url })) });
    const { status, deliveries } = await runWith(user, { text: "Done." });
    assert.equal(status, "completed");
    assert.deepEqual(
      deliveries.map((delivery) => `${delivery.status}: ${delivery.error.replace(/127[.\d:]+\d/, "HOST")}`),
      [
        "pending: HTTP 307 from HOST.",
        "pending: HTTP 404 from HOST.",
        "pending: HTTP 500 from HOST.",
        "pending: Cannot reach HOST: no answer in 10 s.",
      ],
    );
    assert.equal(receivers[0].requests.length, 1);
  });

  it("does not start its own routine for ever", async () => {
    const user = await hookHome({ triggers: ["webhook"] });
    await user.create({ destinations: [{ type: "webhook", url: user.url }] });
    user.server.script({ text: "Done." });
    await user.send({});
    const echo = await until(async () => (await user.executions())[1]);
    assert.match(echo.reason, /would be a loop/);
  });
});

describe("the outbox", () => {
  it("doubles its wait, keeps the delivery's id, and gives up after twelve attempts", async () => {
    const clock = clockAt();
    const [user, { url, requests }] = await Promise.all([routineHome({ clock }), httpReceiver(...Array(20).fill(503))]);
    await user.create({ destinations: [{ type: "webhook", url }] });
    await runWith(user, { text: "Done." });
    for (let attempts = 1; attempts < 12; attempts++) {
      clock.advance(15_000 * 2 ** attempts - 1);
      await user.tick();
      assert.equal(requests.length, attempts);
      clock.advance(1);
      await user.tick();
    }
    clock.advance(7 * 86_400_000);
    await user.tick();
    assert.deepEqual([stateOf((await user.executions())[0]), requests.length], ["failed 12", 12]);
    assert.equal(new Set(requests.map(({ headers }) => headers["webhook-id"])).size, 1);
    assert.equal(new Set(requests.map(({ headers }) => headers["webhook-timestamp"])).size, 12);
  });

  it("delivers once more after a kill in mid-request, though the routine is deleted and two schedulers look", async () => {
    const [user, { url, requests }] = await Promise.all([routineHome(), httpReceiver(null)]);
    await user.create({ destinations: [{ type: "webhook", url }] });
    const served = await user.serve();
    user.server.script({ text: "Done." });
    await user.runNow();
    await until(() => requests.length > 0);
    await kill(served);
    await user.own.call("routines.delete", { id: "job" });

    const clock = clockAt();
    clock.advance(60_000);
    await Promise.all([1, 2].map(() => gatewayOf(user, { clock }).call("routines.tick", {})));
    assert.deepEqual([stateOf((await user.executions())[0]), requests.length], ["delivered 2", 2]);
    assert.equal(requests[1].body, requests[0].body);
  });

  it("sends a quiet result only where it is always wanted, and a failure everywhere", async () => {
    const [user, { url, requests }] = await Promise.all([routineHome(), httpReceiver()]);
    await user.create({
      destinations: ["always", "smart"].map((mode) => ({ type: "webhook", url: `${url}/${mode}`, mode })),
    });
    const quiet = () => call("verdict", { noteworthy: false });
    async function sent(...replies) {
      await runWith(user, ...replies);
      return requests
        .splice(0)
        .map(({ path, json }) => `${path} ${json.data.status}`)
        .sort();
    }
    assert.deepEqual(await sent(quiet(), { text: "Fine." }), ["/always completed"]);
    assert.deepEqual(await sent({ text: "Look." }), ["/always completed", "/smart completed"]);
    assert.deepEqual(await sent(quiet(), { status: 400 }), ["/always failed", "/smart failed"]);
    await user.create({ setup: "exit 1" });
    assert.deepEqual(await sent(), ["/always failed", "/smart failed"]);
  });
});

describe("a Slack destination", () => {
  it("can ping nobody, and keeps within Slack's limits", async () => {
    const { url, requests } = await httpReceiver();
    const user = await routineHome({ env: { SLACK_WEBHOOK_URL: url } });
    await user.create({ destinations: ["slack"] });
    const { id } = await runWith(user, { text: `<!channel> & <@U123>\n${"Long. ".repeat(10_000)}` });
    const [{ body, json }] = requests;
    assert.equal(json.text, "job: completed. &lt;!channel&gt; &amp; &lt;@U123&gt;");
    assert.doesNotMatch(body, /<[!@]|mrkdwn|link_names/);
    const texts = json.blocks.map(({ text }) => text.text);
    assert.deepEqual(
      [texts[0], texts.length, Math.max(...texts.map(({ length }) => length))],
      ["job: completed", 11, 3000],
    );
    assert.ok(texts.at(-1).endsWith(`palyra routines review ${id.slice(0, 8)}`));
  });
});

describe("an address that is a secret", () => {
  it("is used, and shown by no command, error or message", async () => {
    const user = await routineHome({ cold: true });
    const [{ url, requests }, dead] = await Promise.all([httpReceiver(500, 500), httpReceiver()]);
    dead.close();
    const addresses = [
      ["slack", `${url}/services/hush`],
      ["webhook", `${url}/in?token=hush`],
      ["webhook", url.replace("//", "//me:hush%40%@")],
      ["webhook", `${dead.url}/hush0123456789abcdef0123456789`],
    ];
    const flags = addresses.flatMap(([type, address]) => ["--destination", JSON.stringify({ type, url: address })]);
    const create = ["routines", "upsert", "--name", "job", "--prompt", "Work.", "--mode", "accept-edits", ...flags];
    const printed = [await user.json(create)];
    const { id, deliveries } = await runWith(user, { text: "Done." });
    assert.match(deliveries[3].error, /^Cannot reach the address in WEBHOOK_URL_\w{8}: /);
    for (const words of [["show", "job"], ["export"], ["review", id], ["secrets", "list"]])
      printed.push(await user.json(["routines", ...words]));
    assert.doesNotMatch(JSON.stringify([printed, requests.map(({ body }) => body)]), /hush/);
    assert.doesNotMatch(["", "-wal"].map((end) => user.home.read(`state/palyra.db${end}`)).join(), /hush/);

    assert.deepEqual(requests.map(({ path }) => String(path)).sort(), ["/", "/in?token=hush", "/services/hush"]);
    const { authorization } = requests.find(({ path }) => path === "/").headers;
    assert.equal(authorization, `Basic ${btoa("me:hush@%")}`);
  });

  it("may have its key in the host's name", async () => {
    const user = await routineHome();
    const url = "https://hush0123456789abcdef0123456789.example.invalid/";
    assert.doesNotMatch(JSON.stringify(await user.create({ destinations: [{ type: "webhook", url }] })), /hush/);
  });

  it("is waited for while it is not stored", async () => {
    const clock = clockAt();
    const [user, { url }] = await Promise.all([routineHome({ clock }), httpReceiver()]);
    const { warnings } = await user.create({ destinations: ["slack"] });
    const missing =
      "There is no secret SLACK_WEBHOOK_URL. Store it with palyra routines secrets set SLACK_WEBHOOK_URL.";
    assert.deepEqual(warnings, [missing]);
    assert.equal((await runWith(user, { text: "Done." })).deliveries[0].error, missing);
    await user.json(["routines", "secrets", "set", "SLACK_WEBHOOK_URL"], { stdin: `${url}\n` });
    clock.advance(30_000);
    await user.tick();
    assert.equal(stateOf((await user.executions())[0]), "delivered 2");
  });
});

describe("an email destination", () => {
  async function mailHome(to, security = 'security = "none",') {
    const { port, mails } = await mailReceiver();
    const config = `routines.smtp = { ${security} host = "127.0.0.1", port = ${port}, from = "palyra@example.com" }`;
    const user = await routineHome({ config });
    await user.create({ destinations: [{ type: "email", to }] });
    return { ...user, mails };
  }

  it("takes no header from a summary, a name or an address", async () => {
    const user = await mailHome("me@example.com");
    const injected = { type: "email", to: "me@example.com\r\nBcc: x@example.com" };
    await assert.rejects(user.create({ destinations: [injected] }), { kind: "invalid" });
    const { id } = await user.create({});
    await assert.rejects(user.create({ id, name: "job\r\nCc: y" }), { kind: "invalid" });
    user.server.script({ text: "Red\rBcc: x\r\n.\r\nRCPT TO:<x@example.com>" });
    await user.runNow(id);
    await user.tick();
    const [{ to, headers }, ...others] = user.mails;
    assert.deepEqual([to, others], [["<me@example.com>"], []]);
    assert.deepEqual(
      headers.filter((line) => /^(subject|b?cc):/i.test(line)),
      ["Subject: job: completed. Red Bcc: x"],
    );
  });

  it("names a recipient that the server refuses, and does not write to the others again", async () => {
    const { deliveries } = await runWith(await mailHome(["me@example.com", "gone@example.com"]), { text: "Done." });
    assert.deepEqual(
      [deliveries[0].status, deliveries[0].error],
      ["delivered", "The server refused gone@example.com."],
    );
  });

  it("sends nothing in the clear unless it is told to", async () => {
    const user = await mailHome("me@example.com", "");
    assert.match((await runWith(user, { text: "Done." })).deliveries[0].error, /STARTTLS/);
    assert.deepEqual(user.mails, []);
  });
});
