import { resolve } from "node:path";
import { setCapabilityOverrides } from "@earendil-works/pi-tui";
import type { Gateway } from "../../core/app/gateway.ts";
import { PalyraError } from "../../core/base/errors.ts";
import { toBinding } from "../binding.ts";
import type { AgentOptions } from "../cli/agent/turn.ts";
import { type OpenedSession, SessionOpener } from "../cli/agent/worktree.ts";
import { environmentOf } from "../cli/connect.ts";
import type { GlobalOptions } from "../cli/options.ts";
import { onTermination } from "../signals.ts";
import { Chat } from "./chat.ts";
import { ScrollbackTui } from "./scrollback.ts";

export interface TuiOptions extends AgentOptions, GlobalOptions {
  continue?: boolean;
}

/** Takes the terminal until the user leaves, and gives it back however that happens. */
export async function runTui(gateway: Gateway, options: TuiOptions): Promise<void> {
  const opener = new SessionOpener(gateway, options.worktree);
  try {
    await showChat(gateway, opener, options);
  } finally {
    await opener.close();
  }
}

async function showChat(gateway: Gateway, opener: SessionOpener, options: TuiOptions): Promise<void> {
  const cwd = resolve(options.cwd ?? ".");
  const { model, mode } = options;
  const env = environmentOf(options);
  const withModel = async (session: OpenedSession): Promise<OpenedSession> => {
    if (model) await gateway.call("models.choose", { session_id: session.id, model });
    return session;
  };
  const openSession = async (id?: string): Promise<OpenedSession> =>
    id ? opener.open({ cwd, id }) : withModel(await opener.open({ cwd, mode }));

  // First, so that a mistyped model creates no session and resets none.
  if (model) await gateway.call("models.status", { model });
  if (options.continue && options.sessionKey)
    throw new PalyraError("invalid", "Give --continue or --session-key, not both.");
  const latest = options.continue ? await gateway.call("sessions.latest", { cwd }) : undefined;
  const binding = { ...toBinding(cwd, options), id: latest?.id, mode: mode ?? latest?.mode };
  const session = await withModel(await opener.open(binding));

  // A terminal's link hides its address, which here is the model's to choose.
  setCapabilityOverrides({ hyperlinks: false });
  const tui = new ScrollbackTui();
  let chat: Chat | undefined;
  try {
    await new Promise<void>((leave, fail) => {
      onTermination(() => leave());
      process.once("uncaughtException", fail);
      process.stdin.on("end", leave).on("error", fail);
      chat = new Chat({ gateway, tui, env, openSession, leave, fail }, session);
      tui.addChild(chat.screen);
      tui.setFocus(chat.screen);
      tui.start();
    });
  } finally {
    try {
      chat?.close();
    } finally {
      tui.stop();
    }
  }
}
