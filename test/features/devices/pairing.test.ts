import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, statSync } from "node:fs";
import { createServer } from "node:net";
import { renderUnicodeCompact } from "uqr";
import { dialler } from "../../../bridge/node/dialler.ts";
import { parsePairingUrl } from "../../../core/features/devices/pairing-url.ts";
import { newKeyPair } from "../../../core/features/remote/key-pair.ts";
import { remoteAt, withServer } from "../../app/serving.ts";
import { afterTest } from "../../support/cleanup.ts";
import { gatewayOf } from "../../support/gateway.ts";
import { palyraHome } from "../../support/home.ts";
import { until } from "../../support/until.ts";
import { fleet, rawLine } from "./fleet.ts";

/** The gateway's first answer to a request that is made without a process. */
async function answerTo(url, changes = {}) {
  const { address, code, fingerprint } = parsePairingUrl(url);
  const ca = await dialler.authorityAt(address, fingerprint, new AbortController().signal);
  const line = await rawLine("pair", { address, ca });
  line.send({ type: "pair", code, name: "raw", public_key: newKeyPair().publicKey, capabilities: [], ...changes });
  return line.next();
}

describe("pairing a device", () => {
  it("goes from a PIN through an approval to a connected node", async () => {
    const { hub, machine, node, call, audit } = await fleet();
    const authority = hub.home.path("state/gateway/device-authority.pem");
    assert.equal(existsSync(authority), false);
    const made = (await hub.cli(["pairing", "code", "--method", "PIN", "--ttl-ms", "60000", "--json"])).json();
    assert.match(made.code, /^\d{8}$/);
    assert.match(made.url, new RegExp(`^palyra://127\\.0\\.0\\.1:\\d+/${made.code}/[\\da-f]{64}$`));

    const started = node("--name", "Box", "--pair", made.url, "--shell");
    const { check_code, id } = await started.seen("waiting");
    const [approval] = (await call("approvals.list", { pending: true })).items;
    assert.equal(approval.subject_type, "device_pairing");
    assert.equal(
      approval.cause,
      `Allow it only if your node shows ${check_code}. "Box" asks from 127.0.0.1, and offers system.health, shell.run.`,
    );
    assert.match((await hub.cli(["pairing", "list"])).stdout, new RegExp(`Box +${check_code} +127.0.0.1 +pending`));
    assert.deepEqual((await call("devices.list")).items, []);

    assert.equal((await hub.cli(["pairing", "approve", "box"])).code, 0);
    assert.equal((await call("devices.show", { id: id.slice(0, 6) })).status, "connected");
    for (const secret of [authority, machine.home.path("state/nodes/box.json")]) {
      assert.equal(statSync(secret).mode & 0o777, 0o600);
    }
    assert.deepEqual(
      (await audit()).map(({ event, subject }) => [event, subject]),
      [["device.paired", "Box"]],
    );
    assert.equal((await hub.cli(["approvals", "verify"])).code, 0);
  });

  it("draws the URL as a QR code, and says how to reach another machine", async () => {
    const { hub } = await fleet();
    const { stdout } = await hub.cli(["pairing", "code", "--method", "qr"]);
    const [url] = /palyra:\/\/[\d.:]+\/[\da-f]{32}\/\w+/.exec(stdout);
    assert.ok(stdout.startsWith(renderUnicodeCompact(url, { border: 3 })));
    assert.match(stdout, /palyra gateway run --host 0\.0\.0\.0/);
  });

  it("can be answered from the inbox by a remote approver, but not by a viewer", async () => {
    const { hub, asking } = await fleet();
    const { id, seen } = await asking("box");
    const [viewer, approver] = [
      remoteAt(hub.url, await hub.tokenFor("viewer")),
      remoteAt(hub.url, await hub.tokenFor("approver")),
    ];
    assert.deepEqual(
      (await approver.call("approvals.watch", {})).items.map((item) => item.id),
      [id],
    );
    await assert.rejects(viewer.call("pairing.approve", { id }), { kind: "denied" });
    await assert.rejects(hub.remote.call("pairing.code", {}), { kind: "unsupported" });
    await assert.rejects(approver.call("approvals.decide", { id, decision: "allow", scope: "always" }), /scope once/);
    await approver.call("approvals.decide", { id, decision: "allow" });
    await seen("connected");
    assert.equal((await viewer.call("devices.show", { id })).paired_by, "a-approver");
    for (const name of ["devices.rotate", "devices.revoke", "devices.remove", "nodes.invoke"]) {
      await assert.rejects(approver.call(name, { id, device: id, capability: "system.health" }), { kind: "denied" });
    }
    const { output } = await hub.remote.call("nodes.invoke", { device: "box", capability: "system.health" });
    assert.equal(output.status, "ok");
  });

  it("tells a rejected node why, and keeps nothing of it", async () => {
    const { hub, machine, asking, call } = await fleet();
    const { ended } = await asking("box");
    await hub.cli(["pairing", "reject", "box", "--reason", "Not mine."]);
    assert.deepEqual(await ended, { code: 3, stderr: "palyra: The pairing request was rejected. Not mine.\n" });
    assert.deepEqual((await call("devices.list")).items, []);
    assert.equal(machine.home.has("state/nodes/box.json"), false);
  });

  it("refuses an expired code and a used one, each with its reason", async () => {
    const { node, call } = await fleet();
    const expired = await node("--name", "a", "--pair", (await call("pairing.code", { ttl_ms: 1 })).url).ended;
    assert.equal(expired.code, 3);
    assert.match(expired.stderr, /The pairing code expired at 20/);

    const { url } = await call("pairing.code");
    assert.equal((await answerTo(url)).type, "waiting");
    const reused = await node("--name", "b", "--pair", url).ended;
    assert.equal(reused.code, 3);
    assert.match(reused.stderr, /The pairing code was already used/);
  });

  it("voids the open codes at the fifth wrong guess", async () => {
    const { call } = await fleet();
    const [first, second] = [(await call("pairing.code")).url, (await call("pairing.code")).url];
    const guess = async () => assert.match((await answerTo(first, { code: "0" })).reason, /code is wrong/);
    for (let count = 0; count < 4; count++) await guess();
    assert.equal((await answerTo(first)).type, "waiting");
    await guess();
    assert.match((await answerTo(second, { name: "b" })).reason, /void, after 5 wrong guesses/);
    assert.equal((await answerTo((await call("pairing.code")).url, { name: "b" })).type, "waiting");
  });

  it("does not spend a code on a name that is taken, or on a request that is malformed", async () => {
    const { call, paired } = await fleet();
    await paired("box");
    await answerTo((await call("pairing.code")).url, { name: "waits" });
    const { url } = await call("pairing.code");
    assert.match((await answerTo(url, { name: "BOX" })).reason, /Another device is named "BOX".*devices remove/);
    assert.match((await answerTo(url, { name: "Waits" })).reason, /Another device is named "Waits".*pairing reject/);
    assert.match((await answerTo(url, { name: "a\u001b[2J" })).reason, /name: expected up to 64 letters/);
    assert.match((await answerTo(url, { public_key: "none" })).reason, /not a P-256 key/);
    assert.equal(await answerTo(url, { padding: "x".repeat(70_000) }), null);
    assert.equal((await answerTo(url)).type, "waiting");
  });

  it("does not send the code to a gateway with a foreign CA", async () => {
    const { node, call } = await fleet();
    const { url } = await call("pairing.code");
    const { code, stderr } = await node("--name", "box", "--pair", url.replace(/\w{64}$/, "0".repeat(64))).ended;
    assert.equal(code, 3);
    assert.match(stderr, /has a foreign CA, not the one in the pairing URL/);
    assert.equal((await answerTo(url)).type, "waiting");
  });

  it("cancels the request of a node that leaves, and interrupts those of a gateway that dies", async () => {
    const { asking, call, kill } = await fleet();
    const statusOf = async (id) => (await call("approvals.show", { id })).status;
    const [leaving, staying] = await Promise.all([asking("a"), asking("b")]);
    leaving.child.kill();
    await until(async () => (await statusOf(leaving.id)) === "cancelled");
    await kill();
    assert.equal(await statusOf(staying.id), "interrupted");
    assert.equal((await staying.ended).code, 4);
  });

  it("lets a request expire", async () => {
    const { hub, asking } = await fleet();
    const { id, ended } = await asking("box");
    const later = gatewayOf(hub, { clock: { now: () => Date.now() + 11 * 60_000 } });
    await assert.rejects(later.call("pairing.approve", { id }), /closed as expired/);
    assert.match((await ended).stderr, /The pairing request expired/);
  });

  it("says so if the port for nodes is taken, and listens once it is free", async () => {
    const squatter = createServer().listen(0, "127.0.0.1");
    afterTest(() => void squatter.close());
    await once(squatter, "listening");
    const { port } = squatter.address();
    const { own } = await withServer({ format: null, args: ["--node-port", `${port}`] });
    await assert.rejects(own.call("pairing.code", {}), /Cannot listen for nodes on .*in use.*--node-port/);
    squatter.close();
    const { url } = await until(() => own.call("pairing.code", {}).catch(() => undefined));
    assert.equal(parsePairingUrl(url).address, `127.0.0.1:${port}`);
  });

  it("names the way out with no gateway, no pairing, half a URL or no folder", async () => {
    const { cli } = await palyraHome({ format: null });
    for (const [args, code, message] of [
      [["pairing", "code"], 4, /Run palyra gateway run/],
      [["node", "run"], 7, /not paired\. Run palyra pairing code/],
      [["node", "run", "--pair", "12345678"], 2, /the whole URL/],
      [["node", "run", "--files", "none"], 2, /none is not a folder, so it cannot be lent/],
    ]) {
      const result = await cli(args);
      assert.match(result.stderr, message);
      assert.equal(result.code, code);
    }
  });

  it("is closed to the agent's own shell", async () => {
    const home = await palyraHome({ format: null, env: { PALYRA_AGENT: "1" } });
    const own = gatewayOf(home);
    for (const name of [
      "pairing.code",
      "pairing.approve",
      "devices.rotate",
      "devices.revoke",
      "devices.remove",
      "nodes.invoke",
    ]) {
      await assert.rejects(own.call(name, { id: "a", device: "a", capability: "b" }), /agent's own shell/, name);
    }
    assert.equal((await home.cli(["node", "run", "--shell"])).code, 6);
  });
});
