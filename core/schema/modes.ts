import * as z from "zod";
import { choice } from "../base/choice.ts";

/** From the strictest to the freest. */
export const MODES = ["plan", "ask", "accept-edits", "auto", "full-access"] as const;
export type Mode = (typeof MODES)[number];
export const Mode = choice(MODES);

export const ModeOffer = z.object({ id: Mode, name: z.string(), description: z.string() });
export type ModeOffer = z.infer<typeof ModeOffer>;

const OFFERS: ModeOffer[] = [
  { id: "ask", name: "Ask", description: "Asks before edits, and before commands that do more than read." },
  { id: "accept-edits", name: "Accept edits", description: "Edits the workspace freely. Asks before commands." },
  { id: "plan", name: "Plan", description: "Reads and plans. Changes nothing." },
  { id: "auto", name: "Auto", description: "Edits freely, and runs commands freely in a sandbox." },
  { id: "full-access", name: "Full access", description: "Never asks, and has no sandbox. For containers." },
];

interface ModeSettings {
  enable_full_access: boolean;
}

export function offeredModes(settings: ModeSettings): ModeOffer[] {
  return OFFERS.filter(({ id }) => id === modeInForce(id, settings));
}

/** A session keeps its mode, but loses full access as soon as the user's settings stop offering it. */
export function modeInForce(chosen: Mode, settings: ModeSettings): Mode {
  return chosen === "full-access" && !settings.enable_full_access ? "ask" : chosen;
}
