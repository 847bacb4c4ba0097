import type { Gateway } from "../../../core/app/gateway.ts";
import type { InputOf } from "../../../core/app/operations.ts";
import { ownTerminal, runPrompt } from "../agent/run.ts";
import { describeRewind } from "../patches.ts";

/** `sessions retry`. Its output and exit code are those of `agent run`. */
export async function retry(gateway: Gateway, request: InputOf<"sessions.retry">, json: boolean): Promise<void> {
  const session = await gateway.call("sessions.show", request);
  const { prompt, rewind } = await gateway.call("sessions.retry", { ...request, id: session.id });
  process.stderr.write(`${describeRewind(rewind)}\n`);
  await runPrompt(gateway, session, prompt, { json, model: request.model }, ownTerminal(gateway));
}
