import { randomUUID } from "node:crypto";
import { PalyraError } from "../../base/errors.ts";
import { timeoutSignal } from "../../base/timeout.ts";
import type { Services } from "../../platform/services.ts";
import type { ModelRequest } from "../../schema/model.ts";
import { chooseModel, openModel } from "../../services/models/choose.ts";

/** A local server may have to load the model first. */
const TIMEOUT_SECONDS = 90;

/** Sends one tiny request, with no retry, and returns the model's name once it starts to answer. */
export async function testModel(services: Services, requested: string | undefined): Promise<string> {
  const choice = chooseModel(services, requested);
  if (!choice) throw new PalyraError("precondition", "No model is set up. Run: palyra setup");
  const model = await openModel(choice);
  const request: ModelRequest = {
    sessionId: randomUUID(),
    system: "This is a test of the connection.",
    tools: [],
    messages: [{ role: "user", parts: ["Answer with the one word OK."] }],
  };
  // The first word proves the address, the key and the id, and a model that thinks aloud could go on for minutes.
  const answered = new AbortController();
  const timeout = timeoutSignal(TIMEOUT_SECONDS * 1000);
  try {
    await model.reply(request, () => answered.abort(), AbortSignal.any([answered.signal, timeout]));
  } catch (error) {
    if (answered.signal.aborted) return choice.name;
    if (!timeout.aborted) throw error;
    throw new PalyraError("connectivity", `${choice.name} said nothing for ${TIMEOUT_SECONDS} s. Check its server.`);
  }
  return choice.name;
}
