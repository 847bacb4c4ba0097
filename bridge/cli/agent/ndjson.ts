import { describeCompaction, isCompactionEvent } from "../../../core/agent/compaction/wording.ts";
import type { Update } from "../../../core/schema/events.ts";
import { describeOutcome } from "../../../core/schema/run-outcome.ts";

type Line = { type: string } & Record<string, unknown>;

/** Returns a renderer of one run's updates as the events of `--ndjson`. */
export function ndjsonRenderer(): (update: Update) => string {
  let proposed = { tool_name: "", input_json: null as unknown };
  /** The call whose subagent is at work. */
  let parent_proposal_id: string | undefined;

  const toLines = (update: Update): Line[] => {
    if (parent_proposal_id && (update.type === "delta" || update.type === "assistant.message")) return [];
    if (isCompactionEvent(update))
      return [{ type: "run.status", kind: "in_progress", message: describeCompaction(update) }];
    switch (update.type) {
      case "subagent.started":
      case "subagent.finished":
        parent_proposal_id = update.type === "subagent.started" ? update.call_id : undefined;
        return [];
      case "run.started":
        return [
          { type: "run.status", kind: "accepted", message: "The prompt is stored." },
          { type: "run.status", kind: "in_progress", message: `Running on ${update.model}.` },
        ];
      case "notice":
        return [{ type: "run.status", kind: "in_progress", message: update.text }];
      case "run.finished": {
        const kind =
          update.status === "interrupted" || (update.status === "done" && update.limit) ? "failed" : update.status;
        return [{ type: "run.status", kind, message: describeOutcome(update) }];
      }
      case "delta":
        return update.channel === "text" ? [{ type: "model.token", token: update.text, is_final: false }] : [];
      case "assistant.message":
        if (update.incomplete === "discarded")
          return [{ type: "model.token", token: "", is_final: false, discard: true }];
        return update.calls.length > 0 || update.incomplete ? [] : [{ type: "model.token", token: "", is_final: true }];
      case "tool.proposed":
        proposed = { tool_name: update.name, input_json: update.input };
        return [
          {
            type: "tool.proposal",
            proposal_id: update.call_id,
            parent_proposal_id,
            approval_required: update.approval_required,
            ...proposed,
          },
        ];
      case "approval.requested": {
        const { call_id: proposal_id, approval_id, summary: request_summary } = update;
        return [{ type: "tool.approval.request", proposal_id, approval_id, request_summary, ...proposed }];
      }
      case "approval.resolved": {
        const { call_id: proposal_id, approval_id, reason, scope: decision_scope } = update;
        const approved = update.decision === "allow";
        return [{ type: "tool.approval.response", proposal_id, approval_id, approved, reason, decision_scope }];
      }
      case "tool.finished": {
        const { call_id: proposal_id, output } = update;
        const success = update.status === "completed";
        return [{ type: "tool.result", proposal_id, success, output_json: { output }, error: success ? null : output }];
      }
      default:
        return [];
    }
  };

  return (update) =>
    toLines(update)
      .map(({ type, ...fields }) => `${JSON.stringify({ type, run_id: update.run_id, ...fields })}\n`)
      .join("");
}
