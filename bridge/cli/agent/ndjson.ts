import type { Update } from "../../../core/schema/events.ts";
import { type CallItem, type Change, TranscriptReducer } from "../../../core/schema/transcript.ts";

type Line = { type: string } & Record<string, unknown>;

/** Returns a renderer of one run's updates as the events of `--ndjson`. */
export function ndjsonRenderer(): (update: Update) => string {
  const reducer = new TranscriptReducer();
  return (update) => {
    const change = reducer.apply(update);
    const lines = update.type === "run.started" ? startLines(update.model) : change ? toLines(change) : [];
    return lines
      .map(({ type, ...fields }) => `${JSON.stringify({ type, run_id: update.run_id, ...fields })}\n`)
      .join("");
  };
}

function startLines(model: string): Line[] {
  return [status("accepted", "The prompt is stored."), status("in_progress", `Running on ${model}.`)];
}

function toLines(change: Change): Line[] {
  const { item } = change;
  if (item.type === "notice" || item.type === "compaction") return [status("in_progress", item.text)];
  if (item.type === "reply" && item.thread) return [];
  switch (change.type) {
    case "run.finished": {
      const hasFailed = item.status === "failed" || item.status === "interrupted";
      return [{ ...status(hasFailed ? "failed" : change.status, item.text), verification: change.verification }];
    }
    case "delta":
      return change.channel === "text" ? [{ type: "model.token", token: change.text, is_final: false }] : [];
    case "assistant.message":
      if (item.status === "discarded") return [{ type: "model.token", token: "", is_final: false, discard: true }];
      return change.calls.length > 0 || change.incomplete ? [] : [{ type: "model.token", token: "", is_final: true }];
    case "tool.proposed": {
      const { call_id: proposal_id, approval_required } = change;
      const parent_proposal_id = item.thread?.call_id;
      return [{ type: "tool.proposal", proposal_id, parent_proposal_id, approval_required, ...toolOf(change.item) }];
    }
    case "approval.requested": {
      const { call_id: proposal_id, approval_id, summary: request_summary } = change;
      return [{ type: "tool.approval.request", proposal_id, approval_id, request_summary, ...toolOf(change.item) }];
    }
    case "approval.resolved": {
      const { call_id: proposal_id, approval_id, reason, scope: decision_scope } = change;
      const approved = change.decision === "allow";
      return [{ type: "tool.approval.response", proposal_id, approval_id, approved, reason, decision_scope }];
    }
    case "tool.finished": {
      const { call_id: proposal_id, output } = change;
      const success = item.status === "completed";
      return [{ type: "tool.result", proposal_id, success, output_json: { output }, error: success ? null : output }];
    }
    default:
      return [];
  }
}

function status(kind: string, message: string): Line {
  return { type: "run.status", kind, message };
}

function toolOf({ proposal }: CallItem): { tool_name: string; input_json: unknown } {
  return { tool_name: proposal.name, input_json: proposal.input };
}
