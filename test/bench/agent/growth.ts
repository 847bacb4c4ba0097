import { Engine } from "../../../core/app/engine.ts";
import { systemClock } from "../../../core/base/clock.ts";
import { appendEvent } from "../../../core/services/sessions/journal.ts";
import { finishRun } from "../../../core/services/sessions/runs/finish.ts";
import { claimRun } from "../../../core/services/sessions/runs/ownership.ts";
import { createSession, touchSession } from "../../../core/services/sessions/sessions.ts";
import { git } from "../../features/routines/home.ts";
import { runCalls, toolResults } from "../../support/tool-results.ts";
import { answeredAt, benchHome, leave, memoryOf, timed } from "./meter.ts";

/** Each job with its usual size. It is measured at that, and at ten times as much. */
export const JOBS = [
  ["turns", 200, longSession],
  ["sessions", 1000, manySessions],
  ["files", 10_000, bigRepository],
  ["MB of command output", 100, loudCommand],
];

async function longSession(turns) {
  const user = await benchHome();
  const [id] = await seed(user, 1, turns);
  const client = await user.acp();
  const load = await timed(() => client.load(id));
  const start = performance.now();
  const next = (await answeredAt(client, user.server)) - start;
  if (user.server.requests[0].messages.length < 2 * turns) throw new Error("The model was not sent the session.");
  return finish(client, { "session/load": load, "The next answer": next });
}

async function manySessions(count) {
  const user = await benchHome();
  await seed(user, count, 1);
  const client = await user.acp();
  const search = () => client.request("_palyra/call", { name: "sessions.search", input: { query: "question" } });
  return finish(client, {
    "session/new": await timed(() => client.newSession()),
    "session/list": await timed(() => client.request("session/list", { cwd: user.project.root })),
    "The first search": await timed(search),
    "The next search": await timed(search),
  });
}

async function bigRepository(count) {
  // The commands make the last two. One more would be past `checkpoints.max_files`, and so cost nothing.
  const files = Array.from({ length: count - 2 }, (_, n) => [
    `src/${n % 500}/${n}.ts`,
    `export const value${n} = ${n};\n`,
  ]);
  const user = await benchHome(Object.fromEntries(files));
  git(user.project.root, "init", "--quiet");
  const client = await user.session({ permission: "allow-once" });
  const call = (name, input) => timed(() => runCalls(client, user.server, [name, input]));
  return finish(client, {
    "The first answer": await timed(() => answeredAt(client, user.server)),
    search: await call("search", { pattern: "value7 " }),
    edit_file: await call("edit_file", { path: "src/7/7.ts", old_text: "= 7", new_text: "= 8" }),
    "The first command, with its checkpoint": await call("shell", { command: "touch one" }),
    "The next command": await call("shell", { command: "touch two" }),
  });
}

async function loudCommand(megabytes) {
  const { server, session } = await benchHome();
  const client = await session({ permission: "allow-once" });
  const command = `yes 'A line of a build log, of the usual length for one.' | head -c ${megabytes}000000; echo end`;
  const time = await timed(() => runCalls(client, server, ["shell", { command }]));
  if (!toolResults(server)[0].endsWith("end")) throw new Error("The command did not run to its end.");
  return finish(client, { "The command": time });
}

async function finish(client, times) {
  const peak = memoryOf(client, "VmHWM");
  await leave(client);
  const named = Object.entries(times).map(([name, ms]) => [`${name}, ms`, ms]);
  return { ...Object.fromEntries(named), "Peak memory, MiB": peak };
}

/** Straight into the store: through a model, each turn would send all that came before it. */
async function seed({ env, project }, sessions, turns) {
  const engine = new Engine(env, systemClock);
  const services = engine.services();
  const addTurn = (session, n) => {
    const run = claimRun(services, session);
    const parts = [{ channel: "text", text: `Answer ${n}. ${"Some words follow. ".repeat(20)}` }];
    appendEvent(services, run, { type: "run.started", model: "bench/m" });
    appendEvent(services, run, { type: "user.message", prompt: [{ type: "text", text: `Question ${n}` }] });
    appendEvent(services, run, { type: "assistant.message", parts, calls: [] });
    touchSession(services, session.id, "Question");
    finishRun(services, run, { status: "done" });
  };
  const ids = services.store.transaction(() =>
    Array.from({ length: sessions }, () => {
      const session = createSession(services, { cwd: project.root, mode: "ask" });
      for (let n = 0; n < turns; n++) addTurn(session, n);
      return session.id;
    }),
  );
  await engine.close();
  return ids;
}
