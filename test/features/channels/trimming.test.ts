import assert from "node:assert/strict";
import { toIncomingMessage as fromDiscord } from "../../../bridge/chat/discord/incoming.ts";
import { toIncomingMessage as fromSlack } from "../../../bridge/chat/slack/incoming.ts";
import { toIncomingMessage as fromTelegram } from "../../../bridge/chat/telegram/incoming.ts";

const bot = { id: "1", name: "bot" };
const PLATFORMS = {
  Discord: (content) => fromDiscord({ author: { id: "2" }, content, mentions: [] }, { conversation: "3" }, bot),
  Slack: (text) => fromSlack({ event: { type: "message", channel: "D3", ts: "4", user: "2", text } }, bot),
  Telegram: (text) => fromTelegram({ chat: { id: 3, type: "private" }, from: { id: 2 }, text }, bot),
};

describe("a chat message", () => {
  for (const [platform, hear] of Object.entries(PLATFORMS)) {
    it(`from ${platform} is trimmed, but for the end of a patch`, () => {
      assert.equal(hear(" Hello.  ").text, "Hello.");
      assert.equal(hear(" !patch\n+break  ").text, "!patch\n+break  ");
      assert.equal(hear("/patch\n+break  ").text, "/patch\n+break  ");
    });
  }
});
