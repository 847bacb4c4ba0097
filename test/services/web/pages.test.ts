import assert from "node:assert/strict";
import { gzipSync } from "node:zlib";
import { systemClock } from "../../../core/base/clock.ts";
import { guardedLookup, webAddress } from "../../../core/base/http/address.ts";
import { fetchNeeds, validateHostPattern } from "../../../core/services/policy/host-permissions.ts";
import { download } from "../../../core/services/web/download.ts";
import { fetchPage } from "../../../core/services/web/fetch-page.ts";
import { readPage } from "../../../core/services/web/page-reader.ts";
import { html, redirect, site } from "./site.ts";

const never = new AbortController().signal;
const read = (bytes, contentType = "text/html") =>
  readPage({ url: "https://docs.test/a/b", contentType, bytes: Buffer.from(bytes) });

describe("a page as Markdown", () => {
  it("keeps headings, links, code and tables, and drops what is not content", async () => {
    const page = `<!doctype html><html><head><title>Guide</title><style>p { color: red }</style></head><body>
      <nav><a href="/">Home</a></nav><script>track()</script>
      <h1>Set max_steps</h1><p>See <a href="../c?x=1">this</a> <img alt="chart" src="data:image/png;base64,AAAA"></p>
      <pre class="language-js"><span>if</span> (a &lt; b)<br>  go();</pre>
      <table><tr><th>Key</th><th>Use</th></tr><tr><td>one</td><td>a | b</td></tr></table>
      <table><tr><td><h2>Laid out</h2></td><td>beside</td></tr></table>`;
    assert.deepEqual((await read(page)).split("\n\n"), [
      "Title: Guide",
      "# Set max_steps",
      "See [this](https://docs.test/c?x=1) (image: chart)",
      "```js\nif (a < b)\n  go();\n```",
      "| Key | Use |\n| --- | --- |\n| one | a \\| b |",
      "## Laid out",
      "beside",
    ]);
  });

  it("decodes by the header, a meta tag or a BOM, and leaves other text as it is", async () => {
    assert.equal(await read(Buffer.from("caf\xE9", "latin1"), 'Text/HTML; charset="ISO-8859-1"'), "café");
    assert.equal(await read(Buffer.from("<meta charset=iso-8859-2>\xE8aj", "latin1")), "čaj");
    assert.equal(await read(Buffer.from("\uFEFFčaj", "utf16le"), "text/plain"), "čaj");
    assert.equal(await read('{"a": "<b>č</b>"}', "application/json; charset=nonsense"), '{"a": "<b>č</b>"}');
  });
});

describe("a download", () => {
  it("unpacks a body, and refuses one that is too large, endless or not text", async () => {
    const { url } = await site({
      "/small": html(gzipSync("hello"), { "content-encoding": "gzip" }),
      "/packed": html(gzipSync(Buffer.alloc(6 * 2 ** 20)), { "content-encoding": "gzip" }),
      "/endless": (res) => res.on("drain", () => res.write(Buffer.alloc(2 ** 20))).write(Buffer.alloc(2 ** 20)),
      "/image": html("PNG", { "content-type": "image/png" }),
      "/loop": redirect("/loop"),
      "/file": redirect("file:///notes.txt"),
    });
    const get = (path) => download(new URL(url + path), never);
    assert.equal(String((await get("/small")).bytes), "hello");
    await assert.rejects(get("/packed"), /over the limit of 5 MiB/);
    await assert.rejects(get("/endless"), /over the limit of 5 MiB/);
    await assert.rejects(get("/image"), /it is image\/png/);
    await assert.rejects(get("/loop"), /more than 10 times/);
    await assert.rejects(get("/file"), /not an http or https URL/);
  });

  it("ends at its time limit, and on cancel, in the middle of a body", async () => {
    let onWritten;
    const { url, host } = await site({ "/": (res) => res.write("start", () => onWritten()) });
    const clock = { sleep: () => new Promise((resolve) => (onWritten = resolve)) };
    const message = `Could not fetch from ${host}: it took over 30 s.`;
    await assert.rejects(fetchPage(new URL(url), clock, never), { message });
    const cancel = new AbortController();
    onWritten = () => cancel.abort(new Error("cancelled"));
    await assert.rejects(fetchPage(new URL(url), systemClock, cancel.signal), { message: "cancelled" });
  });
});

describe("web addresses", () => {
  it("have one spelling", () => {
    assert.equal(webAddress(" Docs.TEST./a#b ").href, "https://docs.test/a");
    assert.equal(webAddress("docs.test:8443/a").href, "https://docs.test:8443/a");
    assert.equal(webAddress("localhost:3000/a").href, "http://localhost:3000/a");
    assert.equal(webAddress("localhost.docs.test").href, "https://localhost.docs.test/");
    assert.equal(webAddress("http://0x7f.1:80").href, "http://127.0.0.1/");
    assert.throws(() => webAddress("https://docs.test@other.test"), /user name or password/);
    assert.throws(() => webAddress("file:///a"), /not an http or https URL/);
  });

  it("match a rule by host and port, and a rule that denies more widely", () => {
    const effects = (pattern, url) =>
      ["allow", "deny"].filter((effect) => fetchNeeds({ url })[0].matches(pattern, effect)).join();
    for (const [pattern, url, expected] of [
      ["docs.test", "https://docs.test/a", "allow,deny"],
      ["https://Docs.Test/", "http://docs.test/a", "allow,deny"],
      ["docs.test", "https://docs.test.other.test/", ""],
      ["docs.test", "https://api.docs.test/", ""],
      ["*.docs.test", "https://api.docs.test/", "allow,deny"],
      ["*.docs.test", "https://mydocs.test/", ""],
      ["čaj.test", "https://čaj.test/", "allow,deny"],
      ["localhost", "http://localhost:3000/", "deny"],
      ["[::1]:3000", "http://[::1]:3000/", "allow,deny"],
      ["localhost:3000", "http://localhost:3001/", ""],
      ["*", "https://docs.test/", "allow,deny"],
      ["*", "http://127.0.0.1/", "deny"],
    ]) {
      assert.equal(effects(pattern, url), expected, `${pattern} for ${url}`);
    }
    assert.throws(() => validateHostPattern("docs.test/guide"), /is not a host/);
  });

  it("do not reach this machine under a name that hides it", async () => {
    const refusal = (name, address) => {
      const lookup = guardedLookup((_, __, done) => done(null, [{ address }]));
      return new Promise((resolve) => lookup(name, {}, (error) => resolve(error?.kind)));
    };
    for (const address of ["127.0.0.2", "::1", "::ffff:127.0.0.1", "fe80::1"]) {
      assert.equal(await refusal("docs.test", address), "denied");
    }
    assert.equal(await refusal("docs.test", "192.0.2.1"), undefined);
    assert.equal(await refusal("localhost", "127.0.0.1"), undefined);
  });
});
