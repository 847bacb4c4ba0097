import assert from "node:assert/strict";
import { edit } from "../features/routines/home.ts";
import { hookHome } from "../features/routines/sender.ts";
import { selfSigned } from "../services/models/certificate.ts";
import { folder } from "../support/folder.ts";
import { until } from "../support/until.ts";
import { freePort, serve } from "./local-server.ts";

const PASSWORD = "correct-horse-battery";

/** A real SMTP server, which demands TLS and a login. */
async function mailpit(security) {
  const { cert, key } = selfSigned();
  const files = folder({ cert, key, users: `palyra:${PASSWORD}\n` });
  const [port, api] = [await freePort(), `127.0.0.1:${await freePort()}`];
  const args = [
    `--smtp=127.0.0.1:${port}`,
    `--listen=${api}`,
    `--database=${files.path("mail.db")}`,
    `--smtp-auth-file=${files.path("users")}`,
    `--smtp-tls-cert=${files.path("cert")}`,
    `--smtp-tls-key=${files.path("key")}`,
    `--smtp-require-${security}`,
    "--smtp-disable-rdns",
    "--disable-version-check",
    "--quiet",
  ];
  await serve("mailpit", args, { healthUrl: `http://${api}/readyz` });
  return {
    port,
    certificate: files.path("cert"),
    get: async (path) => (await fetch(`http://${api}/api/v1/${path}`)).json(),
  };
}

/** It reminds its receiver each second. */
async function alertmanager(url, credentials) {
  const route = {
    receiver: "palyra",
    group_by: ["alertname"],
    group_wait: "0s",
    group_interval: "1s",
    repeat_interval: "1s",
  };
  const receivers = [{ name: "palyra", webhook_configs: [{ url, http_config: { authorization: { credentials } } }] }];
  const files = folder({ "config.yml": JSON.stringify({ route, receivers }) });
  const address = `127.0.0.1:${await freePort()}`;
  const args = [
    `--config.file=${files.path("config.yml")}`,
    `--storage.path=${files.path("data")}`,
    `--web.listen-address=${address}`,
    "--cluster.listen-address=",
  ];
  await serve("prometheus-alertmanager", args, { healthUrl: `http://${address}/-/ready` });
  const headers = { "content-type": "application/json" };
  return {
    raise: (alert) =>
      fetch(`http://${address}/api/v2/alerts`, { method: "POST", headers, body: JSON.stringify([alert]) }),
    async counter(name) {
      const metrics = await (await fetch(`http://${address}/metrics`)).text();
      return Number(new RegExp(`^alertmanager_${name}\\{integration="webhook".*\\} (\\d+)`, "m").exec(metrics)[1]);
    },
  };
}

describe("Alertmanager and Mailpit", () => {
  for (const security of ["starttls", "tls"]) {
    it(`an alert starts one run despite its reminders, and the result arrives by mail over ${security}`, async () => {
      const mail = await mailpit(security);
      const smtp = `host = "127.0.0.1", port = ${mail.port}, security = "${security}", user = "palyra"`;
      const user = await hookHome(
        {
          name: "triage",
          triggers: [{ type: "alert", filters: { sources: "alertmanager", severities: "critical" } }],
          destinations: [{ type: "email", to: "oncall@example.com" }],
        },
        {
          config: `routines.smtp = { ${smtp}, from = "Palyra <palyra@example.com>" }`,
          env: { NODE_EXTRA_CA_CERTS: mail.certificate },
        },
      );
      await user.json(["routines", "secrets", "set", "SMTP_PASSWORD"], { stdin: PASSWORD });
      user.server.script(edit("a.txt", "one", "two"), { text: "Logs fill the disk ✓\n\nThey are rotated now." });
      const monitor = await alertmanager(user.url, user.secret);
      await monitor.raise({
        labels: { alertname: "DiskFull", severity: "critical" },
        annotations: { summary: "97% used" },
      });

      const [{ ID }] = await until(async () => {
        const { messages } = await mail.get("messages");
        return messages.length > 0 && messages;
      });
      await until(async () => (await monitor.counter("notification_requests_total")) >= 3);
      assert.equal(await monitor.counter("notification_requests_failed_total"), 0);
      const [{ id, trigger_reason }, ...others] = await user.executions();
      assert.deepEqual([trigger_reason, others], ["Alert firing: DiskFull", []]);
      assert.match(JSON.stringify(user.server.requests[0].messages), /97% used/);

      const { From, To, Subject, Text } = await mail.get(`message/${ID}`);
      assert.deepEqual([From.Address, To[0].Address], ["palyra@example.com", "oncall@example.com"]);
      assert.equal(Subject, "triage: completed. Logs fill the disk ✓");
      assert.deepEqual(Text.trim().split(/[\r\n]+/), [
        "Logs fill the disk ✓",
        "They are rotated now.",
        `Its patch changes 1 file. To see more: palyra routines review ${id.slice(0, 8)}`,
      ]);
    });
  }
});
