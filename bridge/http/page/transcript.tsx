import type { JSX } from "preact";
import { describeCompaction, isCompactionEvent } from "../../../core/agent/compaction/wording.ts";
import type { Delta, PromptPart, StoredEvent } from "../../../core/schema/events.ts";
import { describeOutcome } from "../../../core/schema/run-outcome.ts";
import { type Call, ToolCall } from "./tool-call.tsx";

interface Props {
  events: StoredEvent[];
  /** What follows the last event. */
  streaming: Delta[];
  root: string;
}

/** Everything in it is drawn as text, Markdown too. */
export function Transcript({ events, streaming, root }: Props): JSX.Element {
  const calls = new Map<string, Call>();
  const callOf = (id: string): Call => calls.get(id) ?? {};
  const addOutput = ({ call_id, text }: { call_id: string; text: string }): void => {
    calls.set(call_id, { ...callOf(call_id), live: (callOf(call_id).live ?? "") + text });
  };
  for (const event of events) {
    if (event.type === "approval.requested") calls.set(event.call_id, { ...callOf(event.call_id), asked: event });
    if (event.type === "approval.resolved") calls.set(event.call_id, { ...callOf(event.call_id), answer: event });
    if (event.type === "tool.finished") calls.set(event.call_id, { ...callOf(event.call_id), result: event });
    if (event.type === "tool.output") addOutput(event);
  }
  for (const delta of streaming) if (delta.channel === "output") addOutput(delta);
  return (
    <section class="transcript" aria-label="Transcript">
      {events.map((event) =>
        event.type === "tool.proposed" ? (
          <ToolCall key={event.seq} proposal={event} root={root} {...callOf(event.call_id)} />
        ) : (
          <Entry key={event.seq} event={event} />
        ),
      )}
      <Reply parts={streaming} />
    </section>
  );
}

function Entry({ event }: { event: StoredEvent }): JSX.Element | null {
  if (isCompactionEvent(event)) return <p class="quiet">{describeCompaction(event)}</p>;
  switch (event.type) {
    case "user.message":
      return <p class="prompt">{event.prompt.map(textOf).join("\n")}</p>;
    case "assistant.message":
      return event.incomplete === "discarded" ? null : <Reply parts={event.parts} />;
    case "notice":
      return <p class={event.level === "warning" ? "warning" : "quiet"}>{event.text}</p>;
    case "subagent.finished":
      return <p class="quiet">The subagent's work ends here.</p>;
    case "run.finished":
      return event.status === "done" && !event.limit ? null : <p class="warning">{describeOutcome(event)}</p>;
    default:
      return null;
  }
}

function Reply({ parts }: { parts: Delta[] }): JSX.Element {
  return (
    <>
      {parts.map(({ channel, text }, index) => {
        if (channel === "text") return <p key={index}>{text}</p>;
        return (
          channel === "thinking" && (
            <details key={index} class="quiet">
              <summary>Thinking</summary>
              <p>{text}</p>
            </details>
          )
        );
      })}
    </>
  );
}

function textOf(part: PromptPart): string {
  return part.type === "text" ? part.text : `[${part.type === "image" ? "an image" : part.uri}]`;
}
