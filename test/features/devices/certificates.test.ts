import assert from "node:assert/strict";
import { Authority, readCertificate } from "../../../core/features/devices/gateway/authority.ts";
import { newKeyPair } from "../../../core/features/remote/key-pair.ts";
import { Store } from "../../../core/platform/store/store.ts";
import { remoteAt } from "../../app/serving.ts";
import { until } from "../../support/until.ts";
import { fleet, hello, rawLine } from "./fleet.ts";

const DAY_MS = 24 * 60 * 60 * 1000;

/** A key, and a certificate for it that the authority in `file` issued `days` ago. */
async function issued(file, id, days = 0) {
  const authority = await Authority.open(file, { now: () => Date.now() - days * DAY_MS });
  const { publicKey, privateKey } = newKeyPair();
  return { cert: await authority.issue(id, publicKey), key: privateKey };
}

async function assertRefused({ ended }, reason) {
  const { code, stderr } = await ended;
  assert.match(stderr, reason);
  assert.equal(code, 3);
}

describe("a device's certificate", () => {
  it("brings the node back by itself after the gateway was killed", async () => {
    const { paired, call, kill, restart, invoke } = await fleet();
    const { seen } = await paired("box");
    await kill();
    assert.equal((await call("devices.show", { id: "box" })).status, "offline");
    await assert.rejects(invoke("system.health"), /not connected, so nothing was sent.*No gateway is running/);
    await restart();
    await seen("connected", 2);
    assert.equal((await invoke("system.health")).status, "ok");
  });

  it("lets a newer process take the place of the older, with no --pair", async () => {
    const { paired, node, invoke } = await fleet();
    const older = await paired("box");
    await node("--shell").seen("connected");
    await assertRefused(older, /Another process has connected as "box"/);
    assert.equal((await invoke("shell.run", { command: "echo new" })).output, "new\n");
  });

  it("is rotated with a new key, after which the old one is refused", async () => {
    const { hub, paired, node, identity, setIdentity, invoke, audit } = await fleet();
    const { events } = await paired("box");
    const old = identity("box");
    const rotated = (await hub.cli(["devices", "rotate", "box", "--json"])).json();
    assert.equal(rotated.rotation_pending, false);
    assert.equal(rotated.fingerprint, readCertificate(identity("box").cert).fingerprint);
    assert.notEqual(identity("box").key, old.key);

    setIdentity(old);
    await assertRefused(node(), /replaced by a rotation/);
    assert.equal((await invoke("system.health")).status, "ok");
    assert.ok(!events.some(({ event }) => event === "disconnected"));
    assert.equal((await audit())[1].event, "device.rotated");
    assert.doesNotMatch(hub.served.log.join("\n"), /node\.disconnected/);
  });

  it("is not rotated under a call", async () => {
    const { machine, paired, call, invoke } = await fleet();
    const { seen } = await paired("box", "--shell");
    const running = invoke("shell.run", { command: "until [ -e go ]; do sleep 0.05; done; echo done" });
    await seen("called");
    const rotating = call("devices.rotate", { id: "box" });
    await until(async () => (await call("devices.show", { id: "box" })).rotation_pending);
    await invoke("system.health");
    machine.project.write("go", "");
    assert.equal((await running).output, "done\n");
    assert.equal((await rotating).rotation_pending, false);
  });

  for (const wasSaved of [false, true]) {
    it(`survives a crash ${wasSaved ? "after" : "before"} an offline node saves its rotated certificate`, async () => {
      const { offline, call, node, identity, setIdentity } = await fleet();
      const id = await offline("box");
      assert.equal((await call("devices.rotate", { id })).rotation_pending, true);
      const line = await rawLine("connect", identity("box"));
      line.send(hello());
      assert.deepEqual([(await line.next()).type, (await line.next()).type], ["welcome", "rotate"]);
      const { publicKey, privateKey } = newKeyPair();
      line.send({ type: "key", public_key: publicKey });
      const { certificate } = await line.next();
      line.close();
      if (wasSaved) setIdentity({ ...identity("box"), cert: certificate, key: privateKey });

      await node().seen("connected", wasSaved ? 1 : 2);
      const { rotation_pending, fingerprint } = await call("devices.show", { id });
      assert.deepEqual([rotation_pending, fingerprint], [false, readCertificate(identity("box").cert).fingerprint]);
      assert.equal(identity("box").cert === certificate, wasSaved);
    });
  }

  it("renews by itself after half a year, and is refused after a whole one", async () => {
    const { hub, offline, node, identity, setIdentity, audit } = await fleet();
    const id = await offline("box");
    async function age(days) {
      const aged = await issued(hub.home.path("state/gateway/device-authority.pem"), id, days);
      const store = new Store(hub.env.PALYRA_STATE_ROOT);
      store.run("UPDATE devices SET fingerprint = ?", readCertificate(aged.cert).fingerprint);
      store.close();
      setIdentity({ ...identity("box"), ...aged });
    }
    await age(366);
    await assertRefused(node(), /certificate has expired/);
    await age(190);
    await node().seen("connected", 2);
    assert.ok(Date.parse(readCertificate(identity("box").cert).expiresAt) > Date.now() + 364 * DAY_MS);
    const { event, principal } = (await audit()).at(-1);
    assert.deepEqual([event, principal], ["device.rotated", "palyra"]);
  });

  it("is cut off when revoked, is refused from then on, and leaves its name free", async () => {
    const { hub, paired, node, call, invoke } = await fleet();
    const first = await paired("box");
    assert.equal((await hub.cli(["devices", "revoke", "BOX"])).stdout, 'Revoked "box".\n');
    await assertRefused(first, /certificate was revoked/);
    await assertRefused(node(), /certificate was revoked/);
    await assert.rejects(invoke("system.health"), /"box" was revoked/);
    assert.deepEqual((await call("nodes.list")).items, []);
    const { last_seen_at, revoked_at } = await call("devices.show", { id: "box" });
    assert.equal(last_seen_at, revoked_at);

    await paired("box");
    assert.equal((await invoke("system.health")).status, "ok");
    const page = await call("devices.list", { limit: 1 });
    const rest = await call("devices.list", { limit: 1, after: page.next });
    assert.deepEqual(new Set([page.items[0].status, rest.items[0].status]), new Set(["connected", "revoked"]));
    assert.equal(rest.next, null);
  });

  it("is forgotten when removed", async () => {
    const { hub, paired, node, call, audit } = await fleet();
    const live = await paired("box");
    assert.equal((await hub.cli(["devices", "remove", "--id", "box"])).code, 0);
    await assertRefused(live, /removed from the gateway/);
    await assertRefused(node(), /removed from the gateway/);
    await assert.rejects(call("devices.show", { id: "box" }), { kind: "not_found" });
    assert.deepEqual(
      (await audit()).map(({ event }) => event),
      ["device.paired", "device.revoked", "device.removed"],
    );
  });

  it("is refused if it is from a foreign CA, or absent", async () => {
    const { machine, offline, node, identity, setIdentity } = await fleet();
    const id = await offline("box");
    const { address, ca } = identity("box");
    setIdentity({ ...identity("box"), ...(await issued(machine.home.path("other.pem"), id)) });
    await assertRefused(node(), /node's certificate is from a foreign CA/);
    assert.match((await (await rawLine("connect", { address, ca })).next()).reason, /showed no certificate/);
  });

  it("is not shown to a gateway with a foreign CA, even where Node's checks are turned off", async () => {
    const ours = await fleet({ env: { NODE_TLS_REJECT_UNAUTHORIZED: "0" } });
    const theirs = await fleet();
    await ours.offline("box");
    const { host } = new URL((await theirs.call("pairing.code")).url);
    await assertRefused(ours.node("--address", host), /gateway at .* has a foreign CA, not the one that this node/);
  });

  it("gives no operator rights", async () => {
    const { hub, offline, identity, call } = await fleet();
    const id = await offline("box");
    const { fingerprint } = await call("devices.show", { id });
    for (const token of [id, fingerprint]) {
      await assert.rejects(remoteAt(hub.url, token).call("devices.list", {}), { kind: "auth" });
    }
    for (const [message, reason] of [
      [{ type: "call", name: "devices.remove", input: { id } }, /could not be read/],
      [{ type: "key", public_key: newKeyPair().publicKey }, /not asked for/],
    ]) {
      const line = await rawLine("connect", identity("box"));
      line.send(hello());
      line.send(message);
      assert.equal((await line.next()).type, "welcome");
      assert.match((await line.next()).reason, reason);
    }
    await assert.rejects(rawLine("metrics", identity("box")), { kind: "connectivity" });
  });
});
