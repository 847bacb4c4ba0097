import { runLoop } from "../../agent/loop/loop.ts";
import type { Run } from "../../agent/loop/run.ts";
import { RunJournal, RunLog } from "../../agent/loop/run-log.ts";
import { BackgroundCommands } from "../../agent/tools/background-commands.ts";
import { systemClock } from "../../base/clock.ts";
import { PalyraError, toFailure } from "../../base/errors.ts";
import { Mutex } from "../../base/mutex.ts";
import type { Services } from "../../platform/services.ts";
import type { RunOutcome } from "../../schema/events.ts";
import { Settings } from "../../schema/settings/settings.ts";
import { type SlashCommand, slashCommandOf } from "../../schema/slash-commands.ts";
import { Sandbox } from "../../services/sandbox/sandbox.ts";
import type { Case, RequestDigest } from "./case-file.ts";
import { Player } from "./player.ts";
import { describeStep, Divergence, EndOfRecording, Recording } from "./recording.ts";

export interface Replay {
  requests: RequestDigest[];
  calls: number;
  divergence?: Divergence;
}

/** The built-in command that the case's run carried out, if any. Such a run does not go through the loop. */
export function commandIn({ events }: Case): SlashCommand | undefined {
  return slashCommandOf(events.find((event) => event.type === "user.message")?.prompt ?? []);
}

/** Runs the real loop on a case. It has no real tool or model, and changes nothing but the store in `scratch`. */
export async function playCase(saved: Case, scratch: Services): Promise<Replay> {
  const command = commandIn(saved);
  if (command) {
    const cause = `this case holds the command /${command.name}, which cannot be replayed`;
    throw new PalyraError("unsupported", `Nothing was checked: ${cause}.`);
  }
  const recording = new Recording(saved.events);
  const player = new Player(recording, saved);
  const divergence = await play(runOf(saved, recording, player, scratch), recording, player);
  return { requests: player.digests, calls: player.calls, divergence };
}

async function play(run: Run, recording: Recording, player: Player): Promise<Divergence | undefined> {
  let outcome: RunOutcome;
  try {
    outcome = await runLoop(run, async () => player.feed());
  } catch (error) {
    if (error instanceof EndOfRecording) return undefined;
    if (error instanceof Divergence) return error;
    outcome = { status: "failed", error: toFailure(error) };
  }
  player.feed();
  const [step = recording.outcome] = recording.rest;
  // What ended the run after its last step, such as an approval that nobody gave, was not the loop.
  const isSame = outcome.error
    ? outcome.error.message === recording.outcome.error?.message
    : outcome.limit === recording.outcome.limit;
  if (step === recording.outcome && isSame) return undefined;
  return new Divergence(step.seq, describeStep(step), describeStep({ type: "run.finished", ...outcome }));
}

function runOf({ before, events }: Case, recording: Recording, player: Player, services: Services): Run {
  const { stateRoot: folder } = services.paths;
  const prefix = [...before, ...events].find((event) => event.type === "session.prefix");
  const max_steps = Math.max(1, recording.replies + (recording.outcome.limit === "max_steps" ? 0 : 1));
  return {
    sessionId: "case",
    host: player.host,
    log: new RunLog(new RunJournal(player.host, () => {})),
    afterHooks: new Mutex(),
    model: player.model,
    tools: prefix?.tools.map(({ name }) => player.tool(name)) ?? [],
    settings: Settings.parse({ max_steps, compaction: { auto: false } }),
    workspace: { root: folder, services },
    configFolder: folder,
    outputFolder: folder,
    background: new BackgroundCommands(folder),
    sandbox: new Sandbox("case"),
    audience: "nobody",
    env: {},
    clock: systemClock,
    signal: new AbortController().signal,
  };
}
