import assert from "node:assert/strict";
import { Engine } from "../../../../core/app/engine.ts";
import { systemClock } from "../../../../core/base/clock.ts";
import { QuestionPoster } from "../../../../core/features/channels/questions.ts";
import { Store } from "../../../../core/platform/store/store.ts";
import { afterTest } from "../../../support/cleanup.ts";
import { write } from "../home.ts";
import { waitingHome } from "./home.ts";
import { POLLS } from "./polls.ts";

const GROWING = /^SCAN (executions|runs|approvals|routines|sessions|events|outbox)\b/;
/** These hold nothing that waits for a person or a time, or are read only as far as a page or the hourly pruning needs. */
const HARMLESS =
  /INDEX (running_executions|one_live_run|executions_(to_review|awaiting_model|lacking_models|with_clones)|listed_(routines|executions))$/;

describe("executions that wait", () => {
  it("are not scanned by an idle scheduler, a chat, an editor or the viewer", async () => {
    const user = await waitingHome();
    user.server.script(write("b.txt", "b\n"));
    await user.start();
    const engine = new Engine(user.env, systemClock);
    afterTest(() => engine.close());
    const poster = new QuestionPoster(engine.services());
    const channels = [{ id: "chat", approvers: ["ann"], allow_from: ["ann"], forward_after_ms: 3_600_000 }];
    poster.look(channels);

    const plans = new Set();
    const [get, all] = ["get", "all"].map((name) => Store.prototype[name]);
    afterTest(() => void Object.assign(Store.prototype, { get, all }));
    for (const read of [get, all]) {
      Store.prototype[read.name] = function (sql, ...values) {
        for (const { detail } of all.call(this, `EXPLAIN QUERY PLAN ${sql}`, ...values)) plans.add(detail);
        return read.call(this, sql, ...values);
      };
    }
    poster.look(channels);
    await user.tick();
    for (const poll of Object.values(POLLS)) await poll(user.own, user.project.root);
    assert.ok([...plans].some((plan) => plan.includes("parked_executions")));
    assert.deepEqual(
      [...plans].filter((plan) => GROWING.test(plan) && !HARMLESS.test(plan)),
      [],
    );
  });
});
