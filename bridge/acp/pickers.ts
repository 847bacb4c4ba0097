import type { SessionConfigOption, SessionModeState, SessionUpdate } from "@agentclientprotocol/sdk";
import type { OutputOf } from "../../core/app/operations.ts";
import { PalyraError } from "../../core/base/errors.ts";
import { EFFORTS } from "../../core/schema/settings/providers.ts";
import { type Peers, sendUpdate } from "./peers.ts";

const EFFORT = "reasoning_effort";

export interface PickerState {
  modes: SessionModeState;
  configOptions: SessionConfigOption[];
}

/** A session's mode and model. ACP shows the mode twice: as a config option, and as a mode for older clients. */
export class Pickers {
  readonly #sessionId: string;
  readonly #peers: Peers;
  #told: PickerState | undefined;

  constructor(sessionId: string, peers: Peers) {
    this.#sessionId = sessionId;
    this.#peers = peers;
  }

  /** For the response that opens the session. */
  async describe(): Promise<PickerState> {
    return (this.#told = await this.#read());
  }

  async set(configId: string, value: unknown): Promise<PickerState> {
    const { gateway } = this.#peers;
    const session_id = this.#sessionId;
    const option = (await this.#read()).configOptions.find(({ id }) => id === configId);
    if (option?.type !== "select") throw new PalyraError("invalid", `There is no config option "${configId}".`);
    const offered = option.options.flatMap((offer) => ("value" in offer ? offer.value : []));
    const chosen = offered.find((offer) => offer === value);
    if (chosen === undefined) {
      const wayOut = `Choose one of ${offered.join(", ")}.`;
      throw new PalyraError("invalid", `The ${configId} ${JSON.stringify(value)} is not on offer. ${wayOut}`);
    }
    if (configId === "mode") await gateway.call("modes.set", { session_id, mode: chosen });
    else if (configId === EFFORT) await gateway.call("models.choose_effort", { session_id, reasoning_effort: chosen });
    else await gateway.call("models.choose", { session_id, model: chosen });
    return this.refresh();
  }

  /** Tells the client of a change, which may have been made elsewhere: by another process, or in the settings. */
  async refresh(): Promise<PickerState> {
    const before = this.#told;
    const state = await this.describe();
    const { modes, configOptions } = state;
    const send = (update: SessionUpdate): Promise<void> => sendUpdate(this.#peers, this.#sessionId, update);
    if (modes.currentModeId !== before?.modes.currentModeId) {
      await send({ sessionUpdate: "current_mode_update", currentModeId: modes.currentModeId });
    }
    if (JSON.stringify(state) !== JSON.stringify(before))
      await send({ sessionUpdate: "config_option_update", configOptions });
    return state;
  }

  async #read(): Promise<PickerState> {
    const { gateway } = this.#peers;
    const session_id = this.#sessionId;
    const { mode, available } = await gateway.call("modes.show", { session_id });
    const options = available.map(({ id, name, description }) => ({ value: id, name, description }));
    return {
      modes: { currentModeId: mode, availableModes: available },
      configOptions: [
        { id: "mode", name: "Mode", category: "mode", type: "select", currentValue: mode, options },
        ...modelOptions(await gateway.call("models.choices", { session_id })),
      ],
    };
  }
}

function modelOptions({ model, available, reasoning_effort }: OutputOf<"models.choices">): SessionConfigOption[] {
  if (model === null) return [];
  const options = available.map((value) => ({ value, name: value.slice(value.indexOf("/") + 1), description: value }));
  const picker: SessionConfigOption = {
    id: "model",
    name: "Model",
    category: "model",
    type: "select",
    currentValue: model,
    options,
  };
  if (reasoning_effort === null) return [picker];
  const efforts = EFFORTS.map((value) => ({ value, name: value }));
  return [
    picker,
    {
      id: EFFORT,
      name: "Effort",
      category: "thought_level",
      type: "select",
      currentValue: reasoning_effort,
      options: efforts,
    },
  ];
}
