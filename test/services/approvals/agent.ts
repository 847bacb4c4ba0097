import { execFileSync } from "node:child_process";
import { gatewayOf, updatesUntil } from "../../support/gateway.ts";
import { palyraHome } from "../../support/home.ts";
import { toolResults } from "../../support/tool-results.ts";

export const shell = (command, more) => ["shell", { command, ...more }];
export const read = (path) => ["read_file", { path }];
export const write = (path, content = "new\n") => ["write_file", { path, content }];

export function git(cwd, ...args) {
  const identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"];
  return execFileSync("git", [...identity, ...args], { cwd, encoding: "utf8", stdio: "pipe" });
}

export function scriptCall(server, [name, input]) {
  server.script({ calls: [{ name, input }] }, { text: "Done." });
}

/** A session on a gateway in this process, whose model makes whatever call it is given. */
export async function agentIn({ mode, clock, ...options } = {}) {
  const user = await palyraHome(options);
  const gateway = gatewayOf(user, { clock });
  const cwd = user.project.root;
  const open = async (binding) => (await gateway.call("sessions.open", { cwd, mode, ...binding })).id;
  const agent = { ...user, gateway, cwd, open, sessionId: await open(), start, attempt, addRule, explain };

  /** Resolves once the call has asked, or the run has ended. `finish` waits for that end, and gives the result. */
  async function start(call, request) {
    const session_id = agent.sessionId;
    scriptCall(user.server, call);
    const { cursor } = await gateway.startRun({ session_id, prompt: [{ type: "text", text: "Go." }], ...request });
    const isPause = ({ type }) => type === "approval.requested" || type === "run.finished";
    const updates = await updatesUntil(gateway, session_id, cursor, isPause);
    const finish = async () => {
      const all = await updatesUntil(gateway, session_id, cursor);
      return all.at(-1).error?.message ?? toolResults(user.server).at(-1);
    };
    return { asked: updates.find(({ type }) => type === "approval.requested"), updates, finish };
  }

  /** Makes the call, and denies it if it asks, unless `answer` says otherwise. */
  async function attempt(call, answer = { decision: "deny" }) {
    const { asked, updates, finish } = await start(call);
    if (asked) await gateway.call("approvals.decide", { id: asked.approval_id, ...answer });
    const result = await finish();
    const outcome = asked ? "asks" : result.startsWith("This call was denied") ? "denied" : "runs";
    return { outcome, asked, result, notices: updates.filter(({ type }) => type === "notice").map(({ text }) => text) };
  }

  function addRule(effect, kind, pattern) {
    return gateway.call("approvals.rules.add", { cwd, effect, kind, pattern });
  }

  function explain(command, inMode) {
    return gateway.call("approvals.explain", { cwd, command, mode: inMode });
  }

  return agent;
}

export async function outcomesOf(agent, ...calls) {
  const outcomes = [];
  for (const call of calls) outcomes.push((await agent.attempt(call)).outcome);
  return outcomes;
}
