import * as z from "zod";
import { asTitle } from "../../schema/action.ts";
import { tool } from "./tool.ts";

export interface Addressee {
  channel: string;
  /** The id of a user or a conversation. */
  to: string;
}

export interface ChatApi {
  /** Fills in what was left out, and throws if no message could go there now. */
  addressee(wanted: Partial<Addressee>): Promise<Addressee>;
  /** Waits for the platform to take it. */
  sendMessage(addressee: Addressee, text: string): Promise<string>;
}

export const sendMessage = tool({
  name: "send_message",
  description: "Send a message to the user's Slack, Discord or Telegram. Not for your answer, and only when asked to.",
  input: z.object({
    text: z.string().trim().min(1).max(10_000),
    channel: z.string().optional().describe("Its name in Palyra, if there are several"),
    to: z.string().optional().describe("Id of a user or conversation. By default the user"),
  }),
  async plan({ text, ...wanted }, { host }) {
    const addressee = await host.addressee(wanted);
    return {
      title: asTitle(`${addressee.channel}/${addressee.to} ${JSON.stringify(text)}`),
      action: { type: "send", ...addressee, text },
      execute: async () => ({ output: await host.sendMessage(addressee, text) }),
    };
  },
});
