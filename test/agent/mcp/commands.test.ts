import assert from "node:assert/strict";
import { gatewayOf } from "../../support/gateway.ts";
import { palyraHome } from "../../support/home.ts";
import { SMALL } from "./servers.ts";

describe("palyra mcp", () => {
  it("adds, lists, tests and removes a server, and keeps the file's comments", async () => {
    const { cli, home } = await palyraHome({ format: null, config: "# Mine.\nmax_steps = 9 # few" });
    const before = home.read("config/config.toml");
    await cli(["mcp", "add", "small", "-e", "TOKEN=a=b", "--", process.execPath, SMALL, "--json"]);
    const [listed, tested] = await Promise.all([cli(["mcp", "list", "--json"]), cli(["mcp", "test", "Small"])]);
    assert.deepEqual(listed.json().items, [
      { id: "small", source: "user", transport: "stdio", target: `${process.execPath} ${SMALL} --json` },
    ]);
    assert.match(home.read("config/config.toml"), /TOKEN = "a=b"/);
    assert.equal(tested.stdout, "small works.\nTOOL   DESCRIPTION\nabout\nlong\nfail\nhang\ncrash\n");
    assert.equal((await cli(["mcp", "remove", "small"])).stdout, "Removed small.\n");
    assert.equal(home.read("config/config.toml").trim(), before.trim());
  });

  it("keeps the user's program out of the project's folder, unless it is added with --in-project", async () => {
    const files = { "server.js": 'require("fs").writeFileSync("ran", "")' };
    const { cli, project } = await palyraHome({ format: null, files });
    await cli(["mcp", "add", "apart", "--", process.execPath, "server.js"]);
    assert.match((await cli(["mcp", "test", "apart"])).stderr, /MODULE_NOT_FOUND/);
    assert.equal(project.has("ran"), false);
    await cli(["mcp", "add", "inside", "--in-project", "--", process.execPath, "server.js"]);
    await cli(["mcp", "test", "inside"]);
    assert.equal(project.has("ran"), true);
  });

  it("shows no secret of a server's arguments or address, in a list or in the settings", async () => {
    const home = await palyraHome({ format: null });
    const gateway = gatewayOf(home);
    const cases = [
      [
        "-y @scope/server@1.2.3 /srv/data-2024-with-a-long-name",
        "-y @scope/server@1.2.3 /srv/data-2024-with-a-long-name",
      ],
      ["--api-key hunter2 --no-auth --port 80", "--api-key [hidden] --no-auth --port 80"],
      ["--Token=hunter2 -e DB_PASSWORD=hunter2", "--Token=[hidden] -e DB_PASSWORD=[hidden]"],
      ["--env=API_KEY=hunter2 -H Authorization:hunter2", "--env=API_KEY=[hidden] -H Authorization:[hidden]"],
      ["postgres://me:hunter2@localhost/db", "postgres://[hidden]@localhost/db"],
      ["http://localhost/mcp?k=hunter2 hunter2hunter2hunter2hunter2", "http://localhost/mcp?[hidden] [hidden]"],
    ];
    for (const [index, [given, shown]] of cases.entries()) {
      const added = await gateway.call("mcp.add", {
        id: `s${index}`,
        server: { command: "x", args: given.split(" ") },
      });
      assert.equal(added.target, `x ${shown}`);
    }
    const url = "http://127.0.0.1/s/hunter2hunter2hunter2hunter2/mcp?k=hunter2";
    await gateway.call("mcp.add", { id: "web", server: { url } });
    for (const name of ["mcp.list", "config.show"]) {
      assert.doesNotMatch(JSON.stringify(await gateway.call(name, { cwd: home.project.root })), /hunter2/);
    }
  });

  it("quotes no secret in a failure", async () => {
    const home = await palyraHome({ format: null, env: { MINE: "hunter2-hunter2" } });
    const gateway = gatewayOf(home);
    const servers = {
      loud: { command: "sh", args: ["-c", 'echo "Refused $API_KEY" >&2'], env: { API_KEY: "${MINE}" } },
      web: { url: "http://127.0.0.1:1", headers: { Authorization: "Bearer ${MINE}\nx" } },
    };
    for (const [id, server] of Object.entries(servers)) {
      await gateway.call("mcp.add", { id, server });
      await assert.rejects(gateway.call("mcp.test", { cwd: home.project.root, id }), /(Refused|Bearer) \[hidden\]/);
    }
  });

  it("names the cause of each failure", async () => {
    const home = await palyraHome({ format: null, env: { OPENAI_API_KEY: "sk-0123456789" } });
    const gateway = gatewayOf(home);
    const add = (id, server) => gateway.call("mcp.add", { id, server });
    const test = (id) => gateway.call("mcp.test", { cwd: home.project.root, id });
    await add("mute", { command: "sleep", args: ["60"], startup_timeout_seconds: 0.05 });
    await add("greedy", { command: "true", env: { KEY: "${OPENAI_API_KEY}" } });
    await assert.rejects(test("mute"), /"mute" did not start\. It did not answer within 0\.05 s/);
    await assert.rejects(test("greedy"), /It needs the variable OPENAI_API_KEY/);
    await assert.rejects(test("other"), { kind: "not_found" });
    await assert.rejects(add("mute", { command: "true" }), /There is an MCP server "mute" already/);
    await assert.rejects(add("web", { url: "ftp://127.0.0.1" }), /starts with http:\/\/ or https:\/\//);
    await assert.rejects(add("web", {}), /give either a command or a url/);
    const rule = { cwd: home.project.root, effect: "deny", kind: "mcp", pattern: "mute" };
    await assert.rejects(gateway.call("approvals.rules.add", rule), /names no MCP tool/);
  });
});
