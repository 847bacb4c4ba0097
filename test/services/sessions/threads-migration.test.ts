import assert from "node:assert/strict";
import { migrations } from "../../../core/app/migrations.ts";
import { migrate, readFormat } from "../../../core/platform/store/migrate.ts";
import { Store } from "../../../core/platform/store/store.ts";
import { toItems } from "../../../core/schema/transcript.ts";
import { effectiveEvents, toMessages } from "../../../core/services/sessions/history.ts";
import { readEvents } from "../../../core/services/sessions/journal.ts";
import { finishRun } from "../../../core/services/sessions/runs/finish.ts";
import { answered, asked, seeder } from "../../features/archive/seed.ts";
import { afterTest } from "../../support/cleanup.ts";
import { palyraHome } from "../../support/home.ts";

const start = (call_id) => [
  { ...answered(""), calls: [{ id: call_id, name: "delegate", arguments: "{}" }] },
  { type: "tool.proposed", call_id, title: call_id },
  { type: "tool.started", call_id },
];
const delegate = (call_id) => [
  ...start(call_id),
  { type: "subagent.started", call_id, title: "Look", task: "Look." },
  { type: "context", text: "The mode is ask." },
];

/** A store of format 4, whose process was killed after `events` and in the middle of `delta`. */
async function killedIn(events, delta) {
  const home = await palyraHome({ format: null });
  const old = new Store(home.env.PALYRA_STATE_ROOT);
  afterTest(() => old.close());
  migrate(old, migrations.slice(0, 4));
  old.exec(`INSERT INTO sessions (id, project, cwd, mode, created_at, updated_at) VALUES ('s', '/', '/', 'ask', '', '');
    INSERT INTO runs (id, session_id, owner, status, mode, started_at) VALUES ('r', 's', 'gone', 'running', 'ask', '')`);
  for (const event of [asked("Go."), ...events]) {
    old.run(
      "INSERT INTO events (session_id, run_id, type, at, data) VALUES ('s', 'r', ?, '', ?)",
      event.type,
      JSON.stringify(event),
    );
  }
  old.run("INSERT INTO deltas SELECT 's', 0, max(seq), 'r', ? FROM events", JSON.stringify(delta));
  const { services, store } = seeder(home);
  finishRun(services, { sessionId: "s", runId: "r" }, { status: "interrupted" });
  return { old, store, events: readEvents(store, "s", 0) };
}

describe("a store from before threads", () => {
  it("keeps each subagent's words apart from its parent's, also those of one that was killed in mid-reply", async () => {
    const first = [
      ...delegate("a"),
      answered("Inside a."),
      { type: "subagent.finished", call_id: "a", status: "done" },
      { type: "tool.finished", call_id: "a", status: "completed", output: "Report." },
    ];
    const { events } = await killedIn([...first, ...delegate("b")], { channel: "text", text: "Inside b" });
    const replies = toItems(events).filter(({ type, text }) => type === "reply" && text);
    assert.deepEqual(
      replies.map(({ text, thread }) => [text, thread?.call_id]),
      [
        ["Inside a.", "a"],
        ["Inside b", "b"],
      ],
    );
    assert.deepEqual(
      toMessages(effectiveEvents(events)).map(({ role, callId }) => callId ?? role),
      ["user", "assistant", "a", "assistant", "b"],
    );
  });

  it("keeps what a killed command had printed", async () => {
    const { events } = await killedIn(start("a"), { channel: "output", call_id: "a", text: "Half" });
    assert.equal(events.find(({ type }) => type === "tool.finished").streamed, "Half");
  });

  it("is closed to older versions, which would recover it wrongly", async () => {
    const { old, store } = await killedIn(start("a"), { channel: "output", call_id: "a", text: "Half" });
    assert.equal(readFormat(store).min_compatible, 6);
    assert.throws(() => migrate(old, migrations.slice(0, 4)), /written by a newer Palyra/);
  });
});
