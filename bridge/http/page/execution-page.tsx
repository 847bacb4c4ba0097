import type { ComponentChild, JSX } from "preact";
import { isWorkOver } from "../../../core/schema/execution-status.ts";
import type { FilePreview } from "../../../core/schema/file-preview.ts";
import type { ActionRecord, CommandRecord, DeliveryRecord, Execution } from "../../../core/schema/records/execution.ts";
import type { Verification } from "../../../core/schema/verification.ts";
import { conclusionOf, describeVerification } from "../../../core/schema/verification-wording.ts";
import { describeStatus, destinationOf } from "../../../core/schema/wait-wording.ts";
import { useCall } from "./api.ts";
import { cost, duration, moment } from "./format.ts";
import { Diff } from "./tool-call.tsx";
import { WaitNote } from "./wait.tsx";

const REFRESH_MS = 3000;

type Review = Execution & { payload: unknown; commands: CommandRecord[]; diff: FilePreview[] };

export function ExecutionPage({ id }: { id: string }): JSX.Element {
  const { value: review, problem } = useCall<Review>("executions.review", { id }, REFRESH_MS);
  const alert = problem && <p role="alert">{problem}</p>;
  if (!review) return <>{alert}</>;
  const { status, reason, trigger_reason, started_at, finished_at, usage, patch, payload } = review;
  return (
    <>
      <h1>{review.routine_name}</h1>
      <p class="facts">
        <span class={`status ${status}`}>{status}</span>
        <span>{moment(review.due_at)}</span>
        <span>{trigger_reason}</span>
        {review.attempt > 1 && <span>attempt {review.attempt}</span>}
        {status === "delayed" && <span>starts {moment(review.start_at)}</span>}
        {started_at && finished_at && <span>took {duration(Date.parse(finished_at) - Date.parse(started_at))}</span>}
        {usage && <span>cost {cost(usage.cost_usd)}</span>}
        {review.noteworthy === false && <span>not noteworthy</span>}
        <span>{review.workspace}</span>
        {review.run_id && <a href={`#run=${review.run_id}`}>Its run</a>}
        <a href={`#view=executions&routine=${review.routine_id}`}>The routine's executions</a>
      </p>
      {alert}
      <WaitNote wait={review.wait} />
      <VerificationSection verification={review.verification} />
      {!review.wait && reason !== trigger_reason && reason !== conclusionOf(review.verification) && (
        <p class={`text ${status}`}>{reason}</p>
      )}
      <Work review={review} seeAlso="routines review" />
      {isWorkOver(review) && patch?.status === "waiting" && (
        <p class="quiet">
          Apply it in the editor, or with <code>palyra routines apply {review.id.slice(0, 8)}</code>
        </p>
      )}
      <Section
        title="Actions"
        parts={review.actions.map((action) => (
          <Action {...action} />
        ))}
      />
      <Section
        title="Deliveries"
        parts={review.deliveries.map((delivery) => (
          <Delivery {...delivery} />
        ))}
      />
      <Section title="Event" parts={payload === null ? [] : [<pre>{JSON.stringify(payload, null, 2)}</pre>]} />
    </>
  );
}

/** It comes before the model's own words in every review. */
export function VerificationSection({ verification }: { verification: Verification }): JSX.Element {
  const text = describeVerification(verification).join("\n");
  const parts = text ? [<pre class={verification.status === "verified" ? undefined : "unverified"}>{text}</pre>] : [];
  return <Section title="Verification" parts={parts} />;
}

interface WorkProps {
  review: Pick<
    Review,
    "status" | "work_status" | "summary" | "notes" | "steps" | "commands" | "patch" | "diff" | "workspace"
  >;
  /** The command that shows a long diff whole. */
  seeAlso: string;
}

/** What the model said, ran and changed. */
export function Work({ review, seeAlso }: WorkProps): JSX.Element {
  const { summary, patch } = review;
  return (
    <>
      <Section title="Summary" parts={summary ? [<p class="text">{summary}</p>] : []} />
      <Section
        title="Notes"
        parts={review.notes.map((note) => (
          <p class="text">{note}</p>
        ))}
      />
      <Section
        title="Outward steps"
        parts={review.steps.map((step) => (
          <Action {...step} type={step.title} />
        ))}
      />
      <Section
        title="Commands"
        parts={review.commands.map((command) => (
          <Command {...command} />
        ))}
      />
      <Section
        title={isWorkOver(review) ? `Patch: ${patch?.status}` : "Changes so far"}
        parts={review.diff.map((file) => (
          <Diff key={file.id} file={file} root={review.workspace} seeAlso={seeAlso} />
        ))}
      />
    </>
  );
}

export function Section({ title, parts }: { title: string; parts: ComponentChild[] }): JSX.Element | null {
  if (parts.length === 0) return null;
  return (
    <section aria-label={title}>
      <h2>{title}</h2>
      {parts}
    </section>
  );
}

function Command({ command, status, exit_code, output }: CommandRecord): JSX.Element {
  return (
    <details class="call" open={status !== "completed"}>
      <summary>
        <span class={`status ${status}`}>{exit_code ? `exit ${exit_code}` : describeStatus(status)}</span>{" "}
        <code>{command}</code>
      </summary>
      <pre>{output.trim() || "No output."}</pre>
    </details>
  );
}

function Action({ type, status, detail, url }: Omit<ActionRecord, "status"> & { status: string }): JSX.Element {
  // Another server supplied the address.
  const isWeb = url !== null && /^https?:\/\//.test(url);
  return (
    <p class="text">
      <span class={`status ${status}`}>{describeStatus(status)}</span> <strong>{type}</strong> {detail}{" "}
      {isWeb ? (
        <a href={url} rel="noreferrer">
          {url}
        </a>
      ) : (
        url
      )}
    </p>
  );
}

function Delivery({ type, about, status, attempts, next_at, error }: DeliveryRecord): JSX.Element {
  const retry = status === "pending" && attempts > 0 && next_at && `Attempt ${attempts + 1} is due ${moment(next_at)}.`;
  return (
    <p class="text">
      <span class={`status ${status}`}>{status}</span> <strong>{destinationOf({ type, about })}</strong>{" "}
      <span class="failed">{error}</span> {retry}
    </p>
  );
}
