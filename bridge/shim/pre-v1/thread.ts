import type {
  PermissionOption,
  RequestPermissionRequest,
  RequestPermissionResponse,
  SessionUpdate,
  ToolCallContent,
  ToolCallLocation,
  ToolCallUpdate,
  ToolKind,
} from "@agentclientprotocol/sdk";
import { createPatch } from "diff";
import * as z from "zod";
import { validate } from "../../../core/base/errors.ts";
import { fenced } from "../../../core/base/text.ts";
import type { Wire } from "./wire.ts";

const STATUSES = { pending: undefined, in_progress: "running", completed: "finished", failed: "error" } as const;

const Pushed = z.object({ id: z.int() });
const Confirmed = Pushed.extend({
  outcome: z.enum(["allow", "alwaysAllow", "alwaysAllowMcpServer", "alwaysAllowTool", "reject", "cancel"]),
});

interface Call {
  state: ToolCallUpdate;
  /** The client numbers the calls. Undefined if it refused the card. */
  id?: Promise<number | undefined>;
  /** The user has not answered, and never may: an approval can be cancelled, or decided elsewhere. */
  isAsking?: boolean;
}

/** The conversation as a 0.0.x client shows it. */
export class Thread {
  showsPlans = false;
  readonly #wire: Wire;
  readonly #calls = new Map<string, Call>();
  #shown: Promise<void> = Promise.resolve();

  constructor(wire: Wire) {
    this.#wire = wire;
  }

  /** Resolves once all that has come so far is sent. */
  get shown(): Promise<void> {
    return this.#shown;
  }

  /** Updates keep their order, though some must wait for the id of a card. */
  show(update: SessionUpdate): void {
    this.#shown = this.#shown.then(() => this.#send(update));
  }

  async confirm({ toolCall, options }: RequestPermissionRequest): Promise<RequestPermissionResponse> {
    await this.#shown;
    // The client cannot show a rule that lasts, so its "always" holds for the session.
    const always = options.find(({ optionId }) => optionId === "allow-session");
    const question = { ...toCard(toolCall), confirmation: toConfirmation(toolCall, always) };
    const answer = this.#wire
      .request("requestToolCallConfirmation", question)
      .then((result) => validate(Confirmed, result, "the confirmation"));
    const call = this.#calls.get(toolCall.toolCallId) ?? { state: toolCall };
    call.isAsking = true;
    call.id = idOf(answer).finally(() => (call.isAsking = false));

    const { outcome } = await answer;
    if (outcome === "cancel") return { outcome: { outcome: "cancelled" } };
    const allowed = outcome !== "allow" && always ? always.optionId : "allow-once";
    return { outcome: { outcome: "selected", optionId: outcome === "reject" ? "reject-once" : allowed } };
  }

  async #send(update: SessionUpdate): Promise<void> {
    switch (update.sessionUpdate) {
      case "agent_message_chunk":
      case "agent_thought_chunk": {
        if (update.content.type !== "text") return;
        const key = update.sessionUpdate === "agent_message_chunk" ? "text" : "thought";
        return this.#wire.tell("streamAssistantMessageChunk", { chunk: { [key]: update.content.text } });
      }
      case "plan":
        if (this.showsPlans) this.#wire.tell("updatePlan", { entries: update.entries });
        return;
      case "tool_call":
      case "tool_call_update":
        return this.#updateCall(update);
      default:
        return;
    }
  }

  async #updateCall(update: ToolCallUpdate): Promise<void> {
    const call = this.#calls.get(update.toolCallId) ?? { state: update };
    call.state = { ...call.state, ...update };
    const status = STATUSES[call.state.status ?? "pending"];
    if (status === "finished" || status === "error") this.#calls.delete(update.toolCallId);
    else this.#calls.set(update.toolCallId, call);
    // A confirmation makes a card of its own, and until the call starts, one may still come.
    if (!status) return;

    const content = toContent(call.state.content);
    call.id ??= idOf(this.#wire.request("pushToolCall", toCard(call.state)));
    const sent = call.id.then((toolCallId) => {
      if (toolCallId !== undefined) this.#wire.tell("updateToolCall", { toolCallId, status, content });
    });
    if (!call.isAsking) await sent;
  }
}

function idOf(response: Promise<unknown>): Promise<number | undefined> {
  return response.then((result) => Pushed.parse(result).id).catch(() => undefined);
}

type Content =
  | { type: "markdown"; markdown: string }
  | { type: "diff"; path: string; oldText: string | null; newText: string };

interface Card {
  label: string;
  icon: string;
  content: Content | null;
  locations: ToolCallLocation[];
}

type Confirmation = { description: string } & (
  | { type: "edit" | "other" }
  | { type: "execute"; command: string; rootCommand: string }
);

const ICONS: Partial<Record<ToolKind, string>> = {
  read: "fileSearch",
  search: "regex",
  edit: "pencil",
  delete: "pencil",
  move: "folder",
  execute: "terminal",
  think: "lightBulb",
  fetch: "globe",
};

const CommandInput = z.object({ command: z.string().trim() });

export function toCard({ title, kind, content, locations }: ToolCallUpdate): Card {
  const icon = ICONS[kind ?? "other"] ?? "hammer";
  return { label: title ?? "", icon, content: toContent(content), locations: locations ?? [] };
}

/** A card holds one item. Several become one text, since the user must see all that they approve. */
function toContent(items: ToolCallUpdate["content"]): Content | null {
  const [first, second] = items ?? [];
  if (!items || !first) return null;
  if (first.type === "diff" && !second) {
    return { type: "diff", path: first.path, oldText: first.oldText ?? null, newText: first.newText };
  }
  return { type: "markdown", markdown: items.map(toMarkdown).join("\n\n") };
}

/** The client words its own buttons, so the description says what its "always" would grant. */
function toConfirmation({ kind, rawInput }: ToolCallUpdate, always?: PermissionOption): Confirmation {
  const description = `To always allow means: ${always?.name ?? "Allow once, as no rule can cover this"}.`;
  const command = CommandInput.safeParse(rawInput).data?.command;
  if (kind === "execute" && command) {
    return { type: "execute", command, rootCommand: command.replace(/\s.*/s, ""), description };
  }
  return { type: kind === "edit" || kind === "delete" ? "edit" : "other", description };
}

function toMarkdown(item: ToolCallContent): string {
  if (item.type === "diff") return fenced(createPatch(item.path, item.oldText ?? "", item.newText), "diff");
  return item.type === "content" && item.content.type === "text" ? item.content.text : "";
}
