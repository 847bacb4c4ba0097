import assert from "node:assert/strict";
import { gatewayOf } from "../../support/gateway.ts";
import { palyraHome } from "../../support/home.ts";
import { isRunning, pidIn } from "../../support/processes.ts";
import { runCalls } from "../../support/tool-results.ts";
import { until } from "../../support/until.ts";
import { ALLOW_ALL, call, SMALL } from "./servers.ts";

const mcpJson = (...args) =>
  JSON.stringify({ mcpServers: { small: { type: "stdio", command: process.execPath, args: [SMALL, ...args] } } });

describe("a project's MCP servers", () => {
  it("start only while that exact .mcp.json is trusted", async () => {
    const files = { ".mcp.json": `\uFEFF${mcpJson("two words", "${COLOUR}", "${SIZE:-large}")}\r\n` };
    const home = await palyraHome({ files, config: ALLOW_ALL, env: { COLOUR: "blue" } });
    const client = await home.session();
    await runCalls(client, home.server, ["list_files", { path: "." }]);
    assert.match(client.text(), /\.mcp\.json are not started until you trust the project\. .*palyra trust grant/);
    assert.equal(home.project.has("small.pid"), false);

    await gatewayOf(home).call("trust.grant", { cwd: home.project.root });
    const [about] = await runCalls(client, home.server, call("small/about"));
    assert.deepEqual(JSON.parse(about).args, ["two words", "blue", "large"]);

    const pid = await pidIn(home.project, "small.pid");
    home.project.write(".mcp.json", mcpJson("changed"));
    assert.match((await runCalls(client, home.server, call("small/about")))[0], /There is no MCP tool/);
    await until(() => !isRunning(pid));
  });

  it("are shown with the project's settings before they are trusted, and replace the user's whole", async () => {
    const files = { ".mcp.json": mcpJson(), ".palyra/config.toml": '[mcp_servers.db]\nurl = "http://127.0.0.1/db"' };
    const home = await palyraHome({ files, format: null, config: '[mcp_servers.db]\ncommand = "mine"' });
    const gateway = gatewayOf(home);
    const cwd = home.project.root;
    const listed = async () => (await gateway.call("mcp.list", { cwd })).items.map((it) => `${it.id} ${it.source}`);
    const { text, ignored } = await gateway.call("trust.show", { cwd });
    assert.equal(text, `${files[".palyra/config.toml"]}\n\n# ${home.project.path(".mcp.json")}\n${mcpJson()}`);
    assert.deepEqual(ignored, ["mcp_servers", "mcpServers"]);
    assert.deepEqual(await listed(), ["db user"]);
    await assert.rejects(gateway.call("mcp.test", { cwd, id: "small" }), /until you trust the project/);

    await gateway.call("trust.grant", { cwd });
    assert.deepEqual(await listed(), ["db project", "small project"]);
    home.project.write(".mcp.json", "{ broken");
    await assert.rejects(gateway.call("trust.grant", { cwd }), /\.mcp\.json is not valid JSON/);
  });

  it("are trusted and shown in the settings without an entry that Palyra cannot use, which is named", async () => {
    const mcpServers = { socket: { type: "ws", url: "ws://127.0.0.1/" }, bare: {}, good: { command: "true" } };
    const home = await palyraHome({ files: { ".mcp.json": JSON.stringify({ mcpServers }) }, format: null });
    const gateway = gatewayOf(home);
    const cwd = home.project.root;
    assert.deepEqual((await gateway.call("config.show", { cwd })).settings.mcp_servers, {});
    assert.deepEqual((await gateway.call("trust.grant", { cwd })).ignored, ["mcpServers.socket", "mcpServers.bare"]);

    const { settings, notice } = await gateway.call("config.show", { cwd });
    assert.deepEqual(Object.keys(settings.mcp_servers), ["good"]);
    assert.match(notice, /^Skipped in .*\.mcp\.json: "socket": type: .* "bare": give either a command or a url\.$/);
    await assert.rejects(gateway.call("config.validate", { cwd }), /"socket"/);
  });

  it("cannot be named by a caller without local access", async () => {
    const gateway = gatewayOf(await palyraHome({ format: null }), { access: "operator" });
    await assert.rejects(gateway.attach("any", { small: { command: "true" } }), /needs local access/);
    await assert.rejects(gateway.call("mcp.add", { id: "small", server: { command: "true" } }), /needs local access/);
  });
});
