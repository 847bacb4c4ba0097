import assert from "node:assert/strict";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { afterTest } from "../../support/cleanup.ts";
import { routineHome } from "../routines/home.ts";
import { chatHome } from "./chat.ts";
import { chatMock } from "./mocks/index.ts";

async function withMock(provider, options) {
  const [mock, user] = await Promise.all([chatMock(provider), routineHome(options)]);
  const add = (stdin, ...args) =>
    user.cli(["channels", "add", "--provider", provider.toUpperCase(), "--api-url", mock.url, ...args], { stdin });
  return { ...user, ...mock.users, mock, add };
}

describe("palyra channels", () => {
  it("adds a channel from tokens and ids as people paste them, and tests it with no gateway", async () => {
    const { mock, add, cli, json, home, project, ann, bob } = await withMock("slack", { cold: true });
    const tokens = `\uFEFF${mock.appToken}\r\n${mock.token}\r\n`;
    const added = await add(tokens, "--allow-from", `<@${ann.id}>, ${bob.id.toLowerCase()}`);
    assert.equal(added.code, 0, added.stderr);
    assert.match(added.stdout, /^Added the channel slack\.\n.*No gateway is running/s);

    const [channel] = (await json(["channels", "list"])).items;
    const { allow_from, require_mention, workspace, status } = channel;
    assert.deepEqual(
      [allow_from, require_mention, workspace, status],
      [[ann.id, bob.id], true, project.root, "no_gateway"],
    );
    assert.equal((await cli(["channels", "test"])).code, 0);
    assert.deepEqual(
      mock.messages(mock.directOf(ann)).map(({ text }) => text),
      ["Palyra can reach you here."],
    );

    const holdsToken = (name) => readFileSync(home.path(`state/${name}`), "latin1").includes(mock.token);
    const files = readdirSync(home.path("state"), { withFileTypes: true }).filter((entry) => entry.isFile());
    assert.deepEqual(files.map(({ name }) => name).filter(holdsToken), ["credentials.json"]);
    await json(["channels", "remove", "Slack"]);
    assert.equal(holdsToken("credentials.json"), false);
  });

  it("refuses a wrong token, a name in the place of an id, and a second channel of one name or bot", async () => {
    const { mock, add, json } = await withMock("telegram");
    const refusal = async (...args) => {
      const { code, stderr } = await add(...args);
      return `${code} ${stderr}`;
    };
    assert.match(await refusal("123:wrong"), /^3 .*token/);
    assert.match(await refusal(""), /^2 .*needs the bot's token/);
    assert.match(await refusal(mock.token, "--allow-from", "@ann"), /^2 .*"@ann" is not the id of a user/);
    assert.deepEqual((await json(["channels", "list"])).items, []);

    assert.match((await add(mock.token)).stdout, /Nobody is allowed yet/);
    assert.match(await refusal(mock.token), /There is a channel telegram already/);
    assert.match(await refusal(mock.token, "--name", "other"), /The channel telegram has that token/);
  });

  it("changes only what is given, and unsets with --no-", async () => {
    const { mock, add, cli, json, ann, bob } = await withMock("discord");
    await add(mock.token, "--allow-from", ann.id, "--approver", bob.id, "--mode", "plan", "--forward-after", "2m");
    const update = async (...args) => {
      const { approvers, require_mention, mode, forward_after_ms } = await json(["channels", "update", ...args]);
      return [approvers, require_mention, mode, forward_after_ms];
    };
    assert.deepEqual(await update("--no-require-mention"), [[bob.id], false, "plan", 120_000]);
    assert.deepEqual(await update("--no-approver", "--no-mode", "--no-forward-after"), [null, false, null, null]);
    assert.deepEqual(await update("--require-mention"), [null, true, null, null]);
    assert.deepEqual(await update("--no-approver", "--approver", ann.id), [[ann.id], true, null, null]);
    assert.equal((await json(["channels", "disable"])).status, "disabled");
    assert.match((await cli(["channels", "test"])).stdout, /disabled, so it hears nothing/);

    const { code, stderr } = await cli(["channels", "update"]);
    assert.match(`${code} ${stderr}`, /^2 .*nothing to change/);
  });

  it("does not let somebody back in who was struck off while a new token was checked", async () => {
    const { mock, add, json, own, ann, bob } = await withMock("telegram");
    await add(mock.token, "--allow-from", `${ann.id},${bob.id}`);
    const slow = createServer(({ socket }) => {
      void own.call("channels.update", { allow_from: [ann.id] }).then(() => socket.destroy());
    });
    afterTest(() => slow.close());
    await once(slow.listen(0, "127.0.0.1"), "listening");
    const flags = ["--new-token", "--api-url", `http://127.0.0.1:${slow.address().port}`];
    assert.deepEqual((await json(["channels", "update", ...flags], { stdin: mock.token })).allow_from, [ann.id]);
  });

  it("lays the router's rules over each other, and previews without sending", async () => {
    const { mock, add, cli, json, ann, eve } = await withMock("telegram");
    await add(mock.token, "--allow-from", ann.id);
    const router = (...args) => ["channels", "router", ...args];
    const both = await json(router("rules", "add", "--sender", ann.id, "--conversation", mock.group, "--mode", "ask"));
    const group = await json(router("rules", "add", "--conversation", mock.group, "--mode", "plan"));
    assert.deepEqual((await json(router("rules"))).items, [group, both]);

    const preview = async (...args) => (await cli(router("preview", "--sender", ...args))).stdout;
    assert.equal(await preview(eve.id), "It would be ignored. Its sender is not allowed.\n");
    assert.match(await preview(ann.id, "--conversation", mock.group), /does not mention the bot/);
    assert.match(await preview(ann.id, "--conversation", mock.group, "--mention"), /start a run.*Mode +ask/s);
    await json(router("rules", "remove", both.id.slice(0, 8)));
    assert.match(await preview(ann.id, "--conversation", mock.group, "--mention"), /Mode +plan/);
    assert.deepEqual([mock.messages(mock.group), (await json(["channels", "logs"])).items], [[], []]);
  });

  it("logs a stranger's id, and their name as plain text", async () => {
    const { cli, say, eve, logged } = await chatHome();
    say("Hi", { from: { id: eve.id, name: "Eve\u001B[2J" } });
    await logged(1, "ignored");
    const { stdout } = await cli(["channels", "logs"]);
    assert.match(stdout, new RegExp(`${eve.id} \\(Eve.*ignored +Its sender is not allowed`));
    assert.ok(!stdout.includes("\u001B"));
    assert.match((await cli(["channels", "status"])).stdout, /Status +connected/);
  });
});
