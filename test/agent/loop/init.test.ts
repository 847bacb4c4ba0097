import assert from "node:assert/strict";
import { palyraHome } from "../../support/home.ts";

describe("/init", () => {
  it("offers what the project lacks as one edit, without the model", async () => {
    const { server, session, project } = await palyraHome({ files: { ".gitignore": "dist\n" } });
    const client = await session({ permission: "allow-once" });
    await client.prompt("/init now");
    assert.match(client.text(), /Nothing was done/);

    await client.prompt("/Init ");
    assert.equal(project.read(".gitignore"), "dist\n.palyra-*.tmp\n");
    assert.ok(project.has("AGENTS.md") && project.has(".palyra/config.toml"));
    await client.prompt("/init");
    assert.match(client.text(), /AGENTS\.md is there already/);
    assert.equal(client.received("session/request_permission").length, 1);
    assert.deepEqual(server.requests, []);
  });
});
