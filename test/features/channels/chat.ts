import { until } from "../../support/until.ts";
import { routineHome } from "../routines/home.ts";
import { chatMock } from "./mocks/index.ts";

export { call, heldReply, write } from "../routines/home.ts";
export const shell = (command) => ({ calls: [{ name: "shell", input: { command } }] });

/**
 * A user whose real `gateway run` has a channel on a mock of `provider`. Ann and Bob are allowed, and Eve is not.
 * `settings` are more of the channel's, or a function from the mock's users to them. `args` are the gateway's.
 */
export async function chatHome(provider = "telegram", { settings = {}, args = [], ...options } = {}) {
  const [mock, user] = await Promise.all([chatMock(provider), routineHome(options)]);
  const { ann, bob } = mock.users;
  const stdin = `${mock.token} ${mock.appToken ?? ""}`;
  await user.json(["channels", "add", "--provider", provider, "--api-url", mock.url], { stdin });
  await user.own.call("channels.update", {
    mode: "ask",
    allow_from: [ann.id, bob.id],
    ...(typeof settings === "function" ? settings(mock.users) : settings),
  });
  const standing = async () => (await user.own.call("channels.list", {})).items[0];
  const log = async () => (await user.own.call("channels.logs", { limit: 1000 })).items.toReversed();
  const direct = mock.directOf(ann);

  const chat = {
    ...user,
    ...mock.users,
    mock,
    direct,
    standing,
    /** The oldest first. */
    log,
    outcomes: async () => (await log()).map(({ outcome }) => outcome),
    /** The nth entry of the log, once it has this outcome. */
    logged: (nth, outcome) =>
      until(async () => {
        const entry = (await log())[nth - 1];
        return entry?.outcome === outcome && entry;
      }, `entry ${nth} to be ${outcome}`),
    say: (text, more) => mock.say({ from: ann, text, ...more }),
    texts: (conversation = direct) => mock.messages(conversation).map(({ text }) => text),
    shown: (pattern, conversation = direct) =>
      until(() => mock.messages(conversation).find(({ text }) => pattern.test(text)), `${pattern} in the chat`),
    asked: (conversation = direct) =>
      until(() => mock.messages(conversation).find(({ buttons }) => buttons.length > 0), "buttons in the chat"),
    /** Until no message is open and no post waits. */
    settled: () =>
      until(async () => {
        const { open_messages, unsent } = await standing();
        return open_messages + unsent === 0;
      }),
    start: async () => {
      chat.served = await user.serve(...args);
      await until(async () => (await standing()).status === "connected", "the channel to connect");
      await mock.connected();
    },
    stop: async (signal = "SIGKILL") => {
      chat.served.child.kill(signal);
      await chat.served.child.exited;
    },
  };
  await chat.start();
  return chat;
}

export const promptOf = (request) => request.messages.findLast(({ role }) => role === "user").parts.at(-1);
