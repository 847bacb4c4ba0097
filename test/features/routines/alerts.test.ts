import assert from "node:assert/strict";
import { HELD, hookHome, post } from "./sender.ts";

const alert = (instance, startsAt, status = "firing", severity = "critical") => ({
  status,
  labels: { alertname: "DiskFull", severity, instance },
  annotations: { summary: "The disk is full." },
  startsAt: `2027-03-01T${startsAt}:00.123456789Z`,
  endsAt: "0001-01-01T00:00:00Z",
});

const group = (...alerts) => ({
  version: "4",
  groupKey: '{}:{alertname="DiskFull"}',
  status: alerts.some(({ status }) => status === "firing") ? "firing" : "resolved",
  receiver: "palyra",
  alerts,
});

const grafana = (...alerts) => ({
  ...group(...alerts),
  version: "1",
  orgId: 1,
  title: "[FIRING:1]",
  state: "alerting",
});

/** Datadog's default payload. */
const monitor = (id, title, more) => ({
  id,
  title,
  body: "%%%\nThe load is high.\n%%%",
  event_type: "query_alert_monitor",
  date: "1803900000000",
  org: { id: "11", name: "Acme" },
  ...more,
});

async function alertHome(filters, fields = HELD, options) {
  const user = await hookHome({ ...fields, triggers: [{ type: "alert", filters }] }, options);
  const tell = (value, authorization = `Bearer ${user.secret}`) =>
    post(user.url, JSON.stringify(value), { authorization });
  async function statuses(...values) {
    const receipts = [];
    for (const value of values) receipts.push(await tell(value));
    return receipts.map(({ status }) => status).join(" ");
  }
  const reasons = async () => (await user.executions()).map(({ trigger_reason }) => trigger_reason);
  return { ...user, tell, statuses, reasons };
}

describe("an alert trigger", () => {
  it("takes the secret as a bearer token or a password, and refuses what is no alert", async () => {
    const { tell, secret } = await alertHome();
    const basic = (password) => `Basic ${Buffer.from(`grafana:${password}`).toString("base64")}`;
    const firing = group(alert("a", "10:00"));
    for (const wrong of ["", "Bearer", "Bearer wrong", basic("wrong"), basic("")])
      assert.equal((await tell(firing, wrong)).code, 401);
    assert.equal((await tell(firing, basic(secret))).code, 202);
    assert.equal((await tell({ text: "Down!" })).code, 400);
  });

  it("runs for an alert that joins a group, and not for a reminder or one that ends", async () => {
    const { statuses, reasons } = await alertHome();
    const [a, b] = [alert("a", "10:00"), alert("b", "10:05")];
    const ended = (one) => ({ ...one, status: "resolved" });
    assert.equal(await statuses(group(a), group(a), group(a, b), group(b, a)), "accepted duplicate accepted duplicate");
    assert.equal(await statuses(group(ended(a), b), group(ended(b))), "duplicate ignored");
    assert.equal(await statuses(group(alert("a", "11:00")), { ...group(a), groupKey: "other" }), "accepted accepted");
    assert.equal((await reasons())[0], "Alert firing: DiskFull");
  });

  it("runs on the reminder of an alert that was skipped", async () => {
    const { tell, own, id, ended, server } = await alertHome(undefined, { enabled: false });
    const firing = group(alert("a", "10:00"));
    await tell(firing);
    assert.equal((await tell(firing)).status, "duplicate");
    await own.call("routines.set_enabled", { id, enabled: true, skip_waiting: true });
    server.script({ text: "It is real." });
    assert.equal((await ended((await tell(firing)).execution_id)).summary, "It is real.");
    assert.match(JSON.stringify(server.requests[0].messages), /The disk is full/);
    assert.equal((await tell(firing)).status, "duplicate");
  });

  it("tells Grafana from Alertmanager, and filters on the alerts that are firing", async () => {
    const { statuses } = await alertHome({ sources: "grafana", severities: "critical", labels: "instance=db-*" });
    const db = alert("db-1", "10:00");
    const mild = grafana({ ...db, status: "resolved" }, alert("db-2", "10:00", "firing", "warning"));
    assert.equal(
      await statuses(group(db), grafana(alert("web-1", "10:00")), mild, grafana(db)),
      "ignored ignored ignored accepted",
    );
  });

  it("takes a group if any one of its alerts passes all the filters", async () => {
    const { statuses } = await alertHome({ severities: "critical", labels: "!instance=test" });
    const [real, test] = [alert("db", "10:00"), alert("test", "10:00")];
    const mild = alert("db", "10:00", "firing", "warning");
    assert.equal(await statuses(group(test), group(test, mild), group(test, real)), "ignored ignored accepted");
  });

  it("reads the state, priority and name from the title of Datadog's default payload", async () => {
    const { statuses, reasons } = await alertHome({ severities: "P1", statuses: ["firing", "resolved"] });
    const triggered = monitor("1", "[P1] [Triggered on {host:db}] [prod] High load");
    const others = [monitor("2", "[P1] [Recovered on {host:db}] [prod] High load"), monitor("3", "[P3] [Warn] Slow")];
    assert.equal(await statuses(triggered, triggered, ...others), "accepted duplicate accepted ignored");
    assert.deepEqual(await reasons(), ["Alert firing: [prod] High load", "Alert resolved: [prod] High load"]);
  });

  it("uses Datadog's tags, and its cycle to tell a reminder from a worse state", async () => {
    const { statuses } = await alertHome({ labels: "env=prod", severities: "P2" });
    const common = { alert_cycle_key: "c1", alert_priority: "P2", tags: "monitor,env:prod" };
    const cycle = ["Warn", "Re-Warn", "Triggered", "Re-Triggered", "Recovered"].map((alert_transition, id) =>
      monitor(String(id), "High load", { ...common, alert_transition }),
    );
    assert.equal(await statuses(...cycle), "accepted duplicate accepted duplicate ignored");
    assert.equal(await statuses({ ...cycle[2], alert_cycle_key: "c2", tags: "env:test" }), "ignored");
  });

  it("answers 503 over the rate limit, since monitors retry nothing else", async () => {
    const { tell } = await alertHome(undefined, HELD, { config: "routines.webhooks_per_minute = 1" });
    await tell(group(alert("a", "10:00")));
    const { code, status } = await tell(group(alert("b", "10:05")));
    assert.deepEqual([code, status], [503, "limited"]);
  });
});
