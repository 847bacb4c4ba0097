import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { until } from "../../../support/until.ts";
import { call, edit, write } from "../home.ts";
import { scriptByPrompt } from "../tasks/home.ts";
import { waitingHome } from "./home.ts";

const both = { calls: ["Alpha", "Beta"].map((task) => ({ name: "delegate", input: { task } })) };
const ALPHA = edit("a.txt", "1", "one");
const BETA = edit("a.txt", "5", "five");

async function delegating(scripts) {
  const user = await waitingHome({ files: { "a.txt": "1\n2\n3\n4\n5\n" } });
  scriptByPrompt(user.server, { ...scripts, Work: [both] });
  const tasks = async () => (await user.own.call("tasks.list", {})).items;
  const added = async (id) =>
    (await user.own.call("executions.review", { id })).diff.flatMap(({ hunks }) =>
      hunks.flatMap(({ lines }) => lines.filter((line) => line.startsWith("+"))),
    );
  return { ...user, tasks, added };
}

describe("subagents that write in clones, in an execution", () => {
  it("go on there after each wait, and a merge that another has outdated is proposed again", async () => {
    const user = await delegating({ Alpha: [ALPHA], Beta: [BETA] });
    const { id } = await user.start();
    const asked = [];
    for (let pending; (pending = await user.pending()).length > 0;) {
      asked.push(pending.map(({ tool }) => tool));
      for (const approval of pending) await user.own.call("approvals.decide", { id: approval.id, decision: "allow" });
      await user.tick();
    }
    assert.deepEqual(asked, [["edit_file", "edit_file"], ["merge_changes", "merge_changes"], ["merge_changes"]]);
    assert.equal((await user.ended(id)).status, "completed");
    assert.deepEqual(await user.added(id), ["+one", "+five"]);
    assert.deepEqual([user.server.requests.length, await user.tasks(), readdirSync(user.clones).length], [6, [], 1]);
  });

  it("go on there after a kill, also when only one is left", async () => {
    const second = [{ hang: true }, write("b.txt", "b\n")];
    const user = await delegating({ Alpha: [ALPHA], Beta: [BETA, () => second.shift()] });
    await user.create({ triggers: [{ type: "hook", name: "go" }] });
    await user.own.call("routines.emit", { name: "go", cwd: user.project.root });
    const { child } = await user.serve();
    await until(async () => second.length === 1 && (await user.tasks()).length === 1);
    child.kill("SIGKILL");
    await child.exited;

    await user.json(["routines", "tick"]);
    const [{ id, status }] = await user.executions();
    assert.deepEqual([status, await user.added(id), await user.tasks()], ["completed", ["+one", "+five", "+b"], []]);
  });

  it("leave their changes as tasks if it is cancelled while it waits", async () => {
    const user = await delegating({ Alpha: [ALPHA, call("shell", { command: "touch x" })] });
    const { run_id } = await user.start({ mode: "accept-edits" });
    const [{ id: held, status }] = await user.tasks();
    assert.equal(status, "waiting");
    await user.own.call("runs.cancel", { id: run_id });
    const task = await user.show(held);
    assert.deepEqual([task.status, await user.added(task.execution_id)], ["interrupted", ["+one"]]);
  });
});
