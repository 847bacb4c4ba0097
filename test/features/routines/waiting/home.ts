import { taskHome } from "../tasks/home.ts";

/** A `taskHome` for executions that wait. */
export async function waitingHome(options?) {
  const user = await taskHome(options);
  const { own } = user;
  const pending = async () => (await own.call("approvals.list", { pending: true })).items;
  const latest = async () =>
    (await user.executions()).findLast(({ trigger_reason }) => !/for a subagent/.test(trigger_reason));
  return {
    ...user,
    spawn: user.start,
    pending,
    latest,
    /** Runs a new routine, by default in the mode ask, until it waits or has ended. */
    async start(fields?) {
      await user.create({ mode: "ask", triggers: [{ type: "hook", name: "go" }], ...fields });
      await own.call("routines.emit", { name: "go", cwd: user.project.root });
      await user.tick();
      const execution = await latest();
      return { ...execution, cwd: (await own.call("runs.list", { session_id: execution.session_id })).items[0].cwd };
    },
    /** Decides the one pending approval, and lets the execution go as far as it can. */
    async decide(decision, more?) {
      const [{ id }] = await pending();
      await own.call("approvals.decide", { id, decision, ...more });
      await user.tick();
      return latest();
    },
  };
}
