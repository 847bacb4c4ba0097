import type { JSX } from "preact";
import type { Delta, StoredEvent } from "../../../core/schema/events.ts";
import type { ReplyPart } from "../../../core/schema/model.ts";
import { byParent, type Item, toItems } from "../../../core/schema/transcript.ts";
import { ToolCall } from "./tool-call.tsx";

interface Props {
  events: StoredEvent[];
  /** What follows the last event. */
  streaming: Delta[];
  root: string;
}

/** Everything in it is drawn as text, Markdown too. */
export function Transcript({ events, streaming, root }: Props): JSX.Element {
  const children = byParent(toItems(events, streaming));
  const within = (parent?: string): JSX.Element[] =>
    (children.get(parent) ?? []).map((item) => <Entry key={item.id} item={item} root={root} inner={within(item.id)} />);
  return (
    <section class="transcript" aria-label="Transcript">
      {within()}
    </section>
  );
}

/** `inner` is what belongs to the item, such as a subagent's calls. */
function Entry({ item, root, inner }: { item: Item; root: string; inner: JSX.Element[] }): JSX.Element | null {
  switch (item.type) {
    case "prompt":
      return <p class="prompt">{item.text}</p>;
    case "reply":
      return item.thread || item.status === "discarded" ? null : <>{item.parts.map(drawPart)}</>;
    case "call":
      return (
        <>
          <ToolCall call={item} root={root} />
          {inner.length > 0 && <div class="inner">{inner}</div>}
        </>
      );
    case "subagent":
      return <>{inner}</>;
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
