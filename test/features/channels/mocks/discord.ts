import { until } from "../../../support/until.ts";
import { discordGateway } from "./discord-gateway.ts";
import { Refusal } from "./server.ts";

const TOKEN = "mock.discord.bot-token";
const BOT = { id: "100000000000000001", name: "palyra" };
const USERS = {
  ann: { id: "100000000000000002", name: "ann" },
  bob: { id: "100000000000000003", name: "bob" },
  eve: { id: "100000000000000004", name: "eve" },
  robot: { id: "100000000000000005", name: "robot" },
};
const GUILD = "300000000000000001";
const CATEGORY = "300000000000000002";
const GROUP = "300000000000000003";
const THREAD = "300000000000000004";
const ROLES = { own: "600000000000000001", robot: "600000000000000002", team: "600000000000000003" };
const LIMIT = 2000;
const FLAG = { suppressEmbeds: 1 << 2, ephemeral: 1 << 6 };
const CALLBACK = { message: 4, deferredUpdate: 6 };

const directOf = (user) => user.id.replace(/^1/, "2");
const CHANNELS = [
  { id: GROUP, type: 0, guild_id: GUILD, parent_id: CATEGORY },
  { id: THREAD, type: 11, guild_id: GUILD, parent_id: GROUP },
  ...Object.values(USERS).map((user) => ({ id: directOf(user), type: 1 })),
];

const FAULTS = {
  tooMany: (seconds) => ({
    status: 429,
    headers: { "retry-after": String(seconds), "x-ratelimit-scope": "shared" },
    json: { message: "You are being rate limited.", retry_after: seconds, global: false },
  }),
  broken: { status: 500, json: { message: "500: Internal Server Error", code: 0 } },
};

function refuse(status, code, message) {
  throw new Refusal(message, { status, json: { code, message } });
}

const malformed = (what) => refuse(400, 50035, `Invalid Form Body: ${what}`);

/** Version 10 of the HTTP API, and the gateway. */
export function discord(world) {
  const gateway = discordGateway(world, { token: TOKEN, user: userOf(BOT) });
  const openInteractions = new Map();
  let count = 0;
  const history = [];
  let repeat;
  const nextId = () => `4${String(++count).padStart(17, "0")}`;

  function deliver(send) {
    repeat = send;
    send();
  }

  function createMessage([channelId], body) {
    const { id, type, parent_id } = knownChannel(channelId);
    if (String(body.nonce ?? "").length > 25) malformed("nonce");
    const twin = body.enforce_nonce && world.posts.find(({ nonce }) => nonce && nonce === body.nonce);
    if (twin) return { json: messageOf(twin) };
    const place = type === 11 ? { conversation: parent_id, thread: id } : { conversation: id };
    const post = { id: nextId(), ...place, nonce: body.nonce, versions: [viewOf(body)] };
    world.posts.push(post);
    gateway.dispatchMessage({ ...messageOf(post), content: body.content });
    return { json: messageOf(post) };
  }

  function editMessage([channelId, id], body) {
    knownChannel(channelId);
    const post = world.posts.find((it) => it.id === id && (it.thread ?? it.conversation) === channelId);
    if (!post) refuse(404, 10008, "Unknown Message");
    // A field that is left out stays as it was.
    const kept = body.components ? {} : { buttons: post.versions.at(-1).buttons };
    post.versions.push({ ...viewOf(body), ...kept });
    gateway.dispatch("MESSAGE_UPDATE", { ...messageOf(post), content: body.content });
    return { json: messageOf(post) };
  }

  /** The newest first. Unlike the gateway's, these do not name their guild. */
  function listMessages([channelId]) {
    knownChannel(channelId);
    const messages = history.filter(({ channel_id }) => channel_id === channelId);
    return { json: messages.toReversed().map((message) => ({ ...message, guild_id: undefined })) };
  }

  function respond([id, token], { type, data }) {
    const presser = token === `token-${id}` && openInteractions.get(id);
    if (!presser) refuse(404, 10062, "Unknown interaction");
    if (type !== CALLBACK.deferredUpdate) {
      if (type !== CALLBACK.message || !(data.flags & FLAG.ephemeral))
        malformed("this mock takes private replies only");
      world.privateReplies.push({ to: presser.id, text: viewOf(data).text });
    }
    openInteractions.delete(id);
    return { status: 204 };
  }

  function gatewayBot() {
    const session_start_limit = { total: 1000, remaining: 999, reset_after: 86_400_000, max_concurrency: 1 };
    return { json: { url: `ws://${world.host}`, shards: 1, session_start_limit } };
  }

  function guildRoles([id]) {
    if (id !== GUILD) refuse(404, 10004, "Unknown Guild");
    const managed = (role, bot) => ({ id: role, name: bot.name, managed: true, tags: { bot_id: bot.id } });
    return { json: [managed(ROLES.own, BOT), managed(ROLES.robot, USERS.robot), { id: ROLES.team, name: "team" }] };
  }

  const withFaults = (write) => (ids, body) => world.faults.around(() => write(ids, body), FAULTS);
  const routes = [
    [/^GET \/users\/@me$/, () => ({ json: userOf(BOT) })],
    [/^GET \/gateway\/bot$/, gatewayBot],
    [/^GET \/guilds\/(\d+)\/roles$/, guildRoles],
    [/^GET \/channels\/(\d+)$/, ([id]) => ({ json: knownChannel(id) })],
    [/^GET \/channels\/(\d+)\/messages$/, listMessages],
    [/^POST \/users\/@me\/channels$/, (_, body) => ({ json: knownChannel(directOf({ id: body.recipient_id })) })],
    [/^POST \/channels\/(\d+)\/messages$/, withFaults(createMessage)],
    [/^PATCH \/channels\/(\d+)\/messages\/(\d+)$/, withFaults(editMessage)],
    [/^POST \/interactions\/(\d+)\/([\w-]+)\/callback$/, respond],
  ];

  return {
    basePath: "/api",
    token: TOKEN,
    bot: BOT,
    users: USERS,
    group: GROUP,
    thread: THREAD,
    limit: LIMIT,
    directOf,
    isConnected: gateway.isConnected,
    accept: gateway.accept,
    drop: gateway.drop,
    redeliver: () => repeat(),

    answer({ method, path, headers, body }) {
      const line = `${method} ${decodeURIComponent(path.replace(/^\/api\/v10|\?.*/g, ""))}`;
      const [pattern, handle] = routes.find(([route]) => route.test(line)) ?? refuse(404, 0, "404: Not Found");
      if (!headers["user-agent"]?.startsWith("DiscordBot (")) refuse(403, 40333, "internal network error");
      if (handle !== respond && headers.authorization !== `Bot ${TOKEN}`) refuse(401, 0, "401: Unauthorized");
      if (body && headers["content-type"] !== "application/json") malformed("content type");
      return handle(pattern.exec(line).slice(1), body && JSON.parse(body));
    },

    say({ from, text, conversation, mention, thread, replyTo, attachment, missedAt }) {
      const message = {
        ...messageOf({ id: nextId(), conversation, thread }),
        author: userOf(from),
        timestamp: new Date(missedAt ?? Date.now()).toISOString(),
        content: mention ? `<@${BOT.id}> ${text}` : text,
        mentions: mention ? [userOf(BOT)] : [],
        attachments: attachment ? [{ id: nextId(), filename: "a.png" }] : [],
        ...(replyTo && { type: 19, referenced_message: messageOf(replyTo) }),
      };
      history.push(message);
      if (!missedAt) deliver(() => gateway.dispatchMessage(message));
      return { conversation, ...(thread && { thread }) };
    },

    async press({ by, post, value }) {
      if (!gateway.isConnected()) throw new Error("Discord tells the presser that the interaction failed");
      const id = nextId();
      const channel = knownChannel(post.thread ?? post.conversation);
      const interaction = {
        id,
        type: 3,
        token: `token-${id}`,
        channel,
        message: messageOf(post),
        data: { component_type: 2, custom_id: value },
        ...(channel.guild_id ? { guild_id: GUILD, member: { user: userOf(by) } } : { user: userOf(by) }),
      };
      openInteractions.set(id, by);
      deliver(() => gateway.dispatch("INTERACTION_CREATE", interaction));
      await until(() => !openInteractions.has(id), "the bot to answer the interaction");
    },

    particular: {
      /** `allowsMessageContent` and `acceptsToken`, for a test to turn off. */
      gatewaySettings: gateway.settings,
      /** How each connection began: "identify" or "resume". */
      greetings: gateway.greetings,
      /** The ids of the roles that Discord made for the bot and for the other bot, and of one for people. */
      roles: ROLES,
      askToReconnect: gateway.askToReconnect,
      expireSession: gateway.expireSession,
      /** Sends a message with these fields, from Ann in the group unless they say otherwise. */
      emit(fields) {
        const message = messageOf({ id: nextId(), conversation: GROUP });
        gateway.dispatchMessage({ ...message, author: userOf(USERS.ann), ...fields });
      },
    },
  };
}

function knownChannel(id) {
  return CHANNELS.find((channel) => channel.id === id) ?? refuse(404, 10003, "Unknown Channel");
}

function userOf(user) {
  return { id: user.id, username: user.name, ...((user === BOT || user === USERS.robot) && { bot: true }) };
}

function messageOf({ id, conversation, thread }) {
  const { id: channel_id, guild_id } = knownChannel(thread ?? conversation);
  const nothing = { content: "", mentions: [], mention_roles: [], attachments: [] };
  return { id, type: 0, channel_id, guild_id, author: userOf(BOT), ...nothing };
}

function viewOf({ content = "", components = [], allowed_mentions: allowed, flags = 0 }) {
  if (content.trim() === "") refuse(400, 50006, "Cannot send an empty message");
  if (content.length > LIMIT) malformed(`content must be ${LIMIT} or fewer in length`);
  const mayPing = !allowed || ["parse", "users", "roles"].some((kind) => allowed[kind]?.length > 0);
  return {
    ...readMarkdown(content),
    buttons: buttonsOf(components),
    pings: mayPing && /@everyone|@here|<@[!&]?\d+>/.test(content),
    unfurls: !(flags & FLAG.suppressEmbeds) && /https?:\/\//.test(content),
  };
}

/** Escapes, code and emphasis, which are what can make text look other than it was meant to. */
function readMarkdown(content) {
  const code = [];
  const markup = /\\([^\w\s]|_)|```(?:[\w+.-]*\n)?([^]+?)\n?```|`([^`]+)`|(\*\*|__|~~|\|\||\*)(.+?)\4/g;
  const text = content.replaceAll(markup, (_, escaped, block, inline, __, emphasised) => {
    if (block) code.push(block);
    return escaped ?? block ?? inline ?? emphasised;
  });
  const visible = (shown) => shown.replaceAll("\u200b", "");
  return { text: visible(text).trim(), code: code.map(visible) };
}

function buttonsOf(rows) {
  if (
    rows.length > 5 ||
    rows.some(({ type, components }) => type !== 1 || !components?.length || components.length > 5)
  ) {
    malformed("components");
  }
  const buttons = rows.flatMap(({ components }) => components);
  if (new Set(buttons.map(({ custom_id }) => custom_id)).size < buttons.length) malformed("custom id duplicated");
  return buttons.map(({ type, style, label, custom_id: value }) => {
    const isWhole = label && label.length <= 80 && value && value.length <= 100;
    if (type !== 2 || ![1, 2, 3, 4].includes(style) || !isWhole) malformed("button");
    return { label, value };
  });
}
