import { PalyraError, toFailure } from "../../../base/errors.ts";
import { addDelivery, attachToExecution } from "../../../platform/outbox/outbox.ts";
import type { Services } from "../../../platform/services.ts";
import type { Store } from "../../../platform/store/store.ts";
import type { TriggerEvent } from "../../../schema/trigger.ts";
import { blocksOf } from "../../channels/blocks.ts";
import { type Channel, findChannel, obstacleOf } from "../../channels/channel.ts";
import { queuePost, type Recipient } from "../../channels/outbox.ts";
import { readAddress, recipientAt } from "../../channels/send.ts";
import { eventOf, getRow } from "../executions/rows.ts";
import type { DestinationOf } from "./destination.ts";
import type { Message } from "./outbox.ts";
import { bodyOf } from "./wording.ts";

/** Queues a result as a post. One that has nowhere to go is a failed delivery, and one that must wait says why. */
export function postToChat(
  services: Services,
  id: string,
  destination: DestinationOf<"channel">,
  message: Message,
): void {
  const { store } = services;
  try {
    const { channel, recipient } = chatOf(store, destination, eventOf(getRow(store, message.id)).chat);
    const heading = { type: "plain" as const, text: `${message.routine_name}: ${message.status}` };
    queuePost(services, id, channel.id, recipient, { blocks: [heading, ...blocksOf(bodyOf(message))] });
    attachToExecution(store, id, message.id, obstacleOf(services, channel));
  } catch (error) {
    if (!(error instanceof PalyraError) || error.kind === "internal") throw error;
    const delivery = { id, destination: JSON.stringify(destination), message: "{}" };
    addDelivery(services, delivery, message.id, toFailure(error).message);
  }
}

/** Unless the destination says otherwise, a result goes back to where the message that asked for it came from. */
export function chatOf(
  store: Store,
  destination: DestinationOf<"channel">,
  origin?: TriggerEvent["chat"],
): { channel: Channel; recipient: Recipient } {
  const channel = findChannel(store, destination.channel ?? origin?.channel);
  if (destination.to === undefined && origin?.channel === channel.id) return { channel, recipient: origin.place };
  return { channel, recipient: recipientAt(channel, readAddress(channel, destination.to)) };
}
