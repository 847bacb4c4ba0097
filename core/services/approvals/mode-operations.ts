import * as z from "zod";
import { operation } from "../../platform/operation.ts";
import type { Services } from "../../platform/services.ts";
import { Mode, modeInForce, ModeOffer, offeredModes } from "../../schema/modes.ts";
import { getSession, switchMode } from "../sessions/sessions.ts";

const ModeState = z.object({ mode: Mode, available: z.array(ModeOffer) });

export const show = operation({
  name: "modes.show",
  access: "viewer",
  reach: { session_id: "session" },
  input: z.object({ session_id: z.string() }),
  output: ModeState,
  run: (context, { session_id }) => stateOf(context, session_id),
});

export const set = operation({
  name: "modes.set",
  access: "operator",
  reach: { session_id: "session" },
  input: z.object({ session_id: z.string(), mode: Mode }),
  output: ModeState,
  run(context, { session_id, mode }) {
    switchMode(context, session_id, mode);
    return stateOf(context, session_id);
  },
});

function stateOf(services: Services, sessionId: string): z.infer<typeof ModeState> {
  const { approvals } = services.settings();
  return {
    mode: modeInForce(getSession(services.store, sessionId).mode, approvals),
    available: offeredModes(approvals),
  };
}
