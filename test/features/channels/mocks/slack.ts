import { until } from "../../../support/until.ts";
import { Refusal } from "./server.ts";

const TOKEN = "xoxb-mock-bot-token";
const APP_TOKEN = "xapp-mock-app-token";
const BOT = { id: "U0PALYRA", name: "palyra" };
const USERS = {
  ann: { id: "U0ANN", name: "ann" },
  bob: { id: "U0BOB", name: "bob" },
  eve: { id: "U0EVE", name: "eve" },
  robot: { id: "U0ROBOT", name: "robot" },
};
const GROUP = "C0GENERAL";
const THREAD = "1800000000.000001";
const LIMIT = 4000;
const ACK_WITHIN_MS = 3000;
/** A private reply is a request of its own, so nothing tells that none is coming. */
const PRIVATE_REPLY_WITHIN_MS = 1000;

const ok = (fields) => ({ json: { ok: true, ...fields } });
const FAULTS = {
  tooMany: (seconds) => ({
    status: 429,
    headers: { "retry-after": String(seconds) },
    json: { ok: false, error: "ratelimited" },
  }),
  broken: { status: 500 },
};

function refuse(error) {
  throw new Refusal(error, { json: { ok: false, error } });
}

const directOf = (user) => user.id.replace("U", "D");

/** The Web API and Socket Mode. */
export function slack(world) {
  let socket;
  let count = 1;
  let lastEnvelopes = [];
  const tickets = new Set();
  const unacknowledged = new Map();
  const history = [];
  const nextTs = (at = Date.now()) => `${(at / 1000).toFixed(3)}${String(++count % 1000).padStart(3, "0")}`;

  function deliver(...envelopes) {
    lastEnvelopes = envelopes;
    return envelopes.map((envelope) => {
      const id = `envelope-${++count}`;
      unacknowledged.set(id, { ...envelope, envelope_id: id, retry_attempt: 0 });
      transmit(id);
      return id;
    });
  }

  /** An event is tried again until it is acknowledged. A press is not. */
  function transmit(id) {
    const envelope = unacknowledged.get(id);
    if (!envelope || !socket) return;
    socket.send(JSON.stringify(envelope));
    if (envelope.type !== "events_api" || ++envelope.retry_attempt > 3) return;
    setTimeout(() => transmit(id), ACK_WITHIN_MS).unref();
  }

  function eventEnvelope(event) {
    return { type: "events_api", payload: { type: "event_callback", event_id: `Ev${++count}`, event } };
  }

  function postMessage(params) {
    const post = { id: nextTs(), conversation: knownChannel(params.channel), thread: params.thread_ts };
    const mayUnfurl = params.unfurl_links !== "false" || params.unfurl_media !== "false";
    world.posts.push({ ...post, versions: [viewOf(params, mayUnfurl)] });
    echo(post, { user: BOT.id, bot_id: "B0PALYRA", text: params.text, ts: post.id, thread_ts: post.thread });
    return ok({ channel: post.conversation, ts: post.id });
  }

  function update(params) {
    const conversation = knownChannel(params.channel);
    const post = world.posts.find((it) => it.conversation === conversation && it.id === params.ts);
    if (!post) refuse("message_not_found");
    // This method has no switch against unfurling, and finds links in `text` unless told not to.
    post.versions.push(viewOf({ parse: "client", ...params }, true));
    echo(post, { subtype: "message_changed", ts: nextTs(), message: { user: BOT.id, text: params.text, ts: post.id } });
    return ok({ channel: conversation, ts: post.id });
  }

  /** A bot is sent its own messages too. */
  function echo({ conversation }, fields) {
    const kept = lastEnvelopes;
    deliver(eventEnvelope({ type: "message", ...channelFields(conversation), ...fields }));
    lastEnvelopes = kept;
  }

  /** Unlike events, these do not name their conversation. */
  function kept({ channel, oldest }, thread) {
    knownChannel(channel);
    return history
      .filter(({ conversation, message }) => conversation === channel && message.thread_ts === thread)
      .map(({ message }) => message)
      .filter(({ ts }) => Number(ts) > Number(oldest));
  }

  const methods = {
    "conversations.history": (params) => ok({ messages: kept(params).toReversed() }),
    "conversations.replies": (params) => ok({ messages: kept(params, params.ts) }),
    "auth.test": () => ok({ user_id: BOT.id, user: BOT.name, bot_id: "B0PALYRA", team_id: "T0MOCK" }),
    "apps.connections.open"() {
      const ticket = `ticket-${++count}`;
      tickets.add(ticket);
      return ok({ url: `ws://${world.host}/link?ticket=${ticket}` });
    },
    "conversations.open"({ users }) {
      const user = Object.values(USERS).find(({ id }) => id === users) ?? refuse("user_not_found");
      return ok({ channel: { id: directOf(user) } });
    },
    "chat.postMessage": (params) => world.faults.around(() => postMessage(params), FAULTS),
    "chat.update": (params) => world.faults.around(() => update(params), FAULTS),
    "chat.postEphemeral"(params) {
      knownChannel(params.channel);
      world.privateReplies.push({ to: params.user ?? refuse("user_not_in_channel"), text: viewOf(params).text });
      return ok({ message_ts: nextTs() });
    },
  };

  return {
    basePath: "/api",
    token: TOKEN,
    appToken: APP_TOKEN,
    bot: BOT,
    users: USERS,
    group: GROUP,
    thread: THREAD,
    limit: LIMIT,
    directOf,
    isConnected: () => socket !== undefined,

    answer({ path, headers, body }) {
      const method = path.replace("/api/", "");
      if (!Object.hasOwn(methods, method)) refuse("unknown_method");
      const token = headers.authorization?.replace("Bearer ", "") ?? refuse("not_authed");
      if (token !== TOKEN && token !== APP_TOKEN) refuse("invalid_auth");
      if ((token === APP_TOKEN) !== (method === "apps.connections.open")) refuse("not_allowed_token_type");
      return methods[method](Object.fromEntries(new URLSearchParams(body)));
    },

    accept(opened, url) {
      if (!tickets.delete(url.searchParams.get("ticket"))) return opened.terminate();
      socket = opened;
      opened.on("close", () => (socket = socket === opened ? undefined : socket));
      opened.on("message", (data) => unacknowledged.delete(JSON.parse(data).envelope_id));
      opened.send(JSON.stringify({ type: "hello", num_connections: 1 }));
      for (const [id, { type }] of unacknowledged) if (type === "events_api") transmit(id);
    },

    say({ from, text: typed, conversation, mention, replyTo, thread = replyTo?.id, attachment, missedAt }) {
      const message = {
        user: from.id,
        user_profile: { name: from.name },
        ...(from === USERS.robot && { bot_id: "B0ROBOT" }),
        text: `${mention ? `<@${BOT.id}> ` : ""}${encode(typed)}`,
        ts: nextTs(missedAt),
        thread_ts: thread,
        parent_user_id: thread && (world.posts.some(({ id }) => id === thread) ? BOT.id : USERS.ann.id),
        ...(attachment && { files: [{ id: "F0FILE" }] }),
      };
      const subtype = attachment ? "file_share" : undefined;
      const events = [{ type: "message", subtype, ...channelFields(conversation), ...message }];
      const inGroup = conversation === GROUP;
      if (mention && inGroup) events.push({ type: "app_mention", channel: conversation, ...message });
      history.push({ conversation, message: { type: "message", subtype, ...message } });
      if (!missedAt) deliver(...events.map(eventEnvelope));
      const answerIn = thread ?? (inGroup ? message.ts : undefined);
      return { conversation, ...(answerIn && { thread: answerIn }) };
    },

    async press({ by, post, value, reply }) {
      if (!socket) throw new Error("Slack shows the presser a warning, since the app is not connected");
      const payload = {
        type: "block_actions",
        user: { id: by.id, username: by.name },
        channel: { id: post.conversation },
        message: { ts: post.id, thread_ts: post.thread },
        actions: [{ type: "button", value, action_ts: nextTs() }],
      };
      const [id] = deliver({ type: "interactive", payload });
      await until(() => !unacknowledged.has(id), "the bot to acknowledge the press");
      const deadline = Date.now() + PRIVATE_REPLY_WITHIN_MS;
      await until(() => reply() || Date.now() > deadline);
    },

    redeliver: () => void deliver(...lastEnvelopes),

    drop() {
      socket?.terminate();
      socket = undefined;
    },

    particular: {
      unacknowledged: () => unacknowledged.size,
      /** Slack does this every few hours. */
      askToReconnect() {
        socket.send(JSON.stringify({ type: "disconnect", reason: "refresh_requested" }));
        socket = undefined;
      },
      /** Sends an event with these fields, a message from Ann in the group unless they say otherwise. */
      emit(fields) {
        deliver(
          eventEnvelope({ type: "message", ...channelFields(GROUP), user: USERS.ann.id, ts: nextTs(), ...fields }),
        );
      },
    },
  };
}

function channelFields(channel) {
  return { channel, channel_type: channel === GROUP ? "channel" : "im" };
}

function knownChannel(id) {
  return [GROUP, ...Object.values(USERS).map(directOf)].includes(id) ? id : refuse("channel_not_found");
}

function encode(typed) {
  const escaped = typed.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  return escaped.replaceAll(/https?:\/\/\S+/g, "<$&>");
}

function viewOf({ text: fallback = "", blocks: json = "[]", parse, link_names }, mayUnfurl) {
  const blocks = JSON.parse(json);
  if (fallback === "" && blocks.length === 0) refuse("no_text");
  if (fallback.length > LIMIT) refuse("msg_too_long");
  if (json.length > 13_000) refuse("msg_blocks_too_long");
  if (blocks.some(({ type, elements }) => !["rich_text", "actions"].includes(type) || !elements?.length)) {
    refuse("invalid_blocks");
  }
  const elementsOf = (kind) => blocks.filter(({ type }) => type === kind).flatMap(({ elements }) => elements);
  const sections = elementsOf("rich_text");
  const leaves = sections.flatMap(({ elements }) => (elements?.length ? elements : refuse("invalid_blocks")));
  if (leaves.some(({ type, text }) => type === "text" && !text)) refuse("invalid_blocks");

  const textOf = ({ elements }) => elements.map(({ text, url }) => text ?? url ?? "").join("");
  const text = sections.map((section) => textOf(section).replace(/\n\n$/, "")).join("\n\n");
  if (text.length > LIMIT) refuse("msg_blocks_too_long");
  const findsNames = parse === "full" || link_names === "true";
  const fallbackPings = /<[!@]/.test(fallback) || (findsNames && /@\w/.test(fallback));
  const fallbackLinks = /<https?:/.test(fallback) || (parse !== "none" && /https?:\/\//.test(fallback));
  return {
    text: sections.length > 0 ? text : fallback,
    code: sections.filter(({ type }) => type === "rich_text_preformatted").map(textOf),
    buttons: buttonsOf(elementsOf("actions")),
    pings: fallbackPings || leaves.some(({ type }) => ["user", "usergroup", "broadcast"].includes(type)),
    unfurls: mayUnfurl && (fallbackLinks || leaves.some(({ type }) => type === "link")),
  };
}

function buttonsOf(elements) {
  if (new Set(elements.map(({ action_id }) => action_id)).size < elements.length) refuse("invalid_blocks");
  return elements.map(({ type, text, value, style = "primary" }) => {
    const hasLabel = text?.type === "plain_text" && text.text.length > 0 && text.text.length <= 75;
    if (type !== "button" || !hasLabel || !["primary", "danger"].includes(style)) refuse("invalid_blocks");
    return { label: text.text, value };
  });
}
