import { PalyraError } from "../../base/errors.ts";
import type { ButtonClick } from "../../schema/chat-platform.ts";
import { decideApproval } from "../../services/approvals/decide.ts";
import { findApproval } from "../../services/inbox/inbox.ts";
import { approversOf, type Channel } from "../channels/channel.ts";
import { isLogged, log } from "../channels/log.ts";
import type { FeatureEngine } from "../engine.ts";
import { choicesIn, endingOf } from "./question.ts";
import { isAskedOn } from "./questions.ts";
import { callerOf } from "./start.ts";

/** Decides an approval in the presser's name, if they may. Returns what to tell them where it does not. */
export function handleClick(engine: FeatureEngine, channel: Channel, press: ButtonClick): string | undefined {
  const services = engine.services();
  const { id, sender, conversation } = press;
  const entry = { channel: channel.id, key: `press ${id}`, sender, place: { conversation } };
  if (isLogged(services.store, channel.id, entry.key)) return undefined;
  try {
    log(services, { ...entry, outcome: "decided", reason: decideBy(engine, channel, press) });
    return undefined;
  } catch (error) {
    if (!(error instanceof PalyraError) || error.kind === "internal") throw error;
    log(services, { ...entry, outcome: "refused", reason: `A button was pressed. ${error.message}` });
    return error.message;
  }
}

function decideBy(engine: FeatureEngine, channel: Channel, { sender, value }: ButtonClick): string {
  const { store } = engine.services();
  if (!channel.enabled || !approversOf(channel).includes(sender.id)) {
    throw new PalyraError("denied", "You may not answer approvals here.");
  }
  // A client can send any value, so it must name a button that this channel was really given.
  const [id = "", choiceId] = value.split(":");
  const approval = findApproval(store, id);
  if (approval && approval.status !== "pending")
    throw new PalyraError("precondition", `Too late. ${endingOf(approval)}`);
  const choice = approval && isAskedOn(store, channel.id, id) && choicesIn(approval).find((one) => one.id === choiceId);
  if (!choice) throw new PalyraError("not_found", "That button no longer stands for anything.");

  const { decision, scope } = choice;
  const { status } = decideApproval(engine.contextOf(callerOf(channel, sender)), { id, decision, scope });
  return `The approval ${id.slice(0, 8)} was ${status}, scope ${scope}.`;
}
