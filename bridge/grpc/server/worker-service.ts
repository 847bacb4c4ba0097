import { toFailure } from "../../../core/base/errors.ts";
import type { AskResponse, WorkerServiceServer } from "../../../proto/generated/palyra/v1/worker.ts";
import { toStatus } from "../status.ts";
import { callerOf } from "./gate.ts";
import { parseInput, type ServerParts } from "./service.ts";

/** A run makes many calls a second, so only a refusal has a line in the log. */
export function workerService({ host, logins, log }: ServerParts): WorkerServiceServer {
  return {
    ask(call, respond) {
      const { input_json, ...request } = call.request;
      const answer = async (): Promise<AskResponse> => {
        const caller = callerOf(logins, call.metadata, call.getPeer());
        const output = await host.answerWorker(caller, { ...request, input: parseInput(input_json) });
        return { output_json: JSON.stringify(output) ?? "" };
      };
      answer().then(
        (response) => respond(null, response),
        (error: unknown) => {
          respond(toStatus(error));
          log("warn", "worker.refused", {
            peer: call.getPeer(),
            ticket: request.ticket.slice(0, 36),
            kind: toFailure(error).kind,
          });
        },
      );
    },
  };
}
