import type { JSX } from "preact";
import type { Delta, StoredEvent } from "../../../core/schema/events.ts";
import type { ReplyPart } from "../../../core/schema/model.ts";
import { type Item, toItems } from "../../../core/schema/transcript.ts";
import { ToolCall } from "./tool-call.tsx";

interface Props {
  events: StoredEvent[];
  /** What follows the last event. */
  streaming: Delta[];
  root: string;
}

/** Everything in it is drawn as text, Markdown too. */
export function Transcript({ events, streaming, root }: Props): JSX.Element {
  return (
    <section class="transcript" aria-label="Transcript">
      {toItems(events, streaming).map((item) => (
        <Entry key={item.id} item={item} root={root} />
      ))}
    </section>
  );
}

function Entry({ item, root }: { item: Item; root: string }): JSX.Element | null {
  switch (item.type) {
    case "prompt":
      return <p class="prompt">{item.text}</p>;
    case "reply":
      return item.thread || item.status === "discarded" ? null : <>{item.parts.map(drawPart)}</>;
    case "call":
      return <ToolCall call={item} root={root} />;
    case "subagent":
      return null;
    case "outcome":
      return item.status === "completed" ? null : <p class="warning">{item.text}</p>;
    default:
      return <p class={item.level === "warning" ? "warning" : "quiet"}>{item.text}</p>;
  }
}

function drawPart({ channel, text }: ReplyPart, index: number): JSX.Element {
  if (channel === "text") return <p key={index}>{text}</p>;
  return (
    <details key={index} class="quiet">
      <summary>Thinking</summary>
      <p>{text}</p>
    </details>
  );
}
