import assert from "node:assert/strict";
import { DAY_MS } from "../../../../core/base/clock.ts";
import { call, clockAt } from "../home.ts";
import { waitingHome } from "./home.ts";

const ask = (options = ["Postgres", "SQLite"]) => call("ask_user", { question: "Which database?", options });
const DONE = { text: "Done." };
const lastSaid = ({ server }) => server.requests.at(-1).messages.at(-1).text;

describe("a question in an execution", () => {
  it("waits even in the mode auto, refuses an allow without words, and takes an option's number", async () => {
    const user = await waitingHome();
    user.server.script(ask(), ask(["2", "4"]), DONE);
    const { id, wait } = await user.start({ mode: "auto" });
    assert.deepEqual(
      [wait.kind, wait.reason],
      ["answer", "It waits for an answer: Which database? 1. Postgres 2. SQLite"],
    );
    await assert.rejects(user.decide("allow"), /needs an answer in words: palyra approvals answer \w{8} "YOUR ANSWER"/);

    await user.own.call("approvals.answer", { id: id.slice(0, 8), text: " 2. " });
    await user.tick();
    assert.equal(lastSaid(user), "SQLite");
    assert.equal((await user.decide("allow", { reason: "2" })).status, "completed");
    assert.equal(lastSaid(user), "2");
    await assert.rejects(user.own.call("approvals.answer", { id, text: "1" }), /It waits for no answer/);
  });

  it("is answered by continuing its task, with the caps that are given", async () => {
    const user = await waitingHome();
    user.server.script(ask(), ask(), DONE);
    const { id } = await user.startTask("Add a store");
    await user.tick();
    await user.own.call("tasks.continue", { id, feedback: "Use files", verify: ["true"] });
    await user.tick();
    assert.equal(lastSaid(user), "Use files");
    assert.deepEqual((await user.show(id)).verify, ["true"]);
  });

  it("is answered from the terminal", async () => {
    const user = await waitingHome();
    user.server.script(ask(), DONE);
    const { id } = await user.start();
    assert.match((await user.cli(["approvals", "answer", id])).stderr, /Give your answer/);
    const { stdout } = await user.cli(["approvals", "answer", id, "Neither,", "use files"]);
    assert.equal(stdout, 'Answered "Which database?" with: Neither, use files\n');
    await user.tick();
    assert.equal(lastSaid(user), "Neither, use files");
  });

  it("leaves it blocked if that is declined, expires, or has nobody to go to", async () => {
    const clock = clockAt();
    const user = await waitingHome({ clock });
    const assertBlocked = async (told) => {
      const { status, reason } = await user.latest();
      assert.equal(status, "blocked");
      assert.match(reason, /^It got no answer to its question: Which database\?/);
      assert.match(lastSaid(user), told);
    };
    user.server.script(ask(), DONE, ask(), DONE, ask(), DONE);
    await user.start();
    await user.decide("deny", { reason: "You choose." });
    await assertBlocked(/^The user declined to answer\.\nReason: You choose\..*safest choice/s);
    await user.start({ id: "job" });
    clock.advance(4 * DAY_MS);
    await user.tick();
    await assertBlocked(/^Nobody is there to answer\..*safest choice/s);
    await user.start({ id: "job", approval_wait_ms: 0 });
    await assertBlocked(/^Nobody is there to answer\./);
  });
});
