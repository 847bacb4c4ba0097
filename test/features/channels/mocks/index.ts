import assert from "node:assert/strict";
import { until } from "../../../support/until.ts";
import { discord } from "./discord.ts";
import { Faults } from "./faults.ts";
import { loopbackServer } from "./server.ts";
import { slack } from "./slack.ts";
import { telegram } from "./telegram.ts";

const PLATFORMS = { discord, slack, telegram };

/**
 * A chat platform on loopback that speaks its documented protocol, and the people who use it. It ends with the test.
 *
 * `bot` and each of `users` is `{ id, name }`; `robot` is another bot. `group` is a conversation, `thread` a thread in
 * it, and `limit` the most characters that a message holds.
 */
export async function chatMock(provider) {
  /** Each of `posts` is `{ id, conversation, thread, versions }`, a version being what a reader saw. */
  const world = {
    host: "",
    posts: [],
    refusals: [],
    privateReplies: [],
    faults: new Faults(),
    outage: undefined,
  };
  const platform = PLATFORMS[provider](world);
  const answer = (request) => world.outage ?? platform.answer(request);
  world.host = await loopbackServer({ answer, accept: platform.accept, refusals: world.refusals });
  const { token, appToken, bot, users, group, thread, limit, directOf } = platform;
  const url = `http://${world.host}${platform.basePath}`;
  const postOf = (message) => world.posts.find(({ id }) => id === (message.id ?? message));

  return {
    provider,
    url,
    token,
    appToken,
    account: { provider, token, appToken, apiUrl: url },
    bot,
    users,
    group,
    thread,
    limit,
    directOf,
    /** Why each request was turned away, apart from the faults that the test asked for. */
    refusals: world.refusals,
    /** Each `{ to, text }` that only the presser of a button was shown. */
    privateReplies: world.privateReplies,
    /** What only this platform can do. */
    ...platform.particular,

    isConnected: platform.isConnected,
    connected: () => until(platform.isConnected, `the bot to connect to ${provider}`),

    /**
     * Direct, unless it is `in` a group. `replyTo` is a message of the bot's. Returns where the answer belongs.
     * On Discord and Slack, `missedAt` is the time of one that the platform gave up delivering, and only keeps.
     */
    say({ from, text, in: conversation = directOf(from), replyTo, ...rest }) {
      return platform.say({ from, text, conversation, replyTo: replyTo && postOf(replyTo), ...rest });
    },

    /** Delivers the last message or press once more, as the platform does when it missed the acknowledgement. */
    redeliver: platform.redeliver,

    /**
     * The bot's messages in a conversation and its threads, oldest first, as a reader sees them now:
     * `{ id, thread, text, code, buttons, edits, pings, unfurls }`. `text` includes the `code` blocks, which are
     * strings. A button is `{ label, value }`. `pings` and `unfurls` say whether any version of the message could.
     */
    messages(conversation) {
      const posts = world.posts.filter((post) => post.conversation === conversation);
      return posts.map(({ id, thread, versions }) => ({
        id,
        thread,
        edits: versions.length - 1,
        ...versions.at(-1),
        pings: versions.some(({ pings }) => pings),
        unfurls: versions.some(({ unfurls }) => unfurls),
      }));
    },

    /**
     * Presses the button with this label, and waits for the bot to acknowledge it. Returns what the presser alone is
     * shown, if anything. A `message` that was read before an edit stands for a screen that is out of date.
     */
    async press({ by, message, button: label }) {
      const button = message.buttons.find((candidate) => candidate.label === label);
      assert.ok(button, `The message has no button "${label}"`);
      const before = world.privateReplies.length;
      const reply = () => world.privateReplies.slice(before).find(({ to }) => to === by.id)?.text;
      await platform.press({ by, post: postOf(message), value: button.value, reply });
      return reply();
    },

    /** Cuts the connection without a goodbye. */
    drop: platform.drop,
    /** Answers the next post or edit with a 429, and refuses any that comes before the time is up, whatever it said. */
    rateLimit: (seconds = 1, { saidSeconds = seconds } = {}) => world.faults.add({ seconds, saidSeconds }),
    /** Gives every HTTP request this response, or hangs up on it. Returns what ends the outage. */
    goDown(response = { cut: true }) {
      world.outage = response;
      return () => void (world.outage = undefined);
    },
    /** Answers the next post or edit with a 500. With `afterStoring`, the message arrives all the same. */
    failNext: ({ afterStoring = false } = {}) => world.faults.add({ afterStoring }),
    faultsLeft: () => world.faults.left,
    deleteMessage: (message) => void world.posts.splice(world.posts.indexOf(postOf(message)), 1),
  };
}
