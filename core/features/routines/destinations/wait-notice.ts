import { PalyraError } from "../../../base/errors.ts";
import { sha256 } from "../../../base/sha256.ts";
import { hasDelivery, NOTICE_PREFIX, withdrawNotices } from "../../../platform/outbox/outbox.ts";
import type { Services } from "../../../platform/services.ts";
import type { TriggerEvent } from "../../../schema/trigger.ts";
import type { Wait } from "../../../schema/wait.ts";
import { approversOf, listChannels } from "../../channels/channel.ts";
import { ask, askAbout } from "../../channels/questions.ts";
import { getExecution } from "../executions/records.ts";
import { eventOf, type ExecutionRow } from "../executions/rows.ts";
import { getRoutine } from "../routines.ts";
import { chatOf } from "./chat.ts";
import type { Destination, DestinationOf } from "./destination.ts";
import { messageOf, queueMessage } from "./outbox.ts";

/**
 * Tells each place once that an execution waits, however often it is parked for the same wait. A wait is news under
 * any `mode`, as a failure is. Call it in the transaction that parks the execution.
 */
export function announceWait(services: Services, row: ExecutionRow, wait: Wait): void {
  const { store } = services;
  if (wait.kind === "restart") return;
  const destinations = [...getRoutine(store, row.routine_id).destinations, ...forwardedFor(services, wait)];
  const ofWait = NOTICE_PREFIX + digest([row.id, wait.kind, wait.since, wait.approval_id]);
  withdrawNotices(store, row.id, ofWait);
  for (const destination of destinations) {
    const chat = destination.type === "channel" ? findChat(services, destination, eventOf(row).chat) : undefined;
    const id = ofWait + digest(chat?.key ?? { ...destination, mode: undefined });
    if (wait.approval_id && chat?.ask) chat.ask(wait.approval_id);
    else if (!hasDelivery(store, id)) queueMessage(services, id, destination, messageOf(getExecution(store, row.id)));
  }
}

/** The gateway forwards an approval by itself, after the channel's delay. */
function forwardedFor({ store }: Services, { approval_id }: Wait): Destination[] {
  return (approval_id ? [] : listChannels(store)).flatMap((channel): Destination | [] => {
    const [to] = approversOf(channel);
    const isForwarded = channel.enabled && channel.forward_after_ms !== null && to !== undefined;
    return isForwarded ? { type: "channel", channel: channel.id, to, mode: "always" } : [];
  });
}

interface Chat {
  /** The same for all ways of naming one conversation. */
  key: string[];
  /** Posts an approval with its buttons. Other places get no buttons, and do not see the diff. */
  ask?: (approvalId: string) => void;
}

/** Undefined for a destination that leads nowhere, whose delivery then says why. */
function findChat(
  services: Services,
  destination: DestinationOf<"channel">,
  origin: TriggerEvent["chat"],
): Chat | undefined {
  try {
    const { channel, recipient } = chatOf(services.store, destination, origin);
    if ("user" in recipient) {
      const { user } = recipient;
      const askUser = (id: string): void => ask(services, id, channel.id, recipient, user);
      return { key: [channel.id, user], ask: approversOf(channel).includes(user) ? askUser : undefined };
    }
    const { conversation } = recipient;
    if (origin?.channel !== channel.id || origin.place.conversation !== conversation || !origin.from)
      return { key: [channel.id, conversation] };
    const { place, from } = origin;
    return {
      key: [channel.id, from.inGroup ? conversation : from.sender.id],
      ask: (id) => askAbout(services, id, channel.id, { place, ...from }),
    };
  } catch (error) {
    if (error instanceof PalyraError && error.kind !== "internal") return undefined;
    throw error;
  }
}

function digest(value: unknown): string {
  return sha256(JSON.stringify(value)).slice(0, 16);
}
