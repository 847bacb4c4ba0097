import assert from "node:assert/strict";
import { inspect } from "node:util";
import { toIncomingMessage } from "../../../bridge/chat/telegram/incoming.ts";
import { adapters } from "../../../bridge/protocol-adapters.ts";
import { LocalGateway } from "../../../core/app/local-gateway.ts";
import { PROVIDERS } from "../../../core/schema/chat-platform.ts";
import { withServer } from "../../app/serving.ts";
import { afterTest } from "../../support/cleanup.ts";
import { until } from "../../support/until.ts";
import { chatMock } from "./mocks/index.ts";

const plain = (text) => ({ blocks: [{ type: "plain", text }] });
const prose = (text) => ({ blocks: [{ type: "prose", text }] });
const BUTTONS = [
  { label: "Allow once", value: "a1:allow", style: "primary" },
  { label: "Deny", value: "a1:deny", style: "danger" },
  { label: "Later", value: "a1:later" },
];
const NOISY = [
  "@everyone @here <!channel> <!here> <@U0ANN> <@100000000000000002> <@&300000000000000001> @ann_smith",
  "[Ann](tg://user?id=1001) &lt;!channel&gt; &#64;ann_smith **@bob_jones** [@eve_adams](https://example.com/e)",
  "@**bob_jones** @*bob_jones* ~~@~~bob_jones",
  "https://example.com/a [b](https://example.com/b) <https://example.com/c> ![d](https://example.com/d.png)",
].join("\n");

/** A bot on the mock's platform, with an ear that keeps what it is told. */
async function botOn(mock, { account = {}, bookmark } = {}) {
  const life = new AbortController();
  const platform = await adapters.openChat({ ...mock.account, ...account }, life.signal);
  const told = { connected: [], disconnected: [], heard: [], pressed: [] };
  const chatListener = {
    bookmark,
    connected: (bot) => told.connected.push(bot),
    disconnected: (reason) => told.disconnected.push(reason),
    heard: (message) => told.heard.push(message),
    pressed(press) {
      told.pressed.push(press);
      return press.sender.id === mock.users.eve.id ? "You may not *decide* this." : undefined;
    },
  };
  let listening;
  async function stop() {
    life.abort();
    await listening;
  }
  afterTest(stop);
  return {
    platform,
    chatListener,
    told,
    stop,
    async listen() {
      listening = platform.listen(chatListener);
      await until(() => told.connected.length > 0);
      await mock.connected();
    },
    hears: (text) => until(() => told.heard.find((message) => message.text === text), `the bot to hear "${text}"`),
    texts: () => told.heard.map(({ text }) => text),
  };
}

/** `direct` is Ann's conversation with the bot. `shown` sends a post there, and returns it as she sees it. */
async function chat(provider) {
  const mock = await chatMock(provider);
  const bot = await botOn(mock);
  const direct = { conversation: mock.directOf(mock.users.ann) };
  const latest = () => mock.messages(direct.conversation).at(-1);
  let sent = 0;
  async function shown(post) {
    await bot.platform.send(direct, post, `key-${++sent}`);
    return latest();
  }
  return { mock, bot, platform: bot.platform, direct, latest, shown, ...mock.users };
}

async function listeningChat(provider) {
  const opened = await chat(provider);
  await opened.bot.listen();
  return opened;
}

for (const provider of PROVIDERS) {
  describe(`a bot on ${provider}`, () => {
    it("knows who it is, and where to reach a user", async () => {
      const { mock, platform, bob } = await chat(provider);
      assert.deepEqual(await platform.identify(), mock.bot);
      assert.deepEqual(await platform.directTo(bob.id), { conversation: mock.directOf(bob) });
    });

    it("hears a direct message as it was typed", async () => {
      const { mock, bot, direct, ann } = await listeningChat(provider);
      const text = "is a < b && c > d? See https://example.com/?a=1&b=2";
      mock.say({ from: ann, text });
      const { id: _, ...heard } = await bot.hears(text);
      const flags = { fromBot: false, inGroup: false, mentioned: false, hasAttachment: false };
      assert.deepEqual(heard, { place: direct, sender: ann, text, ...flags });
      assert.deepEqual(bot.told.connected, [mock.bot]);
    });

    it("tells a mention or a reply from other talk in a group", async () => {
      const { mock, bot, platform, ann } = await listeningChat(provider);
      const replyTo = await platform.send({ conversation: mock.group }, plain("Done."), "key");
      mock.say({ from: ann, in: mock.group, text: "lunch?" });
      mock.say({ from: ann, in: mock.group, text: "fix it", mention: true });
      mock.say({ from: ann, in: mock.group, text: "thanks", replyTo });
      const heard = await Promise.all(["lunch?", "fix it", "thanks"].map(bot.hears));
      assert.deepEqual(
        heard.map(({ mentioned }) => mentioned),
        [false, true, true],
      );
      assert.ok(heard.every(({ inGroup }) => inGroup));
      assert.equal(new Set(heard.map(({ id }) => id)).size, 3);
    });

    it("answers in the thread in which it was spoken to", async () => {
      const { mock, bot, platform, ann } = await listeningChat(provider);
      mock.say({ from: ann, in: mock.group, thread: mock.thread, text: "here" });
      const { place, mentioned } = await bot.hears("here");
      assert.deepEqual([place, mentioned], [{ conversation: mock.group, thread: mock.thread }, false]);
      await platform.edit(place, await platform.send(place, plain("One"), "key"), plain("Two"));
      const [{ thread, text }] = mock.messages(mock.group);
      assert.deepEqual([thread, text], [mock.thread, "Two"]);
    });

    it("marks bots and attachments, and does not hear itself", async () => {
      const { mock, bot, platform, direct, shown, ann, robot } = await listeningChat(provider);
      await platform.edit(direct, (await shown(plain("Mine"))).id, plain("Still mine"));
      mock.say({ from: robot, in: mock.group, text: "beep" });
      mock.say({ from: ann, text: "look", attachment: true });
      assert.equal((await bot.hears("beep")).fromBot, true);
      assert.equal((await bot.hears("look")).hasAttachment, true);
      assert.deepEqual(bot.texts(), ["beep", "look"]);
    });

    it("shows plain text and code just as they are", async () => {
      const { shown } = await chat(provider);
      const text = "# rm **/*.ts __init__ `a` ~~b~~ ||c|| <d> &amp; C:\\.git [e](f) 😀";
      const code = "echo '```' \"````\"\n  **a** <b> &lt; \\* 😀";
      const message = await shown({ blocks: [...plain(text).blocks, { type: "code", text: code, language: "sh" }] });
      assert.equal(message.text, `${text}\n\n${code}`);
      assert.deepEqual(message.code, [code]);
    });

    it("renders a model's Markdown", async () => {
      const { shown } = await chat(provider);
      const message = await shown(prose("😀 It is **done**: run `npm test`, ~~not~~ *now*."));
      assert.equal(message.text, "😀 It is done: run npm test, not now.");
    });

    it("lets no text ping or unfurl, when sent or when edited", async () => {
      const { platform, direct, latest, shown } = await chat(provider);
      for (const type of ["prose", "plain", "code"]) {
        const { id } = await shown({ blocks: [{ type, text: NOISY }] });
        await platform.edit(direct, id, { blocks: [{ type, text: `https://example.com/z ${NOISY}` }] });
        const { text, pings, unfurls } = latest();
        assert.deepEqual({ type, pings, unfurls }, { type, pings: false, unfurls: false });
        assert.match(text, /@everyone.*https:\/\/example.com\/a/s);
      }
    });

    it("knows how much a message holds", async () => {
      const { mock, platform, shown } = await chat(provider);
      const [full, over] = [mock.limit, mock.limit + 1].map((length) => plain("x".repeat(length)));
      assert.deepEqual([platform.fits(full.blocks), platform.fits(over.blocks)], [true, false]);
      assert.equal((await shown(full)).text.length, mock.limit);
      await assert.rejects(shown(over), { kind: "denied" });
    });

    it("can send whatever fits, however much markup it has", async () => {
      const { platform, shown } = await chat(provider);
      for (const type of ["prose", "plain", "code"]) {
        const blocksOf = (count) => [{ type, text: '**a** @ann_smith "<&>" ``` '.repeat(count) }];
        let count = 1;
        while (platform.fits(blocksOf(count + 1))) count++;
        assert.equal((await shown({ blocks: blocksOf(count) })).pings, false);
      }
    });

    it("replaces a message's text and buttons, and takes an edit that changes nothing", async () => {
      const { platform, direct, latest, shown } = await chat(provider);
      const { id, buttons } = await shown({ ...plain("May I?"), buttons: BUTTONS });
      assert.deepEqual(
        buttons,
        BUTTONS.map(({ label, value }) => ({ label, value })),
      );
      await platform.edit(direct, id, plain("Allowed."));
      await platform.edit(direct, id, plain("Allowed."));
      assert.deepEqual([latest().id, latest().text, latest().buttons], [id, "Allowed.", []]);
    });

    it("says who pressed a button, and answers that person alone", async () => {
      const { mock, bot, platform, ann, eve } = await listeningChat(provider);
      const place = { conversation: mock.group, thread: mock.thread };
      await platform.send(place, { ...plain("May I?"), buttons: BUTTONS }, "key");
      const [message] = mock.messages(mock.group);
      assert.equal(await mock.press({ by: eve, message, button: "Allow once" }), "You may not *decide* this.");
      assert.equal(await mock.press({ by: ann, message, button: "Deny" }), undefined);
      assert.deepEqual(
        bot.told.pressed.map(({ conversation, sender, value }) => ({ conversation, sender, value })),
        [
          { conversation: mock.group, sender: eve, value: "a1:allow" },
          { conversation: mock.group, sender: ann, value: "a1:deny" },
        ],
      );
      assert.deepEqual([mock.messages(mock.group), mock.refusals], [[message], []]);
    });

    it("gives a message or a press that comes twice the same id", async () => {
      const { mock, bot, shown, ann, eve } = await listeningChat(provider);
      const { heard, pressed } = bot.told;
      mock.say({ from: ann, text: "once" });
      await bot.hears("once");
      mock.redeliver();
      await mock.press({ by: eve, message: await shown({ ...plain("May I?"), buttons: BUTTONS }), button: "Deny" });
      mock.redeliver();
      await until(() => heard.length === 2 && pressed.length === 2);
      assert.deepEqual([heard[1], pressed[1]], [heard[0], pressed[0]]);
    });

    it("connects again, and hears what was said meanwhile", async () => {
      const { mock, bot, ann } = await listeningChat(provider);
      mock.drop();
      mock.say({ from: ann, text: "meanwhile" });
      await bot.hears("meanwhile");
      await until(() => bot.told.connected.length === 2);
      assert.equal(bot.told.disconnected.length, 1);
    });

    it("hears after a restart what was said while it was off", async () => {
      const { mock, bot, ann } = await listeningChat(provider);
      await bot.stop();
      mock.say({ from: ann, text: "while off" });
      const next = await botOn(mock, { bookmark: bot.chatListener.bookmark });
      await next.listen();
      await next.hears("while off");
      assert.deepEqual([bot.told.heard, bot.told.disconnected], [[], []]);
    });

    it("is sent a message again that it could not store", async () => {
      const { mock, bot, ann } = await listeningChat(provider);
      const store = bot.chatListener.heard;
      bot.chatListener.heard = () => {
        bot.chatListener.heard = store;
        throw new Error("The disk is full.");
      };
      mock.say({ from: ann, text: "first" });
      mock.say({ from: ann, text: "second" });
      await Promise.all(["first", "second"].map(bot.hears));
      assert.deepEqual(bot.told.disconnected, ["The disk is full."]);
    });

    it("waits out a rate limit", async () => {
      const { mock, direct, shown } = await chat(provider);
      mock.rateLimit();
      await shown(plain("Patience"));
      assert.deepEqual([mock.messages(direct.conversation).length, mock.refusals], [1, []]);
    });

    it("waits out a rate limit that asks for no time", async () => {
      const { mock, shown } = await chat(provider);
      mock.rateLimit(1, { saidSeconds: 0 });
      await shown(plain("Patience"));
      assert.deepEqual(mock.refusals, []);
    });

    it("gives up the wait when it is closed", async () => {
      const { mock, bot, shown } = await chat(provider);
      mock.rateLimit(3600);
      const refused = assert.rejects(shown(plain("Never")), { kind: "connectivity" });
      await until(() => mock.faultsLeft() === 0);
      await bot.stop();
      await refused;
    });

    it("tries once, and says whether another try may help", async () => {
      const { mock, platform, direct, latest, shown } = await chat(provider);
      mock.failNext();
      await assert.rejects(shown(plain("Lost")), { kind: "connectivity" });
      assert.equal(latest(), undefined);
      const message = await shown(plain("Gone"));
      mock.deleteMessage(message);
      await assert.rejects(platform.edit(direct, message.id, plain("Back")), { kind: "not_found" });
      await assert.rejects(platform.send({ conversation: "404" }, plain("Hello?"), "key"), { kind: "denied" });
    });

    it("stops at a refused token, which it does not repeat", async () => {
      const mock = await chatMock(provider);
      const { platform, chatListener } = await botOn(mock, { account: { token: "1:wrong-secret" } });
      const isRefusal = (error) => error.kind === "auth" && !inspect(error).includes("wrong-secret");
      await assert.rejects(platform.identify(), isRefusal);
      await assert.rejects(platform.listen(chatListener), isRefusal);
    });

    it("keeps the tokens out of what it says when the platform is down", async () => {
      const mock = await chatMock(provider);
      const { platform, chatListener, told } = await botOn(mock);
      const holdsToken = (said) => [mock.token, mock.appToken].some((token) => token && inspect(said).includes(token));
      for (const outage of [{ cut: true }, { status: 502, json: `No route to /bot${mock.token}` }]) {
        mock.goDown(outage);
        await assert.rejects(platform.identify(), (error) => error.kind === "connectivity" && !holdsToken(error));
      }
      void platform.listen(chatListener);
      await until(() => told.disconnected.length > 1);
      assert.equal(holdsToken(told.disconnected), false);
    });

    it("keeps trying through an outage, and then hears what was said in it", async () => {
      const { mock, bot, ann } = await listeningChat(provider);
      const comeBack = mock.goDown();
      mock.drop();
      mock.say({ from: ann, text: "in the dark" });
      await until(() => bot.told.disconnected.length > 1);
      comeBack();
      await bot.hears("in the dark");
    });

    it("works in the built gateway, which loads the libraries as files of their own", async () => {
      const mock = await chatMock(provider);
      const { ann } = mock.users;
      const { env, project, served } = await withServer({ format: null, env: { PALYRA_MODEL: "deterministic/any" } });
      const own = new LocalGateway({ principal: "tester", surface: "test", access: "local" }, env, undefined, adapters);
      afterTest(() => own.close());
      const tokens = [mock.token, mock.appToken].filter(Boolean);
      const channel = { provider, tokens, api_url: mock.url, workspace: project.root, allow_from: [ann.id] };
      await own.call("channels.add", channel);
      const failures = () => served.log.filter((line) => line.includes("channel.failed"));
      await until(() => mock.isConnected() || failures().length > 0);
      assert.deepEqual(failures(), []);
      mock.rateLimit();
      mock.say({ from: ann, text: "hello" });
      await until(() => mock.messages(mock.directOf(ann)).some(({ text }) => text.includes("offline stand-in")));
      assert.deepEqual(mock.refusals, []);
    });

    it("keeps a token that cannot be sent out of its errors", async () => {
      const mock = await chatMock(provider);
      const { platform } = await botOn(mock, { account: { token: "1:wrong\nsecret" } });
      await assert.rejects(platform.identify(), (error) => !inspect(error).includes("secret"));
    });
  });
}

describe("Discord", () => {
  it("resumes its session after a restart, and is not told again what it stored", async () => {
    const { mock, bot, ann } = await listeningChat("discord");
    mock.say({ from: ann, text: "before" });
    await bot.hears("before");
    await bot.stop();
    const next = await botOn(mock, { bookmark: bot.chatListener.bookmark });
    await next.listen();
    assert.deepEqual([mock.greetings, next.texts()], [["identify", "resume"], []]);
  });

  it("starts a new session when the old one has expired", async () => {
    const { mock, bot, ann } = await listeningChat("discord");
    mock.expireSession();
    mock.drop();
    await mock.connected();
    mock.say({ from: ann, text: "anew" });
    await bot.hears("anew");
    assert.deepEqual(mock.greetings, ["identify", "identify"]);
  });

  it("resumes when it is asked to connect again", async () => {
    const { mock, bot, ann } = await listeningChat("discord");
    mock.askToReconnect();
    mock.say({ from: ann, text: "still there?" });
    await bot.hears("still there?");
    assert.deepEqual(mock.greetings, ["identify", "resume"]);
  });

  it("takes a mention of the role that Discord made for it as its own, and no other role's", async () => {
    const { mock, bot } = await listeningChat("discord");
    const { own, robot, team } = mock.roles;
    mock.emit({ content: `<@&${team}> <@&${robot}> lunch?`, mention_roles: [team, robot] });
    mock.emit({ content: `<@&${own}> ask <@&${team}>`, mention_roles: [own, team] });
    await until(() => bot.told.heard.length === 2);
    assert.deepEqual(
      bot.told.heard.map(({ text, mentioned }) => [text, mentioned]),
      [
        [`<@&${team}> <@&${robot}> lunch?`, false],
        [`ask <@&${team}>`, true],
      ],
    );
  });

  it("says how to turn on the Message Content intent", async () => {
    const { mock, bot, platform } = await chat("discord");
    mock.gatewaySettings.allowsMessageContent = false;
    await assert.rejects(platform.listen(bot.chatListener), {
      kind: "denied",
      message: /Turn on Message Content Intent/,
    });
  });

  it("stops when the gateway refuses the token", async () => {
    const { mock, bot, platform } = await chat("discord");
    mock.gatewaySettings.acceptsToken = false;
    await assert.rejects(platform.listen(bot.chatListener), { kind: "auth", message: /refused the bot token/ });
  });

  it("posts once when a try whose answer was lost is repeated", async () => {
    const { mock, platform, direct } = await chat("discord");
    const send = () => platform.send(direct, plain("Once"), "a key of more than twenty-five characters");
    mock.failNext({ afterStoring: true });
    await assert.rejects(send(), { kind: "connectivity" });
    const id = await send();
    assert.deepEqual(
      mock.messages(direct.conversation).map((message) => message.id),
      [id],
    );
  });

  it("takes a sticker or a forwarded message for an attachment", async () => {
    const { mock, bot } = await listeningChat("discord");
    mock.emit({ content: "sticker", sticker_items: [{ id: "700000000000000001" }] });
    mock.emit({ content: "forwarded", message_snapshots: [{ message: { content: "It crashes." } }] });
    for (const text of ["sticker", "forwarded"]) assert.equal((await bot.hears(text)).hasAttachment, true);
  });

  it("skips a pin, takes a webhook for a bot, and gets past a deleted channel", async () => {
    const { mock, bot } = await listeningChat("discord");
    mock.emit({ type: 6, content: "pinned" });
    mock.emit({ channel_id: "300000000000000404", content: "orphan" });
    mock.emit({ webhook_id: "500000000000000001", content: "hook" });
    assert.equal((await bot.hears("hook")).fromBot, true);
    assert.deepEqual(bot.texts(), ["orphan", "hook"]);
  });
});

describe("Slack", () => {
  it("gives a mention's two events one id, and answers in a thread under it", async () => {
    const { mock, bot, ann } = await listeningChat("slack");
    const { thread } = mock.say({ from: ann, in: mock.group, text: "go", mention: true });
    await until(() => mock.unacknowledged() === 0);
    const [message, mention] = bot.told.heard;
    assert.deepEqual(mention, message);
    assert.deepEqual(message.place, { conversation: "C0GENERAL", thread });
  });

  it("acknowledges joins and edits without hearing them", async () => {
    const { mock, bot } = await listeningChat("slack");
    mock.emit({ subtype: "channel_join", text: "joined" });
    mock.emit({ type: "app_mention", text: `<@${mock.bot.id}> edited`, edited: { ts: "1800000001.000000" } });
    await until(() => mock.unacknowledged() === 0);
    assert.deepEqual(bot.told.heard, []);
  });

  it("takes a forwarded message for an attachment, and not a link's preview", async () => {
    const { mock, bot } = await listeningChat("slack");
    mock.emit({ text: "forwarded", attachments: [{ is_share: true, text: "It crashes." }] });
    mock.emit({ text: "linked", attachments: [{ from_url: "https://example.com" }] });
    assert.equal((await bot.hears("forwarded")).hasAttachment, true);
    assert.equal((await bot.hears("linked")).hasAttachment, false);
  });

  it("undoes the links that Slack makes of file names", async () => {
    const { mock, bot } = await listeningChat("slack");
    mock.emit({ text: "fix <http://main.py|main.py> as in <https://example.com/a|the guide>" });
    await bot.hears("fix main.py as in the guide (https://example.com/a)");
  });

  it("spells out where a link leads", async () => {
    const { shown } = await chat("slack");
    const { text } = await shown(prose("## Next\n- read [the guide](https://example.com/a)"));
    assert.equal(text, "Next\n• read the guide (https://example.com/a)");
  });

  it("connects again when asked to", async () => {
    const { mock, bot, ann } = await listeningChat("slack");
    mock.askToReconnect();
    mock.say({ from: ann, text: "still there?" });
    await bot.hears("still there?");
  });

  it("names the app token when that is the one refused or missing", async () => {
    const mock = await chatMock("slack");
    for (const appToken of ["xapp-wrong", undefined]) {
      const { platform, chatListener } = await botOn(mock, { account: { appToken } });
      await assert.rejects(platform.identify(), { kind: "auth", message: /app token/ });
      await assert.rejects(platform.listen(chatListener), { kind: "auth", message: /app token/ });
    }
  });
});

describe("Telegram", () => {
  it("does not take another bot's message of the same number for a repeat", () => {
    const from = { id: 1001, is_bot: false, first_name: "Ann" };
    const message = { message_id: 1, chat: { id: 1001, type: "private" }, from, text: "Hello" };
    assert.notEqual(
      toIncomingMessage(message, { id: "1", name: "old_bot" }).id,
      toIncomingMessage(message, { id: "2", name: "new_bot" }).id,
    );
  });

  it("hears a location, a contact or a poll as an attachment, so that its sender gets an answer", () => {
    const message = { message_id: 1, chat: { id: 1001, type: "private" }, from: { id: 1001, first_name: "Ann" } };
    for (const kind of ["location", "contact", "poll"]) {
      assert.equal(toIncomingMessage({ ...message, [kind]: {} }, { id: "1", name: "bot" })?.hasAttachment, true, kind);
    }
  });

  it("takes a command with its name as a mention, and not one with another bot's", async () => {
    const { mock, bot, ann } = await listeningChat("telegram");
    mock.say({ from: ann, in: mock.group, text: "/new@Palyra_Bot now" });
    mock.say({ from: ann, in: mock.group, text: "/new@palyra_bot2" });
    assert.equal((await bot.hears("/new now")).mentioned, true);
    assert.equal((await bot.hears("/new@palyra_bot2")).mentioned, false);
  });

  it("skips a join, takes somebody who writes as the group for a bot, and a chain of replies for no topic", async () => {
    const { mock, bot } = await listeningChat("telegram");
    mock.emit({ new_chat_members: [{ id: 5, is_bot: false, first_name: "Joe" }] });
    mock.emit({ text: "masked", sender_chat: { id: Number(mock.group), type: "supergroup" }, message_thread_id: 42 });
    const { fromBot, place } = await bot.hears("masked");
    assert.deepEqual([fromBot, place, bot.texts()], [true, { conversation: mock.group }, ["masked"]]);
  });

  it("explains that another program reads the bot's messages", async () => {
    const { mock, bot, platform } = await chat("telegram");
    const refused = assert.rejects(platform.listen(bot.chatListener), { kind: "denied", message: /Another program/ });
    await mock.connected();
    await (await botOn(mock)).listen();
    await refused;
  });

  it("explains that the bot has a webhook", async () => {
    const { mock, bot, platform } = await chat("telegram");
    mock.setWebhook();
    await assert.rejects(platform.listen(bot.chatListener), { kind: "denied", message: /deleteWebhook/ });
  });

  it("spells out a link that Telegram would refuse the whole message for", async () => {
    const { shown } = await chat("telegram");
    const { text } = await shown(prose("[App](http://localhost:3000), <http://ci/1> and [docs](https://example.com)"));
    assert.equal(text, "App (http://localhost:3000), http://ci/1 and docs");
  });

  it("shows markup as it is where it would leave nothing to read", async () => {
    const { shown } = await chat("telegram");
    assert.equal((await shown(prose("[](https://example.com)"))).text, "[](https://example.com)");
  });
});
