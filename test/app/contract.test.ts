import assert from "node:assert/strict";
import { isDeepStrictEqual } from "node:util";
import { SessionEvent } from "../../core/schema/events.ts";
import { gatewayOf, updatesUntil } from "../support/gateway.ts";
import { palyraHome } from "../support/home.ts";
import { until } from "../support/until.ts";
import { say, shell, textOf, withServer } from "./serving.ts";

const files = { "a.txt": "alpha" };
const KINDS = {
  LocalGateway: () => palyraHome({ files }).then((user) => ({ ...user, gateway: gatewayOf(user) })),
  RemoteGateway: () => withServer({ files }).then((user) => ({ ...user, gateway: user.remote })),
};

for (const [kind, open] of Object.entries(KINDS)) {
  describe(`the contract of ${kind}`, () => {
    async function started(replies, request = {}) {
      const user = await open();
      const { gateway, server, project } = user;
      const { id } = await gateway.call("sessions.open", { cwd: project.root });
      server.script(...replies);
      const { run_id, cursor } = await gateway.startRun({ session_id: id, prompt: say("Go."), ...request });
      return {
        ...user,
        id,
        run_id,
        cursor,
        upTo: (type) => updatesUntil(gateway, id, cursor, (update) => update.type === type),
      };
    }

    it("resumes from any cursor with no gap and no repeat, after the deltas have been replaced", async () => {
      const { gateway, id, upTo } = await started([
        { thinking: "T", text: ["a", "😀", "c"], paceMs: 25, calls: [{ name: "read_file", input: { path: "a.txt" } }] },
        { text: ["d", "e"], paceMs: 25 },
      ]);
      const [live, second] = await Promise.all([upTo("run.finished"), upTo("run.finished")]);
      assert.deepEqual([textOf(live), textOf(second)], ["Ta😀cde", "Ta😀cde"]);
      for (const [index, update] of live.slice(0, -1).entries()) {
        const rest = await updatesUntil(gateway, id, update.cursor);
        assert.equal(textOf([...live.slice(0, index + 1), ...rest]), "Ta😀cde");
        if (update.type !== "delta") SessionEvent.parse(update);
      }
    });

    it("keeps several open streams apart, and resumes each from a cursor", async () => {
      const explore = (id) => ({ id, name: "delegate", input: { task: `Say ${id}.`, agent: "explore" } });
      const printing = { id: "c", name: "shell", input: { command: "echo c1; sleep 0.1; echo c2; sleep 60" } };
      const say12 = ({ messages }) => {
        const [, id] = /Say (\w)\./.exec(JSON.stringify(messages[0]));
        return { text: [`${id}1`, `${id}2`], paceMs: 50, hang: true };
      };
      const { gateway, id, run_id, cursor } = await started([
        { calls: [explore("a"), explore("b"), printing] },
        say12,
        say12,
      ]);
      const WHOLE = { a: "a1a2", b: "b1b2", c: "c1\nc2\n" };
      const isWhole = ({ cursor: { offsets } }) => isDeepStrictEqual(offsets, { a: 4, b: 4, c: 6 });
      const byStream = (updates) => {
        const of = (name) => textOf(updates.filter(({ thread, call_id }) => (call_id || thread) === name));
        return { a: of("a"), b: of("b"), c: of("c") };
      };
      const live = await updatesUntil(gateway, id, cursor, isWhole);
      const assertResumes = async (isLast) => {
        for (const [index, update] of live.slice(0, -1).entries()) {
          const rest = await updatesUntil(gateway, id, update.cursor, isLast);
          assert.deepEqual(byStream([...live.slice(0, index + 1), ...rest]), WHOLE);
        }
      };
      await assertResumes(isWhole);
      await gateway.cancel(run_id);
      await assertResumes(({ type }) => type === "run.finished");
    });

    it("gives the events that the store has, and ends a watch that does not follow or is aborted", async () => {
      const prompt = [
        ...say("Go."),
        { type: "resource", uri: "x:y", text: "z" },
        { type: "link", uri: "x:z", name: "n" },
      ];
      const { gateway, id, cursor, upTo } = await started([{ text: "Done." }], { prompt });
      await upTo("run.finished");
      const seen = [];
      const stop = new AbortController();
      for await (const { cursor: _, ...update } of gateway.watch(
        { session_id: id, after: cursor, follow: false },
        stop.signal,
      )) {
        if (update.type !== "delta") seen.push(update);
      }
      assert.deepEqual(seen, (await gateway.call("sessions.export", { id })).events);
      assert.deepEqual(seen[1].prompt, prompt);
      for await (const _ of gateway.watch({ session_id: id, after: cursor, follow: true }, stop.signal)) stop.abort();
    });

    it("steers a run, even one that is giving its last reply, and refuses once it has ended", async () => {
      let release;
      const held = () => new Promise((resolve) => (release = () => resolve({ text: "First." })));
      const { gateway, run_id, upTo } = await started([held, { text: "Second." }]);
      await until(() => release);
      await gateway.steer(run_id, say("Also this."));
      release();
      assert.equal(textOf(await upTo("run.finished")), "First.Second.");
      await assert.rejects(gateway.steer(run_id, say("Late.")), { kind: "precondition" });
    });

    it("refuses a second run, cancels the first, and takes a second cancel as nothing", async () => {
      const { gateway, id, run_id, upTo } = await started([{ text: "Half", hang: true }]);
      await upTo("delta");
      await assert.rejects(gateway.startRun({ session_id: id, prompt: say("More.") }), { kind: "precondition" });
      await gateway.cancel(run_id);
      assert.equal((await upTo("run.finished")).at(-1).status, "cancelled");
      await gateway.cancel(run_id);
    });

    it("takes the first answer to an approval, and streams the command's output", async () => {
      const { gateway, upTo } = await started([shell("echo out; touch x"), { text: "Done." }]);
      const { approval_id: id, call_id } = (await upTo("approval.requested")).at(-1);
      await gateway.call("approvals.decide", { id, decision: "allow" });
      await assert.rejects(gateway.call("approvals.decide", { id, decision: "deny" }), { kind: "precondition" });
      const output = (await upTo("run.finished")).find(({ channel }) => channel === "output");
      assert.deepEqual([output.text, output.call_id], ["out\n", call_id]);
    });

    it("ends blocked when an approval may not wait", async () => {
      const { upTo } = await started([shell("touch x"), { text: "No." }], { approval_wait_ms: 0 });
      assert.equal((await upTo("run.finished")).at(-1).status, "blocked");
    });

    it("gives each failure its kind", async () => {
      const { gateway, project } = await open();
      const { id } = await gateway.call("sessions.open", { cwd: project.root });
      await assert.rejects(gateway.call("sessions.list", { limit: 0 }), { kind: "invalid" });
      await assert.rejects(gateway.call("constructor.name", {}), { kind: "unsupported" });
      await assert.rejects(gateway.call("sessions.show", { id: "čaj" }), { kind: "not_found", message: /čaj/ });
      await assert.rejects(gateway.startRun({ session_id: id, prompt: say(" ") }), { kind: "invalid" });
    });
  });
}
