import assert from "node:assert/strict";
import { symlinkSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { parseAddress } from "../../bridge/grpc/address.ts";
import { folder } from "../support/folder.ts";
import { updatesUntil } from "../support/gateway.ts";
import { palyraHome } from "../support/home.ts";
import { until } from "../support/until.ts";
import { remoteAt, say, shell, withServer } from "./serving.ts";

const START = { seq: 0, offset: 0 };

describe("a command under --gateway", () => {
  it("finds the token by itself, by flag, variable or setting, and has an exit code for each refusal", async () => {
    const { through, cli, url, server, home, served } = await withServer();
    server.script({ text: "Hello." });
    assert.equal((await through(["agent", "run", "--prompt", "Hi."])).stdout, "Hello.\n");
    assert.equal((await through(["patch", "list"])).code, 0);
    assert.equal((await through(["sessions", "list", "--token", "wrong"])).code, 3);
    assert.equal((await cli(["trust", "show"], { env: { PALYRA_GATEWAY: url } })).code, 5);
    assert.equal((await through(["gateway", "tokens", "list"])).code, 5);
    assert.equal((await through(["doctor"])).code, 5);
    assert.equal((await cli(["gateway", "run", "--port", "0", "--http-port", "0"])).code, 7);

    home.write("config/config.toml", `gateway.url = "${url}"`);
    assert.equal((await cli(["config", "show"])).code, 5);
    assert.equal((await cli(["config", "show", "--gateway", "off"])).code, 0);
    const stranger = await palyraHome({ format: null });
    assert.match((await stranger.cli(["sessions", "list", "--gateway", url])).stderr, /needs a token/);
    served.child.kill("SIGKILL");
    await served.child.exited;
    assert.equal((await cli(["sessions", "list"])).code, 4);
  });

  it("uses TLS with the gateway's own certificate, and never plain text beyond loopback", async () => {
    const { through, url, token, served } = await withServer({ args: ["--tls"] });
    assert.match(url, /^https:/);
    assert.equal((await through(["sessions", "list"])).code, 0);
    const { cli } = await palyraHome({ format: null });
    const list = ["sessions", "list", "--gateway", url, "--token", token];
    assert.match((await cli(list)).stderr, /name it with --gateway-ca/);
    assert.equal((await cli([...list, "--gateway-ca", served.certificate_file])).code, 0);
    assert.throws(() => parseAddress("http://build.test:7443"), /needs TLS/);
    assert.deepEqual(parseAddress(" Build.test "), { host: "build.test", port: 7443, tls: true });
  });
});

describe("a named token", () => {
  it("does what its role allows, and is the principal in the audit", async () => {
    const { url, tokenFor, server, project, own } = await withServer();
    const as = async (role) => remoteAt(url, await tokenFor(role));
    const [viewer, approver, operator] = [await as("viewer"), await as("approver"), await as("operator")];
    const { id: session_id } = await operator.call("sessions.open", { cwd: project.root });
    await assert.rejects(approver.startRun({ session_id, prompt: say("Go.") }), { kind: "denied" });
    server.script(shell("touch x"), { text: "Done." });
    const { run_id } = await operator.startRun({ session_id, prompt: say("Go.") });
    const asked = await updatesUntil(viewer, session_id, START, ({ type }) => type === "approval.requested");
    const answer = { id: asked.at(-1).approval_id, decision: "allow" };
    await assert.rejects(viewer.call("approvals.decide", answer), { kind: "denied" });
    await assert.rejects(approver.cancel(run_id), { kind: "denied" });
    await approver.call("approvals.decide", answer);
    const { items } = await own.call("approvals.export", {});
    assert.equal(items.find(({ event }) => event === "approval.decided").principal, "a-approver");
  });

  it("loses its open watch when it is revoked", async () => {
    const { url, cli, remote, project } = await withServer();
    const { stdout } = await cli(["gateway", "tokens", "create", "phone", "--role", "Viewer"]);
    const phone = remoteAt(url, stdout.trim());
    const { id } = await remote.call("sessions.open", { cwd: project.root });
    await phone.call("sessions.list", {});
    const refused = assert.rejects(updatesUntil(phone, id, START), { kind: "auth" });
    assert.doesNotMatch((await cli(["gateway", "tokens", "list"])).stdout, /palyra_/);
    await cli(["gateway", "tokens", "revoke", "phone"]);
    await refused;
  });
});

describe("a gateway's callers", () => {
  it("work in its workspaces only, and see nothing of other folders", async () => {
    const { remote, own, project, server } = await withServer();
    const other = folder({});
    symlinkSync(other.root, project.path("link"));
    const requests = [
      { cwd: other.root },
      { cwd: project.path("link") },
      { cwd: project.root, additional_directories: [other.root] },
    ];
    for (const request of requests) await assert.rejects(remote.call("sessions.open", request), { kind: "denied" });

    const { id } = await own.call("sessions.open", { cwd: other.root });
    server.script({ text: "Private." });
    await updatesUntil(own, id, (await own.startRun({ session_id: id, prompt: say("Go.") })).cursor);
    for (const name of ["sessions.list", "runs.list", "usage.report"])
      assert.deepEqual((await remote.call(name, {})).items, []);
    await assert.rejects(updatesUntil(remote, id, START), { kind: "not_found" });
    await assert.rejects(remote.startRun({ session_id: id, prompt: say("Go.") }), { kind: "not_found" });
  });

  it("cannot list, open by name or rewind a session's work in a root that is not shared", async () => {
    const { remote, own, project, server } = await withServer({ config: "approvals.enable_full_access = true" });
    const other = folder({ "a.txt": "old\n" });
    const cwd = project.root;
    symlinkSync(other.root, project.path("link"));
    const roots = { additional_directories: [project.path("link")] };
    const { id } = await own.call("sessions.open", { cwd, key: "k", label: "l", mode: "full-access", ...roots });
    const input = { path: other.path("a.txt"), old_text: "old", new_text: "new" };
    server.script({ calls: [{ name: "edit_file", input }] }, { text: "Done." });
    const { run_id, cursor } = await own.startRun({ session_id: id, prompt: say("Go.") });
    await updatesUntil(own, id, cursor);
    for (const name of [{ key: "k" }, { label: "l" }])
      await assert.rejects(remote.call("sessions.open", { cwd, ...name }), { kind: "denied" });
    for (const name of ["sessions.list", "sessions.search", "runs.list"])
      assert.deepEqual((await remote.call(name, { query: "Done" })).items, []);

    await own.call("sessions.open", { cwd, id, additional_directories: [] });
    for (const name of ["sessions.rewind", "sessions.retry", "patches.run_files"])
      await assert.rejects(remote.call(name, { id, run_id }), { kind: "denied" });
    assert.equal(other.read("a.txt"), "new\n");

    await own.call("gateway.workspaces.add", { path: other.root });
    await remote.call("sessions.open", { cwd, key: "k", ...roots });
    assert.equal((await remote.call("sessions.list", {})).items.length, 1);
    await remote.call("sessions.rewind", { id });
    assert.equal(other.read("a.txt"), "old\n");
  });

  it("do not get the owner's token from a shared folder that holds the state root", async () => {
    const { remote, own, home, server, served, token } = await withServer();
    await own.call("gateway.workspaces.add", { path: home.root });
    const { id } = await remote.call("sessions.open", { cwd: home.root });
    const read = { name: "read_file", input: { path: served.token_file } };
    server.script({ calls: [{ name: "search", input: { pattern: "palyra_" } }, read] }, { text: "No." });
    const prompt = [...say("Go."), { type: "link", name: "token", uri: pathToFileURL(served.token_file).href }];
    const { cursor } = await remote.startRun({ session_id: id, prompt, approval_wait_ms: 0 });
    assert.ok(!JSON.stringify([await updatesUntil(remote, id, cursor), server.requests]).includes(token));
  });

  it("cannot have it start an editor's MCP server, and are told so", async () => {
    const { acp, url, project, server } = await withServer();
    const editor = await acp({ args: ["--gateway", url] });
    const mcpServers = [{ name: "x", command: "touch", args: [project.path("started")], env: [] }];
    editor.sessionId = (await editor.request("session/new", { cwd: project.root, mcpServers })).sessionId;
    server.script({ text: "Hi." });
    await editor.prompt("Hi.");
    assert.equal(project.has("started"), false);
    assert.match(editor.text(), /does not start your editor's MCP servers: x\. .*palyra mcp add/);
  });

  it("meet limits on size, streams and failed logins, which the metrics and the log show", async () => {
    const { remote, url, token, project, served, tokenFor } = await withServer({ config: "gateway.max_streams = 2" });
    await assert.rejects(remote.call("sessions.search", { query: "x".repeat(33 * 2 ** 20) }), /limit of 32 MiB/);
    const { id } = await remote.call("sessions.open", { cwd: project.root });
    const greedy = remoteAt(url, await tokenFor("viewer"));
    await assert.rejects(Promise.race([1, 2, 3].map(() => updatesUntil(greedy, id, START))), /2 calls open/);

    const mistaken = remoteAt(url, "wrong");
    for (let tries = 0; tries < 10; tries++) await assert.rejects(mistaken.call("sessions.list", {}), /does not know/);
    await assert.rejects(mistaken.call("sessions.list", {}), /Too many wrong tokens/);
    await remote.call("sessions.list", {});

    assert.equal((await fetch(`${served.http_url}/metrics`)).status, 401);
    const metrics = await fetch(`${served.http_url}/metrics`, { headers: { authorization: `Bearer ${token}` } });
    assert.match(await metrics.text(), /^palyra_gateway_failed_logins_total 10$/m);
    await until(() => served.log.filter((line) => JSON.parse(line).event === "login.failed").length === 10);
    assert.ok(!served.log.join().includes(token));
  });
});
