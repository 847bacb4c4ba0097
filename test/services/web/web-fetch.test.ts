import assert from "node:assert/strict";
import { palyraHome } from "../../support/home.ts";
import { runCalls } from "../../support/tool-results.ts";
import { html, redirect, site } from "./site.ts";

const fetching = (...urls) => urls.map((url) => ["web_fetch", { url }]);
const asked = (client) => client.received("session/request_permission").map(({ params }) => params.toolCall.title);

describe("web_fetch", () => {
  it("asks once for a host, in plan mode too, and again for the host that it redirects to", async () => {
    const other = await site({ "/": html("<p>Elsewhere</p>") });
    const docs = await site({ "/old": redirect("/new"), "/new": html("<h1>New</h1>"), "/away": redirect(other.url) });
    const user = await palyraHome({ config: 'approvals.default_mode = "plan"' });
    const answers = ["allow-session", "reject-once"];
    const client = await user.session({ permission: () => answers.shift() });
    const calls = fetching(`${docs.url}/old`, `${docs.url}/gone`, `${docs.url}/away`, other.url);
    const [moved, gone, away, denied] = await runCalls(client, user.server, ...calls);

    assert.equal(moved, `[Redirected to ${docs.url}/new]\n# New`);
    assert.equal(gone, "The server answered with status 404.\nNo such page.");
    assert.equal(away, `It redirects to ${other.url}/\nThat is decided separately: call web_fetch with it.`);
    assert.match(denied, /^The user denied/);
    assert.deepEqual(other.hits, []);
    assert.deepEqual(asked(client), [`Fetch ${docs.url}/old`, `Fetch ${other.url}/`]);
    const { toolCall, options } = (await client.permissionRequest()).params;
    assert.equal(toolCall.kind, "fetch");
    assert.equal(options[2].name, `Always allow fetching from \`${docs.host}\` in this project`);
  });

  it("reads a dev server named without a scheme, and says what is wrong with https there", async () => {
    const [user, dev] = [await palyraHome(), await site({ "/": html("<p>Up</p>") })];
    const client = await user.session({ permission: "allow-once" });
    const [bare, secure] = await runCalls(client, user.server, ...fetching(dev.host, `https://${dev.host}`));
    assert.equal(bare, "Up");
    assert.match(secure, /: no TLS connection could be made\. If it serves plain HTTP, use http:\/\/\.$/);
  });

  it("obeys saved rules, a project's denial and HTTP_PROXY, and cuts a long page", async () => {
    const docs = { host: "docs.invalid", url: "http://docs.invalid" };
    const closed = await site({});
    const proxy = await site({ [`${docs.url}/`]: html("<p>A line of text.</p>".repeat(3000)) });
    const user = await palyraHome({
      files: { ".palyra/config.toml": `approvals.deny.fetch = ["${closed.host}"]` },
      config: `approvals.allow.fetch = ["${closed.host}"]`,
    });
    assert.equal((await user.cli(["approvals", "rules", "add", "allow", docs.host, "--kind", "fetch"])).code, 0);
    const client = await user.session({ env: { HTTP_PROXY: proxy.url } });
    const [long, denied] = await runCalls(client, user.server, ...fetching(docs.url, closed.url));
    assert.match(long, /^A line of text\.[^]*characters cut\. All the output is in /);
    assert.match(denied, /A rule denies fetching from/);
    assert.deepEqual([proxy.hits, closed.hits], [[`${docs.url}/`], []]);
  });
});
