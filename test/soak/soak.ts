import { mochaHooks } from "../support/cleanup.ts";
import { FORMATS } from "../support/model-server/index.ts";
import { PHASES } from "./landing.ts";
import { seeded } from "./random.ts";
import { KilledUser } from "./user.ts";

/** Enough for one recovery to meet what earlier ones left, and few enough to keep a replay short. */
const KILLS_PER_USER = 12;

/**
 * Kills `palyra acp` until `isEnough({ kills, landed })`, and throws at the first broken promise. `landed` counts
 * kills by the phase that they really landed in. Each is aimed at the phase that has had the fewest.
 */
export async function soak({ seed, isEnough }) {
  const random = seeded(seed);
  const landed = Object.fromEntries(PHASES.map((phase) => [phase, 0]));
  const tally = { kills: 0, landed };
  const rarest = () => {
    const fewest = Math.min(...PHASES.map((phase) => landed[phase]));
    return random.oneOf(...PHASES.filter((phase) => landed[phase] === fewest));
  };

  async function killRepeatedly(user) {
    for (let turn = 0; turn < KILLS_PER_USER && !isEnough(tally); turn++) {
      const aim = turn === 0 ? "migration" : rarest();
      const tag = `kill${++tally.kills}`;
      try {
        const phase = await user.kill(aim, tag);
        landed[phase] = (landed[phase] ?? 0) + 1;
        await user.comeBack(tag);
      } catch (cause) {
        throw new Error(`Seed ${seed}, kill ${tally.kills}, aimed at ${aim}: ${cause.message}`, { cause });
      }
    }
  }

  for (let users = 0; !isEnough(tally); users++) {
    await killRepeatedly(await KilledUser.create(FORMATS[users % FORMATS.length], random));
    await mochaHooks.afterEach();
  }
  return tally;
}
