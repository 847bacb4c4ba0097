import fc from "fast-check";
import { withAdvice } from "../../core/schema/approval.ts";
import { streamedBy } from "../../core/schema/events.ts";

const text = fc.string({ unit: fc.constantFrom("a", "b ", "\n", "é"), minLength: 1, maxLength: 6 });
const usage = { input_tokens: 9, output_tokens: 1, context_window: 100, cost_usd: 0.5 };
const file = { id: "1", path: "/app/a", operation: "create", moved_from: null, hunks: [] };
const ACTIONS = [
  { type: "command", command: "make", cwd: "/app" },
  { type: "read", how: "file", path: "/app/a" },
  { type: "edit", files: [{ ...file, texts: { before: null, after: "a" } }] },
  { type: "plan", steps: [{ text: "Build", status: "pending" }] },
  { type: "exit_plan", plan: "Build it.", mode: "ask" },
];

const reply = fc.record({
  kind: fc.constant("reply"),
  parts: fc.array(fc.record({ channel: fc.constantFrom("text", "thinking"), text }), { maxLength: 3 }),
  incomplete: fc.constantFrom(undefined, "discarded"),
});
const call = fc.record({
  kind: fc.constant("call"),
  action: fc.constantFrom(...ACTIONS),
  decision: fc.constantFrom(undefined, "allow", "deny"),
  status: fc.constantFrom("completed", "failed"),
  output: fc.option(text, { nil: undefined }),
  asksAboutHost: fc.boolean(),
});
const aside = fc.record({ kind: fc.constantFrom("notice", "compaction") });
const subagent = fc.record({
  kind: fc.constant("subagent"),
  steps: fc.array(fc.oneof(reply, call, aside), { maxLength: 4 }),
});

/** `turns` says whose event comes next. */
const together = fc.record({
  kind: fc.constant("together"),
  steps: fc.array(fc.oneof(call, subagent), { minLength: 2, maxLength: 3 }),
  turns: fc.array(fc.nat(5), { minLength: 5, maxLength: 20 }),
});

/** The stored events of a run, in an order that the loop could have written. */
export const journals = fc.array(fc.oneof(reply, call, aside, subagent, together), { maxLength: 6 }).map((steps) => {
  const ids = { last: 0 };
  const events = [
    { type: "run.started", model: "a/b" },
    { type: "user.message", prompt: [{ type: "text", text: "Go." }] },
    ...steps.flatMap((step) => eventsOf(step, ids)),
    { type: "run.finished", status: "done" },
  ];
  return events.map((event, index) => ({ ...event, seq: 10 + 2 * index, run_id: "run", at: "" }));
});

/** What a watcher gets, with streamed text in pieces of `size`. */
export function updatesOf(events, size = Infinity) {
  return events.flatMap((event, index) => {
    const cursor = { seq: events[index - 1]?.seq ?? 0, offset: 0 };
    const deltas = streamedBy(event).flatMap((delta) => {
      const pieces = size === Infinity ? [delta.text] : delta.text.match(new RegExp(`.{1,${size}}`, "gs"));
      return pieces.map((piece) => ({ ...delta, type: "delta", text: piece, run_id: event.run_id, cursor }));
    });
    return [...deltas, { ...event, cursor: { seq: event.seq, offset: 0 } }];
  });
}

/** The deltas of one stream, as they are stored. */
export function placed(deltas, from = 0) {
  const lengths = deltas.map((delta) => delta.text.length);
  return deltas.map((delta, index) => ({ delta, start: lengths.slice(0, index).reduce((a, b) => a + b, from) }));
}

function eventsOf(step, ids) {
  const { kind, parts, incomplete } = step;
  if (kind === "reply") return [{ type: "assistant.message", parts, calls: [], incomplete, usage }];
  if (kind === "notice") return [{ type: "notice", level: "warning", text: "Careful." }];
  if (kind === "call") return callEvents(step, ids);
  if (kind === "compaction") {
    const sizes = { tokens_before: 90, tokens_after: 10, context_window: 100 };
    return [
      { type: "compaction.started", trigger: "limit" },
      { type: "compaction.finished", ...sizes, usage },
    ];
  }
  if (kind === "together")
    return interleave(
      step.steps.map((inner) => eventsOf(inner, ids)),
      step.turns,
    );
  const call_id = `id${++ids.last}`;
  return [
    ...proposal(call_id, { type: "delegate", task: "Look." }),
    { type: "tool.started", call_id },
    { type: "subagent.started", call_id, title: "Look", task: "Look.", agent: "explore" },
    ...step.steps.flatMap((inner) => eventsOf(inner, ids)).map((event) => ({ ...event, thread: call_id })),
    { type: "subagent.finished", call_id, status: "done" },
    { type: "tool.finished", call_id, status: "completed", output: "A report." },
  ];
}

function interleave(lists, turns) {
  const events = [];
  for (let open = lists; open.length > 0; open = open.filter((list) => list.length > 0)) {
    events.push(open[turns[events.length % turns.length] % open.length].shift());
  }
  return events;
}

function callEvents({ action, decision, status, output, asksAboutHost }, ids) {
  const call_id = `id${++ids.last}`;
  const events = proposal(call_id, action, decision);
  const finished = { type: "tool.finished", call_id };
  if (decision === "deny") return [...events, { ...finished, status: "denied", output: withAdvice("No.", "Stop.") }];
  events.push({ type: "tool.started", call_id });
  const isCommand = action.type === "command";
  if (isCommand && asksAboutHost) {
    const host = `id${++ids.last}`;
    events.push(...proposal(host, { type: "connect", hostname: "a.test", port: 443, command: "make" }, "allow"), {
      type: "tool.finished",
      call_id: host,
      status: "completed",
      output: "Allowed.",
    });
  }
  return [...events, { ...finished, status, output: "It\nended.", streamed: isCommand ? output : undefined }];
}

function proposal(call_id, action, decision) {
  const approval_required = decision !== undefined;
  const proposed = {
    type: "tool.proposed",
    call_id,
    name: action.type,
    input: {},
    title: call_id,
    action,
    approval_required,
  };
  if (!approval_required) return [proposed];
  const approval = { approval_id: `approval-${call_id}`, call_id };
  return [
    proposed,
    { type: "approval.requested", ...approval, summary: call_id },
    { type: "approval.resolved", ...approval, decision, scope: "once", keep: action.type === "edit" ? ["1"] : null },
  ];
}
