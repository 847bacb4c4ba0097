import { PalyraError, toFailure } from "../../base/errors.ts";
import type { Caller } from "../../schema/caller.ts";
import type { Person } from "../../schema/chat-platform.ts";
import { asPrompt, commandIn } from "../../schema/slash-commands.ts";
import { bindSession } from "../../services/sessions/binding.ts";
import { assertIdle } from "../../services/sessions/runs/ownership.ts";
import { type Channel, findChannel } from "../channels/channel.ts";
import { closeMessage, markRunning, type MessageOutcome, type OpenMessage } from "../channels/log.ts";
import { queueText } from "../channels/outbox.ts";
import type { FeatureEngine } from "../engine.ts";
import { type ChatRoute, refusalOf, routeOf } from "./router.ts";

/** Without it, the model would guess what "this" means. */
const UNREAD_ATTACHMENT = "[The message has an attachment, which you cannot see. If you need it, ask for it as text.]";

/** Who somebody in a chat is to the audit log. */
export function callerOf({ id, provider }: Channel, person: Person): Caller {
  return { principal: `${provider}:${person.id}`, surface: `channel:${id}`, access: "approver" };
}

/** Starts a queued message's run, or else closes the message and tells its sender why. */
export async function startMessage(engine: FeatureEngine, { seq, channel: name, heard }: OpenMessage): Promise<void> {
  const services = engine.services();
  const { store } = services;
  const close = (outcome: MessageOutcome, answer: string, reason?: string): void =>
    store.transaction(() => {
      if (closeMessage(store, seq, outcome, reason)) queueText(services, name, heard.place, answer);
    });
  try {
    const channel = findChannel(store, name);
    // Its sender may have been struck off while it waited.
    const refusal = refusalOf(channel, heard);
    if (refusal) return void closeMessage(store, seq, "ignored", refusal);

    const route = routeOf(services, channel, heard);
    const reset = commandIn(heard.text) === "new";
    const caller = callerOf(channel, heard.sender);
    const session = store.transaction(() => {
      const bound = bindSession(engine.contextOf(caller), {
        cwd: route.workspace,
        key: route.session_key,
        mode: route.mode,
        system_prompt: { mode: "append", text: briefingFor(channel) },
        require_existing: false,
        reset,
      });
      // It takes the binding back, whose mode would otherwise hold for a run that was started elsewhere.
      assertIdle(store, bound.id);
      return bound;
    });
    if (reset) return close("command", "I have forgotten this conversation.");

    const texts = [asPrompt(heard.text), ...(heard.hasAttachment ? [UNREAD_ATTACHMENT] : [])];
    const prompt = texts.map((text) => ({ type: "text" as const, text }));
    const runner = await engine.runner();
    await runner.start(
      { session_id: session.id, prompt, model: route.model ?? undefined },
      {
        caller,
        onClaim({ run_id, cursor }) {
          const run = { sessionId: session.id, runId: run_id, afterSeq: cursor.seq };
          if (!markRunning(store, seq, run, describeRoute(route))) throw new PalyraError("denied", "It was stopped.");
        },
      },
    );
  } catch (error) {
    const { message } = toFailure(error);
    close("failed", `I could not start on that. ${message}`, message);
  }
}

function describeRoute({ workspace, mode, model, rules }: ChatRoute): string {
  const byRules = rules.length > 0 ? `, by the rule ${rules.map((id) => id.slice(0, 8)).join(" and ")}` : "";
  return `In ${workspace}, mode ${mode}${model ? `, model ${model}` : ""}${byRules}.`;
}

function briefingFor({ provider }: Channel): string {
  return `The user writes from ${provider}, perhaps on a phone, and cannot open files. Answer briefly, with no tables.`;
}
