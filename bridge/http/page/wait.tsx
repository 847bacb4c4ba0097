import type { JSX } from "preact";
import type { Wait } from "../../../core/schema/wait.ts";
import { commandFor, describeWaitTimes } from "../../../core/schema/wait-wording.ts";
import { moment } from "./format.ts";

export function WaitNote({ wait }: { wait: Wait | null }): JSX.Element | null {
  if (!wait) return null;
  const command = commandFor(wait);
  return (
    <section aria-label="Waiting">
      <p class="text waiting">{wait.reason}</p>
      <p class="quiet">{describeWaitTimes(wait, (time) => `on ${moment(time)}`)}</p>
      {command && (
        <p class="quiet">
          To let it go on: <code>{command}</code>
        </p>
      )}
    </section>
  );
}
