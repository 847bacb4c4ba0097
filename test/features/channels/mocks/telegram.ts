import { until } from "../../../support/until.ts";
import { Refusal } from "./server.ts";

const TOKEN = "7000000001:AAmock-telegram-token-0123456789abc";
const BOT = { id: "7000000001", name: "palyra_bot" };
const USERS = {
  ann: { id: "1001", name: "ann" },
  bob: { id: "1002", name: "bob" },
  eve: { id: "1003", name: "eve" },
  robot: { id: "1004", name: "other_bot" },
};
const GROUP = "-1002000000001";
const TOPIC = "7";
const LIMIT = 4096;
const MAX_ENTITIES = 100;
const ENTITY_TYPES = new Set(["bold", "italic", "strikethrough", "code", "pre", "text_link", "text_mention"]);

const ok = (result) => ({ json: { ok: true, result } });
const failure = (status, description, parameters) => ({
  status,
  json: { ok: false, error_code: status, description, parameters },
});
const FAULTS = {
  tooMany: (seconds) => failure(429, `Too Many Requests: retry after ${seconds}`, { retry_after: seconds }),
  broken: failure(500, "Internal Server Error"),
};

function refuse(description, status = 400) {
  throw new Refusal(description, failure(status, description));
}

/** The Bot API with long polling. The group is a forum, and the bot's privacy mode is off. */
export function telegram(world) {
  let unconfirmed = [];
  let lastUpdate;
  let nextUpdateId = 500;
  let nextMessageId = 100;
  /** The `getUpdates` that is being held open. */
  let poll;
  let hasWebhook = false;
  const openQueries = new Map();

  function deliver(update) {
    lastUpdate = { update_id: nextUpdateId++, ...update };
    unconfirmed.push(lastUpdate);
    poll?.end(ok(unconfirmed));
  }

  function getUpdates({ offset = 0, timeout = 0 }, closed) {
    if (hasWebhook) refuse("Conflict: can't use getUpdates method while webhook is active", 409);
    poll?.end(failure(409, "Conflict: terminated by other getUpdates request"));
    unconfirmed = unconfirmed.filter((update) => update.isRepeat || update.update_id >= offset);
    if (unconfirmed.length > 0 || timeout === 0) return served();
    return new Promise((resolve) => {
      const timer = setTimeout(() => held.end(ok([])), timeout * 1000);
      const held = {
        end(response) {
          clearTimeout(timer);
          if (poll === held) poll = undefined;
          resolve(response);
        },
      };
      poll = held;
      closed.addEventListener("abort", () => held.end(ok([])));
    });
  }

  function served() {
    unconfirmed = unconfirmed.map((update) => ({ ...update, isRepeat: undefined }));
    return ok(unconfirmed);
  }

  function sendMessage(params) {
    const conversation = knownChat(params.chat_id);
    const thread = params.message_thread_id?.toString();
    if (thread && (conversation !== GROUP || thread !== TOPIC)) refuse("Bad Request: message thread not found");
    const post = {
      id: String(nextMessageId++),
      conversation,
      thread,
      versions: [viewOf(params)],
      sent: contentOf(params),
    };
    world.posts.push(post);
    return ok(messageOf(post));
  }

  function editMessageText(params) {
    const conversation = knownChat(params.chat_id);
    const post = world.posts.find((it) => it.conversation === conversation && it.id === String(params.message_id));
    if (!post) refuse("Bad Request: message to edit not found");
    if (post.sent === contentOf(params)) return failure(400, "Bad Request: message is not modified");
    post.versions.push(viewOf(params));
    post.sent = contentOf(params);
    return ok(messageOf(post));
  }

  function answerCallbackQuery({ callback_query_id: id, text = "" }) {
    const presser = openQueries.get(id);
    if (!presser) refuse("Bad Request: query is too old and response timeout expired or query ID is invalid");
    if (text.length > 200) refuse("Bad Request: MESSAGE_TOO_LONG");
    if (text) world.privateReplies.push({ to: presser.id, text });
    openQueries.delete(id);
    return ok(true);
  }

  const methods = {
    getMe: () => ok(userOf(BOT)),
    getUpdates,
    sendMessage: (params) => world.faults.around(() => sendMessage(params), FAULTS),
    editMessageText: (params) => world.faults.around(() => editMessageText(params), FAULTS),
    answerCallbackQuery,
  };

  return {
    basePath: "",
    token: TOKEN,
    bot: BOT,
    users: USERS,
    group: GROUP,
    thread: TOPIC,
    limit: LIMIT,
    directOf: (user) => user.id,
    isConnected: () => poll !== undefined,
    accept: (socket) => socket.terminate(),

    answer({ path, body, closed }) {
      const [, token, method] = /^\/bot(\d+:[^/]+)\/(\w+)$/.exec(path) ?? [];
      if (!Object.hasOwn(methods, method)) refuse("Not Found", 404);
      if (token !== TOKEN) refuse("Unauthorized", 401);
      return methods[method](JSON.parse(body), closed);
    },

    say({ from, text: typed, conversation, mention, thread, replyTo, attachment }) {
      const text = mention ? withMention(typed) : typed;
      const entities = [...text.matchAll(/^\/\w+(@\w+)?|(?<!\w)@\w+/g)].map(({ 0: found, index }) => ({
        type: found.startsWith("/") ? "bot_command" : "mention",
        offset: index,
        length: found.length,
      }));
      const topicStart = thread && {
        message_id: Number(thread),
        from: userOf(BOT),
        forum_topic_created: { name: "T" },
      };
      const message = {
        ...messageOf({ id: nextMessageId++, conversation, thread }),
        from: userOf(from),
        reply_to_message: replyTo ? messageOf(replyTo) : topicStart,
        ...(attachment
          ? { document: { file_id: "f" }, caption: text, caption_entities: entities }
          : { text, entities }),
      };
      deliver({ message });
      return { conversation, ...(thread && { thread }) };
    },

    async press({ by, post, value }) {
      const id = String(9_000_000 + nextUpdateId);
      openQueries.set(id, by);
      deliver({ callback_query: { id, from: userOf(by), message: messageOf(post), chat_instance: "1", data: value } });
      await until(() => !openQueries.has(id), "the bot to answer the callback query");
    },

    redeliver() {
      unconfirmed.push({ ...lastUpdate, isRepeat: true });
      poll?.end(served());
    },

    drop: () => poll?.end({ cut: true }),

    particular: {
      setWebhook: () => void (hasWebhook = true),
      /** Sends a message with these fields, from Ann in the group unless they say otherwise. */
      emit(fields) {
        const message = messageOf({ id: nextMessageId++, conversation: GROUP });
        deliver({ message: { ...message, from: userOf(USERS.ann), ...fields } });
      },
    },
  };
}

/** A command names its bot after itself. */
function withMention(text) {
  return text.startsWith("/") ? text.replace(/^\/\w+/, `$&@${BOT.name}`) : `@${BOT.name} ${text}`;
}

function knownChat(id) {
  const chats = [GROUP, ...Object.values(USERS).map((user) => user.id)];
  return chats.includes(String(id)) ? String(id) : refuse("Bad Request: chat not found");
}

function userOf(user) {
  return { id: Number(user.id), is_bot: user.name.endsWith("_bot"), first_name: user.name, username: user.name };
}

function messageOf({ id, conversation, thread }) {
  return {
    message_id: Number(id),
    date: 1_800_000_000,
    from: userOf(BOT),
    chat: { id: Number(conversation), type: conversation === GROUP ? "supergroup" : "private" },
    ...(thread && { message_thread_id: Number(thread), is_topic_message: true }),
  };
}

function contentOf({ text, entities, reply_markup }) {
  return JSON.stringify([text, entities, reply_markup]);
}

function viewOf({ text = "", entities: all = [], parse_mode, link_preview_options, reply_markup }) {
  if (parse_mode) refuse("Bad Request: this mock reads entities, not parse modes");
  if (text.trim() === "") refuse("Bad Request: message text is empty");
  if (!text.isWellFormed()) refuse("Bad Request: text must be encoded in UTF-8");
  if (text.length > LIMIT) refuse("Bad Request: message is too long");
  for (const { type, offset, length, url } of all) {
    const isInside = offset >= 0 && length > 0 && offset + length <= text.length;
    if (!ENTITY_TYPES.has(type) || !isInside) refuse("Bad Request: can't parse entities");
    // As TDLib has it, the host of a web address has a dot or is an IPv6 address.
    const isAddress = url?.startsWith("tg:") || /[.:]/.test(URL.parse(url)?.hostname ?? "");
    if (type === "text_link" && !isAddress) refuse("Bad Request: entity URL is invalid: Wrong HTTP URL");
  }
  const buttons = (reply_markup?.inline_keyboard ?? []).flat().map(({ text: label, callback_data: value }) => {
    if (!label || !value || Buffer.byteLength(value) > 64) refuse("Bad Request: BUTTON_DATA_INVALID");
    return { label, value };
  });

  const entities = all.slice(0, MAX_ENTITIES);
  const literals = entities.filter(({ type }) => type === "code" || type === "pre");
  const isLive = ({ index }) => !literals.some(({ offset, length }) => index >= offset && index < offset + length);
  const holds = (pattern) => [...text.matchAll(pattern)].some(isLive);
  const namesUser = entities.some(({ type, url }) => type === "text_mention" || url?.startsWith("tg://user"));
  const hasLink = holds(/https?:\/\//g) || entities.some(({ type }) => type === "text_link");
  return {
    text: text.trim(),
    code: entities
      .filter(({ type }) => type === "pre")
      .map(({ offset, length }) => text.slice(offset, offset + length)),
    buttons,
    pings: namesUser || holds(/(?<!\w)@\w{3,}/g),
    unfurls: hasLink && link_preview_options?.is_disabled !== true,
  };
}
